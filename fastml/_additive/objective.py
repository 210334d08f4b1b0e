"""Puts a loss and its targets into the units in which the kernels' float32 sums are safe."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml._core.scales import ramp, tame_scale, tame_weights
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.labelled import Labelled
from fastml._data.outliers import fences
from fastml._model.losses import Loss, Quantile, SquaredError
from fastml._model.losses.residuals import Huber

_SAMPLE = 20_000  # rows
_FARTHEST = 1e6  # units, beyond which a target counts as no wilder
_LEAST_TYPICAL = 0.3  # of the mean residual
_OUTLIER = 3  # standard deviations


def weighted_quantile(values: Array, weights: Array, quantile: float) -> float:
    """The least value with that share of the weight up to it."""
    return float(np.quantile(values, quantile, weights=weights, method="inverted_cdf"))


@dataclass(frozen=True)
class _FirstSums:
    """What a loss asks of the rows for its baseline."""

    targets: Array
    offsets: Array
    weights: Array

    @property
    def has_offsets(self) -> bool:
        return bool(self.offsets.any())

    def total(self, measure: Callable[[Array, Array, Array], Any]) -> Any:
        return measure(self.targets, self.offsets, self.weights)

    def residual_quantile(self, quantile: float) -> float:
        return weighted_quantile(self.targets - self.offsets, self.weights, quantile)


def _baseline(loss: Loss, targets: Array, offsets: Array, weights: Array) -> Array:
    sums: Any = _FirstSums(targets, offsets, weights)
    return loss.baseline(sums)


def _tame_range(residuals: Array) -> tuple[float, float]:
    """From the lowest to the highest, but for any that are wild."""
    low, high = fences(residuals[:: 1 + len(residuals) // _SAMPLE])
    return max(low, float(residuals.min())), min(high, float(residuals.max()))


@dataclass(frozen=True)
class Objective:
    """A model's scores are `shift` plus `unit` times those of the fit."""

    asked: Loss
    loss: Loss  # that the fit minimises
    targets: Array
    weights: Array  # whose mean is 1
    pulls: Array  # the weights that the fit goes by, which are lower for wild targets
    offsets: Array
    baseline: Array
    unit: float = 1.0
    shift: float = 0.0

    @classmethod
    def of(cls, asked: Loss, rows: Labelled, offsets: Array) -> "Objective":
        """For rows that all have some weight."""
        weights = tame_weights(rows.weights)
        weights = weights / weights.mean()
        if asked.is_scaled and not asked.n_classes:
            return cls._of_residuals(asked, rows.targets, offsets, weights)
        targets, shift = rows.targets, 0.0
        if asked.has_log_link and (mean := np.average(targets, weights=weights)):
            targets, shift = targets / mean, float(np.log(mean))
        baseline = _baseline(asked, targets, offsets, weights)
        return cls(asked, asked, targets, weights, weights, offsets, baseline, shift=shift)

    @classmethod
    def _of_residuals(
        cls, asked: Loss, targets: Array, offsets: Array, weights: Array
    ) -> "Objective":
        """The unit is the range of the targets that are not wild. Huber's loss is the squared error
        within that, and lets a wild target pull only as hard as an ordinary outlier. A group of
        wild targets that a column explains is still learnt, since they pull together."""
        scale = max(tame_scale(targets), tame_scale(offsets))
        residuals = targets / scale - offsets / scale
        low, high = _tame_range(residuals)
        width = high - low or 1.0
        reach = _FARTHEST * width
        targets = np.clip(residuals, low - reach, high + reach) / width
        tame = np.clip(residuals, low, high) / width
        loss, pulls = asked.in_unit(width * scale), weights
        if type(asked) is SquaredError:
            loss = Huber(parameters=(1.0,))
            least = min(_OUTLIER * tame.std(), 1)
            pulls = weights * (1 - (1 - least) * ramp(np.abs(targets - tame), 0, 0.5))
        offsets = np.zeros(len(targets))
        baseline = _baseline(asked, tame, offsets, pulls)
        return cls(asked, loss, targets, weights, pulls, offsets, baseline, unit=width * scale)

    def typical_residuals(self, scores: Array, is_held: Array) -> Array:
        """For each output, the geometric mean of the held-out ones. Where most targets are equal
        and are soon fitted, that would fall too low for the others to be learnt."""
        rows = np.flatnonzero(is_held)[:: 1 + len(is_held) // _SAMPLE]
        sizes = np.abs(self.targets[rows, None] - scores[rows])
        counts = np.maximum(np.count_nonzero(sizes, axis=0), 1)
        typical = np.exp(np.log(np.where(sizes > 0, sizes, 1)).sum(axis=0) / counts)
        least = _LEAST_TYPICAL * np.minimum(sizes, 1).sum(axis=0) / max(len(rows), 1)
        return np.maximum(typical, least)

    def imbalance(self, scores: Array, held_out_scores: Array, is_held: Array) -> Array:
        """What to add to the fitted scores, so that means add up and quantiles hold their share."""
        if self.asked.has_log_link:
            means = np.exp(scores[:, 0])
            return np.log([self.weights @ self.targets / (self.weights @ means)])
        if isinstance(self.asked, Quantile) and is_held.any():
            residuals = (self.targets[:, None] - held_out_scores)[is_held].T
            pairs = zip(residuals, self.asked.parameters, strict=True)
            return np.array([weighted_quantile(r, self.weights[is_held], q) for r, q in pairs])
        if type(self.asked) is SquaredError:
            return np.array([self._mean_residual(self.targets - scores[:, 0])])
        return np.zeros(scores.shape[1])

    def warn_of_wild(self, scores: Array) -> None:
        """Say so if the fitted scores leave out a noticeable part of the targets' total."""
        if type(self.asked) is not SquaredError:
            return
        is_wild = self.pulls < self.weights
        missed = np.average(self.targets - scores[:, 0], weights=self.weights)
        if is_wild.any() and abs(missed) > 0.01 * self.targets[~is_wild].std():
            warn(
                f"{is_wild.sum():,} target(s) lie far beyond all the others, and count only in "
                "part, so the predictions do not add up to the total of y. Correct them if they "
                'are mistakes. For amounts with a long tail, set loss="tweedie" or "gamma".'
            )

    def _mean_residual(self, residuals: Array) -> float:
        """Wild ones count as far as they agree: a heavy tail in full, and one glitch not at all."""
        tame = np.clip(residuals, -1, 1)
        excess = self.weights * (residuals - tame)
        wild = 0.0
        if size := np.abs(excess).max():
            total = (excess / size).sum()
            evidence = total**2 - np.square(excess / size).sum()
            wild = size * evidence / total if evidence > 0 else 0.0
        return float((self.weights @ tame + wild) / len(residuals))
