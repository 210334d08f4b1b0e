"""Moves predicted quantiles so that they hold their share of new rows.

Trees follow the noise of the rows that they train on, which pulls an outer quantile inwards. The
same fit is run on folds, and the held-out rows show by how much.
"""

from collections.abc import Callable

import numpy as np

from fastml._base.calibration import held_out_predictions
from fastml._core.scales import tame_weights
from fastml._core.types import Array
from fastml._data.folds import Splitter, last_folds
from fastml._data.labelled import Labelled
from fastml._model.losses import Loss, Quantile

_SAMPLE = 20_000  # rows, which stand for more
_HELD_OUT = 4000  # rows, after which no more folds are fitted
_FADING = 0.75  # the power of the number of rows, with which the pull falls


def needs_shifts(loss: Loss) -> bool:
    """The median is pulled to neither side."""
    return isinstance(loss, Quantile) and loss.parameters != (0.5,)


def quantile_shifts(
    rows: Labelled,
    splitter: Splitter,
    loss: Loss,
    scores_of: Callable[[Labelled, Labelled], Array],
) -> Array:
    """What to add to each output. `scores_of(training rows, held-out rows)` runs the fit."""
    n_rows = len(rows)
    sample = np.sort(np.random.default_rng(0).permutation(n_rows)[:_SAMPLE])
    rows = rows[sample].gathered()
    folds = splitter.within(sample).folds(rows, 0)
    quantiles = np.array(loss.parameters)
    n_targets = len(rows.by_target())
    if not folds:
        return np.zeros(len(quantiles) * n_targets)
    held_out, scores = held_out_predictions(rows, last_folds(folds, _HELD_OUT), scores_of)
    ranks = np.argsort(np.argsort(quantiles))
    if n_targets == 1:  # as predictions are, lest they cross
        scores = np.sort(scores, axis=1)[:, ranks]
    residuals = held_out.targets.reshape(len(scores), -1) - scores
    weights = tame_weights(held_out.weights)
    shifts = [
        np.quantile(column, quantile, weights=weights, method="inverted_cdf")
        for column, quantile in zip(residuals.T, np.tile(quantiles, n_targets), strict=True)
    ]
    return np.array(shifts) * (len(sample) / n_rows) ** _FADING
