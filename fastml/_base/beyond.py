"""Learns how fast a model's intervals are to widen beyond the range of each column.

No row shows what happens there. The target may go on as it does within the range, or as the model
predicts, so the doubt is the gap between those two slopes, and a share of the model's own.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastml._core.types import Array
from fastml._data.dates import DAY
from fastml._data.labelled import Labelled
from fastml._data.outliers import ordinary_range
from fastml._model.margins import Margins
from fastml._model.model import Model
from fastml._model.profile import Profile

_MOST_COLUMNS = 200  # those that go most with the predictions
_N_PROBES = 48  # rows
_SAMPLE = 2000
_STEPS = np.array([0, 1 / 3, 0.95, -1])  # from an end of the range inwards, as shares of it
_INWARDS = np.array([1, -1])  # from each end
_YEAR = 364 * DAY
_CYCLES = _YEAR, 7 * DAY, DAY  # a date moves by whole ones, so that only its trend shows
_N_SEASONS, _DAYS_OF_SEASON = 6, 7  # that are probed, in the year beyond some dates
_LEAP = 7 * DAY  # over which a margin makes one
_FARTHEST = 1e6  # times a column's range, so that an infinite cell has finite bounds
_REACH = 3  # times the range of the inner deciles, beyond which an end may be a glitch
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


def _probe(model: Model, probes: Array, column: int, cells: Array, n_threads: int) -> Array:
    """The cells' shape x probes x targets: the predictions with each of those in the column."""
    table = np.tile(probes, (cells.size, 1))
    table[:, column] = np.repeat(cells, len(probes))
    predictions = model.best_guesses(table, n_threads).reshape(*cells.shape, len(probes), -1)
    return np.log(predictions.clip(1e-300)) if _is_relative(model) else predictions


def _leaps(predict: Callable[[Array], Array], ends: Array, slopes: Array, rates: Array) -> Array:
    """Sides x targets, for dates. A model may lose the seasons, or fall back by a year's trend,
    as soon as its dates end. This is how far, beyond what the rates allow for."""
    distances = np.linspace(0, _YEAR, 1 + _N_SEASONS * _DAYS_OF_SEASON)[1:]
    ahead = ends[:, None] - _INWARDS[:, None] * distances
    changes = predict(ahead) - predict(ahead + _INWARDS[:, None] * _YEAR)
    gaps = (changes + _YEAR * slopes[:, None]).reshape(2, _N_SEASONS, -1, *changes.shape[2:])
    allowed = distances.reshape(_N_SEASONS, -1).mean(axis=1)[:, None] * rates[:, None]
    excesses = np.abs(gaps.mean(axis=2)).mean(axis=2) - allowed
    return np.sqrt(np.square(excesses.clip(0)).mean(axis=1))


def _ramps(
    predict: Callable[[Array], Array], ends: Array, is_date: bool
) -> list[tuple[float, Array]]:
    """How far each goes on, and its rates as sides x targets."""
    width = ends[1] - ends[0]
    steps = _steps_of(width, is_date)
    predictions = predict(ends[:, None] + _INWARDS[:, None] * steps)
    slopes = (predictions[:, 1:] - predictions[:, :1]) / steps[1:, None, None]
    gaps = np.abs(slopes[:, :-1] - slopes[:, -1:]).mean(axis=2).max(axis=1)
    rates = gaps + _DOUBT * np.abs(slopes[:, -1]).mean(axis=1)
    ramps = [(_FARTHEST * width, rates)]
    if is_date and width >= _YEAR:
        ramps.append((_LEAP, _leaps(predict, ends, slopes[:, -2], rates) / _LEAP))
    return ramps


def _with_training(low: float, high: float, edges: Array) -> tuple[float, float]:
    """A range that also holds those deciles of a column, but for ends that may be glitches."""
    reach = _REACH * (edges[-2] - edges[1])
    tame = edges[(edges[1] - reach <= edges) & (edges <= edges[-2] + reach)]
    return tame.min(initial=low), tame.max(initial=high)


def find_margins(
    model: Model, rows: Labelled, training: Profile | None, n_threads: int
) -> list[Margins | None]:
    """For each target, given the rows that the model knows of, and the summary of any that it
    trained on apart from those. A sparse table gets none."""
    if rows.sparse:
        return [None] * model.target.n_columns
    drawn = np.random.default_rng(0).permutation(len(rows))[:_SAMPLE]
    sample = rows.values[drawn].astype(np.float64)
    found: list[list[tuple[float, ...]]] = [[] for _ in range(model.target.n_columns)]
    for column in _columns_to_probe(model, sample, n_threads).tolist():
        low, high = _range_of(rows.values[:, column].astype(np.float64))
        if training:
            low, high = _with_training(low, high, training.edges[column])
        if high - low <= 1e-100:
            continue
        predict = partial(_probe, model, sample[:_N_PROBES], column, n_threads=n_threads)
        with np.errstate(over="ignore", invalid="ignore"):
            ramps = _ramps(predict, np.array([low, high]), column in model.schema.dates)
        for reach, rates in ramps:
            for own, (fall, rise) in zip(found, np.nan_to_num(rates, posinf=0).T, strict=True):
                if fall or rise:
                    own.append((column, low, high, reach, fall, rise))
    return [Margins.of(own, _is_relative(model)) if own else None for own in found]
