"""Reads what `fit` was given. `fastml.dask` has a source of its own, for partitions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastml._core.scales import tame_weights
from fastml._core.types import Array
from fastml._data.inputs import MAX_ROWS, dense, read_floats, read_like, read_training
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._data.target import Target
from fastml._data.target_columns import read_weights


@dataclass(frozen=True)
class InputRules:
    """How an estimator wants its training rows."""

    estimator_name: str
    categorical_features: Any
    date_format: Any
    schema: Schema | None = None  # of an earlier fit that this one continues
    max_rows: int = MAX_ROWS
    text_features: Any = ()
    is_linear: bool = False
    keeps_sparse: bool = False
    # A classifier's factor for each class of one column of the target, given the target, the
    # column's number, the classes' weights, the number of rows and the schema.
    class_factors: Callable[[Target, int, Array, int, Schema], Array] | None = None
    target: Target | None = None  # of an earlier fit, if y must be like that one's


class TrainingData(NamedTuple):
    """The checked rows, what they show of their columns, and what their target is."""

    rows: Labelled
    schema: Schema
    target: Target


@dataclass(frozen=True)
class Source:
    """Rows in this process."""

    X: Any
    y: Any
    sample_weight: Any
    groups: Any = None
    cluster: Any = None  # on Dask, what grows boosted rounds or spreads trees on the workers

    def read_table(self, rules: InputRules) -> tuple[Any, Schema]:
        """X alone."""
        if rules.schema:
            values = read_like(self.X, rules.schema, rules.estimator_name, rules.date_format)
            return values, rules.schema
        settings = rules.categorical_features, rules.date_format
        if rules.is_linear:
            return read_floats(self.X, *settings, rules.text_features)
        return read_training(self.X, *settings, rules.max_rows, rules.text_features)

    def read(self, rules: InputRules) -> TrainingData:
        """A classifier's targets become indices among its classes."""
        values, schema = self.read_table(rules)
        if not rules.keeps_sparse:
            values = dense(values)
        if rules.is_linear and rules.schema:
            values = values.astype(np.float64, copy=False)
        weights = read_weights(self.sample_weight, len(values))
        target, targets = Target.read(self.y, len(values), rules.class_factors is not None)
        if rules.target and rules.target.is_several and not target.has_classes:
            target, targets = rules.target, rules.target.read_more(self.y, len(values))
        if rules.class_factors:
            given = tame_weights(weights)
            for column, codes in enumerate(target.split(targets)):
                totals = np.bincount(codes, given)
                weights *= rules.class_factors(target, column, totals, len(codes), schema)[codes]
            if not weights.any():
                raise ValueError("class_weight is zero for every row that has any weight.")
        if not rules.schema and not rules.is_linear:
            schema = schema.spanning(values, weights)
        return TrainingData(Labelled(values, targets, weights), schema, target)
