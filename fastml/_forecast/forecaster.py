"""The forecaster of many series."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from fastml._base.estimator import Estimator
from fastml._base.settings import RunSettings, settings
from fastml._core.docstrings import documented
from fastml._core.progress import progress_bar
from fastml._core.settings import whole_number
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._forecast.ahead import refuse_new_series, rows_in_future, times_ahead, times_of_cells
from fastml._forecast.backtest import Backtest, TooShortError, last_period, run_window, scores_of
from fastml._forecast.columns import Wanted, refuse_too_many
from fastml._forecast.features import Asked
from fastml._forecast.file import MAX_HORIZON, Fitted, as_saved, read_fitted
from fastml._forecast.history import History, read_known
from fastml._forecast.holiday_effects import HolidayEffects
from fastml._forecast.holidays import read_holidays
from fastml._forecast.logs import by_period, usual_by
from fastml._forecast.long_table import ColumnRoles, LongTable
from fastml._forecast.model import PanelModel
from fastml._forecast.panel import Panel
from fastml._forecast.results import as_table
from fastml._forecast.times import Times
from fastml._io.model_file import Saved


def _known_ahead(fitted: Fitted, future: Any, history: LongTable, times: Times) -> Array:
    """The known columns at those times."""
    reading = fitted.reading
    if not reading.roles.known:
        return np.empty((len(times), 0))
    spelling = history.times.spelling or reading.spelling
    given = LongTable.read(future, reading.roles, "future", spelling)
    known = read_known(given, reading.known)
    if reading.is_log:
        given, rows = by_period(given, reading.spacing)
        known = usual_by(rows, known, reading.known)
    rows = rows_in_future(given, history, times, reading.spacing)
    if fitted.checksums is not None:
        refuse_new_series(given, history, fitted.checksums)
    return known[rows]


@documented
@settings
class Forecaster(RunSettings, Estimator):
    """One model that forecasts all the series of a long table.

    The table has a row for each series and time. The model has learnt from simulated series how
    launches, shifts, bad readings and rare sales go on, and `fit` adapts it to yours. It finds the
    effects of the seasons and the calendar itself, and needs no tuning.

    Parameters
    ----------
    horizon : int
        How many steps ahead to forecast, up to 10,000.
    time : str
        The column of times, which are dates or whole numbers of steps.
    target : str
        The column to forecast.
    series : str or list of str
        The column or columns that tell the series apart. None means that there is one series.
    season : "auto", int or list of int
        The length of a season in steps, or of several. 1 means none. "auto"
        takes them from the dates' spacing, such as 24 and 168 for hours, and gives whole numbers
        none.
    known : str or list of str
        Columns whose future values are known, such as a price or a holiday.
    holidays : str, table or list
        A country's public holidays, such as "DE" or "US-IL", which need the `holidays` extra; a
        table of your own events, with a column of dates and one of names; or a list of those. The
        model learns their effects, and those of the week before and after. None means none.
    every : str or int
        For a log, such as one of sales: the period by which to sum its rows. It is such as
        "15min", "1h", "1d", "1w" (from Monday), "1mo", "1q" or "1y", or a number of steps if the
        times are whole numbers. None means that a series has one row a period.
    absent : {"auto", "zero", "unknown"}
        What a period with no row means. "zero" runs each series on to the table's last time. "auto"
        takes it as zero in a log, in shut hours and days, and in a table of small counts that has
        no zeros. It refuses a table that leaves the answer in doubt.
    date_format : str
        A `strptime` format, such as "%d/%m/%Y", for dates whose cells do not show how they are
        spelt. "%q" stands for a quarter, and "excel" reads a spreadsheet's serial days.
    verbose : bool
        Whether to show a progress bar.

    Attributes
    ----------
    spacing_ : str
        The length of a step, such as "1 day".
    seasons_ : list of int
        The seasons that the history was long enough to use.

    Examples
    --------
    >>> import fastml
    >>> import numpy as np
    >>> days = np.arange("2025-01-06", "2025-04-07", dtype="datetime64[D]")
    >>> sales = {"day": days, "units": np.tile([5, 5, 5, 5, 8, 12, 0], 13)}
    >>> model = fastml.Forecaster(7, time="day", target="units", random_state=0).fit(sales)
    >>> model.predict(sales)["prediction"].to_numpy().round()
    array([ 5.,  5.,  5.,  5.,  8., 12.,  0.])
    """

    horizon: int
    _: KW_ONLY
    time: str = "ds"
    target: str = "y"
    series: str | Sequence[str] | None = None
    season: str | int | Sequence[int] = "auto"
    known: str | Sequence[str] = ()
    holidays: Any = None
    every: str | int | None = None
    absent: str = "auto"
    date_format: str | None = None
    verbose: bool = False

    def _read(self, table: Any) -> History:
        roles = ColumnRoles.read(self.time, self.target, self.series, self.known, self.date_format)
        return History.for_fit(table, roles, self.season, self.absent, self.every)

    def _horizon(self) -> int:
        return whole_number("horizon", self.horizon, 1, MAX_HORIZON)

    def _fitter(
        self, training: History, tick: Callable[[], object]
    ) -> Callable[[Panel], PanelModel]:
        seed = int(check_random_state(self.random_state).randint(np.iinfo(np.int32).max))
        reading = training.reading
        times = training.table.times
        dates = read_holidays(self.holidays, times, self.date_format)
        holidays = HolidayEffects.before_fit(dates, reading.spacing, times) if dates else None
        choices = self._horizon(), seed, self._n_threads
        return lambda panel: PanelModel.fit(panel, reading, holidays, *choices, tick)

    def fit(self, table: Any) -> Self:
        """Learn from the history of some series.

        Parameters
        ----------
        table : table
            A pandas or polars frame, an Arrow table, a `Dataset` or a dict of columns. Its rows may
            come in any order, and its series may differ in length and in their last time.

        Returns
        -------
        self
            The fitted model.
        """
        horizon = self._horizon()
        with closing(progress_bar(self.verbose, "Fitting", 3, "stage")) as bar:
            training = self._read(table)
            bar.update()
            model = self._fitter(training, bar.update)(training.panel)
        fitted = Fitted(
            reading=training.reading,
            horizon=horizon,
            seasons=training.reading.seasons_within(training.panel.lengths.max()),
            checksums=training.table.keys.checksums() if training.reading.roles.known else None,
            model=model,
        )
        with self._draft() as draft:
            draft._fitted = fitted
        return self

    @property
    @on_fitted
    def spacing_(self) -> str:
        """The length of a step, such as "1 day"."""
        return str(self._fitted.reading.spacing)

    @property
    @on_fitted
    def seasons_(self) -> list[int]:
        """The seasons that the history was long enough to use."""
        return [season for season in self._fitted.seasons if season > 1]

    @on_fitted
    def predict(
        self,
        history: Any,
        future: Any = None,
        level: float | None = None,
        *,
        quantiles: Sequence[float] = (),
    ) -> Any:
        """Forecast the next `horizon` steps after each series' last row.

        Parameters
        ----------
        history : table
            As in `fit`. It may be newer than the table of the fit, and may hold new series.
        future : table
            If there are `known` columns: those, with the series and the time, in a row for each
            forecast. Other rows are ignored, but for those of a series that neither `history` nor
            the fit has, which is refused.
        level : float
            The chance, such as 0.8, with which a band is to hold the target.
        quantiles : list of float
            Chances, such as 0.5 for the median. Each adds a column of that name, with the value
            that the target stays below with that chance.

        Returns
        -------
        table
            The series and time columns, `prediction`, which is the expected value, with a level
            `lower` and `upper`, and any quantiles. It is sorted by series and time. It is a pandas
            or polars frame if `history` is, and otherwise an Arrow table.
        """
        fitted = self._fitted
        roles, spacing, horizon = fitted.reading.roles, fitted.reading.spacing, fitted.horizon
        wanted = Wanted.read(level, quantiles)
        if roles.known and future is None:
            raise ValueError(
                f"The model reads the known column {roles.known[0]!r}, so it needs future, a "
                "table of the known columns for each series and each time that is forecast."
            )
        read = History.like(history, fitted.reading)
        table, panel = read.table, read.panel
        refuse_too_many(len(table.keys.names), horizon)
        times = times_ahead(table, panel, spacing, horizon)
        known = _known_ahead(fitted, future, table, times)
        asked = Asked.ahead(panel, horizon)
        steps = spacing.periods(times) - panel.first_periods[asked.series] - asked.origins
        asked = replace(asked, steps=steps.clip(1))  # summer time skips or repeats an hour
        results = wanted.columns(fitted.model, panel, asked, known, self._n_threads)
        time = table.select((roles.time,)).labels[0]
        return as_table(history, table, roles, asked.series, {time: times} | results)

    def backtest(
        self,
        table: Any,
        n_windows: int = 3,
        level: float | None = None,
        *,
        quantiles: Sequence[float] = (),
    ) -> Backtest:
        """Score the model on the last stretches of the table, with a new fit before each.

        It neither needs nor changes this model's own fit.

        Parameters
        ----------
        table : table
            As in `fit`.
        n_windows : int
            The number of stretches, each of `horizon` steps. All the series are cut at the same
            times, and one needs some history before a stretch to be scored on that stretch.
        level : float
            The chance, such as 0.8, with which a band is to hold the target.
        quantiles : list of float
            Chances, such as 0.5 for the median. Each adds a column of that name, with the value
            that the target stays below with that chance.

        Returns
        -------
        Backtest
            It prints its `mase`, `mae` and `coverage`, beside the `naive_mase` and `naive_mae` of
            the best naive forecast. Its `forecasts` are a table as `predict` gives, which also
            has each forecast's `origin` and the true target.
        """
        horizon = self._horizon()
        n_windows = whole_number("n_windows", n_windows, 1)
        wanted = Wanted.read(level, quantiles)
        training = self._read(table)
        panel, read, roles = training.panel, training.table, training.reading.roles
        refuse_too_many(len(panel.lengths), n_windows * horizon)
        cuts = last_period(panel) + 1 - horizon * np.arange(n_windows, 0, -1)
        n_before = int(np.minimum(cuts[0] - panel.first_periods, panel.lengths).max())
        if n_before < 2:
            raise TooShortError(
                f"A backtest of {n_windows} window(s) of {horizon} steps needs a series of at "
                f"least {n_windows * horizon + 2} periods, and the longest has "
                f"{panel.lengths.max()}."
            )
        seasons = [*training.reading.seasons_within(n_before - 1), 1]
        with closing(progress_bar(self.verbose, "Backtesting", 2 * n_windows, "stage")) as bar:
            fit, n_threads = self._fitter(training, bar.update), self._n_threads
            windows = [
                run_window(panel, cut, horizon, wanted, fit, seasons, n_threads)
                for cut in cuts.tolist()
            ]
        windows = [each for each in windows if each]
        if not windows:
            raise TooShortError("The windows of the backtest hold no target to score.")
        order = np.argsort(np.concatenate([each["series"] for each in windows]), kind="stable")
        found = {
            name: np.concatenate([each[name] for each in windows])[order] for name in windows[0]
        }
        time, target = read.select((roles.time, roles.target)).labels
        times, origins = (
            times_of_cells(read, panel, training.reading.spacing, found[name])
            for name in ("time", "origin")
        )
        columns = {time: times} | {name: found[name] for name in wanted.names}
        columns |= {"origin": origins, target: found["target"]}
        forecasts = as_table(table, read, roles, found["series"], columns)
        scores = scores_of(found, seasons)
        return Backtest(forecasts, **scores, level=wanted.level, n_windows=n_windows)

    def _as_saved(self, name: str, settings: dict[str, Any]) -> Saved:
        return as_saved(self._fitted, settings)

    def _take_saved(self, saved: Saved) -> None:
        self._fitted = read_fitted(saved)
