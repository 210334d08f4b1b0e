"""An exponential that the compiler can turn into vector code, as it cannot the C library's."""

import math

from .jit import inline
from .scalars import bits_of, power_of_two

_LIMIT = 700.0
_LOG2_E = 1 / math.log(2)
_LN2_HIGH = 0.693145751953125  # has few bits, so that its whole multiples are exact
_LN2_LOW = 1.4286068203094173e-06
_ROUNDER = 1.5 * 2**52  # adding it leaves a number's nearest whole number in the lowest bits
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13))


@inline
def _cubic(first: int, value: float, square: float) -> float:
    """With four of the series' factors."""
    lower = _TAYLOR[first] + _TAYLOR[first + 1] * value
    upper = _TAYLOR[first + 2] + _TAYLOR[first + 3] * value
    return lower + upper * square


@inline
def exp(value: float) -> float:
    """To within a few roundings. A value beyond ±700 counts as that."""
    value = value if value < _LIMIT else _LIMIT
    value = value if value > -_LIMIT else -_LIMIT
    shifted = value * _LOG2_E + _ROUNDER
    doublings = shifted - _ROUNDER
    rest = value - doublings * _LN2_HIGH - doublings * _LN2_LOW
    square = rest * rest
    fourth = square * square
    low = _cubic(1, rest, square)  # three short chains, which a processor runs side by side
    middle = _cubic(5, rest, square)
    high = _cubic(9, rest, square)
    series = 1 + rest * (low + fourth * (middle + fourth * high))
    return series * power_of_two(bits_of(shifted) - bits_of(_ROUNDER))
