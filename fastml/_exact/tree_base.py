"""What the classification tree and the regression tree share."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch, check_random_state

from fastml._base.reference import Summary
from fastml._base.settings import RunSettings, SplitSettings, TableSettings
from fastml._base.trees import TreeEstimator
from fastml._core.scales import tame_weights
from fastml._core.settings import one_of, real_number, whole_number
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._data.folds import Splitter
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._data.source import Source
from fastml._data.target_columns import read_weights
from fastml._exact.as_sklearn import TreeArrays, arrays_of, as_tree, obstacle
from fastml._exact.grower import Grower
from fastml._exact.layout import TableLayout, tree_layout
from fastml._exact.limits import (
    NO_DRAWS,
    constrained,
    criterion_of,
    most_terms,
    plan_draws,
    split_limits,
)
from fastml._exact.lookahead.goals import Goals
from fastml._exact.lookahead.grower import COUNTING_ERRORS, Lookahead, check_depth, check_settings
from fastml._exact.oblique import standardise
from fastml._exact.pruning import prune, pruning_path
from fastml._exact.settings import LookaheadSettings
from fastml._exact.shaping import Shape
from fastml._exact.table import code_table
from fastml._exact.targets import check_targets, code_targets, cost_scale
from fastml._exact.warm_up import warm_up
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._model.model import Model
from fastml._model.rules import write_rules
from fastml._model.tree_parts import LoneTree
from fastml._trees.one_tree import OneTree
from fastml._trees.prediction import descend, paths_to

_MOST_TERMS = 1024


class BaseTree(RunSettings, TableSettings, SplitSettings, LookaheadSettings, TreeEstimator):
    """An exact decision tree.

    Attributes
    ----------
    tree_ : object
        The nodes as read-only arrays under scikit-learn's names, such as `children_left`,
        `threshold` and `value`. Only a tree that tests single columns of numbers has it.
    """

    _splits_at_zero_gain = True

    _part_class = LoneTree
    _grower: Grower | Lookahead | None
    _finished: bool
    _pruned: bool

    def _predictions(self, indices: Array) -> Array:
        """Those of some nodes."""
        if self._target.classes is not None and not self._model.decision:
            return self._target.classes[self._trees.majorities[indices]]
        return self._model.link.predict(self._trees.predictions[indices])

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {**state, "_grower": None} if "_grower" in state else state

    def __copy__(self) -> Self:
        """Two trees cannot deepen from one grower."""
        twin = super().__copy__()
        if "_grower" in vars(twin):
            twin._grower = None
        return twin

    @property
    def _expands_counts(self) -> bool:
        return self._looks_ahead  # whose price follows the noise; an exact split is the same

    @property
    def _looks_ahead(self) -> bool:
        return one_of("splitter", self.splitter, ("best", "random", "lookahead")) == "lookahead"

    def _idle_settings(self) -> dict[str, str]:
        idle = {} if self._looks_ahead else {"leaf_price": 'splitter="lookahead"'}
        return super()._idle_settings() | idle

    def _fit(self, source: Source) -> None:
        depth = self._max_depth()
        if self._looks_ahead:
            check_depth(depth)
        self._seed = 0
        if self.max_features is not None or self.splitter == "random":
            self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        if self._finds_tests or self._wants_intervals or self._looks_ahead:
            data, splitter = self._read_related(source)
        else:  # no row is held out
            data, splitter = self._read_training(source), Splitter()
        self._keep_target(data.target)
        self._search(data, splitter)
        self._grow(self._plant(data.rows, data.schema), depth, data.schema)
        if self._wants_intervals:
            rows = data.rows.with_weight()
            self._calibrate_on_folds(rows, splitter.folds(rows, 0))

    def _plan_lookahead(self, rows: Labelled, schema: Schema) -> Lookahead:
        check_settings(self, self._target)
        counts_errors = self.criterion == COUNTING_ERRORS
        criterion = criterion_of(self, self._target, "gini" if counts_errors else None)
        self._scale = cost_scale(criterion, rows.targets[rows.weights > 0])
        weights = tame_weights(rows.weights)
        targets = code_targets(criterion, self._target, rows, weights)
        goals = Goals.of(self._target, rows.targets, targets, self._scale)
        return Lookahead(
            rows.with_weight(),
            replace(goals, counts_errors=counts_errors),
            schema,
            self._tests(schema),
            split_limits(self, weights, NO_DRAWS, self._seed),
            self.leaf_price,
            self._n_threads,
        )

    def _plant(self, rows: Labelled, schema: Schema) -> Grower | Lookahead:
        if self._looks_ahead:
            return self._plan_lookahead(rows, schema)
        criterion = criterion_of(self, self._target)
        check_targets(criterion, self._target, rows)
        tests, directions = constrained(self, self._target, schema, self._tests(schema))
        self._scale = cost_scale(criterion, rows.targets[rows.weights > 0])
        weights = tame_weights(rows.weights)
        limits = split_limits(self, weights, plan_draws(self, tests.candidates), self._seed)
        sampled = limits.draws.size > 0
        n_terms = most_terms(self.oblique, _MOST_TERMS)
        standard = standardise(rows.values, weights, schema.numbers, n_terms)
        targets = code_targets(criterion, self._target, rows, weights)
        layout = tree_layout(targets, limits, rows.values)
        values = (
            rows.values if layout == TableLayout.BY_COLUMN else rows.values.copy()
        )  # for add_depth
        table = code_table(
            values, schema, tests, standard, sampled, self._n_threads, layout, directions
        )
        warm_up(table, criterion, len(rows), self.splitter, sampled, self._n_threads)
        return Grower(table, targets, limits, self._n_threads)

    def _grown(self, grower: Grower | Lookahead, depth: int | None) -> OneTree:
        """Before any pruning."""
        if isinstance(grower, Lookahead):
            return grower.tree(depth, Shape.of(self), self._scale)
        return Shape.of(self).grow(grower, depth, self._scale)

    def _grow(self, grower: Grower | Lookahead, depth: int | None, schema: Schema) -> None:
        grown = self._grown(grower, depth)
        self._keep(Model(schema, self._target, LoneTree(Shape.of(self).pruned(grown, self._scale))))
        self._finished = False  # a deeper search may find what a shallow one could not
        if isinstance(grower, Grower):
            self._finished = grower.finished or depth is None or grown.depth < depth
        self._pruned = len(self._trees.nodes) < len(grown.nodes)
        self._grower = None if self._finished or self._pruned else grower

    def _write_extras(self, saved: Saved) -> None:
        super()._write_extras(saved)
        saved.numbers |= {"scale": self._scale, "finished": self._finished, "pruned": self._pruned}

    def _read_extras(self, saved: Saved) -> None:
        super()._read_extras(saved)
        self._grower = None
        self._finished = saved.number("finished", bool)
        self._pruned = saved.number("pruned", bool)
        self._scale = saved.number("scale", float)
        require(self._scale > 0 and self._model.baseline is None, "numbers")

    def add_depth(
        self, levels: int = 1, X: Any = None, y: Any = None, sample_weight: Any = None
    ) -> Self:
        """Split the present leaves further, and raise `max_depth` by as much.

        The result is the tree that a fresh fit to that depth would give, so a lookahead tree may
        change from its root down. A tree that was loaded, unpickled, truncated or released holds no
        training rows, and needs them again. Like `truncate` and `prune`, it drops any calibration
        of intervals.

        Parameters
        ----------
        levels : int
            How many levels to add.
        X : table
            The training rows, if the tree no longer holds them.
        y : array
            Their targets.
        sample_weight : array
            Their weights.

        Returns
        -------
        self
            The deeper tree.
        """
        self._require_fit()
        levels = whole_number("levels", levels, 0)
        if self._pruned:
            raise ValueError("A pruned tree cannot deepen. Deepen the original, then prune that.")
        if self._finished or not levels:
            return self
        grower = self._grower
        depth = self._trees.depth
        if self._looks_ahead:
            depth = check_depth(self._max_depth())
            check_depth(depth + levels)
        if X is not None or y is not None:
            source = Source(X, y, sample_weight)
            like: dict[str, Any] = {"schema": self._schema, "target": self._target}
            if self._looks_ahead:
                rows, _, target = self._read_related(source, **like)[0]
            else:
                rows, _, target = self._read_training(source, **like)
            twin = copy.copy(self)
            twin._keep_target(target)
            grower = twin._plant(rows, self._schema)
            if not self._grown(grower, depth).same_as(self._trees):
                raise ValueError(
                    "X, y and sample_weight do not give this tree with its present settings. "
                    "Pass the rows that it was fitted on, or call fit."
                )
        elif grower is None:
            raise ValueError(
                "This tree holds no training rows. Pass them again: add_depth(levels, X=X, y=y)."
            )
        self._grower = None  # an interrupted level leaves the grower unusable
        deeper = copy.copy(self)
        deeper._grow(grower, depth + levels, self._schema)
        deeper._fitted = replace(deeper._fitted, target_name=self._fitted.target_name)
        deeper.max_depth = depth + levels
        self.__dict__ = deeper.__dict__
        return self

    def release_training_data(self) -> Self:
        """Free the copy of the training rows that `add_depth` uses.

        Returns
        -------
        self
            The same tree.
        """
        self._require_fit()
        self._grower = None
        if self._reference:
            self._reference = Summary.of(self._reference, self._model)
        return self

    @classmethod
    def _within(cls, forest: Any, number: int) -> Self:
        """One of a forest's trees. It cannot deepen, since its sample of the rows is gone."""
        shared = cls().get_params().keys() - {"class_weight", "intervals", "leaf_price"}
        tree = cls(**{name: getattr(forest, name) for name in shared})
        tree._found = forest._found
        tree._seed = forest._seed
        tree._scale = forest._scale
        tree._grower = None
        tree._finished = True
        tree._pruned = False
        tree._keep_target(forest._target)
        part = LoneTree(OneTree.among(forest._trees, number))
        tree._keep(Model(forest._schema, forest._target, part))
        return tree

    def _with(self, nodes: OneTree) -> Self:
        tree = copy.copy(self)
        tree._fitted = self._fitted.with_part(LoneTree(nodes))
        return tree

    @on_fitted
    def truncate(self, depth: int) -> Self:
        """Cut a copy of the tree at a depth.

        Parameters
        ----------
        depth : int
            The most tests on a path of the copy.

        Returns
        -------
        tree
            A new model.
        """
        depth = whole_number("depth", depth, 0)
        tree = self._with(self._trees.truncate(depth))
        tree.max_depth = depth if self.max_depth is None else min(depth, self.max_depth)
        tree._finished = self._finished and depth >= self._trees.depth
        return tree

    @on_fitted
    def prune(self, ccp_alpha: float) -> Self:
        """Prune a copy of the tree, by minimal cost-complexity pruning.

        Parameters
        ----------
        ccp_alpha : float
            The price of a leaf. A higher one leaves a smaller tree.

        Returns
        -------
        tree
            A new model, which cannot deepen.
        """
        alpha = real_number("ccp_alpha", ccp_alpha, 0)
        tree = self._with(prune(self._trees, alpha, self._scale))
        tree._pruned = self._pruned or len(tree._trees.nodes) < len(self._trees.nodes)
        return tree

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Fit an unpruned copy, and list the prices at which pruning cuts its branches.

        Returns
        -------
        Bunch
            `ccp_alphas` are those prices, and `impurities` are the tree's mean impurity at each.
        """
        tree = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, costs = pruning_path(tree._trees, tree._scale)
        return Bunch(ccp_alphas=alphas, impurities=costs)

    @on_fitted
    def decision_path(self, X: Any) -> Any:
        """Find the nodes that each row passes.

        Returns
        -------
        sparse matrix of shape (n_rows, n_nodes)
            1 where a row passes a node.
        """
        leaves = self.apply(X)
        return paths_to(self._trees, leaves[:, None])

    @on_fitted
    def apply(self, X: Any, depth: int | None = None) -> Array:
        """Find the leaf that each row reaches.

        Returns
        -------
        array of shape (n_rows,)
            The leaves' numbers, as in `nodes()`.
        """
        table = self._read(X)
        levels = self._trees.depth
        if depth is not None:
            levels = min(levels, whole_number("depth", depth, 0))
        indices = np.zeros(len(table), np.uint32)
        descend(self._trees, table, indices, levels, self._n_threads)
        return indices.astype(np.intp)

    @on_fitted
    def predict(self, X: Any, depth: int | None = None) -> Array:
        """Predict each row by its leaf.

        Returns
        -------
        array of shape (n_rows,)
            A class label or a number for each row.
        """
        return self._predictions(self.apply(X, depth))

    @on_fitted
    def score_by_depth(self, X: Any, y: Any, sample_weight: Any = None) -> Array:
        """Score the tree at every depth, in one pass.

        Returns
        -------
        array
            What `score` would give at each depth from 0.
        """
        table = self._read(X)
        score = self._target.scorer(y, read_weights(sample_weight, len(table)))
        indices = np.zeros(len(table), np.uint32)
        scores = [score(self._predictions(indices))]
        for _ in range(self._trees.depth):
            descend(self._trees, table, indices, 1, self._n_threads)
            scores.append(score(self._predictions(indices)))
        return np.array(scores)

    def get_depth(self) -> int:
        """Measure the tree's depth.

        Returns
        -------
        int
            The number of tests on the longest path.
        """
        self._require_fit()
        return self._trees.depth

    def get_n_leaves(self) -> int:
        """Count the leaves.

        Returns
        -------
        int
            Their number.
        """
        self._require_fit()
        return len(self._trees.splits) + 1

    @property
    @on_fitted
    def tree_(self) -> TreeArrays:
        """The nodes, under scikit-learn's names."""
        if reason := obstacle(self._trees, self._schema):
            raise AttributeError(f"This tree has no tree_, since {reason}. Use nodes().")
        return arrays_of(self._trees, self._schema, self._target, self._scale)

    @on_fitted
    def to_sklearn(self) -> Any:
        """Copy the tree into scikit-learn's own estimator, for tools such as `plot_tree`.

        The tree must test only single columns of numbers. The copy rounds its input to float32, so
        a float64 value within that rounding of a threshold may go the other way.

        Returns
        -------
        DecisionTreeClassifier or DecisionTreeRegressor
            A fitted one.
        """
        if reason := obstacle(self._trees, self._schema):
            raise ValueError(f"scikit-learn cannot hold this model, since {reason}.")
        return as_tree(self)

    @on_fitted
    def rules(self) -> str:
        """Write the tree as nested `if` and `else` lines.

        Returns
        -------
        str
            The tests, and each leaf's rows with its mean or its classes' shares.
        """
        return write_rules(self._trees, self._schema, self._model.link)
