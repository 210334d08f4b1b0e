"""Linear models of the target, as sums that a tree may test."""

import numpy as np

from fastml._core.scales import tame_scale, tame_weights
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml.kernels.splits.records import Sums

_ROWS = 10_000
_MOST_COLUMNS = 128
_MOST_CLASSES = 32
_FULL = 0.99  # a sum with a missing term is missing, so each must be there this often


def ridge_sums(rows: Labelled, schema: Schema, n_classes: int) -> Sums | None:
    """One for the target, or for each of three or more classes; or None if columns are too few."""
    step = -(-len(rows) // _ROWS)
    values = rows.values[::step, schema.numbers].astype(np.float64)
    values[~(np.abs(values) < 1e100)] = np.nan
    is_full = np.mean(values == values, axis=0) >= _FULL
    spreads = np.nanstd(values[:, is_full], axis=0)
    usable = np.flatnonzero(is_full)[spreads > 1e-100]
    if len(usable) < 3:
        return None
    spreads = spreads[spreads > 1e-100]
    roots = np.sqrt(tame_weights(rows.weights[::step]))[:, None]
    roots /= roots.mean()
    standard = (
        np.nan_to_num(values[:, usable] - np.nanmean(values[:, usable], axis=0)) / spreads * roots
    )
    goals = rows.targets[::step, None]
    goals = (
        goals == np.arange(min(n_classes, _MOST_CLASSES))
        if n_classes > 2
        else goals / tame_scale(goals)
    )
    products = standard.T @ ((goals - goals.mean(axis=0)) * roots)
    chosen = np.sort(np.argsort(-np.abs(products).max(axis=1), kind="stable")[:_MOST_COLUMNS])
    penalty = np.eye(len(chosen)) * (len(chosen) + len(standard) / 100)
    spans = np.linalg.solve(
        standard[:, chosen].T @ standard[:, chosen] + penalty, products[chosen]
    ).T
    spans = np.round(spans / np.maximum(np.abs(spans).max(axis=1, keepdims=True), 1e-300), 4)
    weights = [float(f"{weight:.4g}") for weight in (spans / spreads[chosen]).flat]
    return Sums(
        starts=np.arange(len(spans) + 1) * len(chosen),
        columns=np.tile(schema.numbers[usable[chosen]], len(spans)),
        weights=np.array(weights),
        divisors=np.ones(len(spans)),
        spans=np.abs(spans).ravel(),
    )
