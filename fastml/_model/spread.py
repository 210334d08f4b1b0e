"""How far a regressor's targets fall from its predictions, which gives its prediction intervals.

A row's *scale* is the size that its error is expected to have. An interval is the prediction plus
the scale times two quantiles of the calibration rows' errors over their own scales. This is
normalised split conformal prediction (Papadopoulos et al. 2008), with a quantile for each end.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._trees.prediction import add_trees
from fastml._trees.trees import Trees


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
        return [np.clip(predictions + end * scales, *self.limits) for end in ends]

    def segments(self) -> tuple[Array, Array, Array]:
        """The broken line is its first height, plus each of these slopes times the prediction,
        clipped to a start and an end and less that start."""
        return np.diff(self.heights) / np.diff(self.knots), self.knots[:-1], self.knots[1:]
