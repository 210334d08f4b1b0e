"""One model of all the series of a panel."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._forecast.features import Asked, Columns, make_features
from fastml._forecast.learner import MEAN, NEAR_MEDIAN, Learner, fit_learner
from fastml._forecast.panel import Panel
from fastml.kernels.migration.records import INTERMITTENT, STEADY, YOUNG, Features

_LARGEST_STEADY, _LARGEST_INTERMITTENT = 200, 10_000  # targets, in scales
# Held-out rows share their years with the training rows, and the future has shocks of its own. So
# the variance of the bands is multiplied by this, plus one over the number of seasons seen.
_NEW_SHOCKS = 1.05
_MANY_SERIES = 200  # from which whole series are held out, and not blocks of time
_FEWEST_BLOCKS = 10  # in the longest series


def usable_seasons(seasons: list[int], panel: Panel) -> list[int]:
    """The main season needs a series half as long again, or there would be nothing to learn its use
    from. Any other needs one that is longer than it."""
    longest = panel.lengths.max()
    if longest < 1.5 * seasons[0]:
        seasons = [1, *seasons]
    return list(dict.fromkeys([seasons[0], *(each for each in seasons[1:] if each < longest)]))


def schema_of_features(known: Schema, columns: Columns) -> Schema:
    """Only the known columns may be anything but numbers."""
    return replace(known, n_columns=columns.width, names=None, tags=None)


def _by_scale(scales: Array, series: Array, panel: Panel) -> Array:
    """Weights under which a series' totals come out right. A mean that is small by chance gives
    huge targets, which would otherwise raise every forecast."""
    sizes = np.abs(np.nan_to_num(panel.values))
    means = np.add.reduceat(sizes, panel.starts[:-1]) / panel.lengths
    return np.clip(scales / means[series], 1e-6, 10)


def _rows_of_kind(
    panel: Panel, asked: Asked, features: Features, kind: int, horizon: int
) -> tuple[Labelled, Array]:
    """Those to learn from, and the block of each. A series that has not varied teaches nothing."""
    own = np.flatnonzero((features.kinds == kind) & (features.scales > 0))
    series, cells, scales = asked.series[own], asked.cells(panel)[own], features.scales[own]
    with np.errstate(over="ignore"):
        targets = (panel.values[cells] - features.bases[own]) / scales
    largest = _LARGEST_INTERMITTENT if kind == INTERMITTENT else _LARGEST_STEADY
    weights = _by_scale(scales, series, panel) if kind == INTERMITTENT else np.ones(len(own))
    rows = Labelled(features.values[own], targets.clip(-largest, largest), weights)
    if np.count_nonzero(np.diff(series)) >= _MANY_SERIES:
        return rows, series
    return rows, cells // np.clip(panel.lengths.max() // _FEWEST_BLOCKS, 1, horizon)


@dataclass(frozen=True)
class PanelModel:
    """Where it has no learner for a kind of row, the forecast is that row's base."""

    seasons: list[int]
    known: Schema
    learners: tuple[Learner | None, ...]  # for each kind of forecast

    @property
    def columns(self) -> Columns:
        """Of its features."""
        return Columns(self.known.n_columns, len(self.seasons))

    @classmethod
    def fit(
        cls,
        panel: Panel,
        known: Schema,
        seasons: list[int],
        horizon: int,
        seed: int,
        n_threads: int,
        tick: Callable[[], object],
    ) -> "PanelModel":
        """`tick` is called after each learner."""
        model = cls(usable_seasons(seasons, panel), known, ())
        asked = Asked.draw(panel, horizon, np.random.default_rng(seed))
        known_ahead = panel.known[asked.cells(panel)]
        features = make_features(panel, model.seasons, asked, known_ahead, n_threads)
        schema = schema_of_features(known, model.columns)
        learners = []
        for kind in STEADY, INTERMITTENT, YOUNG:
            rows, blocks = _rows_of_kind(panel, asked, features, kind, horizon)
            parameters = replace(MEAN if kind == INTERMITTENT else NEAR_MEDIAN, seed=seed)
            is_minor = kind == YOUNG and len(rows) < len(asked.steps) / 10
            learners.append(
                fit_learner(rows, blocks, schema, model.columns, parameters, is_minor, n_threads)
            )
            tick()
        return replace(model, learners=tuple(learners))

    def predict(
        self, panel: Panel, asked: Asked, known: Array, level: float | None, n_threads: int
    ) -> dict[str, Array]:
        """The predictions, and with a level their bounds. Without enough errors to calibrate on,
        those are a seasonal naive forecast's, with normal errors."""
        features = make_features(panel, self.seasons, asked, known, n_threads)
        predictions = features.bases.copy()
        n_seasons = np.where(features.kinds == INTERMITTENT, 1, -(-asked.steps // self.seasons[0]))
        deviations = features.noises * np.sqrt(np.pi / 2 * n_seasons)
        margins = np.outer([-1, 1], ndtri(0.5 + (level or 0) / 2) * deviations)
        widening = np.sqrt(_NEW_SHOCKS + np.minimum(self.seasons[0] / (asked.origins + 1), 1))
        for kind, learner in enumerate(self.learners):
            own = np.flatnonzero(features.kinds == kind)
            if learner is None or not len(own):
                continue
            values = features.values[own]
            scaled = learner.predict(values, self.columns, n_threads)
            predictions[own] += features.scales[own] * scaled
            if level and learner.spread:
                ends = learner.spread.bounds(values, scaled, level, n_threads, asked.steps[own])
                margins[:, own] = widening[own] * features.scales[own] * (np.array(ends) - scaled)
        results = {"prediction": predictions}
        if level:
            results["lower"] = predictions + np.minimum(margins[0], 0)
            results["upper"] = predictions + np.maximum(margins[1], 0)
        floors = np.where(features.has_negatives, -np.inf, 0)
        return {name: np.maximum(values, floors) for name, values in results.items()}
