"""What every model made of trees shares."""

from typing import Any

import numpy as np
import pyarrow as pa

from fastml._base.classes import refuse_many_classes
from fastml._base.related import FoldedPredictor
from fastml._booster.parameters import Parameters
from fastml._core.settings import one_of, rows_wanted, whole_number
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._data.folds import Splitter
from fastml._data.schema import Schema
from fastml._data.source import Source, TrainingData
from fastml._data.target import Target
from fastml._io.model_file import Saved
from fastml._pairs.search import find_pairs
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
from fastml._trees.wording import subject
from fastml.kernels.splits.records import CANDIDATE


class TreeEstimator(FoldedPredictor):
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

    _found: Array  # candidates
    _seed: int
    _scale = 1.0  # the nodes' costs are in this unit's square

    @property
    def _part(self) -> Any:
        return self._fitted.part

    @property
    def _trees(self) -> Any:
        return self._part.trees

    def _write_extras(self, saved: Saved) -> None:
        saved.found = self._found
        saved.numbers["seed"] = self._seed

    def _read_extras(self, saved: Saved) -> None:
        self._found = saved.found
        self._seed = saved.number("seed", int)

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
        return super()._read_training(source, **rules)

    @property
    def _balances_bags(self) -> bool:
        return False

    def _max_depth(self) -> int | None:
        return None if self.max_depth is None else whole_number("max_depth", self.max_depth, 0)

    def _given_tests(self, schema: Schema) -> Tests:
        pair_split = one_of("pair_split", self.pair_split, PAIR_KINDS)
        groups: Any = None if self._finds_tests else self.groups
        return list_candidates(schema, groups, pair_split, self.windows)

    def _search(
        self, data: TrainingData, splitter: Splitter, objective: Parameters | None = None
    ) -> None:
        """For `groups="auto"`, find pairs to add to the given tests. A warm start keeps its own."""
        if not self._finds_tests:
            self._found = np.empty(0, CANDIDATE)
        elif not (self._continues and len(self._found)):
            given = self._given_tests(data.schema)
            self._found = find_pairs(data, splitter.given, self.n_jobs, given, objective)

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

    def _class_factors(self, target: Target, column: int, totals: Array, *table: Any) -> Array:
        n_rows, schema = table
        refuse_many_classes(target.n_outputs, n_rows, self._most_leaves(n_rows), schema)
        if self._balances_bags:
            return np.ones(len(totals))
        return super()._class_factors(target, column, totals)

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
        return node_table(self._trees, self._schema, not self._part.holds_means, self._scale)

    @property
    @on_fitted
    def feature_importances_(self) -> Array:
        """Each column's share of the gain."""
        return self._part.gains_by_column(self._schema)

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
        return self._part.gains_by_test(self._schema)
