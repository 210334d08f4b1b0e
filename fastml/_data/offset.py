"""Columns that go straight into a model's raw score."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml._core.phrases import at_row
from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._data.sparse import Sparse


def _column_index(setting: Any, argument: str, schema: Schema) -> int | None:
    if setting is None:
        return None
    if np.ndim(setting):
        raise ValueError(f"{argument} must be the name or the index of one column of X.")
    column = schema.find([setting], argument)[0]
    if column in {*schema.categories, *schema.dates, *schema.left_out, *schema.corpora}:
        raise ValueError(f"{argument} is {schema.label(column)}, which does not hold numbers.")
    return column


def _cells(values: Array | Sparse, column: int) -> Array:
    if isinstance(values, Sparse):
        return values.matrix[:, [column]].toarray()[:, 0]
    return values[:, column].astype(np.float64)


def _refuse(bad: Array, cells: Array, argument: str, need: str) -> None:
    if bad.any():
        raise ValueError(
            f"The {argument} is {cells[bad.argmax()]:g} {at_row(bad.argmax())}, but must be "
            f"{need}. Fill it in, or leave the row out."
        )


@dataclass(frozen=True)
class Offset:
    """One column is `added` as it is, and of one the logarithm is. Either may be absent."""

    added: int | None = None
    logged: int | None = None

    @classmethod
    def read(cls, offset: Any, exposure: Any, schema: Schema) -> "Offset":
        """From the arguments of those names."""
        added = _column_index(offset, "offset", schema)
        return cls(added, _column_index(exposure, "exposure", schema))

    def __bool__(self) -> bool:
        return self.added is not None or self.logged is not None

    @property
    def columns(self) -> list[int]:
        """Those that there are."""
        return [column for column in (self.added, self.logged) if column is not None]

    def parts(self, values: Array | Sparse) -> list[tuple[int, Array]]:
        """Each of the columns, and what it adds to each row."""
        parts = []
        if self.added is not None:
            cells = _cells(values, self.added)
            _refuse(~np.isfinite(cells), cells, "offset", "finite")
            parts.append((self.added, cells))
        if self.logged is not None:
            cells = _cells(values, self.logged)
            _refuse(~(np.isfinite(cells) & (cells > 0)), cells, "exposure", "finite and above zero")
            parts.append((self.logged, np.log(cells)))
        return parts

    def of(self, values: Array | Sparse) -> Array:
        """What each row gets in all."""
        return sum((amounts for _, amounts in self.parts(values)), np.zeros(len(values)))
