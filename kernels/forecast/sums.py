"""Makes the inputs of the network of sums, whose rows are for the steps up to each step together.

How the errors of the steps add up depends on whether they last, and on how lumpy the values are. So
a row has the steps' own inputs and quantiles, and how sums of as many steps have varied before.
"""

import numpy as np

from ..runtime.atomics import claim_tasks
from ..runtime.bundle import Array, Bundle, Counter, Floats, Floats2D
from ..runtime.jit import helper, inline, kernel
from .features import N_SUMMARY
from .network import MEAN, N_QUANTILES, spread_of
from .records import (
    FIRST_AMOUNT,
    FIRST_ERROR,
    N_CANDIDATES,
    N_SMOOTHED,
    Features,
    History,
    Questions,
)

FIRST_OWN = FIRST_ERROR + N_CANDIDATES + N_SMOOTHED + N_SUMMARY  # those before are means of steps'
_FARTHEST = 50.0  # that a candidate is from the base, in scales
_LEAST_SPREAD = 0.1  # likewise
_MOST_PAST_SUMS = 40
_MEMORY = 0.8  # the weight of a past sum among the latest, beside the next


class Steps(Bundle):
    """What the first network gave. A run has every step from 1."""

    outputs: Floats2D
    means: Floats  # with no effects in them
    factors: Floats  # of the effects


class Totals(Bundle):
    """One thread's working space."""

    values: Floats  # the running total of a window, from 0
    sales: Floats  # likewise, of the number of values that are not 0
    inputs: Floats  # over the steps so far, as is the next
    margins: Floats  # of each quantile from the mean


@inline
def _squashed(value: float) -> float:
    """Much the same near 0, and slowly nearer to 4 for ever larger values."""
    return 4 * value / (4 + abs(value) + 3 * np.sqrt(abs(value)))


@helper
def _write_totals(history: History, first: int, last: int, totals: Totals) -> tuple[float, float]:
    """Returns the variance of a value, and the largest one's distance from the mean. A missing
    value counts as that of a season before, or as the mean."""
    values, season = history.values[first : last + 1], history.seasons[0]
    total = count = 0.0
    for value in values:
        total += value if value == value else 0.0
        count += value == value
    mean = total / max(count, 1.0)
    squares = farthest = 0.0
    totals.values[0] = totals.sales[0] = 0.0
    for time in range(len(values)):
        value = values[time]
        if value != value:
            value = mean
            if time >= season:
                value = totals.values[time + 1 - season] - totals.values[time - season]
        totals.values[time + 1] = totals.values[time] + value
        totals.sales[time + 1] = totals.sales[time] + (value != 0)
        squares += (value - mean) ** 2
        farthest = max(farthest, value - mean)
    return squares / len(values), farthest


@helper
def _write_past(
    length: int, step: int, season: int, base: float, scale: float, totals: Totals, out: Array
) -> float:
    """How past sums differed from those whole seasons before, and from the forecast. `base` and
    `scale` have no effects in them. Returns the share of the latest sums that were 0."""
    width = max(min(step, length // 3), 1)
    lag = (width + season - 1) // season * season
    lag = lag if 2 * lag + width <= length else width
    stride, stretch = (width + 1) // 2, step / width
    n_sums = min(max(length - width - lag, -1) // stride + 1, _MOST_PAST_SUMS)
    out[:12] = 0.0
    if not n_sums:
        return 0.0
    mean = squares = sizes = lately = zeros = misses = distances = 0.0
    weights, weight, lowest, highest = 0.0, 1.0, np.inf, -np.inf
    for index in range(n_sums):
        end = length - index * stride
        total = stretch * (totals.values[end] - totals.values[end - width])
        before = stretch * (totals.values[end - lag] - totals.values[end - lag - width])
        change, miss = (total - before) / scale, (total - base) / scale
        mean += change / n_sums
        squares += change * change / n_sums
        sizes += abs(change) / n_sums
        lately += weight * abs(change)
        zeros += weight * (totals.sales[end] == totals.sales[end - width])
        misses += weight * miss
        distances += weight * abs(miss)
        lowest, highest = min(lowest, miss), max(highest, miss)
        weights += weight
        weight *= _MEMORY
    deviation = np.sqrt(max(squares - mean * mean, 0.0))
    for index, value in enumerate((mean, deviation, sizes, lowest, highest)):
        out[index] = 2 * _squashed(value)
    for index, value in enumerate((lately, misses, distances)):
        out[5 + index] = 2 * _squashed(value / weights)
    out[8] = np.log(n_sums) / 2
    out[9] = np.log(stretch)
    out[10] = np.log(lag / width)
    out[11] = 2 * zeros / weights
    return zeros / weights


@helper
def _add_step(features: Features, steps: Steps, row: int, totals: Totals) -> None:
    factor, scale, outputs = steps.factors[row], features.scales[row], steps.outputs[row]
    for index in range(N_CANDIDATES):
        distance = features.bases[row] + scale * features.candidates[row, index] - steps.means[row]
        totals.inputs[FIRST_AMOUNT + index] += factor * distance
    for index in range(FIRST_ERROR, FIRST_OWN):
        totals.inputs[index] += features.inputs[row, index]
    for index in range(N_QUANTILES):
        totals.margins[index] += factor * scale * (outputs[index] - outputs[MEAN])


@helper
def _write_means(step: int, totals: Totals, sums: Features, row: int) -> None:
    """The inputs that come from those of the steps."""
    out, scale = sums.inputs[row], sums.scales[row]
    out[0] = 1.0
    for index in range(N_CANDIDATES):
        amount = min(max(totals.inputs[FIRST_AMOUNT + index] / scale, -_FARTHEST), _FARTHEST)
        sums.candidates[row, index] = amount
        out[FIRST_AMOUNT + index] = amount / (1 + abs(amount) / 4)
    for index in range(FIRST_ERROR, FIRST_OWN):
        out[index] = totals.inputs[index] / step
    out[FIRST_OWN:] = 0.0
    for index in range(N_QUANTILES):
        out[FIRST_OWN + index] = 2 * _squashed(totals.margins[index] / (scale * step**0.25))


@kernel
def write_sum_features(
    counter: Counter,
    totals: Totals,
    history: History,
    questions: Questions,
    features: Features,
    steps: Steps,
    sums: Features,
) -> None:
    """Of `sums`, this writes the inputs, candidates, bases, scales and zero shares."""
    for run in claim_tasks(counter, len(questions.starts) - 1):
        top = questions.starts[run]
        start = history.starts[questions.series[top]]
        last = start + questions.origins[top]
        first = max(start, last + 1 - history.longest_window)
        length = last + 1 - first
        variance, farthest = _write_totals(history, first, last, totals)
        first_spread = features.scales[top] * (spread_of(steps.outputs[top]) + _LEAST_SPREAD)
        totals.inputs[:] = 0.0
        totals.margins[:] = 0.0
        base = factors = spreads = squares = scales = 0.0
        for row in range(top, questions.starts[run + 1]):
            step, factor = row + 1 - top, steps.factors[row]
            spread = features.scales[row] * (spread_of(steps.outputs[row]) + _LEAST_SPREAD)
            _add_step(features, steps, row, totals)
            base += factor * steps.means[row]
            factors += factor
            scales += factor * features.scales[row]
            spreads += factor * spread
            squares += (factor * spread / first_spread) ** 2
            scale = first_spread * np.sqrt(squares) * step**0.25
            sums.bases[row], sums.scales[row] = base, scale
            _write_means(step, totals, sums, row)

            out = sums.inputs[row, FIRST_OWN + N_QUANTILES :]
            plain_scale = scale * step / factors
            out[0] = np.log(step) - 1.5
            out[1] = 4 * (spreads / (scale * step**0.25) - 1)
            out[2] = _squashed(2 * np.log(spreads / (factors * first_spread)))
            out[3] = _squashed(2 * np.log(spread * factors / spreads))
            out[4] = _squashed(2 * np.log(spreads / scales))
            out[5] = np.arcsinh(base / scale) / 2 - 1
            out[6] = _squashed(np.log(step / length)) + 1
            out[7] = 2 * _squashed(np.sqrt(variance * step) / plain_scale)
            out[8] = 2 * _squashed(farthest / plain_scale)
            out[9] = np.log(0.01 + step * totals.sales[length] / length) / 2
            out[10] = 2 * _squashed(features.totals[row] / (features.counts[row] + 1) / plain_scale)
            sums.zero_shares[row] = _write_past(
                length,
                step,
                history.seasons[0],
                base * step / factors,
                plain_scale,
                totals,
                out[11:],
            )
