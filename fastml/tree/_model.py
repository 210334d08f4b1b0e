"""What every model made of trees shares."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from fastml._inputs import Schema, read_classes, read_numbers, read_weights
from fastml._model import Classifier, Model, one_of, whole_number
from fastml.kernels.records import Array, Windows
from fastml.tree import _importance
from fastml.tree._candidates import PAIR_KINDS, ColumnLists, list_candidates, listed_columns
from fastml.tree._training import class_factors, refuse_many_classes, rows_wanted, tame_weights


class TreeModel(Model):
    """A tree, a forest or boosting: their tests, targets and importances."""

    max_depth: int | None
    min_samples_leaf: int | float
    max_features: int | float | str | None
    groups: ColumnLists
    pair_split: str
    windows: ColumnLists
    categorical_features: Any
    random_state: Any
    n_jobs: int | None

    @property
    def _fitted(self) -> _importance.Fitted:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _idle_settings(self) -> dict[str, str]:
        return {} if listed_columns("groups", self.groups, 2) else {"pair_split": "groups"}

    def _max_depth(self) -> int | None:
        return None if self.max_depth is None else whole_number("max_depth", self.max_depth, 0)

    def _candidates(self, schema: Schema) -> tuple[Array, Windows]:
        pair_split = one_of("pair_split", self.pair_split, PAIR_KINDS)
        return list_candidates(schema, self.groups, pair_split, self.windows)

    def _most_leaves(self, n_rows: int) -> int:
        """How many leaves may each need a number for every class."""
        depth = self._max_depth()
        leaves = n_rows // rows_wanted("min_samples_leaf", self.min_samples_leaf, 1, n_rows)
        return leaves if depth is None else min(leaves, 2 ** min(depth, 31))

    def _class_factors(self, classes: Array, counts: Array, totals: Array) -> Array:
        """What `class_weight` comes to, given each class's number of rows and their weight."""
        factors = class_factors(self.class_weight, classes, counts)
        if not factors[totals > 0].any():
            raise ValueError("class_weight is zero for every class that has any weight.")
        return factors

    def _targets(
        self, y: Any, sample_weight: Any, n_rows: int, schema: Schema
    ) -> tuple[Array | None, Array, Array]:
        """The classes, or None; each row's class number or target; and its weight."""
        weights = read_weights(sample_weight, n_rows)
        if not isinstance(self, Classifier):
            return None, read_numbers(y, n_rows), weights
        classes, places = read_classes(y, n_rows)
        refuse_many_classes(len(classes), n_rows, self._most_leaves(n_rows), schema)
        if self.class_weight is not None:
            totals = np.bincount(places, tame_weights(weights))
            weights *= self._class_factors(classes, np.bincount(places), totals)[places]
        return classes, places, weights

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the gain. The members of a pair or window share theirs equally."""
        self._require_fit()
        return _importance.by_column(self._fitted, self._schema)

    @property
    def test_importances_(self) -> dict[str, float]:
        """The share of the gain of each column, pair and window in use, largest first."""
        self._require_fit()
        return _importance.by_test(self._fitted, self._schema)
