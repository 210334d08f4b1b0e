"""Puts targets and weights into the form that the tree kernels read."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastml._core.phrases import at_row
from fastml._core.scales import tame_scale, tame_weights
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._data.target import Target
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


def check_targets(criterion: type[Criterion], target: Target, rows: Labelled) -> None:
    """Refuse those that the criterion has no value for."""
    if target.has_classes:
        return
    with_weight = np.flatnonzero(rows.weights)
    columns = target.as_columns(rows.targets[with_weight])
    is_bad, need = criterion.unusable(columns)
    if is_bad.any():
        row, column = np.argwhere(is_bad)[0]
        where = at_row(with_weight[row]) if columns[:, column].any() else "in every row"
        raise ValueError(
            f"{target.label(column)} is {columns[row, column]:g} {where}, but "
            f'criterion="{criterion.names[0]}" needs {need}.'
        )


def cost_scale(criterion: type[Criterion], values: Array) -> float:
    """The unit in whose square a model keeps its costs."""
    return tame_scale(values) if criterion.is_quadratic else 1.0


def _units(criterion: type[Criterion], columns: Array, weights: Array) -> Array:
    """What to divide several targets by, so that each has the spread of their mean."""
    scales = np.array(list(map(tame_scale, columns[weights > 0].T)))
    tame = columns[weights > 0] / scales
    weights = tame_weights(weights[weights > 0])
    power = 2 if criterion.is_quadratic else 1
    deviations = np.abs(tame - np.average(tame, axis=0, weights=weights))
    spreads = np.average(deviations**power, axis=0, weights=weights) ** (1 / power)
    varies = (np.ptp(tame, axis=0) > 0) & (spreads > 0)
    if not varies.any():
        return np.ones(len(scales))
    spreads = spreads * (scales / scales.max())
    usual = np.mean(spreads[varies] ** power) ** (1 / power)
    return np.where(varies, np.maximum(spreads / usual, 1e-300), 1)


def code_targets(
    criterion: type[Criterion], target: Target, rows: Labelled, weights: Array
) -> Targets:
    """Bundle targets (or class numbers) and weights with what the kernels may assume of them."""
    values = rows.targets
    units = np.empty(0)
    if target.is_several and not target.has_classes:
        units = _units(criterion, values, rows.weights)
        values = np.where(rows.weights[:, None] > 0, values, 0) / units
    n_classes = target.n_outputs if criterion.has_classes else 0
    labels = values.astype(np.uint32) if n_classes else np.empty(0, np.uint32)
    columns = np.empty((0, 1))
    if criterion.reads_columns:
        columns = target.as_columns(values)
        values = np.abs(columns).max(axis=1)
    values = values.astype(np.float64)
    tame = True
    if not n_classes:
        sizes = np.abs(values[values != 0])
        tame = bool(sizes.min(initial=1) > 1e-50 and sizes.max(initial=1) < 1e50)
    fields = criterion, values, labels, n_classes, columns, units, target.n_columns, tame
    return Targets(*fields, **_describe(criterion, weights))


def with_weights(targets: Targets, weights: Array) -> Targets:
    """The same targets, with other weights."""
    return replace(targets, **_describe(targets.criterion, weights))
