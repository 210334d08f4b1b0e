"""Makes the signals of one series.

For each channel and each width there are two: the mean of that many values around each time, and
the change in that mean over as many steps. Outside the series, the means are the channel's own mean
and the changes are zero.
"""

from ..runtime.bundle import Array
from ..runtime.jit import inline, part
from ..runtime.scalars import unsigned
from .records import CLOCK, FIRST_SIGNAL, Bank, Cases, Scratch


@inline
def _pad(signal: Array, reach: int, length: int, value: float) -> None:
    for i in range(reach):
        signal[i] = value
        signal[unsigned(reach + length + i)] = value


@inline
def _smooth(sums: Array, length: int, width: int, means: Array) -> None:
    for time in range(length):
        start = max(time - width // 2, 0)
        end = min(time - width // 2 + width, length)
        means[time] = (sums[unsigned(end)] - sums[unsigned(start)]) / (end - start)


@inline
def _differ(means: Array, length: int, width: int, changes: Array) -> None:
    for time in range(length):
        start = max(time - width // 2, 0)
        end = min(time - width // 2 + width, length - 1)
        changes[time] = means[unsigned(end)] - means[unsigned(start)]


@part
def make_signals(cases: Cases, case: int, bank: Bank, scratch: Scratch) -> None:
    """Write `scratch.signals`."""
    start = cases.starts[case]
    length = cases.starts[case + 1] - start
    reach = bank.reach
    for time in range(length):
        scratch.signals[CLOCK, unsigned(reach + time)] = (time + 0.5) / length
    for channel in range(len(cases.values)):
        values = cases.values[channel][start:]
        scratch.sums[0] = 0.0
        for time in range(length):
            scratch.sums[time + 1] = scratch.sums[time] + values[time]
        for level in range(bank.n_widths):
            number = FIRST_SIGNAL + 2 * (channel * bank.n_widths + level)
            means = scratch.signals[number]
            changes = scratch.signals[number + 1]
            if level:
                _smooth(scratch.sums, length, 1 << level, means[reach:])
            else:  # the values themselves, so that equal ones stay equal
                for time in range(length):
                    means[unsigned(reach + time)] = values[time]
            _differ(means[reach:], length, 1 << level, changes[reach:])
            _pad(means, reach, length, scratch.sums[length] / length)
            _pad(changes, reach, length, 0.0)
