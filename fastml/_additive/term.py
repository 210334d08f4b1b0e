"""One fitted term."""

from dataclasses import dataclass

import numpy as np

from fastml._additive.axes import Axis, bins_of
from fastml._core.types import Array
from fastml._data.schema import Schema


@dataclass(frozen=True, eq=False)
class Term:
    """A curve or a table of categories, with one axis; or a grid, with two."""

    axes: tuple[Axis, ...]
    effects: Array  # each axis's bins, x outputs
    spreads: Array  # the standard deviation of each effect over the folds
    rows: Array  # the training rows in each cell

    def name(self, schema: Schema) -> str:
        """Such as "age", "a - b" or "age & region"."""
        return " & ".join(axis.name(schema) for axis in self.axes)

    @property
    def columns(self) -> list[int]:
        """Those that it reads, once each."""
        return list(dict.fromkeys(column for axis in self.axes for column in axis.columns))

    @property
    def by_cell(self) -> Array:
        """The effects, as cells x outputs."""
        return self.effects.reshape(self.rows.size, -1)

    @property
    def mean(self) -> Array:
        """Each output's effect on the average training row."""
        return self.rows.ravel() @ self.by_cell / self.rows.sum()

    @property
    def importance(self) -> float:
        """How far it moves a training row's scores from that, on average."""
        sizes = np.abs(self.by_cell - self.mean).mean(axis=1)
        return float(self.rows.ravel() @ sizes / self.rows.sum())

    def cells_of(self, table: Array, n_threads: int) -> Array:
        """Each row's."""
        return np.ravel_multi_index(tuple(bins_of(self.axes, table, n_threads)), self.rows.shape)

    def effects_of(self, table: Array, n_threads: int) -> Array:
        """Rows x outputs."""
        return self.by_cell[self.cells_of(table, n_threads)]
