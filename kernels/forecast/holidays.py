"""Measures the effects of holidays, by comparing each value with those some weeks before it.

As in `known`, a value's share of a pair is a logistic function of the difference between their
effects. A *kind* is a set of days, such as those just before Easter, and it has two coefficients.
The first is a plain effect. The second is how far those days move towards the series' day of rest,
which is why a holiday on a Sunday may do nothing.
"""

import numpy as np

from ..runtime.atomics import claim_tasks
from ..runtime.bundle import Bundle, Counter, Floats, Floats2D, Int64s
from ..runtime.exponential import exp
from ..runtime.jit import helper, inline, kernel
from .known import LARGEST_PAIR

N_LAGS = 3
OVERLAP = 3.5  # each value is in six pairs, which then say less than they seem to
OUTLYING = 4.0  # standard deviations, at which a pair has half its weight
LARGEST_EFFECT = 9.0
_LEAST_VARIANCE = 1e-5
_N_SWEEPS = 4

# The rows of `Adjustment.cells`.
FACTORS, GRADIENTS, WEIGHTS, N_CELL_ROWS = range(4)
# The columns of `Adjustment.days`. Each of the first two pairs is for the two coefficients.
EFFECTS, SLOPES, CURVATURES, N_DAY_COLUMNS = 0, 2, 4, 7


class Occasions(Bundle):
    """Series end to end, and the kinds that their days are of. A longer step counts as a day."""

    values: Floats  # of about size 1, never negative, and NaN where they are missing
    starts: Int64s  # of each series, then the end
    days: Int64s  # of each cell, from 0
    rests: Floats  # of each cell: the logarithm of its time on the day of rest, over its own
    stride: int  # the lags are multiples of this
    cell_weight: float  # since the cells of one day share their surprises
    kind_starts: Int64s  # of each kind in the next two, then the end
    kind_days: Int64s
    amounts: Floats  # how far the day is of the kind
    means: Floats2D  # kinds x 2: of the prior, as is the next
    variances: Floats2D
    n_rounds: int


class Findings(Bundle):
    """The last two may have no rows, and are then not written."""

    effects: Floats  # of each cell: the logarithm of its factor
    coefficients: Floats2D  # series x (kinds x 2), as is the next
    informations: Floats2D


class Adjustment(Bundle):
    """One thread's working space."""

    cells: Floats2D  # `N_CELL_ROWS` x a series' cells
    days: Floats2D  # days x `N_DAY_COLUMNS`
    coefficients: Floats2D  # kinds x 2, as is the next
    informations: Floats2D


@inline
def _effect(occasions: Occasions, cell: int, space: Adjustment) -> float:
    day = occasions.days[cell]
    effect = space.days[day, EFFECTS] + space.days[day, EFFECTS + 1] * occasions.rests[cell]
    return min(max(effect, -LARGEST_EFFECT), LARGEST_EFFECT)


@helper
def _write_factors(occasions: Occasions, start: int, end: int, space: Adjustment) -> None:
    for cell in range(start, end):
        space.cells[FACTORS, cell - start] = exp(_effect(occasions, cell, space))


@helper
def _growth(values: Floats, lag: int, space: Adjustment) -> float:
    """The usual ratio of a value to the one a lag before."""
    factors = space.cells[FACTORS]
    later = earlier = 1e-9
    for time in range(lag, len(values)):
        total = values[time] + values[time - lag]
        if total > 0:
            weight = min(total, LARGEST_PAIR) / (total * (factors[time] + factors[time - lag]))
            later += weight * values[time] * factors[time - lag]
            earlier += weight * values[time - lag] * factors[time]
    return later / earlier


@helper
def _compare(values: Floats, lag: int, variance: float, space: Adjustment) -> float:
    """Add the pairs at a lag to their cells. Returns the variance that they show."""
    factors, gradients, weights = space.cells[FACTORS], space.cells[GRADIENTS], space.cells[WEIGHTS]
    growth = _growth(values, lag, space)
    squares = count = 0.0
    for time in range(lag, len(values)):
        total = values[time] + values[time - lag]
        if total > 0:
            share = growth * factors[time] / (growth * factors[time] + factors[time - lag])
            size, spread = min(total, LARGEST_PAIR), share * (1 - share) + 1e-12
            error = values[time] / total - share
            square = size * error * error / spread
            precision = size / (OVERLAP * (variance + square / OUTLYING**2))
            gradients[time] += precision * error
            gradients[time - lag] -= precision * error
            weights[time] += precision * spread
            weights[time - lag] += precision * spread
            squares += min(square, OUTLYING**2 * variance)
            count += 1
    return squares / max(count, 1.0) + _LEAST_VARIANCE + 0.1 / (count + 1) ** 2


@helper
def _write_day_sums(occasions: Occasions, start: int, end: int, space: Adjustment) -> None:
    """The slopes and curvatures of the likelihood, in each day's two effects."""
    space.days[:, SLOPES:] = 0.0
    for cell in range(start, end):
        sums, rest = space.days[occasions.days[cell]], occasions.rests[cell]
        gradient = occasions.cell_weight * space.cells[GRADIENTS, cell - start]
        weight = occasions.cell_weight * space.cells[WEIGHTS, cell - start]
        sums[SLOPES] += gradient
        sums[SLOPES + 1] += gradient * rest
        sums[CURVATURES] += weight
        sums[CURVATURES + 1] += weight * rest
        sums[CURVATURES + 2] += weight * rest * rest


@helper
def _move(occasions: Occasions, kind: int, which: int, step: float, space: Adjustment) -> None:
    """Add a step to one of a kind's coefficients."""
    space.coefficients[kind, which] += step
    for entry in range(occasions.kind_starts[kind], occasions.kind_starts[kind + 1]):
        day, change = occasions.kind_days[entry], step * occasions.amounts[entry]
        space.days[day, EFFECTS + which] += change
        space.days[day, SLOPES] -= change * space.days[day, CURVATURES + which]
        space.days[day, SLOPES + 1] -= change * space.days[day, CURVATURES + which + 1]


@helper
def _sweep(occasions: Occasions, space: Adjustment) -> None:
    """Move each coefficient in turn to its best value."""
    for kind in range(len(occasions.means)):
        for which in range(2):
            slope = information = 0.0
            for entry in range(occasions.kind_starts[kind], occasions.kind_starts[kind + 1]):
                day, amount = occasions.kind_days[entry], occasions.amounts[entry]
                slope += amount * space.days[day, SLOPES + which]
                information += amount * amount * space.days[day, CURVATURES + 2 * which]
            variance = occasions.variances[kind, which]
            distance = space.coefficients[kind, which] - occasions.means[kind, which]
            step = (variance * slope - distance) / (variance * information + 1)
            _move(occasions, kind, which, min(max(step, -2.0), 2.0), space)
            space.informations[kind, which] = information


@helper
def _fit_series(occasions: Occasions, start: int, end: int, space: Adjustment) -> None:
    values = occasions.values[start:end]
    space.days[:] = 0.0
    space.coefficients[:] = 0.0
    for kind in range(len(occasions.means)):
        for which in range(2):
            _move(occasions, kind, which, occasions.means[kind, which], space)
    _write_factors(occasions, start, end, space)
    variance = _compare(values, occasions.stride, np.inf, space)
    for _ in range(occasions.n_rounds):
        space.cells[GRADIENTS:, : end - start] = 0.0
        shown = 0.0
        for multiple in range(1, N_LAGS + 1):
            shown = max(shown, _compare(values, multiple * occasions.stride, variance, space))
        variance = shown
        _write_day_sums(occasions, start, end, space)
        for _ in range(_N_SWEEPS):
            _sweep(occasions, space)
        _write_factors(occasions, start, end, space)


@kernel
def fit_holidays(
    counter: Counter, space: Adjustment, occasions: Occasions, findings: Findings
) -> None:
    """Each series' coefficients under the prior, and its cells' effects."""
    for series in claim_tasks(counter, len(occasions.starts) - 1):
        start, end = occasions.starts[series], occasions.starts[series + 1]
        _fit_series(occasions, start, end, space)
        for cell in range(start, end):
            findings.effects[cell] = _effect(occasions, cell, space)
        if len(findings.coefficients):
            for index in range(findings.coefficients.shape[1]):
                kind, which = index // 2, index % 2
                findings.coefficients[series, index] = space.coefficients[kind, which]
                findings.informations[series, index] = space.informations[kind, which]
