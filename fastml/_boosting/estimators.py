"""The two boosting estimators."""

from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, Self

from fastml._base.objective import ClassLoss, RegressionLoss
from fastml._base.predictor import fit_to
from fastml._base.settings import (
    EnsembleSettings,
    RunSettings,
    SplitSettings,
    TableSettings,
    settings,
)
from fastml._booster.booster import BoostedTrees
from fastml._booster.parameters import MAX_LEAVES, Parameters
from fastml._booster.plan import MAX_ROWS
from fastml._booster.several import SeveralTrainings
from fastml._booster.training import Training
from fastml._booster.validation import Curve
from fastml._boosting.base import BoostedClassifier, BoostedEstimator, BoostedRegressor
from fastml._boosting.callbacks import Progress, read_callbacks, validation_loss
from fastml._boosting.settings import BoostingSettings, ConstraintSettings
from fastml._core.docstrings import documented
from fastml._core.peers import with_hints
from fastml._core.scales import tame_weights
from fastml._core.settings import flag, real_number, whole_number
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.folds import Splitter, hold_out
from fastml._data.inputs import read_like
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._data.source import Source, TrainingData
from fastml._data.target_columns import read_weights
from fastml.kernels.binning.records import BINS

_NO_ROWS = Source(None, None, None)


class BaseBoosting(
    RunSettings,
    TableSettings,
    SplitSettings,
    ConstraintSettings,
    BoostingSettings,
    EnsembleSettings,
    BoostedEstimator,
):
    """Boosting with the settings that it is given."""

    @with_hints
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        callbacks: Any = None,
    ) -> Self:
        """Grow the rounds of trees.

        Parameters
        ----------
        X_val : table
            Validation rows. Giving them turns early stopping on, and no training rows are held out.
        y_val : array
            Their targets.
        sample_weight_val : array
            Their weights.
        callbacks : list of functions
            After each round, each is called with an object that has the `round`, from 1, and the
            validation `score`, or None. A true result ends the fit and keeps the model.

        Returns
        -------
        self
            The fitted model.
        """
        validation = Source(X_val, y_val, sample_weight_val)
        source = Source(X, y, sample_weight, groups)
        return fit_to(self, source, validation=validation, callbacks=callbacks)

    def _fit(self, source: Source, validation: Source = _NO_ROWS, callbacks: Any = None) -> None:
        data, splitter = self._read_related(source, max_rows=MAX_ROWS)
        earlier = self._start(data.schema, data.target)
        parameters = self._boosting_parameters()
        if flag("linear", self.linear):
            parameters = replace(parameters, lined=self._lined(data.rows, data.schema))
        if earlier and self.linear != bool(self._part.line):
            warn("warm_start keeps the linear model of the first fit, or its lack of one.")
        data.rows.each(parameters.check_rows)
        rows, held_out, splitter = self._hold_out(data, validation, splitter)
        self._search(data._replace(rows=rows), splitter, self._objective)
        tests = self._tests(data.schema)
        start: Any = partial(
            Training,
            schema=data.schema,
            tests=tests,
            parameters=parameters,
            n_threads=self._n_threads,
        )
        if data.target.is_several:
            start = partial(SeveralTrainings, start)
        given: dict[str, Any] = {"held_out": held_out}
        if earlier:
            baseline = self._model.baseline - self._shifts
            given["earlier"] = BoostedTrees(baseline, earlier[0], self._rates, self._part.line)
        if source.cluster:
            given["remote_booster"] = partial(source.cluster.booster, self.n_jobs)
        self._boost(start(rows, **given), data.schema, callbacks)

        def fit_again(train: Labelled) -> BoostedTrees:
            training = start(train)
            for _ in training.rounds(self.n_iter_):
                pass
            return training.result()

        self._calibrate_by_folds(rows, splitter, fit_again)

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
            prunes=True,
            max_bins=max_bins,
            most_categories=max_bins,
            subsample=real_number("subsample", self.subsample, 0, 1, above=True),
            samples=flag("adaptive_sampling", self.adaptive_sampling),
            max_features=self.max_features,
            max_memory=real_number("max_memory", self.max_memory, 0, above=True),
        )

    def _class_factors(self, *arguments: Any) -> Array:
        self._factors = super()._class_factors(*arguments)
        return self._factors

    def _read_validation(self, validation: Source, data: TrainingData) -> Labelled:
        """A `class_weight` of "balanced" goes by the training rows."""
        if validation.X is None or validation.y is None:
            raise ValueError("X_val and y_val must be given together.")
        values = read_like(validation.X, data.schema, type(self).__name__, self.date_format)
        weights = tame_weights(read_weights(validation.sample_weight, len(values)))
        targets = data.target.read_more(validation.y, len(values), "y_val")
        if data.target.has_classes:
            weights *= self._factors[targets]
        return Labelled(values, targets, weights)

    def _hold_out(
        self, data: TrainingData, validation: Source, splitter: Splitter
    ) -> tuple[Labelled, Labelled | None, Splitter]:
        """The rows to train on, any validation rows, and the way to split the first further."""
        rows = data.rows.with_weight()
        if validation.X is not None or validation.y is not None:
            held_out = self._read_validation(validation, data)
            self._objective.check_rows(held_out)
            return rows, held_out, splitter
        if validation.sample_weight is not None:
            raise ValueError("sample_weight_val weighs the rows of X_val, and there are none.")
        if not flag("early_stopping", self.early_stopping):
            names = "validation_fraction", "n_iter_no_change", "tol", "scoring"
            self._warn_of_idle(dict.fromkeys(names, "early_stopping=True or X_val"))
            return rows, None, splitter
        if splitter.given:
            train, held = splitter.given[-1]
            return rows[train], rows[held], splitter.within(train)
        share = real_number("validation_fraction", self.validation_fraction, 0, 0.9, above=True)
        is_held = hold_out(rows, share, self._seed)
        return rows[~is_held], rows[is_held], splitter

    def _boost(self, training: Training, schema: Schema, callbacks: Any) -> None:
        """Add the rounds that are wanted, and keep the result."""
        wanted = whole_number("n_estimators", self.n_estimators, 1)
        patience = whole_number("n_iter_no_change", self.n_iter_no_change, 1)
        validation = training.validation
        tol = real_number("tol", self.tol, 0) * (validation.ordinary_share() if validation else 1)
        curve = Curve(tol, waits_to_move=self.scoring not in (None, "loss"))
        self._refuse_shrinking(wanted, training.n_earlier)
        n_rounds = wanted - training.n_earlier
        listeners = read_callbacks(callbacks)
        loss = validation_loss(self, schema, validation) if validation else None
        with (
            closing(training.rounds(n_rounds)) as rounds,
            closing(self._progress(n_rounds, "round")) as bar,
        ):
            for number in rounds:
                bar.update()
                waited = curve.add(loss()) if loss else 0
                state = Progress(number, -curve.losses[-1] if loss else None)
                answers = [listener(state) for listener in listeners]
                if waited >= patience or any(answers):
                    break
        n_kept = curve.best_round + 1 if validation else None
        self._keep_rounds(schema, training.result(n_kept), curve.losses)


@documented
@settings
class BoostingClassifier(BoostedClassifier, BaseBoosting, ClassLoss):
    """A boosted model that predicts classes.

    It is histogram gradient boosting, like LightGBM: each round adds a small tree that corrects the
    ones before. A node may also compare two columns, or average several.

    Examples
    --------
    >>> import fastml
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = fastml.BoostingClassifier(random_state=0).fit(X[::2], y[::2])
    >>> model.predict_proba(X[1::2]).shape
    (75, 3)
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """


@documented
@settings
class BoostingRegressor(BoostedRegressor, BaseBoosting, RegressionLoss):
    """A boosted model that predicts numbers.

    It is histogram gradient boosting, like LightGBM: each round adds a small tree that corrects the
    ones before. A node may also compare two columns, or average several.

    Examples
    --------
    >>> import fastml
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> model = fastml.BoostingRegressor(500, early_stopping=True, random_state=0)
    >>> model.fit(X[:800], y[:800]).score(X[800:], y[800:]) > 0.9
    True
    """
