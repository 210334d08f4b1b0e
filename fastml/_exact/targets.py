"""Puts targets and weights into the form that the tree kernels read."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml.kernels.exact.criteria.base import Criterion
from fastml.kernels.exact.records import (
    Targets,
)

_UNITS_PER_ROW = 16  # histograms count weight in units this much finer than the mean weight


def _describe(criterion: type[Criterion], weights: Array) -> dict[str, Any]:
    """The fields of `Targets` that follow from the weights."""
    total = weights.sum()
    max_count = min(_UNITS_PER_ROW * len(weights), 2**31 - 1)
    whole = bool(total <= max_count and (weights == np.rint(weights)).all())
    if whole:
        max_count = int(total)
    elif not criterion.tabulate:  # which would need a table of that length
        max_count = 2**30
    by_count = criterion.tabulate(np.arange(max_count + 1.0)) if criterion.tabulate else np.empty(0)
    heaviest = float(weights.max()) if whole else np.inf
    return {
        "weights": weights,
        "unit": heaviest == 1,
        "whole": whole,
        "heaviest": heaviest,
        "max_count": max_count,
        "by_count": by_count,
    }


def code_targets(
    criterion: type[Criterion], n_classes: int, values: Array, weights: Array
) -> Targets:
    """Bundle targets (or class numbers) and weights with what the kernels may assume of them."""
    labels = values.astype(np.uint32) if n_classes else np.empty(0, np.uint32)
    values = values.astype(np.float64)
    tame = True
    if not n_classes:
        sizes = np.abs(values[values != 0])
        tame = bool(sizes.min(initial=1) > 1e-50 and sizes.max(initial=1) < 1e50)
    return Targets(criterion, values, labels, n_classes, tame, **_describe(criterion, weights))


def with_weights(targets: Targets, weights: Array) -> Targets:
    """The same targets, with other weights."""
    return replace(targets, **_describe(targets.criterion, weights))
