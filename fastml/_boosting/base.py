"""What every boosted model can do once it is fitted."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastml._base.ensemble import Ensemble
from fastml._base.intervals import IntervalRegressor
from fastml._base.objective import check_objective
from fastml._base.settings import ClassSettings
from fastml._base.tasks import OddsClassifier
from fastml._base.texts import TextSettings, with_texts_read
from fastml._booster.booster import BoostedTrees
from fastml._booster.parameters import Parameters
from fastml._boosting.quantile_shifts import needs_shifts, quantile_shifts
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.dates import DAY
from fastml._data.folds import Splitter
from fastml._data.labelled import Labelled
from fastml._data.offset import Offset
from fastml._data.schema import Schema
from fastml._data.source import Source, TrainingData
from fastml._data.target import Target
from fastml._io.model_file import Saved
from fastml._model import losses
from fastml._model.constraints import Constraints
from fastml._model.losses import Loss
from fastml._model.model import Model
from fastml._model.part import Part
from fastml._model.tree_parts import Boosted
from fastml._trees.candidates import Tests
from fastml._trees.node_tests import reads_column
from fastml._trees.prediction import add_trees
from fastml._trees.trees import Trees


class BoostedEstimator(TextSettings, Ensemble):
    """A baseline, and rounds of small trees that each correct the scores so far.

    Attributes
    ----------
    n_iter_ : int
        The number of rounds that were kept.
    validation_score_ : array
        The validation score after each round, where higher is better. It is empty if the fit did
        not stop early by validation rows, which an Auto fit never does.
    slopes_ : dict
        With a linear model before the trees: what one unit of each column, or one day of a date,
        adds to the raw score. Several classes or targets each have a slope.
    """

    _part_class = Boosted

    loss: Any
    offset: Any
    exposure: Any
    monotonic_cst: Any
    interaction_cst: Any
    _shifts: Array  # the part of the baseline that calibrates quantiles
    _rates: Array  # as in `BoostedTrees`, for a warm start
    _objective: Parameters  # during a fit: the loss, the offset and the constraints

    def _choose_loss(self) -> Loss:
        """The loss that the settings ask for."""
        raise NotImplementedError

    def _most_leaves(self, n_rows: int) -> int:
        return n_rows  # each row has a score for every class

    def _read_related(self, source: Source, **rules: Any) -> tuple[TrainingData, Splitter]:
        if self._continues and self._schema.texts:
            raise ValueError(
                "warm_start cannot add to a model of free text, whose scores have seen the targets "
                "of the first fit. Fit anew, or set text_features=[]."
            )
        data, splitter = super()._read_related(source, **rules)
        if not data.schema.corpora:
            return data, splitter
        offset = Offset.read(self.offset, self.exposure, data.schema)
        has_log_link = not data.target.has_classes and self._choose_loss().has_log_link
        if has_log_link:
            Parameters(self._choose_loss(), offset).check_rows(data.rows)
        return self._remember(
            with_texts_read(data, has_log_link, offset, self._n_threads)
        ), splitter

    def _start(self, schema: Schema, target: Target) -> list[Trees]:
        earlier = super()._start(schema, target)
        loss = self._choose_loss()
        if target.is_several and loss.n_outputs > 1:
            raise ValueError("Several quantiles need one target. Fit a model for each target.")
        offset = Offset.read(self.offset, self.exposure, schema)
        constraints = Constraints.read(self.monotonic_cst, self.interaction_cst, schema)
        self._objective = Parameters(loss, offset, constraints, seed=self._seed)
        check_objective(self._objective, schema)
        if earlier:
            self._check_change()
        return earlier

    def _lined(self, rows: Labelled, schema: Schema) -> tuple[int, ...]:
        """The columns for `linear=True`."""
        if rows.sparse or callable(self.loss):
            raise ValueError("linear=True is not for a sparse matrix, or for a loss of your own.")
        return tuple(schema.quantities.tolist())

    def _check_change(self) -> None:
        """Between the fitted model's objective and that of a warm start."""
        new, old = self._objective.loss.fitted, self._model.loss
        assert old
        both = [loss.link(self._target.classes) for loss in (new, old)]
        meanings = [(type(link), getattr(link, "ranks", None)) for link in both]
        if meanings[0] != meanings[1] or self._objective.offset != self._model.offset:
            raise ValueError(
                "warm_start cannot change the link, the quantiles' order, the offset or the "
                "exposure, since the trees so far would mean something else. Fit anew."
            )
        if new != old:
            warn(
                f"warm_start adds rounds of {losses.as_settings(new)} to trees that were fitted "
                f"with {losses.as_settings(old)}. To change the loss of the whole model, fit anew."
            )

    def _given_tests(self, schema: Schema) -> Tests:
        tests = super()._given_tests(schema)
        exposure = self._objective.offset.logged
        if exposure is not None and reads_column(tests.candidates, exposure, tests.sums).sum() > 1:
            warn(
                f"{schema.label(exposure)} is the exposure, which no node tests, so the pairs and "
                "windows that hold it are left out. To test it, add a copy of the column."
            )
        return tests

    def _as_model(self, schema: Schema, part: Part, baseline: Array | None = None) -> Model:
        objective = self._objective
        return Model(schema, self._target, part, objective.loss.fitted, baseline, objective.offset)

    def _keep_rounds(self, schema: Schema, boosted: BoostedTrees, losses: list[float]) -> None:
        """`losses` are those of any validation rows."""
        self._keep(self._as_model(schema, boosted.part, boosted.baseline))
        del self._objective  # which may hold the user's function
        self._shifts = np.zeros(len(boosted.baseline))
        self._rates = boosted.rates
        self.n_iter_ = len(boosted.trees) // boosted.trees.n_outputs
        self.validation_score_ = -np.array(losses)

    def _write_extras(self, saved: Saved) -> None:
        super()._write_extras(saved)
        saved.numbers["n_iter"] = self.n_iter_
        saved.vectors["validation_loss"] = -self.validation_score_
        if self._shifts.any():
            saved.vectors["shifts"] = self._shifts
        if len(self._rates):
            saved.vectors["sample_rates"] = self._rates

    def _read_extras(self, saved: Saved) -> None:
        super()._read_extras(saved)
        self._shifts = np.zeros(len(saved.vectors["baseline"]))
        if "shifts" in saved.vectors:
            self._shifts = saved.vector("shifts", len(self._shifts))
        self._rates = np.empty(0)
        if "sample_rates" in saved.vectors:
            self._rates = saved.vector("sample_rates", len(self._shifts))
        self.n_iter_ = saved.number("n_iter", int)
        self.validation_score_ = -saved.vectors["validation_loss"]

    def _calibrate_by_folds(
        self, rows: Labelled, splitter: Splitter, fit_again: Callable[[Labelled], BoostedTrees]
    ) -> None:
        """Shift any quantiles, and calibrate any intervals. `fit_again` takes other rows."""

        def model_of(train: Labelled) -> Model:
            boosted = fit_again(train)
            return replace(self._model, part=boosted.part, baseline=boosted.baseline + self._shifts)

        def scores_of(train: Labelled, held_out: Labelled) -> Array:
            return model_of(train).scores(held_out.values, self._n_threads)

        model: Any = self._model
        if needs_shifts(model.loss):
            self._shifts = quantile_shifts(rows, splitter, model.loss, scores_of)
            self._fitted = replace(model, baseline=model.baseline + self._shifts)
        if self._wants_intervals:
            self._calibrate_on_folds(rows, splitter.folds(rows, self._seed), model_of)

    @property
    @on_fitted
    def slopes_(self) -> dict[str, Any]:
        """Those of any linear model before the trees, by column."""
        line, schema = self._part.line, self._schema
        slopes = {}
        for column, own in zip(line.columns.tolist(), line.slopes, strict=True) if line else ():
            own = own * (DAY if column in schema.dates else 1)
            slopes[schema.name(column)] = own if len(own) > 1 else float(own[0])
        return slopes

    def _staged_scores(self, X: Any) -> Iterator[Array]:
        return staged_scores(self._model, self._read(X), self._n_threads)

    @on_fitted
    def apply(self, X: Any) -> Array:
        """Find the leaf that each row reaches in each tree.

        Returns
        -------
        array of shape (n_rows, n_rounds)
            The leaves' numbers. There is a third axis if a round has a tree for each class,
            quantile or target.
        """
        leaves = super().apply(X)
        if self._trees.n_outputs == 1:
            return leaves
        return leaves.reshape(len(leaves), -1, self._trees.n_outputs)

    @on_fitted
    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Predict each row after each round.

        Returns
        -------
        iterator of arrays
            What `predict` would give with that many rounds.
        """
        return map(self._model.link.predict, self._staged_scores(X))


class BoostedClassifier(ClassSettings, OddsClassifier, BoostedEstimator):
    """A boosted model that predicts classes."""

    def _choose_loss(self) -> Loss:
        if self.n_classes_ < 2:
            raise ValueError(f"y holds only one class, {self.classes_[0]}. Boosting needs two.")
        return losses.loss_of_classes(self.loss, self.n_classes_)

    @on_fitted
    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        """Give each row's raw score after each round.

        Returns
        -------
        iterator of arrays
            What `decision_function` would give with that many rounds.
        """
        stages = self._staged_scores(X)
        return (scores[:, 0] if self.n_classes_ == 2 else scores for scores in stages)

    @on_fitted
    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """Predict the probabilities after each round.

        Returns
        -------
        iterator of arrays
            What `predict_proba` would give with that many rounds.
        """
        return map(self._model.link.probabilities, self._staged_scores(X))


class BoostedRegressor(IntervalRegressor, BoostedEstimator):
    """A boosted model that predicts numbers."""

    def _idle_settings(self) -> dict[str, str]:
        return super()._idle_settings() | losses.idle_settings(self.loss)

    def _choose_loss(self) -> Loss:
        return losses.loss_of_numbers(self)

    def _scorer(self, y: Any, weights: Array) -> Callable[[Array], float]:
        score = super()._scorer(y, weights)
        return lambda predictions: score(self._model.link.central(predictions))


def staged_scores(model: Model, table: Any, n_threads: int) -> Iterator[Array]:
    """A boosted model's scores after each round."""
    assert isinstance(model.part, Boosted)
    scores = model.part.before_trees(table, model.first_scores(table))
    trees = model.part.trees
    for first in range(0, len(trees), trees.n_outputs):
        end = min(first + trees.n_outputs, len(trees))
        yield add_trees(trees, table, scores, n_threads, first, end).copy()
