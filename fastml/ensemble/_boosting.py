"""Histogram gradient boosting."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import expit, log_softmax, softmax

from fastml import _threads
from fastml._inputs import Schema, read_labels, read_numbers, read_weights
from fastml._model import Classifier, Regressor, flag, one_of, real_number, whole_number
from fastml.ensemble._base import Ensemble
from fastml.ensemble._binning import few_values, find_bins, new_values, sample_rows
from fastml.ensemble._booster import find_baseline, grow_round
from fastml.ensemble._rows import Extent, Plan, Rows
from fastml.ensemble._stack import Stack
from fastml.kernels.boosting.records import (
    BINS,
    LOGISTIC,
    QUANTILE,
    SOFTMAX,
    SQUARED,
    STRIDE,
    Binning,
)
from fastml.kernels.records import CATEGORY, COLUMN, Array, Windows
from fastml.tree._candidates import ColumnLists
from fastml.tree._training import Labelled, how_many, rows_wanted, tame_scale, tame_weights

MAX_LEAVES = 4096
MAX_ROWS = 2**28  # beyond which a row's hessian would keep under 6 bits, on average
_MIN_HESSIAN = 1e-3  # of a leaf, in mean weights: less would let its step explode
_OVERWHELMING = 1e100  # an l2, in mean weights, that stops all learning and overflows nothing


class _Boosting(Ensemble):
    learning_rate: float
    max_leaf_nodes: int | None
    min_samples_leaf: int | float
    l2: float | str
    max_bins: int
    subsample: float
    loss: str
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    tol: float
    max_memory: float

    _baseline: Array
    _fitted_loss: str

    def _objective(self) -> tuple[int, float, int]:
        """The kernels' loss, its quantile, and the number of outputs."""
        raise NotImplementedError

    def _losses(self, scores: Array, targets: Array) -> Array:
        """Each row's loss."""
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Boost. `X` and `y` are as for `TreeClassifier.fit`.

        Giving `X_val` and `y_val` turns early stopping on, and it watches those rows.
        """
        with self._draft() as draft:
            values, schema = draft._read_training(X, MAX_ROWS)
            classes, targets, weights = draft._targets(y, sample_weight, len(values), schema)
            stacks = draft._start(draft._candidates(schema)[1], classes)
            draft._remember(schema)
            train, held_out = Labelled(values, targets, weights).weighty(), None
            if X_val is not None or y_val is not None:
                held_out = draft._read_validation(X_val, y_val, sample_weight_val, targets)
            elif flag("early_stopping", self.early_stopping):
                train, held_out = draft._hold_out(train)
            if X_val is None:
                draft._warn_of_idle_validation(sample_weight_val)
            plan = draft._plan(schema, Extent.of(train), partial(draft._find_bins, train.values))
            rows = Rows(plan, train, _threads.count(self.n_jobs))
            draft._boost(rows, stacks, held_out)
        return self

    def _warn_of_idle_validation(self, sample_weight_val: Any) -> None:
        if sample_weight_val is not None:
            warnings.warn("sample_weight_val has no effect without X_val.", stacklevel=3)
        if not self.early_stopping:
            names = "validation_fraction", "n_iter_no_change", "tol"
            self._warn_of_idle(dict.fromkeys(names, "early_stopping=True or X_val"))

    def _most_leaves(self, n_rows: int) -> int:
        return n_rows  # each row has a score for every class

    def _loss_setting(self) -> str:
        """The loss, in words that are the same only for the same loss."""
        return f"loss={self.loss!r}"

    def _start(self, windows: Windows, classes: Array | None) -> list[Stack]:
        if self._continues and self._fitted_loss != self._loss_setting():
            warnings.warn(
                f"warm_start adds rounds of {self._loss_setting()} to trees that were fitted with "
                f"{self._fitted_loss}. To change the loss of the whole model, fit anew.",
                stacklevel=3,
            )
        self._fitted_loss = self._loss_setting()
        return super()._start(windows, classes)

    def _find_bins(
        self, values: Array, candidates: Array, windows: Windows, max_bins: int
    ) -> Binning:
        threads = _threads.count(self.n_jobs)
        sample = values[sample_rows(len(values))]
        missed = []
        if len(sample) < len(values):
            known = few_values(sample, candidates, windows, threads)
            missed.append(new_values(values, known, candidates, windows, threads))
        return find_bins(sample, missed, candidates, windows, max_bins, threads)

    def _read_validation(self, X: Any, y: Any, sample_weight: Any, targets: Array) -> Labelled:
        """The rows to watch. `targets` are the training rows', which "balanced" goes by."""
        if X is None or y is None:
            raise ValueError("X_val and y_val must be given together.")
        values = self._read(X)
        weights = tame_weights(read_weights(sample_weight, len(values)))
        if not isinstance(self, Classifier):
            return Labelled(values, read_numbers(y, len(values)), weights)
        labels = read_labels(y, len(values))
        if not (known := np.isin(labels, self.classes_)).all():
            raise ValueError(f"y_val holds {labels[~known].tolist()[0]!r}, which y does not.")
        places = np.searchsorted(self.classes_, labels)
        totals = np.bincount(places, weights, self.n_classes_)
        weights *= self._class_factors(self.classes_, np.bincount(targets), totals)[places]
        return Labelled(values, places, weights)

    def _hold_out(self, data: Labelled) -> tuple[Labelled, Labelled]:
        """A random share of the rows, spread evenly over the targets."""
        share = real_number("validation_fraction", self.validation_fraction, 0, 0.9, above=True)
        order = np.random.default_rng(self._seed).permutation(len(data.targets))
        order = order[np.argsort(data.targets[order], kind="stable")]
        held = np.zeros(len(order), np.bool_)
        held[order] = np.diff(np.floor(np.arange(len(order) + 1) * share + 0.5)) > 0
        if not held.any() or held.all():
            raise ValueError(
                f"validation_fraction={share:g} cannot part {len(held)} row(s) in two."
            )
        return data[~held], data[held]

    def _plan(
        self, schema: Schema, extent: Extent, find_bins: Callable[[Array, Windows, int], Binning]
    ) -> Plan:
        n_rows = extent.n_rows
        if n_rows > MAX_ROWS:
            raise ValueError(f"X has {n_rows:,} rows, and boosting's limit is {MAX_ROWS:,}.")
        candidates, windows = self._candidates(schema)
        min_leaf, depth = (
            rows_wanted("min_samples_leaf", self.min_samples_leaf, 1, n_rows),
            self._max_depth(),
        )
        depth = MAX_LEAVES if depth is None else min(depth, MAX_LEAVES)
        leaves = MAX_LEAVES if self.max_leaf_nodes is None else self.max_leaf_nodes
        leaves = min(
            whole_number("max_leaf_nodes", leaves, 2, MAX_LEAVES),
            2**depth,
            max(n_rows // min_leaf, 1),
        )
        self._check_memory(candidates, n_rows, leaves)
        max_bins = whole_number("max_bins", self.max_bins, 2, BINS - 1)
        loss, quantile, n_outputs = self._objective()
        weight_unit = tame_scale(np.array(extent.mean_weight))
        mean_weight = extent.mean_weight / weight_unit
        if isinstance(self.l2, str) and self.l2 == "auto":
            # Hessians shrink as classes multiply, and a whole weight would hold their fit back.
            l2 = mean_weight * math.sqrt(2 / max(n_outputs, 2))
        else:
            l2 = min(real_number("l2", self.l2, 0) / weight_unit, _OVERWHELMING * mean_weight)
        return Plan(
            n_rows=n_rows,
            n_outputs=n_outputs,
            loss=loss,
            quantile=quantile,
            subsample=real_number("subsample", self.subsample, 0, 1, above=True),
            max_leaves=leaves,
            max_depth=depth,
            min_leaf=min_leaf,
            min_hessian=_MIN_HESSIAN * mean_weight,
            l2=l2,
            target_unit=tame_scale(np.array(extent.largest_target)),
            weight_unit=weight_unit,
            subset_bytes=-(-int(schema.n_categories.max()) // 8),
            windows=windows,
            binning=find_bins(candidates, windows, max_bins),
        )

    def _check_memory(self, candidates: Array, n_rows: int, n_leaves: int) -> None:
        derived = np.count_nonzero(
            (candidates["kind"] != COLUMN) & (candidates["kind"] != CATEGORY)
        )
        gigabytes = (derived * n_rows + len(candidates) * (n_leaves + 2) * STRIDE * 8) / 1e9
        if gigabytes > real_number("max_memory", self.max_memory, 0, above=True):
            raise ValueError(
                f"{derived:,} pairs and windows, and the histograms of {n_leaves:,} leaves, need "
                f"{gigabytes:,.1f} GB, but max_memory is {self.max_memory:g}. Raise it, lower "
                "max_leaf_nodes, or keep fewer pairs with fastml.groups.neighbours."
            )

    def _boost(self, rows: Rows, stacks: list[Stack], held_out: Labelled | None) -> None:
        """Add rounds to the trees of an earlier fit, if any, and keep the result."""
        wanted, n_outputs = whole_number("n_estimators", self.n_estimators, 1), rows.plan.n_outputs
        rate = real_number("learning_rate", self.learning_rate, 0, above=True)
        n_features = how_many("max_features", self.max_features, len(rows.shards.active))
        patience = whole_number("n_iter_no_change", self.n_iter_no_change, 1)
        tol, earlier = real_number("tol", self.tol, 0), stacks[0] if stacks else None
        done = len(earlier) // n_outputs if earlier else 0
        self._refuse_shrinking(wanted, done)
        if not earlier:
            self._baseline = find_baseline(rows, getattr(self, "n_classes_", 0))
        rows.start_from(self._baseline, earlier)
        scores = None if held_out is None else np.tile(self._baseline, (len(held_out.values), 1))
        unit = rows.plan.target_unit
        # Losses are taken in `unit`, which is 1 unless their squares would overflow.
        targets = (
            np.empty(0)
            if held_out is None
            else held_out.targets
            if unit == 1
            else held_out.targets / unit
        )
        losses: list[float] = []
        best = 0  # among the rounds added here
        with rows.helped(), closing(self._progress(wanted - done, "round")) as progress:
            for step, number in enumerate(range(done, wanted)):
                rng = np.random.default_rng([self._seed, number])
                stacks += grow_round(rows, rate, n_features, rng)
                progress.update()
                if held_out is None or scores is None:
                    continue
                for stack in stacks[-n_outputs:] if step else stacks:
                    stack.add_to(scores, held_out.values, 0)
                losses.append(
                    np.average(
                        self._losses(scores / unit, targets), weights=tame_weights(held_out.weights)
                    )
                )
                best = step if losses[-1] < losses[best] * (1 - tol) else best
                if step - best >= patience:
                    break
        self._stack = Stack.join(
            stacks[: bool(earlier) + (best + 1) * n_outputs] if losses else stacks
        )
        self.n_iter_, self.validation_loss_ = len(self._stack) // n_outputs, np.array(losses)

    def _scores(self, X: Any) -> Array:
        table = self._read(X)
        scores = np.repeat(self._baseline[None], len(table), axis=0)
        return self._stack.add_to(scores, table, _threads.count(self.n_jobs))

    def _staged_scores(self, X: Any) -> Iterator[Array]:
        table, step = self._read(X), self._stack.n_outputs
        scores = np.repeat(self._baseline[None], len(table), axis=0)
        for first in range(0, len(self._stack), step):
            yield self._stack.add_to(
                scores, table, _threads.count(self.n_jobs), first, first + step
            ).copy()

    def _decide(self, scores: Array) -> Array:
        return scores[:, 0]

    def predict(self, X: Any) -> Array:
        """Each row's prediction."""
        return self._decide(self._scores(X))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """The predictions after each round."""
        return map(self._decide, self._staged_scores(X))


class BoostingClassifier(Classifier, _Boosting):
    """Histogram gradient boosting for two or more classes, with the trees' richer tests.

    Parameters
    ----------
    n_estimators : int
        Rounds. With more than two classes, each round grows a tree for each class.
    learning_rate, max_depth, min_samples_leaf, class_weight, random_state, warm_start
        As in scikit-learn's `HistGradientBoostingClassifier`.
    max_leaf_nodes : int, optional
        Up to 4,096, which is what None means.
    l2 : float or "auto"
        The penalty on each leaf's squared step. "auto" is the mean weight of a row, times
        sqrt(2 / classes) for a classifier.
    max_bins : int
        Up to 255. Categories that are rarer than the `max_bins` commonest count as missing.
    subsample : float
        The chance that a row takes part in a round.
    max_features : int, float, "sqrt" or "log2", optional
        How many of all the columns, pairs and windows each tree draws.
    early_stopping : bool
        Hold `validation_fraction` of the rows out. Stop when `n_iter_no_change` rounds have not
        cut their loss by the share `tol`, and keep the rounds up to the best.
    max_memory : float
        The gigabytes that pairs and windows (a byte a row each) and histograms may take.
    groups, pair_split, windows, categorical_features, n_jobs
        As for `TreeClassifier`.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    classes_, feature_importances_, test_importances_, n_iter_, validation_loss_
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        loss: str = "log_loss",
        learning_rate: float = 0.1,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int | float = 20,
        l2: float | str = "auto",
        max_bins: int = 255,
        subsample: float = 1.0,
        max_features: int | float | str | None = None,
        class_weight: dict[Any, float] | str | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        warm_start: bool = False,
        groups: ColumnLists = None,
        pair_split: str = "compare",
        windows: ColumnLists = None,
        categorical_features: Any = None,
        max_memory: float = 8.0,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def _objective(self) -> tuple[int, float, int]:
        one_of("loss", self.loss, ["log_loss"])
        if self.n_classes_ < 2:
            raise ValueError(f"y holds only one class, {self.classes_[0]}. Boosting needs two.")
        return (LOGISTIC, 0.0, 1) if self.n_classes_ == 2 else (SOFTMAX, 0.0, self.n_classes_)

    def _losses(self, scores: Array, targets: Array) -> Array:
        if self.n_classes_ == 2:
            return np.logaddexp(0, scores[:, 0] * (1 - 2 * targets))
        return -log_softmax(scores, axis=1)[np.arange(len(targets)), targets]

    def _decide(self, scores: Array) -> Array:
        return self.classes_.take(
            scores[:, 0] > 0 if self.n_classes_ == 2 else scores.argmax(axis=1)
        )

    def _chances(self, scores: Array) -> Array:
        return expit(scores * [-1, 1]) if self.n_classes_ == 2 else softmax(scores, axis=1)

    def decision_function(self, X: Any) -> Array:
        """The log-odds of the second of two classes, or a score for each of more."""
        scores = self._scores(X)
        return scores[:, 0] if self.n_classes_ == 2 else scores

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability."""
        return self._chances(self._scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """The probabilities after each round."""
        return map(self._chances, self._staged_scores(X))


class BoostingRegressor(Regressor, _Boosting):
    """Histogram gradient boosting for numbers, with the trees' richer tests.

    It takes the parameters of `BoostingClassifier` but for `class_weight`. Its `loss` is
    "squared_error", "absolute_error", or "quantile", which needs `quantile` between 0 and 1.
    """

    quantile: float | None

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        loss: str = "squared_error",
        quantile: float | None = None,
        learning_rate: float = 0.1,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int | float = 20,
        l2: float | str = "auto",
        max_bins: int = 255,
        subsample: float = 1.0,
        max_features: int | float | str | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        warm_start: bool = False,
        groups: ColumnLists = None,
        pair_split: str = "compare",
        windows: ColumnLists = None,
        categorical_features: Any = None,
        max_memory: float = 8.0,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def _idle_settings(self) -> dict[str, str]:
        idle = super()._idle_settings()
        if self.loss != "quantile":
            idle["quantile"] = 'loss="quantile"'
        return idle

    def _loss_setting(self) -> str:
        if self.loss == "quantile":
            return f'loss="quantile", quantile={self.quantile}'
        return super()._loss_setting()

    def _objective(self) -> tuple[int, float, int]:
        loss = one_of("loss", self.loss, ["squared_error", "absolute_error", "quantile"])
        if loss == "quantile":
            return QUANTILE, real_number("quantile", self.quantile, 0, 1, above=True), 1
        return SQUARED if loss == "squared_error" else QUANTILE, 0.5, 1

    def _losses(self, scores: Array, targets: Array) -> Array:
        residuals = targets - scores[:, 0]
        if self.loss == "quantile":
            return residuals * (self._objective()[1] - (residuals < 0))
        return residuals**2 if self.loss == "squared_error" else np.abs(residuals)
