"""Turns what a network gives into means and quantiles, for single steps and for their sums."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from fastml._core import threads
from fastml._core.types import Array
from fastml._forecast import network
from fastml._forecast.features import Asked, as_questions, empty_features, make_features
from fastml._forecast.panel import Panel
from fastml.kernels.forecast.network import CHANCES, MEAN, MIDDLE, N_QUANTILES
from fastml.kernels.forecast.records import N_INPUTS, Features
from fastml.kernels.forecast.sums import Steps, Totals, write_sum_features

# Of the distances between the quantiles. The future has shocks that neither the history nor the
# simulation shows.
_WIDENING = 1.08
_LEAST_FACTOR = 1e-9  # since a sum's scale cannot be 0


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
class Outputs:
    """Of a network, for some forecasts."""

    features: Features
    results: Array  # as `network.run` gives them
    means: Array
    medians: Array

    @classmethod
    def of_steps(
        cls,
        weights: Array,
        panel: Panel,
        seasons: list[int],
        usual_size: float,
        asked: Asked,
        n_threads: int,
    ) -> "Outputs":
        """For series with no effects in them."""
        features = make_features(panel, seasons, usual_size, asked, n_threads)
        results = network.run(weights, features, n_threads)
        centres = features.bases[:, None] + features.scales[:, None] * results[:, [MEAN, MIDDLE]]
        return cls(features, results, *_within_reach(centres.T, features, asked.steps))

    @classmethod
    def of_sums(cls, weights: Array, features: Features, n_threads: int) -> "Outputs":
        """The means are the sums of those of the steps."""
        results = network.run(weights, features, n_threads)
        medians = features.bases + features.scales * results[:, MIDDLE]
        return cls(features, results, features.bases, medians)

    def sum_features(
        self, panel: Panel, seasons: list[int], asked: Asked, factors: Array, n_threads: int
    ) -> Features:
        """For the sums of these steps, each times its factor. Every step from 1 is asked."""
        history, questions = as_questions(panel, seasons, 1.0, asked)
        steps = Steps(self.results, np.ascontiguousarray(self.means), factors.clip(_LEAST_FACTOR))
        sums = empty_features(len(asked))
        sums.totals[:], sums.counts[:] = self.features.totals, self.features.counts
        length = min(int(panel.lengths.max()), history.longest_window)

        def job(counter: Array, _: int) -> None:
            totals = Totals(*np.empty((2, length + 1)), np.empty(N_INPUTS), np.empty(N_QUANTILES))
            write_sum_features(counter, totals, history, questions, self.features, steps, sums)

        threads.share(job, n_threads, sums.inputs.size)
        return sums

    @property
    def spreads(self) -> Array:
        """About the standard deviations."""
        low, high = _interpolate(self.results, np.array([0.025, 0.975])).T
        return self.features.scales * (high - low) / 4

    def within_sales(self, quantiles: Array, chances: Array, factors: Array) -> Array:
        """For running sums of these steps, whose `factors` have a row for each sum. A few sales
        among zeros tell the network little, and its quantiles could be thousands of times their
        size. So up to 95%, a sum's margin is at most about the largest sale at every step. That
        bound fades as the zeros grow rare."""
        features = self.features
        means = np.cumsum(factors * self.means.reshape(factors.shape), axis=1).reshape(-1, 1)
        sizes = np.maximum(features.highest, -features.lowest)
        sizes = np.where(sizes > 0, sizes, features.scales)
        sizes *= np.cumsum(factors, axis=1).ravel() / (features.zero_shares + 1e-9)
        margins = sizes[:, None] * np.maximum(ndtri(chances) ** 2 / 3, 1)
        return quantiles.clip(means - margins, means + margins)

    def quantiles(self, chances: Array, doubts: Array) -> Array:
        """Rows x those chances. `doubts` are the standard deviations of further errors."""
        margins = _interpolate(self.results, chances) - self.results[:, [MIDDLE]]
        quantiles = self.medians[:, None] + self.features.scales[:, None] * margins
        zones = network.zero_zones(self.features)
        quantiles -= quantiles.clip(-zones[:, None], zones[:, None])
        medians = self.medians - self.medians.clip(-zones, zones)
        quantiles += (_WIDENING - 1) * (quantiles - medians[:, None])
        margins = quantiles - medians[:, None]
        widened = np.hypot(margins, doubts[:, None] * ndtri(chances))
        return quantiles + np.sign(chances - 0.5) * (widened - np.abs(margins))
