"""Linear models of the target, as sums that a tree may test."""

import numpy as np

from fastml._core import threads
from fastml._core.scales import tame_scale, tame_weights
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml.kernels.splits.records import Sums

_ROWS = 10_000
_MOST_COLUMNS = 128
_MOST_CLASSES = 32
_FULL = 0.99  # a sum with a missing term is missing, so each must be there this often


def _goals(targets: Array, n_classes: int) -> Array:
    """Rows x sums, centred."""
    if n_classes > 2:
        goals = targets[:, None] == np.arange(min(n_classes, _MOST_CLASSES))
    else:
        goals = targets[:, None] / tame_scale(targets)
    return goals - goals.mean(axis=0)


@threads.blas_on_one_thread()
def _ridge(standard: Array, goals: Array) -> tuple[Array, Array]:
    """The columns that go most with the goals, and each goal's slopes on them."""
    products = standard.T @ goals
    chosen = np.sort(np.argsort(-np.abs(products).max(axis=1), kind="stable")[:_MOST_COLUMNS])
    scatter = standard[:, chosen].T @ standard[:, chosen]
    penalty = np.eye(len(chosen)) * (len(chosen) + len(standard) / 100)
    return chosen, np.linalg.solve(scatter + penalty, products[chosen]).T


def ridge_sums(rows: Labelled, columns: Array, n_classes: int) -> Sums | None:
    """One for the target, or for each of three or more classes; or None if columns are too few."""
    step = -(-len(rows) // _ROWS)
    values = rows.values[::step, columns].astype(np.float64)
    values[~(np.abs(values) < 1e100)] = np.nan
    full = np.flatnonzero(np.mean(values == values, axis=0) >= _FULL)
    usable = full[np.nanstd(values[:, full], axis=0) > 1e-100]
    if len(usable) < 2:
        return None
    values = values[:, usable]
    spreads = np.nanstd(values, axis=0)
    roots = np.sqrt(tame_weights(rows.weights[::step]))[:, None]
    roots /= roots.mean()
    standard = np.nan_to_num(values - np.nanmean(values, axis=0)) / spreads * roots
    chosen, slopes = _ridge(standard, _goals(rows.targets[::step], n_classes) * roots)
    weightiest = np.abs(slopes).argmax(axis=1)[:, None]
    leads = np.take_along_axis(slopes, weightiest, axis=1)
    spans = np.round(slopes / np.where(leads == 0, 1, leads), 4)
    weights = spans / spreads[chosen] * spreads[chosen][weightiest]  # the weightiest term's is 1
    return Sums(
        starts=np.arange(len(spans) + 1) * len(chosen),
        columns=np.tile(columns[usable[chosen]], len(spans)),
        weights=np.array([float(f"{weight:.4g}") for weight in weights.flat]),
        divisors=np.ones(len(spans)),
        spans=np.abs(spans).ravel(),
    )
