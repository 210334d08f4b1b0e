"""The interface of the original comparison-tree experiment."""

from typing import Any, Self

import numpy as np

from fastml._core.docstrings import documented
from fastml._core.names import find_columns
from fastml._core.settings import whole_number
from fastml._core.types import Array
from fastml._exact.tree import TreeClassifier
from fastml._trees.candidates import ColumnLists


class _GainingTree(TreeClassifier):
    _splits_at_zero_gain = False


@documented
class FeatureComparisonTree:
    """A Gini tree with comparisons, which starts as one leaf and grows when it is told to.

    It splits only where that lowers the impurity. `TreeClassifier` is the general tool.

    Parameters
    ----------
    samples : table
        The training rows.
    targets : array
        Their class labels.
    impurity : float
        The root's impurity, if it is known. It never changes the result.
    max_depth : int
        How deep `split_node` grows the tree. None sets no limit.
    groups : list of lists of columns
        A node may test ``x[i] <= x[j]`` for each pair within a group.

    Attributes
    ----------
    impurity : float
        As given.
    max_depth : int
        As given, or as raised by `add_depth`.

    Examples
    --------
    >>> import fastml
    >>> tree = fastml.FeatureComparisonTree([[1, 2], [4, 3]], ["tall", "wide"], groups=[[0, 1]])
    >>> print(tree.split_node().predict_one([9, 1]))
    wide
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
        """Grow the tree to `max_depth`.

        Returns
        -------
        self
            The grown tree.
        """
        depth = 2**31 if self.max_depth is None else self.max_depth
        self._tree.add_depth(max(depth - self._tree.get_depth(), 0))
        return self

    def add_depth(self) -> Self:
        """Add one level, and raise `max_depth` if the tree outgrows it.

        Returns
        -------
        self
            The deeper tree.
        """
        self._tree.add_depth()
        if self.max_depth is not None:
            self.max_depth = max(self.max_depth, self._tree.get_depth())
        return self

    def predict(self, samples: Any) -> Array:
        """Predict several rows.

        Parameters
        ----------
        samples : table
            The rows.

        Returns
        -------
        array
            The label of each.
        """
        return self._tree.predict(samples)

    def predict_one(self, sample: Any) -> Any:
        """Predict one row.

        Parameters
        ----------
        sample : list, dict or row of a frame
            Its values.

        Returns
        -------
        label
            Its class.
        """
        if hasattr(sample, "keys"):  # a dict, or a row of a frame
            cells = dict(sample)
            sample = np.array(list(cells.values()), object)
            if names := self._tree._schema.names:
                sample = sample[find_columns(list(map(str, cells)), names, "sample")]
        return self._tree.predict([list(sample)])[0]
