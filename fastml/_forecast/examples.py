"""Forecasts with their answers, which the network learns from."""

from dataclasses import dataclass, replace

import numpy as np

from fastml._core.types import Array
from fastml._forecast import network
from fastml._forecast.features import Asked, make_features
from fastml._forecast.outputs import Outputs
from fastml._forecast.panel import Panel
from fastml.kernels.forecast.records import Rows

_CHEAP_STEPS = 40  # cost as much as the window of their origin does
_SUM_ROWS = 5  # times two, that are kept of each origin


def affordable(n_origins: int, horizon: int) -> int:
    """How many origins with all their steps cost as much as so many with a few."""
    return n_origins * _CHEAP_STEPS // (_CHEAP_STEPS + horizon) + 1


@dataclass(frozen=True)
class Examples:
    """They are small until they are made into rows."""

    panel: Panel
    asked: Asked
    targets: Array
    is_open: Array | None = None  # of each cell, if some are shut

    @classmethod
    def of_sums(cls, panel: Panel, truth: Array, origins: Array, horizon: int) -> "Examples":
        """Every step from those cells, as far as the sum of the true values is known."""
        asked = Asked.all_steps(panel, origins, horizon)
        values = truth.take(asked.cells(panel), mode="clip")
        values[asked.origins + asked.steps >= panel.lengths[asked.series]] = np.nan
        targets = np.cumsum(values.reshape(-1, horizon), axis=1).ravel()
        return cls(panel, asked[~np.isnan(targets)], targets[~np.isnan(targets)])

    def times(self, factor: float) -> "Examples":
        """In other units."""
        panel = replace(self.panel, values=factor * self.panel.values)
        return Examples(panel, self.asked, factor * self.targets)

    def followed_by(self, others: "Examples") -> "Examples":
        """Both, in one panel."""
        values = np.append(self.panel.values, others.panel.values)
        lengths = np.append(self.panel.lengths, others.panel.lengths)
        asked = Asked(
            np.append(self.asked.series, others.asked.series + len(self.panel.lengths)),
            np.append(self.asked.origins, others.asked.origins),
            np.append(self.asked.steps, others.asked.steps),
        )
        targets = np.append(self.targets, others.targets)
        return Examples(Panel.of_values(values, lengths), asked, targets)

    def rows(
        self, seasons: list[int], usual_size: float, rng: np.random.Generator, n_threads: int
    ) -> Rows:
        """Their features and targets, as the network takes them."""
        features = make_features(self.panel, seasons, usual_size, self.asked, n_threads)
        return network.as_rows(features, self.targets, rng)

    def sum_rows(
        self,
        weights: Array,
        seasons: list[int],
        usual_size: float,
        rng: np.random.Generator,
        n_threads: int,
    ) -> Rows:
        """Likewise for the network of sums, given the other's weights. The sums of an origin are
        much alike, so only some are kept, and more of the short ones."""
        asked = self.asked
        steps = Outputs.of_steps(weights, self.panel, seasons, usual_size, asked, n_threads)
        factors = np.ones(len(asked))
        if self.is_open is not None:
            factors *= self.is_open[asked.cells(self.panel)]
        features = steps.sum_features(self.panel, seasons, asked, factors, n_threads)
        rows = network.as_rows(features, self.targets, rng)
        is_kept = rng.random(len(asked)) < _SUM_ROWS / np.sqrt(asked.steps.max() * asked.steps)
        return Rows(rows.inputs[is_kept], rows.candidates[is_kept], rows.targets[is_kept])
