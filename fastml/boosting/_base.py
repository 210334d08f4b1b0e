"""What the two boosted models share."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from fastml._core.scales import tame_weights
from fastml._core.settings import flag, how_many, real_number, whole_number
from fastml._core.types import Array
from fastml._data.inputs import dense
from fastml._data.schema import Schema
from fastml._data.sparse import Sparse
from fastml._data.targets import read_labels, read_numbers, read_weights
from fastml._export.checks import require
from fastml._export.formula import Formula
from fastml._export.model_file import Saved
from fastml._models.base import Classifier
from fastml._models.ensemble import Ensemble
from fastml._models.training import Labelled
from fastml._trees.binning import bins_of
from fastml._trees.fitted import Trees
from fastml._trees.prediction import add_trees
from fastml.boosting._booster import Booster
from fastml.boosting._grown import as_fitted
from fastml.boosting._plan import MAX_ROWS, Extent, make_plan
from fastml.boosting._rows import Rows
from fastml.boosting._scores import Scores, Tallying
from fastml.boosting._sparse import sparse_bins
from fastml.boosting._validation import Validation, hold_out
from fastml.kernels.boosting.losses import LOSSES, REGRESSION_LOSSES, Loss
from fastml.kernels.boosting.records import BINS


def _as_settings(loss: Loss) -> str:
    if loss.setting is None:
        return f"loss={loss.name!r}"
    return f"loss={loss.name!r}, {loss.setting[0]}={loss.parameter}"


class BaseBoosting(Ensemble):
    """A baseline, and rounds of small trees that each correct the scores so far."""

    _takes_sparse = True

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
    _loss: Loss

    def _choose_loss(self) -> Loss:
        """The loss that the settings ask for."""
        raise NotImplementedError

    def _decide(self, scores: Array) -> Array:
        """The predictions that some rows' scores come to."""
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
            train, classes = draft._label(values, y, sample_weight, schema)
            earlier = draft._start(schema, classes)
            draft._remember(schema)
            held_out: Labelled | None
            if X_val is not None or y_val is not None:
                held_out = draft._read_validation(X_val, y_val, sample_weight_val, train.targets)
                train = train.weighty()
            else:
                draft._warn_of_idle_validation(sample_weight_val)
                train, held_out = draft._hold_out(train.weighty())
            draft._fit_rows(train, held_out, earlier)
        return self

    def _max_bins(self) -> int:
        return whole_number("max_bins", self.max_bins, 2, BINS - 1)

    def _tallying(self, extent: Extent) -> Tallying:
        return Tallying.of(
            self._schema,
            self._max_bins(),
            self._n_classes,
            extent.mean_weight,
            extent.largest_target,
        )

    def _fit_rows(self, train: Labelled, watched: Labelled | None, earlier: list[Trees]) -> None:
        """Boost on checked rows, all of which have some weight."""
        candidates, sums = self._candidates(self._schema)
        if isinstance(train.values, Sparse) and len(candidates) > self._schema.n_columns:
            train = replace(train, values=train.values.dense())
        extent = Extent.of(train)
        tallying = self._tallying(extent)
        scores = Scores(tallying, tallying.tally(train, 0), self._schema.n_columns)
        train = scores.widen(train, 0)
        if isinstance(train.values, Sparse):
            plan = make_plan(
                self, candidates, sums, extent, partial(sparse_bins, train.values), train.values
            )
        else:
            find_bins = partial(bins_of, train.values, self._n_threads)
            plan = make_plan(self, scores.offered(candidates), sums, extent, find_bins)
        if watched is not None:
            alike = Sparse.of if plan.is_sparse else dense
            watched = scores.widen(replace(watched, values=alike(watched.values)))
        rows = Rows(plan, train, self._n_threads, watched=watched)
        tol = real_number("tol", self.tol, 0)
        validation = (
            None if watched is None else Validation(watched, rows.watched_scores, plan, tol)
        )
        self._boost(Booster(rows, self._n_threads), scores, earlier, validation)

    def _warn_of_idle_validation(self, sample_weight_val: Any) -> None:
        if sample_weight_val is not None:
            warnings.warn("sample_weight_val has no effect without X_val.", stacklevel=3)
        if not self.early_stopping:
            names = "validation_fraction", "n_iter_no_change", "tol"
            self._warn_of_idle(dict.fromkeys(names, "early_stopping=True or X_val"))

    def _most_leaves(self, n_rows: int) -> int:
        return n_rows  # each row has a score for every class

    def _start(self, schema: Schema, classes: Array | None) -> list[Trees]:
        earlier = super()._start(schema, classes)
        loss = self._choose_loss()
        if earlier and loss != self._loss:
            warnings.warn(
                f"warm_start adds rounds of {_as_settings(loss)} to trees that were fitted with "
                f"{_as_settings(self._loss)}. To change the loss of the whole model, fit anew.",
                stacklevel=3,
            )
        self._loss = loss
        return earlier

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

    def _hold_out(self, rows: Labelled) -> tuple[Labelled, Labelled | None]:
        if not flag("early_stopping", self.early_stopping):
            return rows, None
        share = real_number("validation_fraction", self.validation_fraction, 0, 0.9, above=True)
        return hold_out(rows, share, self._seed)

    def _boost(
        self, booster: Booster, scores: Scores, earlier: list[Trees], validation: Validation | None
    ) -> None:
        """Add rounds to the trees of an earlier fit, if any, and keep the result."""
        wanted = whole_number("n_estimators", self.n_estimators, 1)
        rate = real_number("learning_rate", self.learning_rate, 0, above=True)
        n_features = how_many(
            "max_features", self.max_features, len(booster.plan.binning.candidates)
        )
        patience = whole_number("n_iter_no_change", self.n_iter_no_change, 1)
        done = sum(map(len, earlier)) // self._loss.n_outputs
        self._refuse_shrinking(wanted, done)
        if not earlier:
            self._baseline = booster.baseline()
        sums = booster.plan.binning.sums
        booster.start_from(self._baseline, [scores.widened(trees, sums) for trees in earlier])

        rounds = []
        with booster.helped(), closing(self._progress(wanted - done, "round")) as progress:
            for number in range(done, wanted):
                rounds.append(booster.grow_round(rate, n_features, [self._seed, number]))
                progress.update()
                if validation and validation.end_round() >= patience:
                    break
        if validation:
            rounds = rounds[: validation.best_round + 1]
        grown = [tree for trees in rounds for tree in trees]
        newer = [scores.narrowed(as_fitted(grown, booster.plan))] if grown else []
        self._trees = Trees.join(earlier + newer)
        self.n_iter_ = done + len(rounds)
        self.validation_loss_ = np.array(validation.losses if validation else [])

    def _n_outputs(self) -> int:
        return self._loss.n_outputs

    def _add_state(self, saved: Saved) -> None:
        super()._add_state(saved)
        saved.numbers |= {
            "n_iter": self.n_iter_,
            "loss": self._loss.code,
            "loss_parameter": self._loss.parameter,
        }
        saved.vectors |= {"baseline": self._baseline, "validation_loss": self.validation_loss_}

    def _take_state(self, saved: Saved) -> None:
        loss = {loss.code: loss for loss in LOSSES}[saved.number("loss", int)]
        require((loss in REGRESSION_LOSSES) == (self._n_classes == 0), "losses")
        self._loss = loss(self._n_classes, saved.number("loss_parameter", float))
        require((self._loss.n_outputs == 1) == (self._n_classes <= 2), "losses")
        super()._take_state(saved)
        self._baseline = saved.vector("baseline", self._loss.n_outputs)
        self.n_iter_ = saved.number("n_iter", int)
        self.validation_loss_ = saved.vectors["validation_loss"]

    def _formula(self) -> Formula:
        return Formula(self._trees, baseline=self._baseline, link=self._loss.link)

    def _scores(self, X: Any) -> Array:
        table = self._read(X)
        scores = np.repeat(self._baseline[None], len(table), axis=0)
        return add_trees(self._trees, table, scores, self._n_threads)

    def _staged_scores(self, X: Any) -> Iterator[Array]:
        table = self._read(X)
        scores = np.repeat(self._baseline[None], len(table), axis=0)
        step = self._trees.n_outputs
        for first in range(0, len(self._trees), step):
            end = min(first + step, len(self._trees))
            yield add_trees(self._trees, table, scores, self._n_threads, first, end).copy()

    def predict(self, X: Any) -> Array:
        """Each row's prediction."""
        return self._decide(self._scores(X))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """The predictions after each round."""
        return map(self._decide, self._staged_scores(X))
