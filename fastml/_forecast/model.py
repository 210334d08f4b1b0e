"""One model of all the series of a panel."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._forecast.effects import Adjusted, Effects
from fastml._forecast.explanation import explain, main_season
from fastml._forecast.features import Asked
from fastml._forecast.fine_tuning import fine_tune, fine_tune_sums
from fastml._forecast.history import Reading
from fastml._forecast.holiday_effects import HolidayEffects
from fastml._forecast.outputs import Outputs
from fastml._forecast.panel import Panel
from fastml._forecast.returns import without_rare_returns, without_write_offs
from fastml._forecast.wanted import Forecasts, Wanted

MOST_CELLS = 4_000_000  # that a fit reads


def _usual_size(panel: Panel) -> float:
    sizes = np.abs(panel.values[:: max(len(panel.values) // 10_000, 1)])
    return float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 1.0


@dataclass(frozen=True)
class PanelModel:
    """The effects that the series share, and the network that forecasts what is left."""

    seasons: list[int]
    known: Schema
    effects: Effects
    usual_size: float  # of a value that is not 0
    weights: Array  # of the network
    sum_weights: Array  # of the network of sums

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
        panel = without_write_offs(panel.sample(MOST_CELLS))
        effects = Effects.fit(panel, reading, holidays, n_threads)
        adjusted = effects.take_out(panel, n_threads)
        tick()
        size = _usual_size(panel)
        rng = np.random.default_rng(seed)
        weights = fine_tune(adjusted.panel, reading.seasons, size, horizon, rng, n_threads)
        of_sums = fine_tune_sums(adjusted, reading.seasons, size, horizon, weights, rng, n_threads)
        tick()
        return cls(reading.seasons, reading.known, effects, size, weights, of_sums)

    def without_known(self) -> "PanelModel":
        """For series from which the effects of the known columns are already out."""
        return replace(self, known=Schema(0, None, {}), effects=replace(self.effects, known=None))

    def _outputs(self, adjusted: Adjusted, asked: Asked, n_threads: int) -> Outputs:
        return Outputs.of_steps(
            self.weights, adjusted.panel, self.seasons, self.usual_size, asked, n_threads
        )

    def _sum_quantiles(
        self,
        adjusted: Adjusted,
        asked: Asked,
        steps: Outputs,
        doubts: Array,
        chances: Array,
        n_threads: int,
    ) -> Array:
        """`doubts` is series x steps. An effect that is wrong on one day is wrong on all."""
        cells = asked.cells(adjusted.panel)
        shares = adjusted.open_shares[cells].reshape(doubts.shape)
        by_step = shares * adjusted.factors[cells].reshape(doubts.shape)
        factors = by_step.ravel()
        features = steps.sum_features(adjusted.panel, self.seasons, asked, factors, n_threads)
        sums = Outputs.of_sums(self.sum_weights, features, n_threads)
        quantiles = sums.quantiles(chances, np.cumsum(by_step * doubts, axis=1).ravel())
        quantiles = steps.within_sales(quantiles, chances, by_step)
        added = adjusted.offsets[asked.series] * np.cumsum(by_step - shares, axis=1).ravel()
        return adjusted.keeping_zeros(quantiles, quantiles + added[:, None], asked.series)

    def forecast(
        self, panel: Panel, asked: Asked, known: Array, wanted: Wanted, n_threads: int
    ) -> Forecasts:
        """`known` is origins x steps x the known columns, at the times that are forecast."""
        shape = known.shape[:2]
        panel = without_write_offs(panel)
        adjusted = self.effects.take_out(asked.with_known(panel, known), n_threads)
        cells = asked.cells(adjusted.panel)
        floors = panel.floors[asked.series]
        steps = self._outputs(adjusted, asked, n_threads)
        steps = replace(steps, means=without_rare_returns(steps.means, panel, asked.series))
        means = adjusted.put_back(steps.means[:, None], asked.series, cells)[:, 0]
        doubts = self.effects.doubts(adjusted, cells - asked.steps, cells)
        doubts *= steps.means + adjusted.offsets[asked.series]
        quantiles = steps.quantiles(wanted.chances, doubts)
        quantiles = steps.within_sales(quantiles, wanted.chances, np.ones((len(asked), 1)))
        moved = adjusted.put_back(quantiles, asked.series, cells)
        quantiles = adjusted.keeping_zeros(quantiles, moved, asked.series).reshape(*shape, -1)
        if wanted.cumulative and len(wanted.chances):
            floored = replace(steps, means=np.maximum(steps.means, floors))
            sums = self._sum_quantiles(
                adjusted, asked, floored, doubts.reshape(shape), wanted.chances, n_threads
            )
            quantiles[:, 1:] = sums.reshape(quantiles.shape)[:, 1:]
            is_rising = floors[:: shape[1]] == 0
            quantiles[is_rising] = np.maximum.accumulate(quantiles[is_rising], axis=1)
        parts = np.empty((len(asked), 0))
        if wanted.has_parts:
            season = main_season(self.seasons, panel)
            path = Asked.ahead(panel, max(int(asked.steps.max()), 2 * season))
            ahead = self._outputs(adjusted, path, n_threads)
            parts = explain(adjusted, panel.lengths, asked, ahead, season)
        spreads = steps.spreads * adjusted.factors[cells] * adjusted.open_shares[cells]
        return Forecasts(
            means=np.maximum(means, floors).reshape(shape),
            spreads=spreads.reshape(shape),
            quantiles=np.maximum(quantiles, floors.reshape(*shape, 1)),
            parts=parts.reshape(*shape, -1),
        )
