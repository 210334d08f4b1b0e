"""The forecaster of many series."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import KW_ONLY, asdict, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from fastml._base.estimator import Estimator
from fastml._base.settings import RunSettings, settings
from fastml._core.docstrings import documented
from fastml._core.progress import progress_bar
from fastml._core.settings import read_level, whole_number
from fastml._core.snapshot import on_fitted
from fastml._forecast.backtest import (
    Backtest,
    last_period,
    last_windows,
    run_backtest,
    unseen_windows,
)
from fastml._forecast.file import MAX_HORIZON, Fitted, as_saved, read_fitted
from fastml._forecast.history import History
from fastml._forecast.holiday_effects import HolidayEffects
from fastml._forecast.long_table import ColumnRoles
from fastml._forecast.model import PanelModel
from fastml._forecast.panel import Panel
from fastml._forecast.prediction import fitted_table, forecast_table
from fastml._forecast.wanted import Wanted
from fastml._io.model_file import Saved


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
    hierarchy : bool
        Whether the `series` columns are levels from the top down, such as state and region. Each
        level above is then forecast too, and so is the total, in rows whose lower columns are null.
        The predictions add up.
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
    hierarchy: bool = False
    season: str | int | Sequence[int] = "auto"
    known: str | Sequence[str] = ()
    holidays: Any = None
    every: str | int | None = None
    absent: str = "auto"
    date_format: str | None = None
    verbose: bool = False

    def _read(self, table: Any) -> History:
        roles = ColumnRoles.read(self.time, self.target, self.series, self.known, self.date_format)
        return History.for_fit(
            table, roles, self.season, self.absent, self.every, self.hierarchy, self.holidays
        )

    def _read_later(self, table: Any) -> History:
        reading = self._fitted.reading
        roles = ColumnRoles.read(**asdict(reading.roles) | {"date_format": self.date_format})
        return History.like(table, replace(reading, roles=roles))

    def _horizon(self) -> int:
        return whole_number("horizon", self.horizon, 1, MAX_HORIZON)

    def _fitter(
        self, training: History, tick: Callable[[], object]
    ) -> Callable[[Panel], PanelModel]:
        seed = int(check_random_state(self.random_state).randint(np.iinfo(np.int32).max))
        reading = training.reading
        dates, times = reading.holidays, training.table.times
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
            checksums=training.table.keys.checksums(),
            model=model,
            last_period=last_period(training.panel),
            last_time=training.table.times.spell(-1),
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
        cumulative: bool = False,
    ) -> Any:
        """Forecast the next `horizon` steps after each series' last row.

        Parameters
        ----------
        history : table
            As in `fit`. It may be newer than the table of the fit, and may hold new series.
        future : table
            If there are `known` columns: those, with the series and the time, in a row for each
            forecast. A series that neither `history` nor the fit has is new. It is forecast from
            the series that are like it, from the time of its first row. Other rows are ignored.
        level : float
            The chance, such as 0.8, with which a band is to hold the target.
        quantiles : list of float
            Chances, such as 0.5 for the median. Each adds a column of that name, with the value
            that the target stays below with that chance.
        cumulative : bool
            Whether every column is for the sum from the first step up to each one, as for the stock
            that covers a lead time. Its bands and quantiles are those of the sum.

        Returns
        -------
        table
            The series and time columns, `prediction`, which is the expected value, with a level
            `lower` and `upper`, and any quantiles. It is sorted by series and time, with new
            series last. It is a pandas or polars frame if `history` is, and otherwise an Arrow
            table.
        """
        wanted = Wanted.read(level, quantiles, cumulative)
        read = self._read_later(history)
        return forecast_table(self._fitted, read, future, wanted, self._n_threads)

    @on_fitted
    def explain(self, history: Any, future: Any = None) -> Any:
        """Split each forecast into parts that sum to it. `fastml.plot.forecast` draws them.

        Parameters
        ----------
        history : table
            As in `predict`.
        future : table
            As in `predict`.

        Returns
        -------
        table
            The rows of `predict`, with these columns after `prediction`: `level`, where the series
            now stands; `trend`, how far it moves from there; `season`; `calendar`, with the
            holidays; one for each known column, which is 0 at the series' usual value of it; and
            `other`, which is the rest.
        """
        read = self._read_later(history)
        return forecast_table(self._fitted, read, future, Wanted(has_parts=True), self._n_threads)

    @on_fitted
    def fitted(self, history: Any, level: float = 0.99, *, last: int | None = None) -> Any:
        """Forecast each past row from the step before it, and flag the outliers.

        Parameters
        ----------
        history : table
            As in `predict`.
        level : float
            The chance with which a band is to hold an ordinary target.
        last : int
            Only so many of each series' latest periods, which is faster. None means all of them.

        Returns
        -------
        table
            The series and time columns, `prediction`, `lower`, `upper`, the target, and `outlier`,
            which is whether the target is outside its band. A series' first row has no forecast.
        """
        wanted = Wanted(read_level(level))
        last = None if last is None else whole_number("last", last, 1)
        read = self._read_later(history)
        return fitted_table(self._fitted, read, wanted, last, self._n_threads)

    def backtest(
        self,
        table: Any,
        n_windows: int = 3,
        level: float | None = None,
        *,
        quantiles: Sequence[float] = (),
        cumulative: bool = False,
        refit: bool = True,
    ) -> Backtest:
        """Score the model on the last stretches of the table, with a new fit before each.

        It does not change this model's own fit.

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
        cumulative : bool
            Whether every column is for the sum from the first step up to each one, as for the stock
            that covers a lead time. Its bands and quantiles are those of the sum.
        refit : bool
            If False, this model's own fit is scored, on the stretches that follow the table of that
            fit. The last of them may be shorter than the horizon.

        Returns
        -------
        Backtest
            It prints its `mase`, `mae` and `coverage`, beside the `naive_mase` and `naive_mae` of
            the best naive forecast. Its `forecasts` are a table as `predict` gives, which also
            has each forecast's `origin` and the true target.
        """
        n_windows = whole_number("n_windows", n_windows, 1)
        wanted = Wanted.read(level, quantiles, cumulative)
        if not refit:
            return self._backtest_as_fitted(table, n_windows, wanted)
        horizon = self._horizon()
        history = self._read(table)
        firsts = last_windows(history.panel, horizon, n_windows)
        with closing(progress_bar(self.verbose, "Backtesting", 2 * n_windows, "stage")) as bar:
            fit = self._fitter(history, bar.update)
            return run_backtest(history, firsts, horizon, wanted, fit, self._n_threads)

    @on_fitted
    def _backtest_as_fitted(self, table: Any, n_windows: int, wanted: Wanted) -> Backtest:
        fitted = self._fitted
        history = self._read_later(table)
        firsts = unseen_windows(history.panel, fitted.horizon, n_windows, fitted.last_period)
        return run_backtest(
            history, firsts, fitted.horizon, wanted, lambda _: fitted.model, self._n_threads
        )

    def _as_saved(self, name: str, settings: dict[str, Any]) -> Saved:
        return as_saved(self._fitted, settings)

    def _take_saved(self, saved: Saved) -> None:
        self._fitted = read_fitted(saved)


def fit_of(model: Forecaster) -> Fitted:
    """What a fitted forecaster has learnt."""
    model._require_fit()
    fitted: Fitted = model._fitted
    return fitted
