"""The forecaster of many series."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from fastml._base.settings import RunSettings, settings
from fastml._core import threads
from fastml._core.atomic import FilePath
from fastml._core.docstrings import documented
from fastml._core.names import find_columns
from fastml._core.progress import progress_bar
from fastml._core.settings import read_level, whole_number
from fastml._core.types import Array
from fastml._data.inputs import read_like, read_training
from fastml._data.schema import Schema
from fastml._data.target import Target
from fastml._forecast.backtest import Backtest, TooShortError, run_window, scores_of
from fastml._forecast.features import Asked
from fastml._forecast.file import MAX_HORIZON, MAX_SEASON, Fitted, add_fitted, read_fitted
from fastml._forecast.long_table import Layout, LongTable
from fastml._forecast.model import PanelModel
from fastml._forecast.panel import (
    Panel,
    lay_out,
    read_targets,
    rows_in_future,
    times_ahead,
    warn_of_absent_periods,
)
from fastml._forecast.results import as_table
from fastml._forecast.spacing import Spacing, check_spacing, find_spacing
from fastml._io import model_file
from fastml._io.model_file import Saved

_BLOCK_ROWS = 2**18  # forecasts whose features are in memory at once


def _finite(values: Array) -> Array:
    values = values.astype(np.float64, copy=False)
    return np.where(np.abs(values) < 1e100, values, np.nan)


def _read_known(table: LongTable, schema: Schema) -> Array:
    """The known columns of a later table."""
    if not schema.names:
        return np.empty((len(table.series), 0))
    return _finite(read_like(table.select(schema.names), schema, "Forecaster"))


@dataclass(frozen=True)
class _Training:
    """A table to learn from."""

    layout: Layout
    table: LongTable
    spacing: Spacing
    known: Schema
    panel: Panel

    @classmethod
    def read(cls, given: Any, layout: Layout) -> "_Training":
        table = LongTable.read(given, layout, "table")
        names = [layout.time, layout.target, *layout.series]
        roles = find_columns(table.frame.labels, [*names[:2], *layout.known], "table")
        if len(set(roles)) < len(roles) or layout.target in layout.series:
            raise ValueError("The time, the target and the known columns must all differ.")
        spacing = find_spacing(table.times, table.gaps())
        values, schema = np.empty((len(table.series), 0)), Schema(0, None, {})
        if layout.known:
            values, schema = read_training(table.select(layout.known), None, layout.date_format)
        panel = lay_out(table, read_targets(table, layout), _finite(values), spacing)
        return cls(layout, table, spacing, replace(schema, names=layout.known), panel)


@documented
@settings
class Forecaster(RunSettings, BaseEstimator):
    """One boosted model that forecasts all the series of a long table.

    The table has a row for each series and time. The model makes its own lags and seasonal
    features, needs no tuning, and calibrates its bands on held-out errors.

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
        The length of a season in steps, or several with the main one first. 1 means none. "auto"
        takes them from the dates' spacing, such as 24 and 168 for hours, and gives whole numbers
        none.
    known : str or list of str
        Columns whose future values are known, such as a price or a holiday.
    date_format : str
        A `strptime` format, such as "%d/%m/%Y", for dates whose cells do not show how they are
        spelt.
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
    date_format: str | None = None
    verbose: bool = False

    def _layout(self) -> Layout:
        return Layout.read(self.time, self.target, self.series, self.known, self.date_format)

    def _horizon(self) -> int:
        return whole_number("horizon", self.horizon, 1, MAX_HORIZON)

    def _seasons(self, spacing: Spacing) -> list[int]:
        if isinstance(self.season, str) and self.season == "auto":
            return spacing.usual_seasons
        listed: Any = (
            self.season if np.ndim(self.season) and np.size(self.season) else [self.season]
        )
        return [whole_number("season", season, 1, MAX_SEASON) for season in listed]

    def _fitter(
        self, training: _Training, tick: Callable[[], object]
    ) -> Callable[[Panel], PanelModel]:
        seed = int(check_random_state(self.random_state).randint(np.iinfo(np.int32).max))
        choices = self._seasons(training.spacing), self._horizon(), seed, threads.count(self.n_jobs)
        return lambda panel: PanelModel.fit(panel, training.known, *choices, tick)

    def fit(self, table: Any) -> Self:
        """Learn from the history of some series.

        Parameters
        ----------
        table : table
            A pandas or polars frame, an Arrow table, a `Dataset` or a dict of columns. Its rows may
            come in any order, and its series may differ in length and in their last time. A period
            with no row counts as a missing target, and not as 0.

        Returns
        -------
        self
            The fitted model.
        """
        horizon = self._horizon()
        with closing(progress_bar(self.verbose, "Fitting", 4, "stage")) as bar:
            training = _Training.read(table, self._layout())
            bar.update()
            model = self._fitter(training, bar.update)(training.panel)
        spelling = training.table.times.spelling
        self._fitted = Fitted(training.layout, training.spacing, spelling, horizon, model)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def _state(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This Forecaster is not fitted yet. Call fit first.")
        return self._fitted

    @property
    def spacing_(self) -> str:
        """The length of a step, such as "1 day"."""
        return str(self._state().spacing)

    @property
    def seasons_(self) -> list[int]:
        """The seasons that the history was long enough to use."""
        return [season for season in self._state().model.seasons if season > 1]

    def predict(self, history: Any, future: Any = None, level: float | None = None) -> Any:
        """Forecast the next `horizon` steps after each series' last row.

        Parameters
        ----------
        history : table
            As in `fit`. It may be newer than the table of the fit, and may hold new series.
        future : table
            If there are `known` columns: those, with the series and the time, in a row for each
            forecast. Any other rows are ignored.
        level : float
            The chance, such as 0.8, with which a band is to hold the target.

        Returns
        -------
        table
            The series and time columns, `prediction`, and with a level `lower` and `upper`. It is
            sorted by series and time. It is a pandas or polars frame if `history` is, and otherwise
            an Arrow table.
        """
        fitted = self._state()
        layout, spacing, horizon = fitted.layout, fitted.spacing, fitted.horizon
        level = None if level is None else read_level(level)
        if layout.known and future is None:
            raise ValueError(
                f"The model reads the known column {layout.known[0]!r}, so it needs future, a "
                "table of the known columns for each series and each time that is forecast."
            )
        table = LongTable.read(history, layout, "history", fitted.spelling)
        check_spacing(spacing, table.times, table.gaps())
        known = _read_known(table, fitted.model.known)
        panel = lay_out(table, read_targets(table, layout), known, spacing)
        warn_of_absent_periods(table, panel, max(fitted.model.seasons[0], spacing.usual_seasons[0]))
        times = times_ahead(table, spacing, horizon)
        known = np.empty((len(times), 0))
        if layout.known:
            given = LongTable.read(
                future, layout, "future", table.times.spelling or fitted.spelling
            )
            known = _read_known(given, fitted.model.known)[
                rows_in_future(given, table, times, spacing)
            ]
        asked = Asked.ahead(panel, horizon)
        steps = spacing.periods(times) - panel.first_periods[asked.series] - asked.origins
        asked = replace(asked, steps=steps.clip(1))  # summer time skips or repeats an hour
        n_threads = threads.count(self.n_jobs)
        blocks = (slice(top, top + _BLOCK_ROWS) for top in range(0, len(times), _BLOCK_ROWS))
        parts = [fitted.model.predict(panel, asked[b], known[b], level, n_threads) for b in blocks]
        results = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        time = table.select((layout.time,)).labels[0]
        return as_table(history, table, layout, asked.series, {time: times} | results)

    def backtest(self, table: Any, n_windows: int = 3, level: float | None = None) -> Backtest:
        """Score the model on the last stretches of each series, with a new fit before each.

        It neither needs nor changes this model's own fit.

        Parameters
        ----------
        table : table
            As in `fit`.
        n_windows : int
            The number of stretches, each of `horizon` steps. A series needs some history before a
            stretch to be scored on that stretch.
        level : float
            The chance, such as 0.8, with which a band is to hold the target.

        Returns
        -------
        Backtest
            It prints its `mase`, `mae` and `coverage`, beside the `naive_mase` and `naive_mae` of
            the seasonal naive forecast. Its `forecasts` are a table as `predict` gives, which also
            has each forecast's `origin` and the true target.
        """
        horizon = self._horizon()
        n_windows = whole_number("n_windows", n_windows, 1)
        level = None if level is None else read_level(level)
        training = _Training.read(table, self._layout())
        panel, read, layout = training.panel, training.table, training.layout
        if panel.lengths.max() < n_windows * horizon + 2:
            raise TooShortError(
                f"A backtest of {n_windows} window(s) of {horizon} steps needs a series of at "
                f"least {n_windows * horizon + 2} periods, and the longest has "
                f"{panel.lengths.max()}."
            )
        with closing(progress_bar(self.verbose, "Backtesting", 3 * n_windows, "stage")) as bar:
            rest = horizon, level, self._fitter(training, bar.update), threads.count(self.n_jobs)
            windows = [run_window(panel, n * horizon, *rest) for n in range(n_windows, 0, -1)]
        order = np.argsort(np.concatenate([each["series"] for each in windows]), kind="stable")
        if not len(order):
            raise TooShortError("The windows of the backtest hold no target to score.")
        found = {
            name: np.concatenate([each[name] for each in windows])[order] for name in windows[0]
        }
        time, target = read.select((layout.time, layout.target)).labels
        columns: dict[str, Any] = {time: read.times[found["time"]]}
        columns |= {name: found[name] for name in ("prediction", "lower", "upper") if name in found}
        columns |= {"origin": read.times[found["origin"]], target: found["target"]}
        forecasts = as_table(table, read, layout, found["series"], columns)
        return Backtest(forecasts, **scores_of(found), level=level, n_windows=n_windows)

    def save(self, path: FilePath) -> None:
        """Write the model to a file that `fastml.load` opens, in this release and every later one.

        The file holds no code and no history, so `predict` still needs that.

        Parameters
        ----------
        path : str or path
            The file to write. It appears whole or not at all.
        """
        fitted = self._state()
        names = Forecaster._get_param_names()
        saved = Saved(
            "Forecaster", {n: getattr(self, n) for n in names}, fitted.schema, Target(), None
        )
        add_fitted(fitted, saved)
        model_file.write(path, saved, Forecaster._from_saved)

    @classmethod
    def _from_saved(cls, saved: Saved) -> Self:
        model = cls(**saved.settings)
        model._fitted = read_fitted(saved)
        return model
