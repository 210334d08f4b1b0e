"""What every model made of trees shares."""

from typing import Any

from sklearn.utils import Tags

from fastml._inputs import Schema, read_numbers, read_weights
from fastml._model import Classifier, Model, one_of, whole_number
from fastml.kernels.records import Array, Windows
from fastml.tree import _importance
from fastml.tree._candidates import PAIR_KINDS, ColumnLists, list_candidates
from fastml.tree._training import class_targets


class TreeModel(Model):
    """A tree, a forest or boosting: their tests, targets and importances."""

    max_depth: int | None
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

    def _max_depth(self) -> int | None:
        return None if self.max_depth is None else whole_number("max_depth", self.max_depth, 0)

    def _candidates(self, schema: Schema) -> tuple[Array, Windows]:
        pair_split = one_of("pair_split", self.pair_split, PAIR_KINDS)
        return list_candidates(schema, self.groups, pair_split, self.windows)

    def _targets(
        self, y: Any, sample_weight: Any, n_rows: int
    ) -> tuple[Array | None, Array, Array]:
        """The classes, or None; each row's class number or target; and its weight."""
        if isinstance(self, Classifier):
            return class_targets(y, sample_weight, self.class_weight, n_rows)
        return None, read_numbers(y, n_rows), read_weights(sample_weight, n_rows)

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
