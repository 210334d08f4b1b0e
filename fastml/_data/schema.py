"""What a model remembers of its training columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from fastml._core.names import find_columns
from fastml._core.types import Array
from fastml._data.columns import code_book

MAX_CATEGORIES = 4096


@dataclass(frozen=True)
class Schema:
    """The columns that a model was fitted on."""

    n_columns: int
    names: tuple[str, ...] | None
    categories: dict[int, list[Any]]  # of each categorical column, sorted; a code is a place here
    gaps: frozenset[int] = frozenset()  # the columns in which training met a missing value

    @cached_property
    def n_categories(self) -> Array:
        """The number of categories of each column; 0 for numbers."""
        counts = np.zeros(self.n_columns, np.int64)
        for column, categories in self.categories.items():
            counts[column] = max(len(categories), 1)
        return counts

    @cached_property
    def codes(self) -> dict[int, dict[Any, int]]:
        """The code book of each categorical column."""
        return {column: code_book(categories) for column, categories in self.categories.items()}

    def name(self, column: int) -> str:
        """What rules call a column."""
        return self.names[column] if self.names else f"x[{column}]"

    def label(self, column: int) -> str:
        """What messages call a column."""
        return f"column {self.names[column]!r}" if self.names else f"column {column}"

    def find(self, columns: Sequence[int | str], argument: str) -> list[int]:
        """The places of columns that an argument gives by index or by name."""
        names = [column for column in dict.fromkeys(columns) if isinstance(column, str)]
        if names and self.names is None:
            raise ValueError(
                f"{argument} names {names[0]!r}, but X has no column names. "
                "Give indices, or pass a frame or a Dataset."
            )
        places = dict(zip(names, find_columns(self.names or (), names, argument), strict=True))
        for column in columns:
            whole = isinstance(column, Integral) and not isinstance(column, bool)
            if not isinstance(column, str) and not (whole and 0 <= column < self.n_columns):
                raise ValueError(
                    f"{argument} holds {column!r}, but the columns are 0 to {self.n_columns - 1}."
                )
        return [places[column] if isinstance(column, str) else int(column) for column in columns]


def refuse_categories(count: int, label: str) -> None:
    if count > MAX_CATEGORIES:
        raise ValueError(
            f"X: {label} has {count:,} categories, and the limit is {MAX_CATEGORIES:,}. Leave it "
            "out, or merge its rare categories."
        )


def refuse_many_categories(schema: Schema) -> None:
    """Refuse a column past the limit, which is most often one of identifiers."""
    for column, categories in schema.categories.items():
        refuse_categories(len(categories), schema.label(column))
