"""Prediction intervals, for any regressor of a table."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from sklearn.base import clone

from fastml._base.beyond import find_margins
from fastml._base.calibration import calibrate, held_out_predictions
from fastml._base.settings import settings
from fastml._base.tasks import Regressor
from fastml._core.settings import flag, read_level
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._core.warn import quietly
from fastml._data.folds import Fold, read_folds
from fastml._data.inputs import Checked
from fastml._data.labelled import Labelled
from fastml._data.source import Source
from fastml._data.target_columns import read_weights
from fastml._model.losses import Tweedie
from fastml._model.model import Model
from fastml._model.profile import Profile


@settings
class IntervalRegressor(Regressor):
    """A regressor whose errors can be calibrated.

    Parameters
    ----------
    intervals : bool
        Whether the fit also calibrates `predict_interval`, on rows that each prediction did not
        train on. A forest uses its out-of-bag rows. The other models fit again on each fold, which
        takes about five times as long.
    """

    intervals: bool = False

    @property
    def _wants_intervals(self) -> bool:
        return flag("intervals", self.intervals)

    def _calibrate(
        self,
        rows: Labelled,
        predictions: Array,
        known: Labelled | None = None,
        training: Profile | None = None,
    ) -> None:
        """From rows that have some weight, and their one best guess for each target. Intervals
        widen beyond the `known` rows, if those are more, and beyond any of `training`."""
        model = self._fitted
        growth = model.loss.power / 2 if isinstance(model.loss, Tweedie) else 0.0
        parts = zip(rows.by_target(), self._target.split(predictions), strict=True)
        spreads = (calibrate(*part, model.schema, growth, self._n_threads) for part in parts)
        margins = find_margins(model, known or rows, training, self._n_threads)
        pairs = zip(spreads, margins, strict=True)
        self._fitted = replace(model, spreads=tuple(replace(s, margins=m) for s, m in pairs))

    def _fit_twin(self, rows: Labelled) -> Model:
        twin = clone(self).set_params(intervals=False)
        twin.cv = None  # whose folds are of all the rows
        with quietly():  # the fit to all the rows has said what holds of them
            twin._fit(Source(Checked(rows.values, self._schema), rows.targets, rows.weights))
        return twin._model

    def _calibrate_on_folds(
        self,
        rows: Labelled,
        folds: list[Fold],
        fit_again: Callable[[Labelled], Model] | None = None,
    ) -> None:
        """`fit_again` takes other rows. By default, a twin of this estimator does."""

        def predict(train: Labelled, held_out: Labelled) -> Array:
            model = (fit_again or self._fit_twin)(train)
            return model.best_guesses(held_out.values, self._n_threads)

        self._calibrate(*held_out_predictions(rows, folds, predict), rows)

    def calibrate(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Learn the widths of `predict_interval` from rows that the model did not train on.

        This replaces any earlier calibration, and leaves the predictions as they are.

        Returns
        -------
        self
            The same model.
        """
        self._require_fit()
        table = self._read_unseen(X)
        if not len(table):
            raise ValueError("X has no rows to calibrate on.")
        targets = self._target.read_more(y, len(table))
        rows = Labelled(table, targets, read_weights(sample_weight, len(table)))
        rows = read_folds(rows, groups, None)[0].with_weight()
        predictions = self._model.best_guesses(rows.values, self._n_threads)
        training = self._reference.columns if self._reference else None
        with self._draft() as draft:
            draft._calibrate(rows, predictions, training=training)
        return self

    @on_fitted
    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[Array, Array]:
        """Give the bounds within which each new row's target is likely to fall.

        The model must have been fitted with `intervals=True`, or have had `calibrate` called.
        Least squares needs neither.

        Parameters
        ----------
        level : float
            The chance that the target falls within the bounds, for rows like those of the
            calibration. The bounds move apart for a row beyond their range.

        Returns
        -------
        lower, upper : arrays of shape (n_rows,) or (n_rows, n_targets)
            The bounds. They need not be equally far from the prediction.
        """
        return self._model.bounds(self._read(X), read_level(level), self._n_threads)
