"""The arrays that the kernels of series share.

A *signal* is a row of numbers with one for each time of a series. Signal 0 is all zeros, signal 1
is the time as a share of the length, and the others come from the channels (see signals.py). Every
test is `one signal at a lag - another signal at a lag <= threshold`.
"""

from ..runtime.bundle import Bundle, Float32s2D, Floats, Int32s, Int64s, Int64s2D

DEPTH = 6
LEAVES = 2**DEPTH
ZEROS, CLOCK, FIRST_SIGNAL = range(3)
LANES = 16
COPIES = 4  # of a tree's counts, lest each addition to a leaf wait for the one before


class Cases(Bundle):
    """Whole series, end to end, with no missing values."""

    values: Float32s2D  # channels x all their times
    starts: Int64s  # of each case, then the end


class Bank(Bundle):
    """Trees whose every level has one test, so that a leaf's number has a bit for each test that
    holds. The arrays are trees x levels, but for `margins`."""

    signals: Int64s2D
    lags: Int64s2D
    other_signals: Int64s2D
    other_lags: Int64s2D
    thresholds: Float32s2D
    margins: Int64s  # the times at each end that a tree skips, if the series has others
    n_widths: int  # of smoothing: 1, 2, 4 and so on
    reach: int  # no lag is longer


class Scratch(Bundle):
    """One thread's working space."""

    signals: Float32s2D  # signals x (`reach` before the series, the series, and as much after)
    sums: Floats  # of a channel's values before each time
    leaves: Int32s  # of each time in one tree, in one of the copies
    counts: Int32s  # copies x leaves
