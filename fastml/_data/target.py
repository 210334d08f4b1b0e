"""What a model predicts: one column or several, of numbers or of classes.

A fit gets the targets *coded*: as numbers, or as indices among their classes. They are a vector for
one column, and rows x columns for several.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml._core.names import find_columns
from fastml._core.types import Array
from fastml._data.frames import Frame
from fastml._data.target_columns import (
    read_classes,
    read_labels,
    read_like_training,
    read_quantities,
    spelt_as,
    split_columns,
)


def side_by_side(columns: list[Array]) -> Array:
    """Rows x columns, as objects if NumPy would change the type of some labels."""
    if len({column.dtype.kind for column in columns}) > 1:
        columns = [column.astype(object) for column in columns]
    return np.column_stack(columns)


@dataclass(frozen=True, eq=False)
class Target:
    """`names` are those of several columns, and `labels` has each column's classes, if any."""

    names: tuple[str, ...] = ()
    labels: tuple[Array, ...] = ()

    @classmethod
    def read(cls, y: Any, n_rows: int, has_classes: bool) -> tuple["Target", Array]:
        """What a training target is, and its coded rows."""
        names, columns = split_columns(y, has_classes)
        if has_classes:
            labels, coded = zip(*(read_classes(column, n_rows) for column in columns), strict=True)
        else:
            labels, coded = (), tuple(read_quantities(column, n_rows) for column in columns)
        return cls(names, labels), np.column_stack(coded) if names else coded[0]

    @property
    def is_several(self) -> bool:
        """Whether it has more than one column."""
        return bool(self.names)

    @property
    def has_classes(self) -> bool:
        """Whether it is a classifier's."""
        return bool(self.labels)

    @property
    def n_columns(self) -> int:
        """Of y."""
        return len(self.names) or 1

    @property
    def n_outputs(self) -> int:
        """The numbers in a leaf of an exact tree: one for each column, or for each class."""
        return sum(map(len, self.labels)) or self.n_columns

    @property
    def classes(self) -> Array | None:
        """Those of one column of classes; or None."""
        return self.labels[0] if len(self.labels) == 1 else None

    def label(self, column: int) -> str:
        """What a message calls one column."""
        return f"y's column {self.names[column]!r}" if self.names else "y"

    def part(self, column: int) -> "Target":
        """One column alone."""
        return Target((), self.labels[column : column + 1])

    def equals(self, other: "Target") -> bool:
        """Whether two have the same columns and classes."""
        is_alike = self.names == other.names and len(self.labels) == len(other.labels)
        return is_alike and all(map(np.array_equal, self.labels, other.labels))

    def __str__(self) -> str:
        words = [f"the columns {list(self.names)}"] if self.names else []
        if self.labels:
            words.append(f"the classes {' and '.join(map(str, self.labels))}")
        return " with ".join(words) or "one column"

    def split(self, coded: Array) -> list[Array]:
        """Each column of some coded rows or predictions."""
        return list(np.ascontiguousarray(coded.T)) if self.names else [coded]

    def decode(self, coded: Array) -> Array:
        """The targets as they were given."""
        if not self.labels:
            return coded
        columns = [labels[own] for labels, own in zip(self.labels, self.split(coded), strict=True)]
        return side_by_side(columns) if self.names else columns[0]

    def as_columns(self, coded: Array) -> Array:
        """Rows x outputs: the numbers, or a 1 for each of the row's classes."""
        if not self.labels:
            return np.ascontiguousarray(coded.reshape(len(coded), -1), np.float64)
        columns = np.zeros((len(coded), self.n_outputs))
        firsts = np.cumsum([0, *map(len, self.labels[:-1])])
        np.put_along_axis(columns, coded.reshape(len(coded), -1) + firsts, 1, axis=1)
        return columns

    def _columns_of(self, y: Any, name: str) -> list[Any]:
        """In the order of training. They are matched by name if both have names."""
        if not self.names:
            return [y]
        names, columns = split_columns(y, self.has_classes)
        both_named = not any(all(map(str.isdecimal, each)) for each in (self.names, names))
        if Frame.of(y) is not None and (both_named or set(names) == set(self.names)):
            return [columns[index] for index in find_columns(list(names), self.names, name)]
        if len(columns) != self.n_columns:
            raise ValueError(
                f"{name} has {len(columns)} column(s), but the model predicts {self.n_columns}."
            )
        return columns

    def read_more(self, y: Any, n_rows: int, name: str = "y") -> Array:
        """Further rows for a fitted model, coded as in training."""
        coded = [
            read_like_training(column, n_rows, self.part(index).classes, name)
            for index, column in enumerate(self._columns_of(y, name))
        ]
        return np.column_stack(coded) if self.names else coded[0]

    def scorer(self, y: Any, weights: Array) -> Callable[[Array], float]:
        """A function of some predictions: the mean of the columns' R², or the share of the rows
        whose every class is right."""
        columns = self._columns_of(y, "y")
        if not self.labels:
            from sklearn.metrics import r2_score  # which a fit need not wait for

            numbers = np.column_stack([read_quantities(each, len(weights)) for each in columns])
            return lambda predictions: float(r2_score(numbers, predictions, sample_weight=weights))
        truths = [read_labels(column, len(weights)) for column in columns]
        for given, classes in zip(truths, self.labels, strict=True):
            if (given.dtype.kind in "biuf") != (classes.dtype.kind in "biuf"):
                raise ValueError(
                    f"y holds labels like {given[0]!r}, but the classes are {classes}."
                )
        truths = list(map(spelt_as, truths, self.labels))

        def accuracy(predictions: Array) -> float:
            pairs = zip(self.split(predictions), truths, strict=True)
            is_right = np.all([predicted == given for predicted, given in pairs], axis=0)
            return float(np.average(is_right, weights=weights))

        return accuracy
