"""Training rows with their targets."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml._core.types import Array


@dataclass(frozen=True)
class Labelled:
    """Checked rows, with a target or a class's number, and a weight, for each."""

    values: Any  # an array or, for boosting, Sparse
    targets: Array
    weights: Array

    @staticmethod
    def join(parts: list["Labelled"]) -> "Labelled":
        """The rows of all the parts."""
        if len(parts) == 1:
            return parts[0]
        return Labelled(
            *map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True))
        )

    def __len__(self) -> int:
        return len(self.values)

    def __sizeof__(self) -> int:  # which Dask schedules its tasks by
        return self.values.nbytes + self.targets.nbytes + self.weights.nbytes

    def __getitem__(self, rows: Array | slice) -> "Labelled":
        return Labelled(self.values[rows], self.targets[rows], self.weights[rows])

    def with_weight(self) -> "Labelled":
        """Without the rows whose weight is zero."""
        return self if self.weights.all() else self[self.weights > 0]
