"""What every model made of trees shares."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np
import pyarrow as pa

from fastml._base.classes import class_factors, class_weight_of, refuse_many_classes
from fastml._base.estimator import Classifier, Estimator, fit_to
from fastml._base.settings import FoldSettings
from fastml._core import threads
from fastml._core.peers import with_hints
from fastml._core.settings import one_of, rows_wanted, whole_number
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._data.counts import are_counts, as_cases
from fastml._data.folds import Splitter, count_folds, read_folds
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._data.source import Source, TrainingData
from fastml._data.target import Target
from fastml._io.model_file import Saved
from fastml._model import importance
from fastml._model.explain_trees import explain_trees
from fastml._model.explanation import Explanation
from fastml._trees.candidates import (
    Groups,
    Tests,
    Windows,
    join_candidates,
    list_candidates,
    listed_columns,
)
from fastml._trees.kinds import PAIR_KINDS
from fastml._trees.nodes import node_table
from fastml._trees.shapley import count_rows
from fastml._trees.trees import Trees
from fastml._trees.wording import subject
from fastml.kernels.splits.records import CANDIDATE


class TreeEstimator(FoldSettings, Estimator):
    """What a tree, a forest and boosting share: their tests, targets and importances.

    Attributes
    ----------
    feature_importances_ : array of shape (n_features,)
        Each column's share of what the splits gained in training.
    test_importances_ : dict
        The same for each column, pair and window in use, largest first.
    found_tests_ : list of str
        The tests between columns that `groups="auto"` found, most useful first.
    n_outputs_ : int
        The number of target columns.
    """

    max_depth: int | None
    min_samples_leaf: int | float
    groups: Groups
    pair_split: str
    windows: Windows
    random_state: Any
    n_jobs: int | None

    _trees: Trees
    _found: Array  # candidates
    _seed: int
    _scale = 1.0  # the nodes' costs are in this unit's square
    _calibrate: Callable[[Labelled, Array], None]  # of a model that `_wants_intervals`

    @with_hints
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Learn from the rows of a table.

        Returns
        -------
        self
            The fitted model.
        """
        return fit_to(self, Source(X, y, sample_weight, groups))

    @property
    def _wants_intervals(self) -> bool:
        return False

    @property
    def _n_threads(self) -> int:
        return threads.count(self.n_jobs)

    @property
    def _n_classes(self) -> int:
        """Of a single target; or 0."""
        return 0 if self._target.classes is None else len(self._target.classes)

    def _add_state(self, saved: Saved) -> None:
        saved.trees = self._trees
        saved.found = self._found
        saved.numbers["seed"] = self._seed

    def _take_state(self, saved: Saved) -> None:
        self._trees = saved.trees_for(self._n_outputs())
        self._found = saved.found
        self._seed = saved.number("seed", int)

    def _n_outputs(self) -> int:
        return self._target.n_outputs

    @property
    def _finds_tests(self) -> bool:
        return isinstance(self.groups, str) and self.groups == "auto"

    def _idle_settings(self) -> dict[str, str]:
        is_idle = self._finds_tests or not listed_columns("groups", self.groups, 2)
        return {"pair_split": "a list of groups"} if is_idle else {}

    @property
    def _continues(self) -> bool:
        """Whether a fit builds on the one before."""
        return False

    def _read_training(self, source: Source, **rules: Any) -> TrainingData:
        if self._continues:
            rules |= {"schema": self._schema, "target": self._target}
        factors = self._check_classes if isinstance(self, Classifier) else None
        return source.read(self._input_rules(class_factors=factors, **rules))

    @property
    def _expands_counts(self) -> bool:
        """Whether it learns from a table of counts as from the cases that those stand for."""
        return True

    def _read_related(self, source: Source, **rules: Any) -> tuple[TrainingData, Splitter]:
        """The training rows with their groups and copies, and the way to split them."""
        data = self._read_training(source, **rules)
        needs_rows = source.groups is not None or not isinstance(self.cv, Integral | None)
        may_expand = self._expands_counts and data.target.has_classes and not needs_rows
        if may_expand and are_counts(data.rows):
            return data._replace(rows=as_cases(data.rows)), Splitter(count_folds(self.cv))
        rows, splitter = read_folds(data.rows, source.groups, self.cv)
        return data._replace(rows=rows), splitter

    def _max_depth(self) -> int | None:
        return None if self.max_depth is None else whole_number("max_depth", self.max_depth, 0)

    def _given_tests(self, schema: Schema) -> Tests:
        pair_split = one_of("pair_split", self.pair_split, PAIR_KINDS)
        groups: Any = None if self._finds_tests else self.groups
        return list_candidates(schema, groups, pair_split, self.windows)

    def _search(self, schema: Schema, find: Callable[[Tests], Array]) -> None:
        """For `groups="auto"`, `find` pairs to go with the given tests. A warm start keeps its
        own."""
        if not self._finds_tests:
            self._found = np.empty(0, CANDIDATE)
        elif not (self._continues and len(self._found)):
            self._found = find(self._given_tests(schema))

    def _tests(self, schema: Schema) -> Tests:
        """Those that were given, and those that `_search` found."""
        given = self._given_tests(schema)
        if not len(self._found):
            return given
        return Tests(join_candidates(given.candidates, self._found), given.sums)

    def _most_leaves(self, n_rows: int) -> int:
        """How many leaves may each need a number for every class."""
        depth = self._max_depth()
        leaves = n_rows // rows_wanted("min_samples_leaf", self.min_samples_leaf, 1, n_rows)
        return leaves if depth is None else min(leaves, 2 ** min(depth, 31))

    def _class_factors(self, target: Target, column: int, counts: Array, totals: Array) -> Array:
        """What `class_weight` comes to for one column, given each class's number of rows and their
        weight."""
        setting = class_weight_of(self.class_weight, target, column)
        factors = class_factors(setting, target.labels[column], counts)
        if not factors[totals > 0].any():
            raise ValueError("class_weight is zero for every class that has any weight.")
        return factors

    def _check_classes(
        self, target: Target, column: int, counts: Array, totals: Array, schema: Schema
    ) -> Array:
        """Refuse too many classes, and return their factors."""
        n_rows = int(counts.sum())
        refuse_many_classes(target.n_outputs, n_rows, self._most_leaves(n_rows), schema)
        return self._class_factors(target, column, counts, totals)

    def _node_weights(self, background: Array | None) -> Array:
        if background is not None:
            return count_rows(self._trees, background, self._n_threads)
        if not self._trees.sizes.any():
            raise ValueError(
                "This model came from a version 1 file, which holds no weights for its nodes. "
                "Pass rows like the training ones: explain(X, background=rows)."
            )
        return self._trees.weights

    def _explain(
        self, table: Array, by: str, background: Array | None, verbose: Any
    ) -> Explanation:
        weights = self._node_weights(background)
        return explain_trees(self._model(), weights, table, by, verbose, self._n_threads)

    @on_fitted
    def nodes(self) -> pa.Table:
        """List every node of every tree.

        Returns
        -------
        pyarrow.Table
            A row for each node, with its `tree`, `node`, `test`, `rows`, `weight`, `gain` and
            `value`. A row of X goes to the child `left` where the test holds, to `right` where it
            fails, and to `missing` where its value is missing.
        """
        return node_table(self._trees, self._schema, self._model().is_boosted, self._scale)

    @property
    @on_fitted
    def feature_importances_(self) -> Array:
        """Each column's share of the gain."""
        return importance.by_column(self._model())

    @property
    def n_outputs_(self) -> int:
        """The number of target columns, as scikit-learn reports it."""
        self._require_fit()
        return self._target.n_columns

    @property
    @on_fitted
    def found_tests_(self) -> list[str]:
        """The tests between columns that the fit picked by itself, from the most useful down."""
        tests = self._found[["kind", "first", "second"]].tolist()
        sums = self._trees.sums
        return [subject(kind, first, second, self._schema, sums) for kind, first, second in tests]

    @property
    @on_fitted
    def test_importances_(self) -> dict[str, float]:
        """The share of the gain of each column, pair and window in use, largest first."""
        return importance.by_test(self._model())
