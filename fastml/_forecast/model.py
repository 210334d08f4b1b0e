"""One model of all the series of a panel."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._forecast import network
from fastml._forecast.effects import Effects
from fastml._forecast.features import Asked, make_features
from fastml._forecast.fine_tuning import fine_tune
from fastml._forecast.history import Reading
from fastml._forecast.holiday_effects import HolidayEffects
from fastml._forecast.panel import Panel
from fastml.kernels.forecast.network import CHANCES, MEAN, MIDDLE
from fastml.kernels.forecast.records import Features

_MOST_CELLS = 4_000_000  # that a fit reads
# Of the distances between the quantiles. The future has shocks that neither the history nor the
# simulation shows.
_WIDENING = 1.08


def _usual_size(panel: Panel) -> float:
    sizes = np.abs(panel.values[:: max(len(panel.values) // 10_000, 1)])
    return float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 1.0


def _interpolate(quantiles: Array, chances: Array) -> Array:
    """Rows x those chances. Between the network's own, and beyond them, quantiles are in line with
    those of a normal distribution."""
    own, wanted = ndtri(CHANCES), ndtri(chances)
    below = np.searchsorted(own[1:-1], wanted, side="right")
    shares = (wanted - own[below]) / (own[below + 1] - own[below])
    return quantiles[:, below] + shares * (quantiles[:, below + 1] - quantiles[:, below])


def _within_reach(values: Array, features: Features, steps: Array) -> Array:
    """No step goes further than the whole range of the window, so a constant stays exact."""
    reach = (features.highest - features.lowest) * (1 + steps)
    return values.clip(features.lowest - reach, features.highest + reach)


@dataclass(frozen=True)
class PanelModel:
    """The effects that the series share, and the network that forecasts what is left."""

    seasons: list[int]
    known: Schema
    effects: Effects
    usual_size: float  # of a value that is not 0
    weights: Array  # of the network

    @classmethod
    def fit(
        cls,
        panel: Panel,
        reading: Reading,
        holidays: HolidayEffects | None,
        horizon: int,
        seed: int,
        n_threads: int,
        tick: Callable[[], object],
    ) -> "PanelModel":
        """`tick` is called after each of its two stages."""
        panel = panel.sample(_MOST_CELLS)
        effects = Effects.fit(panel, reading, holidays, n_threads)
        adjusted = effects.take_out(panel, n_threads).panel
        tick()
        size = _usual_size(panel)
        rng = np.random.default_rng(seed)
        weights = fine_tune(adjusted, reading.seasons, size, horizon, rng, n_threads)
        tick()
        return cls(reading.seasons, reading.known, effects, size, weights)

    def predict(
        self, panel: Panel, asked: Asked, known: Array, chances: Array, n_threads: int
    ) -> tuple[Array, Array]:
        """Each forecast's mean, and its quantiles at those chances. `known` has the known columns
        at the time that each is for."""
        longer = panel.with_room(int(asked.steps.max()))
        cells = asked.cells(longer)
        longer.known[cells] = known
        adjusted = self.effects.take_out(longer, n_threads)
        features = make_features(adjusted.panel, self.seasons, self.usual_size, asked, n_threads)
        outputs = network.run(self.weights, features, n_threads)

        centres = features.bases[:, None] + features.scales[:, None] * outputs[:, [MEAN, MIDDLE]]
        means, medians = _within_reach(centres.T, features, asked.steps)
        margins = _interpolate(outputs[:, :MEAN], chances) - outputs[:, [MIDDLE]]
        quantiles = medians[:, None] + features.scales[:, None] * margins
        zones = network.zero_zones(features)
        quantiles -= quantiles.clip(-zones[:, None], zones[:, None])
        medians = medians - medians.clip(-zones, zones)
        quantiles += (_WIDENING - 1) * (quantiles - medians[:, None])
        doubts = self.effects.doubts(adjusted, cells - asked.steps, cells)
        doubts *= means + adjusted.offsets[asked.series]
        margins = quantiles - medians[:, None]
        widened = np.hypot(margins, doubts[:, None] * ndtri(chances))
        quantiles += np.sign(chances - 0.5) * (widened - np.abs(margins))

        results = adjusted.put_back(np.column_stack([means, quantiles]), asked.series, cells)
        has_negatives = panel.totals(panel.values < 0)[asked.series] > 0
        results = np.maximum(results, np.where(has_negatives, -np.inf, 0)[:, None])
        return results[:, 0], results[:, 1:]
