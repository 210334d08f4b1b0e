"""Follows each view of a window with eight exponential smoothers, which are the lanes of a vector.

A smoother starts as a plain mean, or as a line of least squares if it has a trend, and then forgets
at its own rates. A large surprise is a shift: it teaches no trend, and some start afresh from it.
"""

import numpy as np

from ..runtime.jit import inline, part
from ..runtime.simd import load, maximum, minimum, splat, store
from .records import N_SMOOTHERS, NOISE, WEIGHT, Window

LEVEL_RATES = np.array([1.0, 0.5, 0.2, 0.05, 0.01, 1.0, 0.3, 0.65])
TREND_RATES = np.array([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.2])
DAMPINGS = np.array([0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 0.9])  # 0 for those with no trend
RESTARTS = np.array([0.0, 1.0, 1.0, 1.0, 0.0, 0.0, 1.0, 0.0])
_SHIFT = 3.0  # times the noise
_LARGEST_ERROR = 4.0  # likewise
_ERROR_RATE = 0.03


@inline
def first_smoothed(length: int, season: int) -> int:
    """The time from which the smoothers run."""
    return max(length - max(160, 8 * season), 0)


@part
def follow_view(first: int, length: int, view: int, window: Window) -> None:
    """Write the levels and trends at each time from `first`, and the errors of one step."""
    zero, one, two = splat(0.0, 8), splat(1.0, 8), splat(2.0, 8)
    level_rates, trend_rates = load(LEVEL_RATES, 0, 8), load(TREND_RATES, 0, 8)
    dampings, restarts = load(DAMPINGS, 0, 8), load(RESTARTS, 0, 8)
    has_trend = minimum(two * dampings, one)
    levels, trends, errors = splat(window.adjusted[view, first], 8), zero, zero
    counts = trend_counts = splat(1e-9, 8)
    n_errors = 1e-9
    for time in range(first, length):
        weight = window.series[WEIGHT, time] * min(1.5 * window.factors[view, time], 1.0)
        weights = splat(weight, 8)
        noise = window.series[NOISE, time]
        trends = dampings * trends
        misses = splat(window.adjusted[view, time], 8) - levels - trends
        sizes = maximum(misses, zero - misses)
        ratios = minimum(sizes * splat(1 / (_SHIFT * noise), 8), splat(1e30, 8))
        surprises = weights * (ratios * ratios) * (ratios * ratios)
        kept = one / (one + surprises)

        counts = counts * (one - restarts + restarts * kept) + weights
        of_line = (two * two * counts - two) / (counts * (counts + one))
        starting = maximum(one / counts, has_trend * of_line)
        rates = minimum(weights * maximum(level_rates, starting), one)
        levels = levels + trends + rates * misses

        trend_counts = trend_counts + weights * kept
        seen = maximum(trend_counts, two)
        starting = maximum(splat(6.0, 8) / (seen * (seen + one)), level_rates / (seen - one))
        is_begun = minimum(maximum(trend_counts - one, zero), one)
        rates = has_trend * is_begun * weights * kept * maximum(trend_rates, starting)
        trends = trends + rates * misses

        if time > first:
            n_errors += weight
            sizes = minimum(sizes, splat(_LARGEST_ERROR * noise, 8))
            errors = errors + splat(weight * max(1 / n_errors, _ERROR_RATE), 8) * (sizes - errors)
        store(window.levels[view], (time - first) * N_SMOOTHERS, levels)
        store(window.trends[view], (time - first) * N_SMOOTHERS, trends)
    store(window.step_errors, view * N_SMOOTHERS, errors)
