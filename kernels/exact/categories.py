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
_FEW_CATEGORIES = 8  # whose best subset gains no more by chance than the best cut of a number
_WEIGHT, _TOTAL, _SQUARED_WEIGHTS = 0, 1, 2  # in `scratch.category_sums`


@inline
def _mean(code: float, scratch: Scratch) -> float:
    sums = scratch.category_sums[unsigned(int(code))]
    return sums[_TOTAL] / sums[_WEIGHT]


@inline
def _target(fit: Fit, node: Summary, label: int, row: int) -> float:
    targets = fit.targets
    if targets.criterion.has_classes:
        return np.float64(targets.labels[row] == label)
    if targets.criterion.reads_columns:
        return targets.columns[row, label] * node["target_scale"]
    return target_of(targets, node, row) - node["origin"]


@part
def trust_in_categories(
    fit: Fit, node: Summary, column: int, label: int, scratch: Scratch
) -> float:
    """The share of a split's gain that counts, given the codes in `scratch.numbers`. It is that of
    the differences between the categories which is beyond noise, by a standard error; and at
    least what a few categories would gain."""
    least = _FEW_CATEGORIES / max(fit.table.n_categories[column], 1)
    if least >= 1:
        return 1.0
    codes = scratch.numbers[: node["size"]]
    sums = scratch.category_sums
    for code in codes:
        if not np.isnan(code):
            sums[unsigned(int(code)), :] = 0.0
    n_rows = 0
    weight = total = squares = squared_weights = 0.0
    for i, row in enumerate(fit.tree.rows[span_of(node)]):
        if np.isnan(codes[i]):
            continue
        own, target = weight_of(fit.targets, node, row), _target(fit, node, label, row)
        sums[unsigned(int(codes[i])), _WEIGHT] += own
        sums[unsigned(int(codes[i])), _TOTAL] += own * target
        sums[unsigned(int(codes[i])), _SQUARED_WEIGHTS] += own * own
        n_rows += 1
        weight += own
        total += own * target
        squares += own * target * target
        squared_weights += own * own
    n_present = 0
    explained = taken = 0.0  # the squares that the categories' means explain, and their weight
    for code in codes:
        if np.isnan(code) or not sums[unsigned(int(code)), _WEIGHT]:
            continue
        own = sums[unsigned(int(code)), _WEIGHT]
        n_present += 1
        explained += sums[unsigned(int(code)), _TOTAL] ** 2 / own
        taken += min(fit.limits.copies * sums[unsigned(int(code)), _SQUARED_WEIGHTS] / own, own)
        sums[unsigned(int(code)), _WEIGHT] = 0.0  # so that it counts once
    freedom = n_rows / fit.limits.copies - n_present  # that the noise is measured with
    if n_present < 2 or freedom < 1 or weight <= taken * _TIED:
        return least
    between = explained - total * total / weight
    noise = max(squares - explained, 0.0) / (weight - taken)
    noise *= np.exp(np.sqrt(2 / freedom) + 4 / freedom)  # in case it is too low
    by_chance = noise * max(taken - fit.limits.copies * squared_weights / weight, 0.0)
    by_chance *= 1 + np.sqrt(2 / (n_present - 1))
    return max(1 - by_chance / between, least) if between > 0 else least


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
        target = _target(fit, node, label, row)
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
