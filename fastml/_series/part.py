"""Sliding trees under a ridge regression, as the part of a model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._model.explanation import Explanation
from fastml._model.part import Part, Question
from fastml._series.bank import Slider
from fastml._series.inputs import MAX_LENGTH, Units
from fastml._series.ridge import Ridge
from fastml.kernels.series.records import DEPTH, FIRST_SIGNAL, Bank

_BY_TEST = "signals", "lags", "other_signals", "other_lags"


def _read_slider(saved: Saved) -> Slider:
    margins = saved.vectors["margins"]
    n_channels = len(saved.vectors["centres"])
    units = Units(saved.vector("centres", n_channels), saved.vector("spreads", n_channels))
    n_widths, reach = saved.number("n_widths", int), saved.number("reach", int)
    require(0 <= reach <= MAX_LENGTH and 0 < n_widths <= max(reach.bit_length(), 1), "numbers")
    require(n_channels and len(margins) and (units.spreads > 0).all(), "channels")
    require((margins >= 0) & (margins <= reach), "margins")
    tests = {name: saved.vector(name, len(margins) * DEPTH).reshape(-1, DEPTH) for name in _BY_TEST}
    for side in "", "other_":
        signals, lags = tests[f"{side}signals"], tests[f"{side}lags"]
        require((signals >= 0) & (signals < FIRST_SIGNAL + 2 * n_channels * n_widths), "signals")
        require((lags >= -reach) & (lags <= reach), "lags")
    thresholds = saved.vector("thresholds", len(margins) * DEPTH).reshape(-1, DEPTH)
    require(np.abs(thresholds) <= np.finfo(np.float32).max, "thresholds")
    sizes = {"n_widths": n_widths, "reach": reach}
    return Slider(
        units, Bank(**tests, thresholds=thresholds.astype(np.float32), margins=margins, **sizes)
    )


@dataclass(frozen=True)
class SlidingTrees(Part):
    """The trees, and the linear model of their leaves."""

    slider: Slider
    ridge: Ridge

    def scores(self, table: Any, start: Array, n_threads: int) -> Array:
        for block in self.slider.blocks(len(table)):
            start[block] += self.ridge.scores(self.slider.features(table[block], n_threads))
        return start

    def explain(self, question: Question) -> Explanation:
        """Its features are the times, and its data is the first channel."""
        series, schema, n_threads = question.table, question.schema, question.n_threads
        means = self.ridge.means
        if (others := question.background) is not None:
            parts = (others[block] for block in self.slider.blocks(len(others)))
            sums = [self.slider.features(part, n_threads).sum(0, np.float64) for part in parts]
            means = (np.sum(sums, axis=0) / len(others)).astype(means.dtype)
        values = self.slider.credit(series, means, self.ridge.weights, n_threads)
        longest = values.shape[1]
        data = np.full(values.shape[:2], np.nan)
        data[np.arange(longest) < series.lengths[:, None]] = series.values[0]
        names = [f"time {time}" for time in range(longest)]
        if schema.names and longest <= len(schema.kept):
            names = [schema.name(column) for column in schema.kept[:longest]]
        bases = self.ridge.scores(means[None])[0]
        return Explanation(values, bases, names, data, None, Schema(longest, None, {}))

    def write(self, saved: Saved) -> None:
        slider, ridge, bank = self.slider, self.ridge, self.slider.bank
        saved.numbers |= {"n_widths": bank.n_widths, "reach": bank.reach}
        saved.vectors |= {name: getattr(bank, name).ravel() for name in (*_BY_TEST, "margins")}
        saved.vectors |= {
            "thresholds": bank.thresholds.ravel(),
            "centres": slider.units.centres,
            "spreads": slider.units.spreads,
            "means": ridge.means,
            "leaf_weights": ridge.weights.ravel(),
            "intercepts": ridge.intercepts,
        }

    @classmethod
    def read(cls, saved: Saved, n_outputs: int) -> Self:
        require(not saved.offset(), "columns")
        slider = _read_slider(saved)
        weights = saved.vector("leaf_weights", slider.n_features * n_outputs).reshape(-1, n_outputs)
        means = saved.vector("means", slider.n_features)
        return cls(slider, Ridge(means, weights, saved.vector("intercepts", n_outputs)))
