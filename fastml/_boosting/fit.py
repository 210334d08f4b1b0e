"""How the two boosting estimators fit."""

from contextlib import closing
from dataclasses import replace
from typing import Any, Self

import numpy as np

from fastml._base.estimator import Classifier
from fastml._boosting.base import BoostedEstimator
from fastml._boosting.callbacks import Progress, read_callbacks, validation_loss
from fastml._boosting.parameters import MAX_LEAVES, Parameters
from fastml._boosting.plan import MAX_ROWS
from fastml._boosting.training import Boosted, Run, start
from fastml._boosting.validation import Curve, hold_out
from fastml._core.scales import tame_weights
from fastml._core.settings import flag, real_number, whole_number
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.inputs import read_like
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._data.targets import read_like_training, read_weights
from fastml.kernels.binning.records import BINS


class BaseBoosting(BoostedEstimator):
    """Boosting with the settings that it is given."""

    learning_rate: float
    max_leaf_nodes: int | None
    min_samples_leaf: int | float
    l2: float | str
    max_bins: int
    subsample: float
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    tol: float
    scoring: Any
    max_memory: float

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        callbacks: Any = None,
    ) -> Self:
        """Boost. `X` and `y` are as for `TreeClassifier.fit`.

        Giving `X_val` and `y_val` turns early stopping on, and it watches those rows. After
        each round, each of the `callbacks` gets an object with the `round`, from 1, and the watched
        rows' `score`, where higher is better. A true result ends the fit.
        """
        with self._draft() as draft:
            train, schema, classes = draft._read_labelled(X, y, sample_weight, MAX_ROWS)
            earlier = draft._start(schema, classes)
            parameters = draft._boosting_parameters()
            draft._check_rows(train)
            held_out: Labelled | None
            if X_val is not None or y_val is not None:
                validation = X_val, y_val, sample_weight_val
                held_out = draft._read_validation(*validation, schema, train.targets)
                draft._check_rows(held_out)
                train = train.with_weight()
            else:
                draft._warn_of_idle_validation(sample_weight_val)
                train, held_out = draft._hold_out(train.with_weight())
            draft._search(train, schema)
            so_far = Boosted(draft._baseline, earlier[0]) if earlier else None
            tests = draft._tests(schema)
            run = start(parameters, schema, tests, train, held_out, self._n_threads, so_far)
            draft._boost(run, callbacks)
            draft._remember(schema)
        return self

    def _boosting_parameters(self) -> Parameters:
        depth = self._max_depth()
        leaves = MAX_LEAVES if self.max_leaf_nodes is None else self.max_leaf_nodes
        max_bins = whole_number("max_bins", self.max_bins, 2, BINS - 1)
        return replace(
            self._objective,
            rate=real_number("learning_rate", self.learning_rate, 0, above=True),
            max_leaves=whole_number("max_leaf_nodes", leaves, 2, MAX_LEAVES),
            max_depth=MAX_LEAVES if depth is None else min(depth, MAX_LEAVES),
            min_samples_leaf=self.min_samples_leaf,
            l2=self.l2,
            max_bins=max_bins,
            most_categories=max_bins,
            subsample=real_number("subsample", self.subsample, 0, 1, above=True),
            max_features=self.max_features,
            max_memory=real_number("max_memory", self.max_memory, 0, above=True),
        )

    def _warn_of_idle_validation(self, sample_weight_val: Any) -> None:
        if sample_weight_val is not None:
            warn("sample_weight_val has no effect without X_val.")
        if not self.early_stopping:
            names = "validation_fraction", "n_iter_no_change", "tol", "scoring"
            self._warn_of_idle(dict.fromkeys(names, "early_stopping=True or X_val"))

    def _read_validation(
        self, X: Any, y: Any, sample_weight: Any, schema: Schema, targets: Array
    ) -> Labelled:
        """The rows to watch. `targets` are the training rows', which "balanced" goes by."""
        if X is None or y is None:
            raise ValueError("X_val and y_val must be given together.")
        values = read_like(X, schema, type(self).__name__, self.date_format)
        weights = tame_weights(read_weights(sample_weight, len(values)))
        indices = read_like_training(y, len(values), self._classes, "y_val")
        if not isinstance(self, Classifier):
            return Labelled(values, indices, weights)
        totals = np.bincount(indices, weights, self.n_classes_)
        weights *= self._class_factors(self.classes_, np.bincount(targets), totals)[indices]
        return Labelled(values, indices, weights)

    def _hold_out(self, rows: Labelled) -> tuple[Labelled, Labelled | None]:
        if not flag("early_stopping", self.early_stopping):
            return rows, None
        share = real_number("validation_fraction", self.validation_fraction, 0, 0.9, above=True)
        return hold_out(rows, share, self._seed)

    def _boost(self, run: Run, callbacks: Any) -> None:
        """Add the rounds that are wanted, and keep the result."""
        wanted = whole_number("n_estimators", self.n_estimators, 1)
        patience = whole_number("n_iter_no_change", self.n_iter_no_change, 1)
        tol = real_number("tol", self.tol, 0) * (
            run.validation.ordinary_share() if run.validation else 1
        )
        curve = Curve(tol, waits_to_move=self.scoring not in (None, "loss"))
        self._refuse_shrinking(wanted, run.n_earlier)
        n_rounds = wanted - run.n_earlier
        listeners = read_callbacks(callbacks)
        loss = validation_loss(self, run.validation) if run.validation else None
        with run.booster.helped(), closing(self._progress(n_rounds, "round")) as progress:
            for number in range(run.n_earlier + 1, wanted + 1):
                run.add_round()
                progress.update()
                waited = curve.add(loss()) if loss else 0
                state = Progress(number, -curve.losses[-1] if loss else None)
                answers = [listener(state) for listener in listeners]
                if waited >= patience or any(answers):
                    break
        self._keep(run.result(curve.best_round + 1 if run.validation else None), curve.losses)
