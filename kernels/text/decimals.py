"""Rounds a decimal number to the nearest float, as Clinger does, and else as Eisel and Lemire."""

import numpy as np

from ..runtime.jit import inline
from ..runtime.scalars import high_product, int64, leading_zeros, power_of_two

_REACH = 200  # the largest size of a power of ten, within which no float is denormal or infinite
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])


def _leading_bits(power: int) -> tuple[int, int, int]:
    """Ten to a power, rounded down to 128 bits: their two halves, and the first one's exponent."""
    scaled = 10**power << 1024 if power >= 0 else (1 << 1024) // 10**-power
    bits = scaled >> (scaled.bit_length() - 128)
    return bits >> 64, bits % 2**64, scaled.bit_length() - 1025


_POWERS = [_leading_bits(power) for power in range(-_REACH, _REACH + 1)]
_HIGHS = np.array([high for high, _, _ in _POWERS], np.uint64)
_LOWS = np.array([low for _, low, _ in _POWERS], np.uint64)
_EXPONENTS = np.array([exponent for _, _, exponent in _POWERS])


@inline
def _by_leading_bits(digits: np.uint64, power: int) -> float:
    """The product's leading 128 bits are too low by under 2, which matters only near a tie."""
    index = power + _REACH
    shift = leading_zeros(digits)
    digits = digits << np.uint64(shift)
    carried = high_product(digits, _LOWS[index])
    low = digits * _HIGHS[index] + carried
    high = high_product(digits, _HIGHS[index]) + np.uint64(low < carried)
    n_dropped = 11 - leading_zeros(high)
    half = 1 << (n_dropped - 1)
    dropped = int64(high) & 2 * half - 1
    if (dropped == half and not low) or (dropped == half - 1 and -2 <= int64(low) < 0):
        return np.nan
    mantissa = int64(high >> np.uint64(n_dropped)) + (dropped >= half)
    return mantissa * power_of_two(_EXPONENTS[index] + 1 + n_dropped - shift)


@inline
def nearest_float(digits: np.uint64, power: int) -> float:
    """To `digits * 10**power`; or NaN, if that is extreme or lies halfway between two floats."""
    if digits <= np.uint64(2**53) and abs(power) < len(_EXACT_POWERS):
        if power < 0:
            return int64(digits) / _EXACT_POWERS[-power]
        return int64(digits) * _EXACT_POWERS[power]
    if not digits:
        return 0.0
    return _by_leading_bits(digits, power) if abs(power) <= _REACH else np.nan
