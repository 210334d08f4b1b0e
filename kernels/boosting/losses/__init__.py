"""Boosting's losses. Each is one class, whose `derivatives` is compiled and whose rest is NumPy."""

from ...runtime.jit import switch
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

REGRESSION_LOSSES = SquaredError, AbsoluteError, Quantile, Huber, Poisson, Gamma, Tweedie  # by name
LOSSES = *REGRESSION_LOSSES, Quantiles, Logistic, Softmax

# Given a loss's code, and then the arguments of its `derivatives`.
derivatives = switch({loss.code: loss.derivatives for loss in (*LOSSES, Custom)})
