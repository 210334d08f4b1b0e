"""Turns a test of categories into one of a threshold, by ranking the node's categories.

For squared error and for two classes, the best subset is a run of the categories in order of their
mean target (Fisher 1958; Breiman et al. 1984). With more classes, each one's share is an order, and
so is each one's mean with several targets. For those, and for absolute error, a better subset may
lie in no such order.
"""

import numpy as np

from ..runtime.bundle import Int32s, Int64s
from ..runtime.jit import helper, inline, kernel, part
from ..runtime.scalars import unsigned
from ..splits.kinds import CATEGORY
from .numbers import read_candidate
from .records import Fit, Scratch, Summary, Table, Tree, span_of
from .summary import target_of, weight_of

_TIED = 1 + 1e-9  # so that rounding decides nothing
_WEIGHT, _TOTAL = 0, 1  # in `scratch.category_sums`


@inline
def _mean(code: float, scratch: Scratch) -> float:
    sums = scratch.category_sums[unsigned(int(code))]
    return sums[_TOTAL] / sums[_WEIGHT]


@part
def average_categories(fit: Fit, node: Summary, label: int, scratch: Scratch) -> None:
    """Replace the codes in `scratch.numbers` by their category's share of the class `label`, or
    its mean of the target with that number.

    Where all the means are equal no subset gains anything, and the codes stay as the order.
    """
    targets = fit.targets
    codes = scratch.numbers[: node["size"]]
    sums = scratch.category_sums
    for code in codes:
        if not np.isnan(code):
            sums[unsigned(int(code)), _WEIGHT] = 0.0
            sums[unsigned(int(code)), _TOTAL] = 0.0
    for i, row in enumerate(fit.tree.rows[span_of(node)]):
        if np.isnan(codes[i]):
            continue
        if targets.criterion.has_classes:
            target = np.float64(targets.labels[row] == label)
        elif targets.criterion.reads_columns:
            target = targets.columns[row, label] * node["target_scale"]
        else:
            target = target_of(targets, node, row) - node["origin"]
        sums[unsigned(int(codes[i])), _WEIGHT] += weight_of(targets, node, row)
        sums[unsigned(int(codes[i])), _TOTAL] += weight_of(targets, node, row) * target
    low, high = np.inf, -np.inf
    for code in codes:
        if not np.isnan(code):
            low = min(low, _mean(code, scratch))
            high = max(high, _mean(code, scratch))
    if low < high:
        for i, code in enumerate(codes):
            if not np.isnan(code):
                codes[i] = _mean(code, scratch)


@helper
def _rarity(table: Table, tree: Tree, number: int, side: int, scratch: Scratch) -> float:
    """The sum of one over the weight of each category, but the blank, on one side of a node. It is
    infinite if the side has rows with no category."""
    test = tree.nodes[number]
    span = span_of(tree.summaries[test["left"] + side])
    read_candidate(table, test, tree.rows[span], scratch.numbers)
    weights = tree.weights[span]
    codes = scratch.numbers[: len(weights)]
    sums = scratch.category_sums
    for code in codes:
        if np.isnan(code):
            return np.inf
        sums[unsigned(int(code)), _WEIGHT] = 0.0
    for i, code in enumerate(codes):
        sums[unsigned(int(code)), _WEIGHT] += weights[i]
    rarity = 0.0
    for code in codes:
        weight = sums[unsigned(int(code)), _WEIGHT]
        if weight and code != table.blank_codes[test["first"]]:
            rarity += 1 / max(weight, 1e-290)
        sums[unsigned(int(code)), _WEIGHT] = 0.0  # so that it counts once
    return rarity


@kernel
def list_codes(
    table: Table,
    tree: Tree,
    splits: Int64s,
    missing_left: Int64s,
    met_at: Int32s,
    keys: Int64s,
    scratch: Scratch,
) -> int:
    """For some nodes that test a subset, write the side for the categories that the node has not
    seen, which is that of its rarer ones. Then write `index << 32 | code` for each code on the
    other side, and return their number. `met_at` starts at -1 for each code."""
    n_keys = 0
    for index, number in enumerate(splits):
        test = tree.nodes[number]
        missing_left[index] = test["missing_left"]
        if test["kind"] == CATEGORY:
            left = _rarity(table, tree, number, 0, scratch)
            right = _rarity(table, tree, number, 1, scratch)
            missing_left[index] = left * _TIED >= right
        rows = tree.rows[span_of(tree.summaries[test["left"] + missing_left[index]])]
        read_candidate(table, test, rows, scratch.numbers)
        for code in scratch.numbers[: len(rows)]:
            if met_at[int(code)] != index:
                met_at[int(code)] = index
                keys[n_keys] = index << 32 | int(code)
                n_keys += 1
    return n_keys
