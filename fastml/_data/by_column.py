"""Turns a table's columns into the array of rows that kernels read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml.kernels.linalg.transpose import transpose

KERNEL_DTYPES = (np.uint8, np.float32, np.float64)
_BLOCK_BYTES = 2**19  # which stay in the cache while they are turned
_FEWEST_ROWS = 2048  # of a block, to repay a NumPy call for each column


def _narrowest(columns: list[Array]) -> type:
    """The kernels' smallest type that holds all the columns."""
    kinds = {column.dtype for column in columns}
    for dtype in KERNEL_DTYPES:
        if all(np.can_cast(kind, dtype) for kind in kinds):
            return dtype
    return np.float64


def by_row(columns: list[Array], n_rows: int, dtype: Any = None) -> Array:
    """The columns side by side, turned a block at a time so that a large table is held once."""
    dtype = dtype or _narrowest(columns)
    if not threads.pays(n_rows * len(columns)):
        return np.ascontiguousarray(np.array(columns, dtype).T)
    values: Array = np.empty((n_rows, len(columns)), dtype)
    height = max(_BLOCK_BYTES // values[0].nbytes, _FEWEST_ROWS)

    def turn(top: int, _: Array) -> None:
        rows = slice(top, top + height)
        block: Array = np.array([column[rows] for column in columns], dtype)
        threads.run(transpose, 0, block.size, block, values[rows])

    threads.each(turn, range(0, n_rows, height), threads.count(None))
    return values


@dataclass(frozen=True)
class ByColumn:
    """A table of float64 that stays in its columns, since a copy would be large. It is indexed as
    an array is. A run of its rows is another such table, and `np.asarray` makes the copy."""

    columns: list[Array]

    def __len__(self) -> int:
        return len(self.columns[0])

    @property
    def shape(self) -> tuple[int, int]:
        """Rows x columns."""
        return len(self), len(self.columns)

    @property
    def size(self) -> int:
        """The number of cells."""
        return len(self) * len(self.columns)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return by_row(self.columns, len(self), dtype or np.float64)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, tuple):
            rows, column = index
            return self.columns[column][rows].astype(np.float64, copy=False)
        some = ByColumn([column[index] for column in self.columns])
        return some if isinstance(index, slice) else np.asarray(some)
