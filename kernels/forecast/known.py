"""Measures the effects of known columns by comparing each value with an earlier one.

A value's share of the two is a logistic function of the difference between their known columns.
The level of the series drops out of that share, and one bad reading can only move it to 0 or 1.
"""

import numpy as np

from ..runtime.atomics import claim_tasks
from ..runtime.bundle import Bundle, Counter, Floats, Floats2D, Int64s
from ..runtime.exponential import exp
from ..runtime.jit import helper, kernel

LARGEST_PAIR = 6.0  # the weight of two values is their sum, up to this
_OUTLYING = 3.0  # standard deviations, beyond which an error counts by its size and not its square
_LEAST_VARIANCE = 1e-7

# The rows of `Comparisons.pairs`, and those of `Comparisons.phases`.
WEIGHTS, SHARES, CHANGES, ERRORS, N_PAIR_ROWS = range(5)
TOTALS, SEEN, EXPECTED, N_PHASE_ROWS = range(4)


class Regression(Bundle):
    """Series end to end, and the normal equations of a step towards each one's coefficients."""

    values: Floats  # of about size 1, never negative, and NaN where they are missing
    starts: Int64s  # of each series, then the end
    design: Floats2D  # cells x terms
    effects: Floats  # the logarithm of each cell's factor so far
    lags: Int64s
    season: int
    grams: Floats2D  # series x (terms x terms), which starts as zeros, as does the next
    sides: Floats2D


class Comparisons(Bundle):
    """One thread's working space, for the pairs of one series at one lag."""

    pairs: Floats2D  # `N_PAIR_ROWS` x times
    phases: Floats2D  # `N_PHASE_ROWS` x phases
    mean_terms: Floats2D  # phases x terms
    terms: Floats


@helper
def _write_pairs(
    regression: Regression, start: int, count: int, lag: int, space: Comparisons
) -> None:
    pairs = space.pairs
    for pair in range(count):
        earlier, later = start + pair, start + pair + lag
        total = regression.values[earlier] + regression.values[later]
        weight = min(total, LARGEST_PAIR) if total > 0 else 0.0
        pairs[WEIGHTS, pair] = weight
        pairs[SHARES, pair] = regression.values[later] / total if total > 0 else 0.5
        pairs[CHANGES, pair] = regression.effects[later] - regression.effects[earlier]


@helper
def _write_errors(count: int, n_phases: int, space: Comparisons) -> None:
    """Each phase has an intercept, for the season and the trend. The weights become precisions,
    but for the variance that all the pairs share."""
    pairs, phases = space.pairs, space.phases
    phases[:, :n_phases] = 0.0
    for pair in range(count):
        phase, weight = pair % n_phases, pairs[WEIGHTS, pair]
        odds = exp(min(max(pairs[CHANGES, pair], -20.0), 20.0))
        phases[TOTALS, phase] += weight
        phases[SEEN, phase] += weight * pairs[SHARES, pair]
        phases[EXPECTED, phase] += weight * odds / (1 + odds)
        pairs[CHANGES, pair] = odds
    for pair in range(count):
        phase = pair % n_phases
        total = phases[TOTALS, phase] * (1 + 1e-6) + 1e-100
        seen = phases[SEEN, phase] + 1e-9 * total
        expected = phases[EXPECTED, phase] + 1e-9 * total
        odds = pairs[CHANGES, pair] * (seen / expected) * ((total - expected) / (total - seen))
        share = min(max(odds / (1 + odds), 1e-4), 1 - 1e-4)
        pairs[ERRORS, pair] = (pairs[SHARES, pair] - share) / (share * (1 - share))
        pairs[WEIGHTS, pair] *= share * (1 - share)


@helper
def _variance(count: int, n_phases: int, space: Comparisons) -> float:
    """Of an error of weight 1. Large errors count less, and so do few pairs."""
    weights, errors = space.pairs[WEIGHTS], space.pairs[ERRORS]
    variance = np.inf
    for _ in range(4):
        total = n_used = 0.0
        for pair in range(count):
            total += min(weights[pair] * errors[pair] ** 2, _OUTLYING**2 * variance)
            n_used += weights[pair] > 0
        variance = total / max(n_used - n_phases, 0.01) + _LEAST_VARIANCE + 0.1 / (n_used + 1) ** 3
    return variance


@helper
def _add_equations(
    regression: Regression, series: int, count: int, lag: int, n_phases: int, space: Comparisons
) -> None:
    """The terms count from their means in each phase, which leaves the intercepts free."""
    start, n_terms = regression.starts[series], regression.design.shape[1]
    weights, errors, totals = space.pairs[WEIGHTS], space.pairs[ERRORS], space.phases[TOTALS]
    gram, side, terms = regression.grams[series], regression.sides[series], space.terms
    precision = 1 / _variance(count, n_phases, space)
    totals[:n_phases] = 1e-100
    space.mean_terms[:n_phases] = 0.0
    for pair in range(count):
        size = weights[pair] * precision * (errors[pair] / _OUTLYING) ** 2
        weights[pair] *= precision / np.sqrt(1 + size)
        earlier, later = regression.design[start + pair], regression.design[start + pair + lag]
        means = space.mean_terms[pair % n_phases]
        totals[pair % n_phases] += weights[pair]
        for term in range(n_terms):
            means[term] += weights[pair] * (later[term] - earlier[term])
    for pair in range(count):
        earlier, later = regression.design[start + pair], regression.design[start + pair + lag]
        means, share = space.mean_terms[pair % n_phases], 1 / totals[pair % n_phases]
        for term in range(n_terms):
            terms[term] = later[term] - earlier[term] - means[term] * share
        for term in range(n_terms):
            weighted = weights[pair] * terms[term]
            side[term] += weighted * errors[pair]
            row = gram[term * n_terms :]
            for other in range(n_terms):
                row[other] += weighted * terms[other]


@kernel
def write_equations(counter: Counter, space: Comparisons, regression: Regression) -> None:
    """From the pairs at all the lags."""
    for series in claim_tasks(counter, len(regression.starts) - 1):
        start, end = regression.starts[series], regression.starts[series + 1]
        for lag in regression.lags:
            count = end - start - lag
            is_seasonal = lag % regression.season != 0 and count >= 2 * regression.season
            n_phases = regression.season if is_seasonal else 1
            if count > 1:
                _write_pairs(regression, start, count, lag, space)
                _write_errors(count, n_phases, space)
                _add_equations(regression, series, count, lag, n_phases, space)
