"""The arrays that the kernels of forecasting share.

An *origin* is the last time that a forecast may read, and its *step* is how far past that it looks.
The *window* is the latest part of a series up to an origin. A *candidate* is one simple forecast.
"""

from ..runtime.bundle import Bundle, Float32s2D, Floats, Floats2D, Int64s

# The ways to take the seasons out of a series, which are called views.
(
    UNADJUSTED,
    ADDITIVE,
    MULTIPLICATIVE,
    CHANGING,  # multiplicative, and mostly from the last few seasons
    ALL_SEASONS,  # multiplicative with the further seasons too, or else additive and changing
    N_VIEWS,
) = range(6)

N_SMOOTHERS = 8  # of each view
N_SMOOTHED = N_VIEWS * N_SMOOTHERS
N_LAGGED = 24  # candidates that are made of a few past values
N_CANDIDATES = N_SMOOTHED + N_LAGGED
N_INPUTS = 240
FIRST_AMOUNT, FIRST_ERROR = 1, 1 + N_CANDIDATES  # the candidates' own places among the inputs

# The rows of `Window.series`.
(
    VALUES,  # as given, with NaN for missing values
    CLEAN,  # with outliers and missing values replaced
    WEIGHT,  # 0 for those, and 1 for an ordinary value
    PATTERN,  # a rough seasonal effect, of medians
    MEDIAN,  # a running median, with that effect taken out
    NOISE,  # the size of a large but ordinary change in one step
    LEVEL,  # a moving average that keeps to the running median across a shift
    GIVEN_TOTAL,  # the running total of the values, less the first one each time
    CLEAN_TOTAL,  # likewise, of the clean values
    N_SERIES,
) = range(10)

# The entries of `Window.facts`.
(
    SIZE,  # the median of the values that are not 0, without their signs
    OFFSET,  # what a multiplicative season adds to the values, so that they are far from negative
    SHORTER,  # the lag a little below the season at which the latest values repeat best
    LONGER,  # likewise, a little above it
    N_FACTS,
) = range(5)

N_SPARE = 5


class History(Bundle):
    """Series end to end, with a cell for each period. Each starts with a value, and may have NaN
    later."""

    values: Floats
    starts: Int64s  # of each series, then the end
    seasons: Int64s  # their lengths, of which the first is the main one
    longest_window: int
    usual_size: float  # which stands in for that of a series with nothing but zeros


class Questions(Bundle):
    """The forecasts to make features for. Those of one series and origin are a run."""

    starts: Int64s  # of each run, then the end
    series: Int64s
    origins: Int64s  # from the start of the series
    steps: Int64s


class Features(Bundle):
    """A forecast is its base, plus its scale times what the network makes of its row."""

    inputs: Float32s2D
    candidates: Float32s2D  # less the base, over the scale
    bases: Floats
    scales: Floats
    zero_shares: Floats  # of the latest values
    lowest: Floats  # of the window's values, as are the rest
    highest: Floats
    totals: Floats  # without their signs
    counts: Floats  # of those that are not 0
    season_factors: Floats  # which explain a forecast, as do the next
    season_addends: Floats


class Window(Bundle):
    """One thread's working space. Times count from the window's start, and go on past its end."""

    series: Floats2D  # `N_SERIES` x times
    facts: Floats
    spare: Floats2D  # `N_SPARE` x times
    # Each is views x times. A value is its adjusted value times its factor, plus its addend.
    adjusted: Floats2D
    factors: Floats2D
    addends: Floats2D
    reliabilities: Floats2D  # views x 2: of the smooth part of the season, and of the rest
    levels: Floats2D  # views x (the latest times x smoothers), as is the next
    trends: Floats2D
    step_errors: Floats  # of each smoother of each view, one step ahead
    candidates: Floats2D  # 5 x `N_CANDIDATES`, for one question
    summary: Floats  # the inputs that all the steps from one origin share


class Rows(Bundle):
    """What the network learns from. Both targets are less the base, over the scale."""

    inputs: Float32s2D
    candidates: Float32s2D
    targets: Float32s2D  # rows x 3: for the mean, for the quantiles, and how much the first counts
