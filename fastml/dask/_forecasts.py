"""Forecasts whose series are spread over the workers, with each one whole in one partition."""

from dataclasses import replace
from functools import partial
from typing import Any
from uuid import uuid4

import dask
import numpy as np

from fastml._core import threads
from fastml._core.names import find_columns
from fastml._data.frames import Frame
from fastml._forecast.file import Fitted
from fastml._forecast.forecaster import Forecaster, fit_of
from fastml._forecast.history import History, Reading
from fastml._forecast.keys import read_keys
from fastml._forecast.long_table import ColumnRoles, LongTable
from fastml._forecast.model import MOST_CELLS
from fastml._forecast.prediction import forecast_table
from fastml._forecast.span import Span
from fastml._forecast.wanted import Wanted

_KEY = "__fastml_series__"


def _checksums(part: Any, names: tuple[str, ...]) -> Any:
    """Of each row's series, whatever its letter case."""
    checksums = np.zeros(len(part), np.int64)
    if len(part):
        frame = Frame(part, part.columns.tolist())
        columns = [frame.column(index) for index in find_columns(frame.labels, names, "X")]
        keys, series = read_keys(columns, np.arange(len(part)))
        checksums = keys.checksums().astype(np.int64)[series]
    return part.assign(**{_KEY: checksums})


def _with_checksums(table: Any, roles: ColumnRoles, argument: str) -> Any:
    if not dask.is_dask_collection(table) or not hasattr(table, "columns"):
        raise ValueError(f"{argument} must be a Dask frame, not a {type(table).__name__}.")
    return table.map_partitions(_checksums, roles.series, meta={**table.dtypes, _KEY: np.int64})


def _refuse_hierarchy(has_hierarchy: bool) -> None:
    if has_hierarchy:
        raise ValueError("A hierarchy is not available on Dask. Forecast it on one machine.")


def fit_forecaster(model: Forecaster, table: Any) -> Forecaster:
    """On as many whole series, drawn by their names, as a fit on one machine would read."""
    _refuse_hierarchy(model.hierarchy)
    roles = ColumnRoles.read(model.time, model.target, model.series, model.known, model.date_format)
    keyed = _with_checksums(table, roles, "X")
    counts = keyed[_KEY].value_counts().compute().sort_index()
    if counts.empty:
        raise ValueError("X has no rows.")
    n_kept = max(int((counts.cumsum() <= MOST_CELLS).sum()), 1)
    return model.fit(keyed[keyed[_KEY] <= counts.index[n_kept - 1]].compute())


def _whole_table(table: Any, reading: Reading) -> tuple[Reading, Span]:
    """How the times of all the partitions together are spelt, and where they end."""
    (index,) = find_columns(list(map(str, table.columns)), [reading.roles.time], "X")
    counts = table[table.columns[index]].value_counts().compute()
    counts = counts[counts > 0]
    roles = replace(reading.roles, series=())
    distinct = LongTable.read({roles.time: counts.index.to_series()}, roles, "X", reading.spelling)
    times = distinct.times
    reading = replace(reading, spelling=times.spelling or reading.spelling)
    if reading.is_log:
        return reading, Span.of_log(
            times, np.bincount(distinct.codes, counts).astype(int), reading.spacing
        )
    return reading, Span(int(reading.spacing.periods(times).max()))


def _forecast(
    fitted: Fitted, span: Span, wanted: Wanted, n_jobs: int | None, part: Any, future: Any
) -> Any:
    if future is not None and not future[_KEY].isin(part[_KEY]).all():
        raise ValueError(
            "future has a series that X lacks, and new series are not available on Dask. Leave it "
            "out, or forecast it on one machine."
        )
    if not len(part):
        return part
    if future is not None and not len(future) and not fitted.reading.roles.known:
        future = None
    history = History.like(part, fitted.reading, span)
    return forecast_table(fitted, history, future, wanted, threads.count(n_jobs or 1))


def forecast(model: Forecaster, table: Any, future: Any, wanted: Wanted) -> Any:
    """A Dask frame, whose partitions have been computed."""
    import dask.dataframe as dd

    fitted = fit_of(model)
    _refuse_hierarchy(fitted.reading.has_hierarchy)
    keyed = _with_checksums(table, fitted.reading.roles, "X")
    parts = keyed.shuffle(_KEY, npartitions=table.npartitions).to_delayed()
    futures = [None] * len(parts)
    if future is not None:
        future = future if dask.is_dask_collection(future) else dd.from_pandas(future, 1)
        keyed = _with_checksums(future, fitted.reading.roles, "future")
        futures = keyed.shuffle(_KEY, npartitions=len(parts)).to_delayed()
    reading, span = _whole_table(table, fitted.reading)
    job = partial(_forecast, replace(fitted, reading=reading), span, wanted, model.n_jobs)
    job = dask.delayed(job, name=f"forecast-{uuid4().hex}", traverse=False)
    results = dask.persist(*(job(*pair) for pair in zip(parts, futures, strict=True)))
    lengths = dask.compute(*map(dask.delayed(len), results))
    return dd.from_delayed([result for result, n in zip(results, lengths, strict=True) if n])
