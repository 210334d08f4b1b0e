"""Learns how fast a model's intervals are to widen beyond the range of each column.

No row shows what happens there. The target may go on as it does within the range, or as the model
predicts, so the doubt is the gap between those two slopes, and a share of the model's own.
"""

import numpy as np

from fastml._core.types import Array
from fastml._data.dates import DAY
from fastml._data.labelled import Labelled
from fastml._data.outliers import ordinary_range
from fastml._model.margins import Margins
from fastml._model.model import Model

_MOST_COLUMNS = 200  # those that go most with the predictions
_N_PROBES = 48  # rows
_SAMPLE = 2000
_STEPS = np.array([0, 1 / 3, 0.95, -1])  # from an end of the range inwards, as shares of it
_CYCLES = 364 * DAY, 7 * DAY, DAY  # a date moves by whole ones, so that only its trend shows
_DOUBT = 0.15  # of a slope that the model does follow


def _range_of(cells: Array) -> tuple[float, float]:
    """With any long tail, but no glitch."""
    present = cells[np.abs(cells) < 1e100]
    if not len(present):
        return 0.0, 0.0
    low, high, has_low_tail, has_high_tail = ordinary_range(present)
    return present.min() if has_low_tail else low, present.max() if has_high_tail else high


def _columns_to_probe(model: Model, values: Array, n_threads: int) -> Array:
    columns = np.setdiff1d(model.schema.quantities, model.offset.columns)
    if len(columns) <= _MOST_COLUMNS:
        return columns
    predictions = model.best_guesses(values, n_threads).reshape(len(values), -1)
    ranks = np.argsort(np.argsort(np.c_[predictions[:, 0], values[:, columns]], axis=0), axis=0)
    centred = ranks - (len(ranks) - 1) / 2
    agreements = np.abs(np.einsum("i,ij", centred[:, 0], centred[:, 1:]))
    return np.sort(columns[np.argsort(-agreements, kind="stable")[:_MOST_COLUMNS]])


def _steps_of(width: float, is_date: bool) -> Array:
    cycle = next((each for each in _CYCLES if each <= width), 0) if is_date else 0
    if not cycle:
        return width * _STEPS
    return cycle * np.sign(_STEPS) * np.maximum(np.floor(np.abs(_STEPS) * width / cycle), 1)


def _is_relative(model: Model) -> bool:
    return bool(model.loss and model.loss.has_log_link)


def _rates(
    model: Model, probes: Array, column: int, ends: tuple[float, float], n_threads: int
) -> Array:
    """Targets x the two sides."""
    steps = _steps_of(ends[1] - ends[0], column in model.schema.dates)
    table = np.tile(probes, (2 * len(steps), 1))
    table[:, column] = np.repeat([ends[0] + steps, ends[1] - steps], len(probes))
    with np.errstate(over="ignore", invalid="ignore"):
        predictions = model.best_guesses(table, n_threads).reshape(2, len(steps), len(probes), -1)
        if _is_relative(model):
            predictions = np.log(predictions.clip(1e-300))
        slopes = (predictions[:, 1:] - predictions[:, :1]) / steps[1:, None, None]
        gaps = np.abs(slopes[:, :-1] - slopes[:, -1:]).mean(axis=2).max(axis=1)
        return np.nan_to_num(gaps + _DOUBT * np.abs(slopes[:, -1]).mean(axis=1), posinf=0).T


def find_margins(model: Model, rows: Labelled, n_threads: int) -> list[Margins | None]:
    """For each target, given all the rows that the model knows of. A sparse table gets none."""
    if rows.sparse:
        return [None] * model.target.n_columns
    drawn = np.random.default_rng(0).permutation(len(rows))[:_SAMPLE]
    sample = rows.values[drawn].astype(np.float64)
    columns = _columns_to_probe(model, sample, n_threads)
    ranges = np.zeros((len(columns), 2))
    rates = np.zeros((model.target.n_columns, len(columns), 2))
    for index, column in enumerate(columns.tolist()):
        low, high = ranges[index] = _range_of(rows.values[:, column].astype(np.float64))
        if high - low > 1e-100:
            rates[:, index] = _rates(model, sample[:_N_PROBES], column, (low, high), n_threads)
    margins: list[Margins | None] = []
    for own in rates:
        is_used = own.any(axis=1)
        (lows, highs), (falls, rises) = ranges[is_used].T.copy(), own[is_used].T.copy()
        found = Margins(columns[is_used], lows, highs, falls, rises, _is_relative(model))
        margins.append(found if is_used.any() else None)
    return margins
