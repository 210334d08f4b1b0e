"""Linear regression from the merged summaries of the partitions."""

from functools import partial, reduce
from operator import add
from typing import Any

from fastml._data.inputs import dense, read_like
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._linear.equation import Equation
from fastml._linear.estimator import LinearRegressor, labelled
from fastml._linear.summary import Summary
from fastml._linear.tally import Tally
from fastml.dask._partitions import Partitions


def _rows(part: tuple[Any, ...], schema: Schema, date_format: Any) -> Labelled:
    return labelled(
        dense(read_like(part[0], schema, "the first partition", date_format)), *part[1:]
    )


def _tally(part: tuple[Any, ...], schema: Schema, date_format: Any) -> list[Tally]:
    return [Tally.of(_rows(part, schema, date_format), schema, 1)]


def _scores(
    part: tuple[Any, ...], equation: Equation, unit: float, date_format: Any
) -> list[Summary]:
    return equation.scores(_rows(part, equation.schema, date_format), unit, 1)


def _merge(*lists: list[Any]) -> list[Any]:
    items = [item for each in lists for item in each]
    return [reduce(add, items)] if items else []


def fit_linear(model: LinearRegressor, partitions: Partitions) -> None:
    """Merge the summaries on the workers, and solve here. Each partition gets one thread."""

    def merged(summarise: Any, *arguments: Any) -> list[Any]:
        futures = [
            partitions.submit(summarise, part, *arguments, model.date_format)
            for part in partitions.parts
        ]
        return partitions.add_up(futures, _merge)

    model._settings()
    schema = partitions.settle(model.categorical_features, model.date_format, is_linear=True)
    model._solve(merged(_tally, schema)[0], schema)
    model._review(partial(merged, _scores))
