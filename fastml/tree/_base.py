"""What the classification tree and the regression tree share."""

import copy
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state

from fastml import _threads
from fastml._inputs import Schema, read_training, read_weights
from fastml._model import one_of, real_number, whole_number
from fastml.kernels.records import Array
from fastml.tree import _pruning, _rules
from fastml.tree._grower import Grower
from fastml.tree._model import TreeModel
from fastml.tree._nodes import Nodes
from fastml.tree._table import code_table, code_targets
from fastml.tree._training import plan_draws, split_limits, tame_scale, tame_weights


class BaseTree(TreeModel, ABC):
    """An exact decision tree; a subclass says what its targets and predictions are."""

    _criteria: ClassVar[dict[str, int]]
    _splits_at_zero_gain = True

    criterion: str

    _nodes: Nodes
    _grower: Grower | None
    _finished: bool
    _pruned: bool
    _seed: int
    _scale: float  # the nodes' values are in this unit, and their costs in its square

    @property
    def _fitted(self) -> Nodes:
        return self._nodes

    @abstractmethod
    def _predictions(self, places: Array) -> Array:
        """What those nodes predict."""

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {**state, "_grower": None} if "_grower" in state else state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree to `max_depth`.

        Parameters
        ----------
        X : array, pandas or polars frame, or Dataset
            Text columns and gaps are welcome.
        y : array, series or one-column table
        sample_weight : array, optional
        """
        with self._draft() as draft:
            depth, draft._seed = self._max_depth(), 0
            if self.max_features is not None:
                draft._seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            schema, grower = draft._plant(X, y, sample_weight)
            draft._grow(grower, depth)
            draft._remember(schema)
        return self

    def _plant(
        self, X: Any, y: Any, sample_weight: Any, schema: Schema | None = None
    ) -> tuple[Schema, Grower]:
        criterion = self._criteria[one_of("criterion", self.criterion, self._criteria)]
        threads = _threads.count(self.n_jobs)
        if schema is None:
            values, schema = read_training(X, self.categorical_features)
        else:
            values = self._read(X)
        candidates, windows = self._candidates(schema)
        classes, targets, weights = self._targets(y, sample_weight, len(values), schema)
        n_classes = 0 if classes is None else len(classes)
        if classes is not None:
            self.classes_, self.n_classes_ = classes, n_classes
        self._scale = 1.0 if n_classes else tame_scale(targets[weights > 0])
        weights = tame_weights(weights)
        draws = plan_draws(candidates, self.max_features)
        limits = split_limits(self, weights, draws, self._seed)
        table = code_table(
            values, schema.n_categories, candidates, windows, draws[0].size > 0, threads
        )
        coded = code_targets(criterion, n_classes, targets, weights)
        return schema, Grower(table, coded, limits, self._scale, threads)

    def _grow(self, grower: Grower, depth: int | None) -> None:
        self._grower = None  # an interrupted level leaves the grower unusable
        self._nodes, self._finished, self._pruned = grower.grow(depth), grower.finished, False
        self._grower = None if self._finished else grower

    def add_depth(
        self, levels: int = 1, X: Any = None, y: Any = None, sample_weight: Any = None
    ) -> Self:
        """Split the present leaves, `levels` times, and raise `max_depth` by as much.

        The result is the tree that a fresh fit to that depth gives. A finished tree stays as it is.
        A tree that holds no training rows (unpickled, truncated or released) needs them again.
        """
        self._require_fit()
        levels = whole_number("levels", levels, 0)
        if self._pruned:
            raise ValueError("A pruned tree cannot deepen. Deepen the original, then prune that.")
        if self._finished or not levels:
            return self
        grower, depth = self._grower, self._nodes.depth
        if X is not None or y is not None:
            grower = copy.copy(self)._plant(X, y, sample_weight, self._schema)[1]
            if not grower.grow(depth).same_as(self._nodes):
                raise ValueError(
                    "X, y and sample_weight do not give this tree with its present settings. "
                    "Pass the rows that it was fitted on, or call fit."
                )
        elif grower is None:
            raise ValueError(
                "This tree holds no training rows. Pass them again: add_depth(levels, X=X, y=y)."
            )
        self._grow(grower, depth + levels)
        self.max_depth = depth + levels
        return self

    def release_training_data(self) -> Self:
        """Free the copy of the training rows that `add_depth` uses."""
        self._require_fit()
        self._grower = None
        return self

    def _with(self, nodes: Nodes) -> Self:
        tree = copy.copy(self)
        tree._nodes = nodes
        return tree

    def truncate(self, depth: int) -> Self:
        """A new tree, as if grown to that depth."""
        self._require_fit()
        depth = whole_number("depth", depth, 0)
        tree = self._with(self._nodes.truncate(depth))
        tree.max_depth = depth if self.max_depth is None else min(depth, self.max_depth)
        tree._finished = self._finished and depth >= self._nodes.depth
        return tree

    def prune(self, ccp_alpha: float) -> Self:
        """A new tree, by minimal cost-complexity pruning; `ccp_alpha` is as in scikit-learn."""
        self._require_fit()
        alpha = real_number("ccp_alpha", ccp_alpha, 0)
        if not alpha:
            return self._with(self._nodes)
        price = alpha * float(self._nodes.weights[0]) / self._scale / self._scale
        tree = self._with(_pruning.prune(self._nodes, price))
        tree._pruned = self._pruned or len(tree._nodes.tests) < len(self._nodes.tests)
        return tree

    def apply(self, X: Any, depth: int | None = None) -> Array:
        """The number of the leaf that each row reaches, in the tree cut at `depth`."""
        table, levels = self._read(X), self._nodes.depth
        if depth is not None:
            levels = min(levels, whole_number("depth", depth, 0))
        places = np.zeros(len(table), np.uint32)
        self._nodes.descend(table, places, levels, _threads.count(self.n_jobs))
        return places.astype(np.intp)

    def predict(self, X: Any, depth: int | None = None) -> Array:
        """Each row's prediction, as if the tree had been grown to `depth`."""
        return self._predictions(self.apply(X, depth))

    def score_by_depth(self, X: Any, y: Any, sample_weight: Any = None) -> Array:
        """What `score` gives at each depth from 0, in one pass down the tree."""
        table = self._read(X)
        score = self._scorer(y, read_weights(sample_weight, len(table)))
        places = np.zeros(len(table), np.uint32)
        scores = [score(self._predictions(places))]
        for _ in range(self._nodes.depth):
            self._nodes.descend(table, places, 1, _threads.count(self.n_jobs))
            scores.append(score(self._predictions(places)))
        return np.array(scores)

    def get_depth(self) -> int:
        """The number of tests on the longest path."""
        self._require_fit()
        return self._nodes.depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        self._require_fit()
        return len(self._nodes.splits) + 1

    def _outcomes(self) -> list[str]:
        predictions = self._predictions(np.arange(len(self._nodes.tests))).tolist()
        return [f"{value:.6g}" if isinstance(value, float) else str(value) for value in predictions]

    def rules(self) -> str:
        """The tree as readable text, with column names where it was fitted with them."""
        self._require_fit()
        return _rules.write_rules(self._nodes, self._schema, self._outcomes())
