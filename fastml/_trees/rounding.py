"""Chooses thresholds with few digits, for models that people read."""

import numpy as np

from fastml._core.types import Array


@np.errstate(all="ignore")
def roundest(low: Array, high: Array) -> Array:
    """For each pair, a number with few digits from `low` to `high`; or NaN, if none was found."""
    found = np.full(len(low), np.nan)
    middle = low / 2 + high / 2
    finest = np.floor(np.log10(high - low))
    for power in finest, finest + 1:
        unit = 10.0 ** np.abs(power)  # which is exact, where its inverse is not
        near = np.where(power < 0, np.rint(middle * unit) / unit, np.rint(middle / unit) * unit)
        found = np.where((low <= near) & (near <= high), near + 0.0, found)
    return found


@np.errstate(all="ignore")
def round_between(low: Array, high: Array) -> Array:
    """For each pair of neighbouring values, a round number near their middle."""
    edges = roundest(0.75 * low + 0.25 * high, 0.25 * low + 0.75 * high)
    return np.where((low <= edges) & (edges < high), edges, low)
