"""Proves that the arrays of a model file are safe for kernels, which check no bounds."""

from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._trees.kinds import Reads
from fastml._trees.node_tests import count_codes, has_subset, is_encoding, reading
from fastml._trees.subsets import indices_in_runs
from fastml._trees.trees import Trees, Values
from fastml.kernels.splits.kinds import COMPARISON
from fastml.kernels.splits.records import Sums
from fastml.kernels.splits.subsets import HEAD, LOW_CODES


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
    require(len(sums.weights) == len(sums.columns) == len(sums.spans), "sums")
    require(sums.spans >= 0, "sums")
    require(len(sums.divisors) == len(sums.starts) - 1 and (sums.divisors > 0).all(), "sums")


def _check_subsets(tests: Array, subsets: Array, schema: Schema) -> None:
    starts = tests["second"].astype(np.int64)
    n_codes = count_codes(tests, schema.n_categories)
    require((n_codes > 0) & _within(starts, len(subsets) - 1), "subsets")
    require(subsets[starts] >> np.minimum(n_codes, LOW_CODES) == 0, "subsets")
    counts = subsets[starts + 1].astype(np.int64)
    require(counts.sum() <= len(subsets), "subsets")
    require(starts + HEAD + counts <= len(subsets), "subsets")
    codes = subsets[indices_in_runs(starts + HEAD, counts)]
    owners = np.repeat(np.arange(len(tests)), counts)
    require((codes >= LOW_CODES) & (codes < n_codes[owners]), "subsets")
    require(np.diff(owners << 32 | codes) > 0, "subsets")


def _check_tests(trees: Trees, schema: Schema) -> None:
    leaves = trees.nodes[trees.nodes["left"] == 0]
    require(leaves == np.zeros(1, leaves.dtype), "leaves")
    tests = trees.nodes[trees.splits]
    first = tests["first"].astype(np.int64)
    second = tests["second"].astype(np.int64)
    is_sum = reading(tests, Reads.WINDOW)  # which refuses an unknown kind
    require(_within(tests["missing_left"], 2) & ~np.isnan(tests["threshold"]), "thresholds")
    require(_within(first, np.where(is_sum, len(trees.sums.divisors), schema.n_columns)), "columns")
    require(_within(second[reading(tests, Reads.PAIR)], schema.n_columns), "pairs")
    _check_subsets(tests[has_subset(tests)], trees.subsets, schema)
    encoded = is_encoding(tests)
    require(_within(second[encoded], len(trees.sums.divisors)), "scores")
    n_categories = schema.n_categories[first[encoded]]
    require(n_categories > 0, "scores")
    require(np.diff(trees.sums.starts)[second[encoded]] > n_categories, "scores")


def _check_values(values: Values, n_nodes: int) -> None:
    require(len(values.starts) == n_nodes + 1, "shapes")
    require(len(values.outputs) == len(values.amounts), "shapes")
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


def check_found(found: Array, sums: Sums, schema: Schema) -> None:
    """They are pairs of columns of numbers, or sums."""
    is_pair = reading(found, Reads.PAIR)
    is_sum = reading(found, Reads.WINDOW) & _within(found["first"], len(sums.divisors))
    require((is_pair & (found["kind"] != COMPARISON)) | is_sum, "found tests")
    columns = np.r_[found["first"][is_pair], found["second"][is_pair]]
    require(_within(columns, schema.n_columns), "found tests")
    require(schema.n_categories[columns] == 0, "found tests")
