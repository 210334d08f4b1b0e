"""Proves that the arrays of a model file are safe for kernels, which check no bounds."""

from typing import Any

import numpy as np

from fastml._inputs import Schema
from fastml.kernels.records import CATEGORY, COLUMN, COMPARISON, DIFFERENCE, WINDOW, Array, Windows


def require(condition: Any, what: str) -> None:
    """Refuse the file unless the condition holds everywhere."""
    if not np.all(condition):
        raise ValueError(f"its {what} are not valid")


def _within(values: Array, end: Any) -> Array:
    return (values >= 0) & (values < end)


def _are_runs(starts: Array, length: int) -> bool:
    """Whether the starts cut `length` items into runs, none of them empty."""
    ends_fit = starts.ndim == 1 and len(starts) > 0 and starts[0] == 0 and starts[-1] == length
    return bool(ends_fit and (starts[:-1] < starts[1:]).all())


def check_trees(
    nodes: Array, starts: Array, subsets: Array, windows: Windows, schema: Schema
) -> None:
    """Every path ends at a leaf of its own tree, and every test reads what exists."""
    require(len(starts) > 1 and nodes.ndim == 1 and _are_runs(starts, len(nodes)), "trees")
    require(_are_runs(windows.starts, len(windows.columns)), "windows")
    require(_within(windows.columns, schema.n_columns), "windows")
    inner = np.flatnonzero(nodes["left"])
    tests, tree = nodes[inner], np.searchsorted(starts, inner, side="right") - 1
    left = starts[tree] + tests["left"]
    require((left > inner) & (left + 1 < starts[tree + 1]), "children")
    require(np.bincount(np.r_[starts[:-1], left, left + 1], minlength=len(nodes)) == 1, "children")

    kind, first, second = (tests[field].astype(np.int64) for field in ("kind", "first", "second"))
    require(np.isin(kind, [COLUMN, COMPARISON, DIFFERENCE, WINDOW, CATEGORY]), "kinds of test")
    require(_within(tests["missing_left"], 2) & ~np.isnan(tests["threshold"]), "thresholds")
    require(
        _within(first, np.where(kind == WINDOW, len(windows.starts) - 1, schema.n_columns)),
        "columns",
    )
    require(_within(second[(kind == COMPARISON) | (kind == DIFFERENCE)], schema.n_columns), "pairs")
    n_categories = schema.n_categories[first[kind == CATEGORY]]
    room = len(subsets) - (n_categories - 1) // 8
    require((n_categories > 0) & _within(second[kind == CATEGORY], room), "category tests")


def check_leaves(nodes: Array, mixtures: Array) -> None:
    """Every leaf of an ensemble adds finite numbers to outputs that exist."""
    leaves = nodes[nodes["left"] == 0]
    mixed = leaves["first"] == -1
    require(mixed | _within(leaves["first"], mixtures.shape[1]), "leaves")
    require(_within(leaves["second"][mixed], len(mixtures)), "leaves")
    require(np.isfinite(leaves["threshold"]) & (leaves["kind"] == COLUMN), "leaves")
