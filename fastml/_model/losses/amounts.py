"""The losses of counts and amounts, whose score is the logarithm of the mean."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import xlogy

from fastml._core.phrases import at_row
from fastml._core.types import Array
from fastml._model.losses.base import Loss, RowSums
from fastml.kernels.losses import derivatives

_LARGEST = 1e100


class Tweedie(Loss):
    """Half the deviance of a variance that grows as the mean to a `power` from 1 to 2.

    Its hessian is the expected one, as in Fisher's scoring. The observed one is small where the
    targets are zero, so a few zeros would pass for strong evidence.
    """

    name = "tweedie"
    code = 7
    has_log_link = True
    setting: ClassVar[tuple[str, float, float] | None] = "power", 1, 2
    is_scaled = False
    kernel = derivatives.tweedie

    @property
    def power(self) -> float:
        """1 is Poisson's, and 2 is the gamma distribution's."""
        return self.parameters[0]

    def check(self, targets: Array) -> None:
        is_low = targets <= 0 if self.power == 2 else targets < 0
        need = "above zero" if self.power == 2 else "that are not negative"
        if (is_bad := is_low | (targets > _LARGEST)).any():
            raise ValueError(
                f'y is {targets[is_bad][0]:g} {at_row(is_bad.argmax())}, but loss="{self.name}" '
                f"needs targets {need}, up to {_LARGEST:g}."
            )

    def hessian_unit(self, rows: RowSums) -> float:
        return min(rows.largest_target, 1) ** (2 - self.power)

    def imbalance(self, rows: RowSums) -> float:
        """A tree pushes the logarithm far down where it finds zeros, and only a little up
        elsewhere. So the total would come out low, and more so at a higher power."""
        with np.errstate(all="ignore"):
            shift = np.log(np.divide(rows.total_of_targets, rows.total_of_means()))
        return float(shift) if np.isfinite(shift) else 0.0

    def _sums(self, targets: Array, scores: Array, weights: Array) -> Array:
        seen = targets * np.exp((1 - self.power) * scores)
        return np.array([weights @ seen, weights @ np.exp((2 - self.power) * scores)])

    def baseline(self, rows: RowSums) -> Array:
        with np.errstate(all="ignore"):
            seen, expected = rows.total(self._sums)
            baseline = np.log([seen / expected])
        if not np.isfinite(baseline).all():
            raise ValueError(
                f'loss="{self.name}" needs some y above zero, and any offset as a logarithm. For a '
                "plain amount, use exposure."
            )
        return baseline

    @property
    def step_limit(self) -> tuple[float, ...]:
        """Upwards, that is the very minimum. Downwards, the minimum lies further."""
        return 1, 1

    def metric(self, scores: Array, targets: Array) -> Array:
        """The deviance."""
        logs = scores[:, 0]
        if self.power == 1:
            return 2 * (xlogy(targets, targets) - targets * logs - targets + np.exp(logs))
        if self.power == 2:
            return 2 * (logs - np.log(targets) + targets * np.exp(-logs) - 1)
        low = 1 - self.power
        high = 2 - self.power
        perfect = targets**high / (low * high)
        return 2 * (perfect - targets * np.exp(low * logs) / low + np.exp(high * logs) / high)


@dataclass(frozen=True)
class Poisson(Tweedie):
    """For counts."""

    parameters: tuple[float, ...] = (1.0,)

    name = "poisson"
    code = 5
    setting = None


@dataclass(frozen=True)
class Gamma(Tweedie):
    """For amounts above zero, whose errors grow in proportion."""

    parameters: tuple[float, ...] = (2.0,)

    name = "gamma"
    code = 6
    setting = None
