"""What the two random forests share."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from hashlib import sha256
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone

from fastml._base.ensemble import Ensemble
from fastml._base.settings import EnsembleSettings, RunSettings, SplitSettings, TableSettings
from fastml._base.tasks import Classifier
from fastml._core import threads
from fastml._core.scales import tame_scale, tame_weights
from fastml._core.settings import flag, real_number, whole_number
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.copies import find_copies, hashes_of, mean_group_size
from fastml._data.folds import Fold
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._data.source import Source
from fastml._exact.as_sklearn import as_forest
from fastml._exact.bags import Bags, balanced
from fastml._exact.coding import has_few_values
from fastml._exact.grower import Grower
from fastml._exact.layout import TableLayout, forest_layout
from fastml._exact.limits import constrained, criterion_of, most_terms, plan_draws, split_limits
from fastml._exact.oblique import standardise
from fastml._exact.settings import ExactSettings, ForestSettings
from fastml._exact.shaping import Shape
from fastml._exact.shrinkage import Votes, shrinkage_of
from fastml._exact.table import code_table
from fastml._exact.targets import check_targets, code_targets, cost_scale, with_weights
from fastml._exact.tree_base import BaseTree
from fastml._exact.warm_up import warm_up
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._model.model import Model
from fastml._model.tree_parts import TreeMean
from fastml._trees.candidates import Tests
from fastml._trees.joining import Joiner, join_trees
from fastml._trees.prediction import add_trees, paths_to
from fastml._trees.trees import Trees
from fastml.kernels.exact.records import Limits, Table

_MOST_DRAWS = 2**62
_MOST_LOST = 0.02  # of the weight, beyond the share of the rows
_HASHED_ROWS = 1000  # whose values, with all the targets, tell two tables apart
_MOST_TERMS = 32  # fewer than a single tree's, to keep the model small


def _check_out_of_bag(weights: Array, is_used: Array) -> None:
    """Heavy rows are in every sample, and a calibration without them would be for other rows."""
    lost = 1 - weights[is_used].sum() / weights.sum()
    lost_rows = 1 - is_used.sum() / np.count_nonzero(weights)
    if not is_used.any() or lost > lost_rows + _MOST_LOST:
        raise ValueError(
            f"intervals=True needs out-of-bag rows, but {lost:.0%} of the weight is in rows that "
            "every tree drew. Call calibrate(X, y) on rows that the forest has not seen."
        )


class BaseForest(
    RunSettings,
    TableSettings,
    SplitSettings,
    ForestSettings,
    ExactSettings,
    EnsembleSettings,
    Ensemble,
):
    """The mean of exact trees, each on its own sample of the rows.

    Attributes
    ----------
    estimators_ : list of trees
        A copy of each tree, as a model of its own.
    shrinkage_ : float
        The share of the way from the trees' mean to the training mean that predictions are moved.
    oob_score_ : float
        With `oob_score`, the score of the training rows, each by the trees that did not draw it.
    """

    _splits_at_zero_gain = True

    _tree_class: ClassVar[type[BaseTree]]
    _drawn_from = ""  # a digest of the rows and the settings of the latest fit
    _first_known_tree = 0  # that was drawn from those
    _part_class = TreeMean

    def _fit(self, source: Source) -> None:
        wanted = whole_number("n_estimators", self.n_estimators, 1)
        data, splitter = self._read_related(source)
        earlier = self._start(data.schema, data.target)
        self._search(data, splitter)
        numbers = range(sum(map(len, earlier)), wanted)
        self._refuse_shrinking(wanted, numbers.start)
        if source.cluster is None:
            self._note_draws(data.rows, numbers.start)
            trees, votes = self._grow(data.schema, data.rows, numbers, earlier)
        else:
            worker = clone(self).set_params(n_jobs=1, verbose=False)
            worker._seed = self._seed
            worker._found = self._found
            worker._keep_target(data.target)
            grow = partial(worker._grow, data.schema)
            parts, votes = source.cluster.spread(self.verbose, data.rows, grow, numbers, self._seed)
            trees = join_trees(earlier + parts)
        factor, baseline = 1.0, None
        if votes and self._first_known_tree < wanted:
            factor, baseline = shrinkage_of(votes, wanted)
        elif votes:
            factor, baseline = self._part.factor, self._model.baseline
        self._keep(Model(data.schema, self._target, TreeMean(trees, factor), baseline=baseline))
        for name in ("oob_score_", "oob_prediction_", "oob_decision_function_", "estimators_"):
            self.__dict__.pop(name, None)
        if self.oob_score or self._wants_intervals:
            self._use_out_of_bag(data.rows, splitter.given)

    def _note_draws(self, rows: Labelled, first_tree: int) -> None:
        """A tree's sample can be drawn again only from the same rows, with the same settings."""
        some = rows.values[:: 1 + len(rows) // _HASHED_ROWS]
        parts = hashes_of(some), rows.targets, rows.weights, rows.groups
        drawn = repr((self.bootstrap, self.max_samples)).encode()
        for part in parts:
            drawn += b"" if part is None else sha256(np.ascontiguousarray(part).data).digest()
        digest = sha256(drawn).hexdigest()
        if not first_tree or digest != self._drawn_from:
            self._first_known_tree = first_tree
        self._drawn_from = digest

    def _idle_settings(self) -> dict[str, str]:
        idle = super()._idle_settings()
        if "pair_split" in idle and not self._finds_tests:
            idle["max_pairs"] = "groups"
        if self.windows is None:
            idle["max_windows"] = "windows"
        return idle

    @property
    def _expands_counts(self) -> bool:
        return bool(self.shrink) and not self.oob_score  # which has a prediction for each row

    @property
    def _balances_bags(self) -> bool:
        return isinstance(self, Classifier) and self.class_weight == "balanced_subsample"

    def _n_drawn(self, weights: Array) -> int:
        """The size of a bootstrap sample. A share is one of the total weight, or of the rows if
        they are more."""
        if self.max_samples is None:
            return int(np.count_nonzero(weights))
        if isinstance(self.max_samples, Integral):
            return whole_number("max_samples", self.max_samples, 1, _MOST_DRAWS)
        share = real_number("max_samples", self.max_samples, 0, above=True)
        scale = tame_scale(weights)
        total = max(float((weights / scale).sum()) * scale, float(np.count_nonzero(weights)))
        return max(1, int(min(share * total, _MOST_DRAWS)))

    def _check_sampling(self) -> None:
        scored = callable(self.oob_score) or flag("oob_score", self.oob_score)
        if not flag("bootstrap", self.bootstrap) and (self.max_samples is not None or scored):
            raise ValueError("max_samples and oob_score need bootstrap=True.")
        if self._wants_intervals and not self.bootstrap and isinstance(self.cv, Integral | None):
            raise ValueError(
                "intervals=True uses out-of-bag rows, so it needs bootstrap=True. With none, call "
                "calibrate(X, y) on rows that the forest has not seen."
            )

    def _bags(self, rows: Labelled) -> Bags:
        return Bags(rows, self._n_drawn(rows.weights) if self.bootstrap else None, self._seed)

    def _rows_to_keep(self, schema: Schema, rows: Labelled) -> Array | slice:
        """Those with any weight, since the others would move the bins."""
        has_weight = rows.weights > 0
        if self.max_bins is not None or has_few_values(rows.values, schema.n_categories == 0):
            # By their targets, since a node's bytes then share cache lines.
            order = np.argsort(self._target.split(rows.targets)[0], kind="stable")
            return order[has_weight[order]]
        return slice(None) if has_weight.all() else np.flatnonzero(has_weight)

    def _code(
        self,
        schema: Schema,
        rows: Labelled,
        tests: Tests,
        sampled: bool,
        layout: TableLayout,
        directions: Array,
    ) -> Table:
        n_terms = most_terms(self.oblique, _MOST_TERMS)
        standard = standardise(rows.values, rows.weights, schema.numbers, n_terms)
        max_bins = self.max_bins
        if max_bins is not None:
            max_bins = whole_number("max_bins", max_bins, 2, 255)
        return code_table(
            rows.values,
            schema,
            tests,
            standard,
            sampled,
            self._n_threads,
            layout,
            directions,
            max_bins,
        )

    def _grow(
        self, schema: Schema, rows: Labelled, numbers: range, earlier: Sequence[Trees] = ()
    ) -> tuple[Trees, list[Votes]]:
        """The earlier trees and then those with these numbers; and their votes, if it shrinks."""
        criterion = criterion_of(self, self._target)
        check_targets(criterion, self._target, rows)
        depth = self._max_depth()
        self._check_sampling()
        tests, directions = constrained(self, self._target, schema, self._tests(schema))
        draws = plan_draws(self, tests.candidates, self.max_pairs, self.max_windows)
        sampled = draws[0].size > 0
        bags = self._bags(rows)
        kept = self._rows_to_keep(schema, rows)
        training = rows[kept]
        copies = float(flag("shrink", self.shrink))
        if copies and schema.unordered and rows.groups is not None:
            copies = mean_group_size(find_copies(rows.with_weight()))

        def plan(number: int) -> tuple[Array, Limits]:
            bag, seed = bags.draw(number)
            if self._balances_bags:
                bag = balanced(bag, self._target.split(rows.targets))
            return bag[kept], split_limits(self, bag, draws, seed, copies)

        weights, limits = plan(0)
        targets = code_targets(criterion, self._target, training, weights)
        layout = forest_layout(targets, limits, len(numbers), depth)
        if layout == TableLayout.RANKED and self._balances_bags:  # whose other trees have fractions
            layout = TableLayout.BY_COLUMN
        table = self._code(schema, training, tests, sampled, layout, directions)
        warm_up(table, criterion, len(training), self.splitter, sampled, self._n_threads)
        scale = cost_scale(criterion, training.targets)
        del training, weights  # the table holds any values that it needs
        shape = Shape.of(self)
        joiner = Joiner(sum(map(len, earlier)) + len(numbers), earlier)
        votes = self._first_votes(rows, bags, earlier)

        def keep(grown: tuple[Trees, Any]) -> None:
            joiner.add(grown[0])
            if votes:
                votes.add(*grown[1])

        in_order = threads.InOrder(keep)
        waiting = iter(enumerate(numbers))

        def job(counter: Array, _: int) -> None:
            grower = None
            for index, number in waiting:
                weights, limits = plan(number)
                grower = Grower(table, with_weights(targets, weights), limits, 0, counter, grower)
                tree = shape.pruned(shape.grow(grower, depth, scale), scale)
                if threads.stopped(counter):
                    return
                tree = replace(tree, values=tree.values.only(tree.nodes["left"] == 0))
                in_order.put(index, (tree, votes and votes.cast(tree, number, rows, bags)))
                del tree  # before the next one grows
                progress.update()

        with closing(self._progress(len(numbers), "tree")) as progress:
            threads.share(job, self._n_threads, 10 * rows.values.size * len(numbers))
        return joiner.finish(), [votes] if votes else []

    def _first_votes(self, rows: Labelled, bags: Bags, earlier: Sequence[Trees]) -> Votes | None:
        """Those of any earlier trees that were drawn from these rows."""
        predicts_means = self.criterion != "absolute_error"
        if not (flag("shrink", self.shrink) and self.bootstrap and predicts_means):
            return None
        votes = Votes(rows, self._target, self._first_known_tree)
        for trees in earlier:
            for number in range(self._first_known_tree, len(trees)):
                votes.add(*votes.cast(trees.part(number, number + 1), number, rows, bags))
        return votes

    @property
    @on_fitted
    def shrinkage_(self) -> float:
        """0 for the plain mean of the trees, and nearly 1 where they found only noise."""
        return 1 - self._part.factor

    def _write_extras(self, saved: Saved) -> None:
        super()._write_extras(saved)
        saved.numbers["drawn_from"] = self._drawn_from
        saved.numbers["first_known_tree"] = self._first_known_tree
        if "oob_score_" in vars(self):
            saved.numbers["oob_score"] = float(self.oob_score_)

    def _read_extras(self, saved: Saved) -> None:
        super()._read_extras(saved)
        self._first_known_tree = len(self._trees)
        if "drawn_from" in saved.numbers:
            self._drawn_from = str(saved.numbers["drawn_from"])
            self._first_known_tree = saved.number("first_known_tree", int)
            require(0 <= self._first_known_tree <= len(self._trees), "numbers")
        if "oob_score" in saved.numbers:
            self.oob_score_ = float(saved.numbers["oob_score"])

    def _shrunk(self, means: Array) -> Array:
        """Rows x outputs of the trees' mean, as the forest predicts them."""
        baseline = self._model.baseline
        return means if baseline is None else self._part.factor * means + baseline

    def _out_of_bag(self, rows: Labelled) -> Array:
        """Rows x outputs: the mean of the trees that did not draw each row, or NaN if all did."""
        sums = np.zeros((len(rows), self._trees.n_outputs))
        votes = np.zeros(len(rows))
        bags = self._bags(rows)
        for tree in range(self._first_known_tree, len(self._trees)):
            out = np.flatnonzero(bags.is_left_out(tree))
            values = rows.values[out]
            sums[out] = add_trees(self._trees, values, sums[out], self._n_threads, tree, tree + 1)
            votes[out] += 1
        return sums / np.where(votes > 0, votes, np.nan)[:, None]

    def _out_of_fold(self, rows: Labelled, folds: Sequence[Fold]) -> Array:
        """Likewise, by a forest for each fold; or NaN if no fold holds the row out."""
        means = np.full((len(rows), self._trees.n_outputs), np.nan)
        with_weight = np.flatnonzero(rows.weights)
        for train, held in folds:
            trees, _ = self._grow(self._schema, rows[with_weight[train]], range(len(self._trees)))
            held = with_weight[held]
            sums = add_trees(trees, rows.values[held], np.zeros_like(means[held]), self._n_threads)
            means[held] = sums / len(trees)
        return means

    def _use_out_of_bag(self, rows: Labelled, folds: Sequence[Fold]) -> None:
        """Any folds that the user gave take the place of the trees' samples."""
        if self._wants_intervals and self._first_known_tree and not folds:
            raise ValueError(
                "intervals=True cannot follow a warm start on other rows, since the earlier trees "
                "may have drawn any of these. Call calibrate(X, y) on rows that it has not seen."
            )
        means = self._out_of_fold(rows, folds) if folds else self._out_of_bag(rows)
        means = self._shrunk(means)
        is_seen = ~np.isnan(means[:, 0])
        if not is_seen.all() and not folds:
            warn(
                f"{np.sum(~is_seen):,} row(s) are in every tree's sample, and "
                f"{'oob_score_' if self.oob_score else 'the calibration'} leaves them out. Raise "
                "n_estimators."
            )
        is_used = is_seen & (rows.weights > 0)
        predictions = self._model.link.predict(means[is_used])
        if self.oob_score:
            self._keep_out_of_bag(means, self._target.decode(rows.targets[is_used]), predictions)
        if self._wants_intervals:
            if not folds:
                _check_out_of_bag(tame_weights(rows.weights), is_used)
            self._calibrate(rows[is_used], predictions)

    def _keep_out_of_bag(self, means: Array, targets: Array, predictions: Array) -> None:
        if isinstance(self, Classifier):
            self.oob_decision_function_ = self._model.link.probabilities(means)
        else:
            self.oob_prediction_ = self._model.link.predict(means)
        if not len(targets):
            self.oob_score_ = np.nan
        elif callable(self.oob_score):
            self.oob_score_ = self.oob_score(targets, predictions)
        else:  # the weights have had their say in the draws, so each row counts once
            self.oob_score_ = self._target.scorer(targets, np.ones(len(targets)))(predictions)

    @on_fitted
    def to_sklearn(self) -> Any:
        """Copy the forest into scikit-learn's own estimator, for `shap.TreeExplainer`.

        The trees must test only single columns of numbers. The copy rounds its input to float32, so
        a float64 value within that rounding of a threshold may go the other way.

        Returns
        -------
        RandomForestClassifier or RandomForestRegressor
            A fitted one.
        """
        return as_forest(self, self._shrunk)

    @cached_property
    @on_fitted
    def estimators_(self) -> list[BaseTree]:
        """The trees, each as a model of its own."""
        return [self._tree_class._within(self, number) for number in range(len(self._trees))]

    @on_fitted
    def decision_path(self, X: Any) -> tuple[Any, Array]:
        """Find the nodes that each row passes in every tree.

        Returns
        -------
        paths : sparse matrix of shape (n_rows, n_nodes)
            1 where a row passes a node, with the trees side by side.
        starts : array
            The column at which each tree starts, and then the number of nodes.
        """
        leaves = self.apply(X)
        return paths_to(self._trees, leaves), self._trees.starts.copy()
