"""Training rows with their targets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._data.sparse import Sparse


@dataclass(frozen=True)
class Labelled:
    """Checked rows, with a target or a class's number, and a weight, for each.

    A fit that asks only for `each`, `add_up`, the length and subsets also works on Dask, whose
    stand-in for this class keeps the rows on the workers.
    """

    values: Any  # an array or, for boosting, Sparse
    targets: Array
    weights: Array
    groups: Array | None = None  # rows with one number belong together; with None, no two do
    in_time_order: bool = False

    @staticmethod
    def join(parts: list["Labelled"]) -> "Labelled":
        """The rows of all the parts."""
        if len(parts) == 1:
            return parts[0]
        fields: dict[str, Any] = {}
        for name in "values", "targets", "weights", "groups":
            if getattr(parts[0], name) is not None:
                fields[name] = np.concatenate([getattr(part, name) for part in parts])
        return replace(parts[0], **fields)

    def __len__(self) -> int:
        return len(self.values)

    def __sizeof__(self) -> int:  # which Dask schedules its tasks by
        return self.values.nbytes + self.targets.nbytes + self.weights.nbytes

    def __getitem__(self, rows: Array | slice) -> "Labelled":
        groups = None if self.groups is None else self.groups[rows]
        is_by_number = isinstance(rows, np.ndarray) and rows.dtype.kind == "i"
        if is_by_number and isinstance(self.values, np.ndarray) and self.values.flags.c_contiguous:
            values = self.values.take(np.asarray(rows), axis=0)  # much faster than indexing
        else:
            values = self.values[rows]
        return Labelled(values, self.targets[rows], self.weights[rows], groups, self.in_time_order)

    def with_groups(self, groups: Array) -> "Labelled":
        """The same rows, in those groups."""
        return replace(self, groups=groups)

    def gathered(self) -> "Labelled":
        """The rows in this process, where these are already."""
        return self

    def for_target(self, column: int) -> "Labelled":
        """The same rows, with one of their several targets."""
        return replace(self, targets=self.targets[:, column].copy())

    def by_target(self) -> list["Labelled"]:
        """The same rows for each of their targets."""
        if self.targets.ndim == 1:
            return [self]
        return [self.for_target(column) for column in range(self.targets.shape[1])]

    def each(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """The result of `function(part, *arguments)` for each part of the rows. Here there is
        one."""
        return [function(self, *arguments)]

    def add_up(self, function: Callable[..., list[Any]], *arguments: Any) -> list[Any]:
        """The same for a function that returns a list, whose items are summed over the parts."""
        return function(self, *arguments)

    def threads(self, n_threads: int) -> int:
        """How many of some threads the work on one part may use."""
        return n_threads

    @property
    def sparse(self) -> Sparse | None:
        """The values, if they are sparse."""
        return self.values if isinstance(self.values, Sparse) else None

    def with_weight(self) -> "Labelled":
        """Without the rows whose weight is zero."""
        return self if self.weights.all() else self[self.weights > 0]
