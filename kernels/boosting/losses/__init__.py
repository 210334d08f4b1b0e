"""Boosting's losses. Each is one class, whose `derivatives` is compiled and whose rest is NumPy."""

from collections.abc import Callable

from ...runtime.jit import inline
from ..records import Shards
from .amounts import Gamma, Poisson, Tweedie
from .base import Leaves, Loss
from .classes import Logistic, Softmax
from .custom import Custom
from .residuals import AbsoluteError, Huber, Quantile, Quantiles, SquaredError

__all__ = [
    "Custom",
    "Leaves",
    "Logistic",
    "Loss",
    "Quantile",
    "Quantiles",
    "Softmax",
    "SquaredError",
]

Derivatives = Callable[[Shards, int, int], None]

REGRESSION_LOSSES = SquaredError, AbsoluteError, Quantile, Huber, Poisson, Gamma, Tweedie  # by name
LOSSES = *REGRESSION_LOSSES, Quantiles, Logistic, Softmax


@inline
def _unknown(shards: Shards, start: int, end: int) -> None:
    raise ValueError("There is no such loss.")


def _before(loss: type[Loss], others: Derivatives) -> Derivatives:
    code = loss.code
    own = loss.derivatives

    @inline
    def either(shards: Shards, start: int, end: int) -> None:
        if shards.loss == code:
            own(shards, start, end)
        else:
            others(shards, start, end)

    return either


# The derivatives of whichever loss `shards.loss` names. Compiled code cannot look into a list, so
# this builds the chain of tests that one would write by hand.
derivatives: Derivatives = _unknown
for _loss in *LOSSES, Custom:
    derivatives = _before(_loss, derivatives)
