"""A table that holds only its cells that are not zero."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from fastml._core.types import Array

MAX_DENSE_CELLS = 2**28
_BLOCK_CELLS = 2**22


@dataclass(frozen=True)
class Sparse:
    """It has a length and can be indexed by rows, as an array can."""

    matrix: Any  # CSR, of float64, with each row's columns in order

    @classmethod
    def of(cls, table: Any) -> "Sparse":
        """A copy of any matrix, unless it is one of these already."""
        if isinstance(table, Sparse):
            return table
        if table.ndim != 2 or table.dtype.kind not in "biuf" or not all(table.shape):
            raise ValueError(
                f"X is a {table.dtype} array of shape {table.shape}, but must be a table of real "
                "numbers."
            )
        matrix = sparse.csr_array(table, dtype=np.float64, copy=True)
        matrix.check_format()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return cls(matrix)

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.matrix.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Array) -> "Sparse":
        return Sparse(self.matrix[rows])

    def dense(self) -> Array:
        """All the cells, if they are within the limit."""
        if self.shape[0] * self.shape[1] > MAX_DENSE_CELLS:
            raise ValueError(
                f"X is sparse, with {self.shape[0]:,} x {self.shape[1]:,} cells, and the limit for "
                f"a dense copy is {MAX_DENSE_CELLS:,}. Boosting needs none, unless it is given "
                "groups, windows or categories."
            )
        return self.matrix.toarray()

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """Runs of rows, with all their cells. Each lasts only until the next."""
        height = min(len(self), 1 + _BLOCK_CELLS // self.shape[1])
        block = np.zeros((height, self.shape[1]))
        for start in range(0, len(self), height):
            cells = self.matrix[start : start + height].tocoo()
            block[cells.row, cells.col] = cells.data
            yield slice(start, start + height), block[: cells.shape[0]]
            block[cells.row, cells.col] = 0
