"""Proves that the arrays of a model file are safe for kernels, which check no bounds."""

from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._trees.fitted import Trees, Values
from fastml._trees.kinds import Reads, has_subset, reading
from fastml.kernels.splits.records import Sums


def require(condition: Any, what: str) -> None:
    """Refuse the file unless the condition holds everywhere."""
    if not np.all(condition):
        raise ValueError(f"its {what} are not valid")


def _within(values: Array, end: Any) -> Array:
    return (values >= 0) & (values < end)


def _are_runs(starts: Array, length: int, shortest: int = 1) -> bool:
    """Whether the starts cut `length` items into runs."""
    if starts.ndim != 1 or not len(starts) or starts[0] != 0 or starts[-1] != length:
        return False
    return bool(_within(starts, length + 1).all() and (np.diff(starts) >= shortest).all())


def check_structure(nodes: Array, starts: Array) -> None:
    """Every path ends at a leaf of its own tree, and every node but a root has one parent."""
    require(len(starts) > 1 and nodes.ndim == 1 and _are_runs(starts, len(nodes)), "trees")
    splits = np.flatnonzero(nodes["left"])
    tree = np.searchsorted(starts, splits, side="right") - 1
    left = starts[tree] + nodes["left"][splits]
    require((left > splits) & (left + 1 < starts[tree + 1]), "children")
    require(np.bincount(np.r_[starts[:-1], left, left + 1], minlength=len(nodes)) == 1, "children")


def _check_sums(sums: Sums, schema: Schema) -> None:
    require(_are_runs(sums.starts, len(sums.columns)), "sums")
    require(_within(sums.columns, schema.n_columns), "sums")
    require(len(sums.weights) == len(sums.columns), "sums")
    require(len(sums.divisors) == len(sums.starts) - 1 and (sums.divisors > 0).all(), "sums")


def _check_tests(trees: Trees, schema: Schema) -> None:
    leaves = trees.nodes[trees.nodes["left"] == 0]
    require(leaves == np.zeros(1, leaves.dtype), "leaves")
    tests = trees.nodes[trees.splits]
    first = tests["first"].astype(np.int64)
    second = tests["second"].astype(np.int64)
    is_sum = reading(tests, Reads.SUM)  # which refuses an unknown kind
    require(_within(tests["missing_left"], 2) & ~np.isnan(tests["threshold"]), "thresholds")
    require(_within(first, np.where(is_sum, len(trees.sums.divisors), schema.n_columns)), "columns")
    require(_within(second[reading(tests, Reads.PAIR)], schema.n_columns), "pairs")
    is_subset = has_subset(tests)
    n_categories = schema.n_categories[first[is_subset]]
    room = len(trees.subsets) - (n_categories - 1) // 8
    require((n_categories > 0) & _within(second[is_subset], room), "tests of categories")


def _check_values(values: Values, n_nodes: int) -> None:
    require(
        len(values.starts) == n_nodes + 1 and len(values.outputs) == len(values.amounts), "shapes"
    )
    require(_are_runs(values.starts, len(values.amounts), shortest=0), "values")
    require(_within(values.outputs, values.n_outputs), "values")


def check_trees(trees: Trees, schema: Schema) -> None:
    """Every test reads what exists, and every leaf adds to outputs that do."""
    check_structure(trees.nodes, trees.starts)
    _check_sums(trees.sums, schema)
    _check_tests(trees, schema)
    _check_values(trees.values, len(trees.nodes))
    for figures in trees.sizes, trees.weights, trees.costs:
        require(len(figures) == len(trees.nodes), "shapes")
    require((trees.sizes >= 0) & (trees.weights >= 0), "weights")
