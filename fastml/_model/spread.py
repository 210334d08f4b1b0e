"""How far a regressor's targets fall from its predictions, which gives its prediction intervals.

A row's *scale* is the size that its error is expected to have. An interval is the prediction plus
the scale times two quantiles of the calibration rows' errors over their own scales. This is
normalised split conformal prediction (Papadopoulos et al. 2008), with a quantile for each end.
That holds only among rows like those, so `Margins` widen it beyond their range.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._model.margins import Margins
from fastml._model.tree_parts import TreeSum
from fastml._trees.prediction import add_trees
from fastml._trees.sql_text import added, clipped, double
from fastml._trees.trees import Trees

_VECTORS = "knots", "heights", "ratios", "shares", "limits"


@dataclass(frozen=True)
class Spread:
    """That of one target. The logarithm of a row's scale is the sum of two parts: a broken line
    through `knots` and `heights`, at its prediction; and what the `trees` give its columns."""

    knots: Array
    heights: Array
    trees: Trees
    ratios: Array  # some of the calibration rows' errors over their scales, in order
    shares: Array  # the chance that a new row's ratio is below each
    limits: Array  # the lowest and the highest target, where the targets seem to have one
    margins: Margins | None = None

    @property
    def _centres(self) -> Array:
        """The lowest and the highest prediction that an interval lies about. A line may carry one
        so far past a limit that both bounds would stop there."""
        return self.limits if self.margins else np.array([-np.inf, np.inf])

    def scales(self, table: Any, predictions: Array, n_threads: int) -> Array:
        """Of some rows."""
        logs = np.interp(predictions, self.knots, self.heights)[:, None]
        return np.exp(add_trees(self.trees, table, logs, n_threads)[:, 0])

    def reach(self, level: float) -> tuple[float, float]:
        """The ratios at the two ends of an interval."""
        tail = (1 - level) / 2 * (1 + 1e-9)
        lowest = np.searchsorted(self.shares, tail, side="right") - 1
        highest = np.searchsorted(self.shares, 1 - tail)
        if lowest < 0 or highest == len(self.shares):
            most = 1 - 2 * max(self.shares[0], 1 - self.shares[-1])
            raise ValueError(
                f"level={level} needs at least {math.ceil(1 / tail) - 1:,} calibration rows. Those "
                f"that this model had support a level of up to {max(most, 0):.3g}."
            )
        return float(self.ratios[lowest]), float(self.ratios[highest])

    def bounds(
        self,
        table: Any,
        predictions: Array,
        level: float,
        n_threads: int,
        along: Array | None = None,
    ) -> list[Array]:
        """The lower and the upper ends of some rows' intervals. `along` is what the broken line
        follows, if not the predictions."""
        ends = self.reach(level)
        scales = self.scales(table, predictions if along is None else along, n_threads)
        bounds = np.clip(predictions, *self._centres) + np.outer(ends, scales)
        if self.margins:
            bounds = self.margins.widen(bounds, table, level)
        return list(np.clip(bounds, *self.limits))

    def _segments(self) -> tuple[Array, Array, Array]:
        """The broken line is its first height, plus each of these slopes times the prediction,
        clipped to a start and an end and less that start."""
        return np.diff(self.heights) / np.diff(self.knots), self.knots[:-1], self.knots[1:]

    def sql(self, inputs: Any, prediction: str, level: float) -> list[str]:
        """The two ends of a named prediction's interval."""
        terms = [*TreeSum(self.trees).sql(inputs), double(self.heights[0])]
        for slope, start, end in zip(*self._segments(), strict=True):
            run = f"{clipped(prediction, start, end)} - {double(start)}"
            terms.append(f"{double(slope)} * ({run})")
        (scale,) = inputs.query.after_all([inputs.query.exp(added(terms))])
        centre = clipped(prediction, *self._centres)
        ends = [f"{centre} + {double(end)} * {scale}" for end in self.reach(level)]
        if self.margins:
            ends = self.margins.widen_sql(ends, inputs, level)
        return [clipped(bound, *self.limits) for bound in inputs.query.after_all(ends)]

    def onnx(self, graph: Any, inputs: Any, prediction: str, level: float) -> str:
        """Likewise, as two columns."""
        logs = graph("Add", TreeSum(self.trees).onnx(graph, inputs), self.heights[0])
        slopes, starts, ends = self._segments()
        if len(slopes):
            runs = graph("Sub", graph("Min", graph("Max", prediction, starts), ends), starts)
            logs = graph("Add", logs, graph("MatMul", runs, slopes[:, None]))
        centre = graph("Min", graph("Max", prediction, self._centres[0]), self._centres[1])
        both = graph("Add", centre, graph("Mul", graph("Exp", logs), list(self.reach(level))))
        if self.margins:
            both = self.margins.widen_onnx(both, graph, inputs, level)
        return graph("Min", graph("Max", both, self.limits[0]), self.limits[1])

    def write(self, saved: Saved, folder: str) -> None:
        """In a folder of its own."""
        saved.more_trees[folder] = self.trees
        saved.vectors |= {f"{folder}/{name}": getattr(self, name) for name in _VECTORS}
        if self.margins:
            self.margins.write(saved, folder)

    @classmethod
    def read(cls, saved: Saved, folder: str) -> "Spread":
        """The inverse of `write`, for a file that may hold anything."""
        knots, heights, ratios, shares, limits = (saved.vectors[f"{folder}/{n}"] for n in _VECTORS)
        require(len(knots) == len(heights) > 0 and len(ratios) == len(shares) > 0, "intervals")
        require(np.isfinite(np.concatenate([knots, heights, ratios, shares])), "intervals")
        require(len(limits) == 2 and limits[0] <= limits[1], "intervals")
        require(np.diff(knots) > 0, "intervals")
        require(np.diff([ratios, shares]) >= 0, "intervals")
        margins = Margins.read(saved, folder)
        return cls(knots, heights, saved.more_trees[folder], ratios, shares, limits, margins)
