"""Random forests of exact trees."""

import warnings
from contextlib import closing
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from fastml import _threads
from fastml._inputs import Schema
from fastml._model import Classifier, Regressor, flag, one_of, real_number, whole_number
from fastml.ensemble._base import Ensemble
from fastml.ensemble._stack import Stack
from fastml.kernels.records import ENTROPY, EPSILON, GINI, SQUARED_ERROR, Array
from fastml.tree._candidates import ColumnLists
from fastml.tree._grower import Grower
from fastml.tree._table import code_table, code_targets
from fastml.tree._training import plan_draws, split_limits, tame_scale, tame_weights

Amount = int | float | str | None

_MOST_DRAWS = 2**62


class _Forest(Ensemble):
    _criteria: ClassVar[dict[str, int]]
    _splits_at_zero_gain = True

    criterion: str
    max_pairs: Amount
    max_windows: Amount
    bootstrap: bool
    max_samples: int | float | None
    oob_score: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees, each on one thread. `X` and `y` are as for `TreeClassifier.fit`."""
        wanted = whole_number("n_estimators", self.n_estimators, 1)
        with self._draft() as draft:
            values, schema = draft._read_training(X)
            classes, targets, weights = draft._targets(y, sample_weight, len(values), schema)
            stacks = draft._start(draft._candidates(schema)[1], classes)
            present = sum(map(len, stacks))
            draft._refuse_shrinking(wanted, present)
            stacks += draft._grow(values, schema, targets, weights, range(present, wanted))
            draft._stack = Stack.join(stacks)
            draft._forget_out_of_bag()
            if self.oob_score:
                draft._score_out_of_bag(values, targets, weights)
            draft._remember(schema)
        return self

    def _idle_settings(self) -> dict[str, str]:
        idle = super()._idle_settings()
        if "pair_split" in idle:
            idle["max_pairs"] = "groups"
        if self.windows is None:
            idle["max_windows"] = "windows"
        return idle

    def _class_factors(self, classes: Array, counts: Array, totals: Array) -> Array:
        return super()._class_factors(classes, totals, totals)  # as scikit-learn's forests do

    def _n_drawn(self, weights: Array) -> int:
        """The size of a bootstrap sample. A share is one of the total weight."""
        if self.max_samples is None:
            return int(np.count_nonzero(weights))
        if isinstance(self.max_samples, Integral):
            return whole_number("max_samples", self.max_samples, 1, _MOST_DRAWS)
        share = real_number("max_samples", self.max_samples, 0, above=True)
        scale = tame_scale(weights)
        return max(1, int(min(share * float((weights / scale).sum()) * scale, _MOST_DRAWS)))

    def _check_sampling(self, weights: Array) -> None:
        scored = flag("oob_score", self.oob_score)
        if not flag("bootstrap", self.bootstrap) and (self.max_samples is not None or scored):
            raise ValueError("max_samples and oob_score need bootstrap=True.")
        n_drawn = self._n_drawn(weights)
        if isinstance(self.max_samples, float):
            of_rows = self.max_samples * np.count_nonzero(weights)
            if n_drawn < min(of_rows / 2, max(10, len(weights) ** (1 / 3))):
                warnings.warn(
                    f"max_samples={self.max_samples} is a share of the total weight, so a tree "
                    f"gets only {n_drawn} row(s). Give a number of rows instead.",
                    stacklevel=4,
                )

    def _bag(self, tree: int, weights: Array) -> tuple[Array, int]:
        """A tree's weight for each row, and its seed, which depend on nothing but its number.

        A bootstrap draws rows in proportion to their weights, and then counts them.
        """
        rng = np.random.default_rng([self._seed, tree])
        bag = tame_weights(weights)
        if self.bootstrap:
            rows = np.flatnonzero(bag)
            n_drawn = self._n_drawn(weights)
            if n_drawn <= 4 * len(rows) and bag[rows].min() == bag.max():
                counts = np.bincount(rng.integers(len(rows), size=n_drawn), minlength=len(rows))
            else:
                counts = rng.multinomial(n_drawn, bag[rows] / bag.sum())
            bag[rows] = counts
        return bag, int(rng.integers(2**62))

    def _grow(
        self, values: Array, schema: Schema, targets: Array, weights: Array, numbers: range
    ) -> list[Stack]:
        criterion = self._criteria[one_of("criterion", self.criterion, self._criteria)]
        depth, threads, n_classes = (
            self._max_depth(),
            _threads.count(self.n_jobs),
            getattr(self, "n_classes_", 0),
        )
        self._check_sampling(weights)
        candidates, windows = self._candidates(schema)
        draws = plan_draws(candidates, self.max_features, self.max_pairs, self.max_windows)
        order = np.argsort(targets, kind="stable")  # a node's rows then share more cache lines
        table = code_table(
            values[order], schema.n_categories, candidates, windows, draws[0].size > 0, threads
        )
        scale = 1.0 if n_classes else tame_scale(targets[weights > 0])
        targets = targets[order]
        grown: dict[int, Stack] = {}
        waiting = iter(numbers)

        def job(counter: Array, _: int) -> None:
            for number in waiting:
                bag, seed = self._bag(number, weights)
                limits = split_limits(self, bag, draws, seed)
                grower = Grower(
                    table,
                    code_targets(criterion, n_classes, targets, bag[order]),
                    limits,
                    scale,
                    0,
                    counter,
                )
                nodes = grower.grow(depth)
                if _threads.stopped(counter):
                    return
                grown[number] = Stack.of_tree(nodes, None if n_classes else scale)
                progress.update()

        with closing(self._progress(len(numbers), "tree")) as progress:
            _threads.share(job, threads, 10 * values.size * len(numbers))
        return [grown[number] for number in numbers]

    def _forget_out_of_bag(self) -> None:
        for name in ("oob_score_", "oob_prediction_", "oob_decision_function_"):
            self.__dict__.pop(name, None)

    def _score_out_of_bag(self, values: Array, targets: Array, weights: Array) -> None:
        sums, votes = np.zeros((len(values), self._stack.n_outputs)), np.zeros(len(values))
        for tree in range(len(self._stack)):
            out = np.flatnonzero(self._bag(tree, weights)[0] == 0)
            threads = _threads.count(self.n_jobs)
            sums[out] = self._stack.add_to(sums[out], values[out], threads, tree, tree + 1)
            votes[out] += 1
        seen = votes > 0
        if not seen.all():
            warnings.warn(
                f"{np.sum(~seen):,} row(s) are in every tree's sample, and oob_score_ leaves them "
                "out. Raise n_estimators.",
                stacklevel=3,
            )
        means = sums / np.where(seen, votes, np.nan)[:, None]
        if isinstance(self, Classifier):
            self.oob_decision_function_, targets = means, self.classes_[targets]
        else:
            self.oob_prediction_ = means[:, 0]
        self.oob_score_ = np.nan
        scored = seen & (weights > 0)
        if scored.any():  # the weights have had their say in the draws, so each row counts once
            score = self._scorer(targets[scored], np.ones(scored.sum()))
            self.oob_score_ = score(self._decide(means[scored]))

    def _means(self, X: Any) -> Array:
        table = self._read(X)
        sums = np.zeros((len(table), self._stack.n_outputs))
        return self._stack.add_to(sums, table, _threads.count(self.n_jobs)) / len(self._stack)

    def _decide(self, means: Array) -> Array:
        return means[:, 0]

    def predict(self, X: Any) -> Array:
        """The trees' mean prediction, or the class with the highest mean probability."""
        return self._decide(self._means(X))


class ForestClassifier(Classifier, _Forest):
    """A random forest of exact classification trees.

    Parameters
    ----------
    n_estimators, max_features, bootstrap, max_samples, oob_score, warm_start
        As in scikit-learn's `RandomForestClassifier`. `max_features` counts single columns.
    max_pairs, max_windows : int, float, "sqrt", "log2" or None
        How many pairs and windows each node draws; None for all.
    verbose : bool
        Show a progress bar.
    others
        As for `TreeClassifier`. A `random_state` gives the same forest for every `n_jobs`.

    Attributes
    ----------
    classes_, feature_importances_, test_importances_, oob_score_, oob_decision_function_
    """

    _criteria: ClassVar = {"gini": GINI, "entropy": ENTROPY, "log_loss": ENTROPY}
    class_weight: dict[Any, float] | str | None

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_features: Amount = "sqrt",
        max_pairs: Amount = "sqrt",
        max_windows: Amount = "sqrt",
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: bool = False,
        warm_start: bool = False,
        class_weight: dict[Any, float] | str | None = None,
        groups: ColumnLists = None,
        pair_split: str = "compare",
        windows: ColumnLists = None,
        categorical_features: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def _decide(self, means: Array) -> Array:
        rounding = EPSILON * len(self._stack)  # a tied vote goes to the smallest label
        return self.classes_[
            np.argmax(means >= means.max(axis=1, keepdims=True) - rounding, axis=1)
        ]

    def predict_proba(self, X: Any) -> Array:
        """Each class's share in each row's leaves, averaged over the trees."""
        return self._means(X)


class ForestRegressor(Regressor, _Forest):
    """A random forest of exact regression trees.

    It takes the parameters of `ForestClassifier` but for `class_weight`. As in scikit-learn, each
    node weighs all the columns by default, and the out-of-bag predictions are `oob_prediction_`.
    """

    _criteria: ClassVar = {"squared_error": SQUARED_ERROR}

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: int | float = 2,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_features: Amount = 1.0,
        max_pairs: Amount = "sqrt",
        max_windows: Amount = "sqrt",
        bootstrap: bool = True,
        max_samples: int | float | None = None,
        oob_score: bool = False,
        warm_start: bool = False,
        groups: ColumnLists = None,
        pair_split: str = "compare",
        windows: ColumnLists = None,
        categorical_features: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())
