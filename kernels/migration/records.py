"""The arrays that the kernels of forecasting share.

An *origin* is the last time that a forecast may read, and its *step* is how far past that it looks.
"""

from ..runtime.bundle import Bundle, Bytes, Flags, Float32s2D, Floats, Floats2D, Int64s

# The rows of `States.series`. Each entry depends only on the values up to its own time.
(
    SURPRISE,  # 1 or -1 if the value is far above or below its forecast, and otherwise 0
    TRUSTED,  # the value, or NaN if it is missing or an outlier
    FILLED,  # the trusted value, or else a forecast of it
    TOTAL,  # of the filled values
    NOISE,  # the mean absolute change over a season
    RECENT_NOISE,  # the same, mostly of late
    STEP_NOISE,  # the mean absolute change over one step, mostly of late
    STEP_CHANGE,  # how much the change over a season differs from that a step before, of late
    SEASON_CHANGE,  # likewise, from that a season before
    FURTHER_CHANGE,  # and from that a further season before, or else two seasons
    ZEROS,  # the chance of a zero a season away from another value
    LOWEST,
    N_STATES,
) = range(13)

# The kinds of forecast, which are learnt apart. A young series is no longer than a season.
STEADY, INTERMITTENT, YOUNG = range(3)


class History(Bundle):
    """Series end to end, with a cell for each period. Each starts with a value, and may have NaN
    later."""

    values: Floats
    known: Floats2D  # cells x the columns whose future is known
    starts: Int64s  # of each series, then the end
    first_periods: Int64s  # of each series, on a count that they all share
    seasons: Int64s  # their lengths, of which the first is the main one


class Questions(Bundle):
    """The forecasts to make features for, in the order of their series."""

    starts: Int64s  # of each series' questions, then the end
    origins: Int64s  # from the start of the series
    steps: Int64s
    known: Floats2D  # questions x columns, at the time that each asks about


class Features(Bundle):
    """A forecast is its base, plus its scale times what a model makes of its row of `values`."""

    values: Float32s2D
    bases: Floats
    scales: Floats
    noises: Floats  # the usual size of a seasonal naive forecast's error
    kinds: Bytes
    has_negatives: Flags  # up to the origin


class States(Bundle):
    """One thread's working space: what is known of one series at each time."""

    series: Floats2D  # `N_STATES` x times
    levels: Floats2D  # smoothers x times, as are the next three
    trends: Floats2D
    seasonals: Floats2D
    errors: Floats2D
    usual_known: Floats2D  # known columns x times: each one's recent mean
    slopes: Floats2D  # likewise: of the values on that column
    row: Floats  # one question's features, before they are scaled
