"""The interface of the original comparison-tree experiment."""

from typing import Any, Self

import numpy as np

from fastml._core.names import find_columns
from fastml._core.settings import whole_number
from fastml._core.types import Array
from fastml._exact.tree import TreeClassifier
from fastml._model.candidates import ColumnLists


class _GainingTree(TreeClassifier):
    _splits_at_zero_gain = False


class FeatureComparisonTree:
    """A Gini tree with comparisons, which starts as one leaf and splits only at a gain above zero.

    Parameters
    ----------
    samples, targets
        The training rows and their labels.
    impurity : float, optional
        The root's, if known. It never changes the result.
    max_depth : int, optional
        How deep `split_node` grows the tree.
    groups : list of lists of columns
        A node may test ``x[i] <= x[j]`` for each pair within a group.
    """

    def __init__(
        self,
        samples: Any,
        targets: Any,
        impurity: float | None = None,
        max_depth: int | None = None,
        groups: ColumnLists = (),
    ) -> None:
        self.impurity = impurity
        self.max_depth = None if max_depth is None else whole_number("max_depth", max_depth, 0)
        self._tree = _GainingTree(max_depth=0, groups=groups).fit(samples, targets)

    def split_node(self) -> Self:
        """Grow the tree to `max_depth`."""
        depth = 2**31 if self.max_depth is None else self.max_depth
        self._tree.add_depth(max(depth - self._tree.get_depth(), 0))
        return self

    def add_depth(self) -> Self:
        """Add one level, and raise `max_depth` if the tree outgrows it."""
        self._tree.add_depth()
        if self.max_depth is not None:
            self.max_depth = max(self.max_depth, self._tree.get_depth())
        return self

    def predict(self, samples: Any) -> Array:
        """The label of each row."""
        return self._tree.predict(samples)

    def predict_one(self, sample: Any) -> Any:
        """The label of one row."""
        if hasattr(sample, "keys"):  # a dict, or a row of a frame
            sample = dict(sample)
            names = self._tree._schema.names
            indices = (
                find_columns(list(map(str, sample)), names, "sample")
                if names
                else range(len(sample))
            )
            sample = np.array(list(sample.values()), object)[list(indices)]
        return self._tree.predict([list(sample)])[0]
