"""Brings numbers of any size into a range where their squares and sums are safe."""

import math
from typing import Any

import numpy as np

from fastml._core.types import Array


def tame_scale(values: Array | float) -> float:
    """A power of two to divide by, which changes no digit. It is 1 for ordinary values."""
    largest = np.abs(values).max()
    if largest == 0 or 1e-20 < largest < 1e20:
        return 1.0
    return math.ldexp(0.5, math.frexp(largest)[1])


def tame_weights(weights: Array) -> Array:
    """The weights over their `tame_scale`. None that was above zero becomes zero."""
    return np.maximum(weights / tame_scale(weights), np.minimum(weights, 5e-324))


def ramp(value: Any, start: float, end: float) -> Any:
    """0 up to `start`, 1 from `end`, and a straight line between."""
    return np.clip((value - start) / (end - start), 0, 1)
