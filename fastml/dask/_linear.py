"""Linear regression from the merged summaries of the partitions."""

from functools import reduce
from operator import add
from typing import Any

from sklearn.base import clone

from fastml._data.inputs import read_numeric
from fastml._data.schema import Schema
from fastml.dask._partitions import Partitions
from fastml.linear._estimator import LinearRegressor
from fastml.linear._summary import Summary


def _summary(part: tuple[Any, ...], model: LinearRegressor) -> Summary:
    table, schema = read_numeric(part[0])
    return model._summarise(table, part[1], part[2], schema)


def _schema(part: tuple[Any, ...]) -> Schema:
    return read_numeric(part[0])[1]


def _merge(*summaries: Summary) -> Summary:
    return reduce(add, summaries)


def fit_linear(model: LinearRegressor, partitions: Partitions) -> None:
    """Merge the summaries on the workers, eight at a time, and solve here."""
    model._settings()
    serial = clone(model).set_params(n_jobs=1)  # Dask runs several partitions at once
    summaries = [partitions.submit(_summary, part, serial) for part in partitions.parts]
    while len(summaries) > 1:
        summaries = [
            partitions.submit(_merge, *summaries[i : i + 8]) for i in range(0, len(summaries), 8)
        ]
    model._solve(
        *partitions.gather([summaries[0], partitions.submit(_schema, partitions.parts[0])])
    )
