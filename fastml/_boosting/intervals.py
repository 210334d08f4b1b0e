"""Prediction intervals, for forests, boosting and Auto."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from fastml._base.calibration import calibrate
from fastml._base.settings import settings
from fastml._base.trees import TreeEstimator
from fastml._core.settings import flag, read_level
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._data.folds import read_folds
from fastml._data.inputs import Checked
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._data.target_columns import read_weights
from fastml._io.model_file import Saved
from fastml._io.spreads import add_spreads, read_spreads
from fastml._model.losses import Tweedie
from fastml._model.model import Model
from fastml._model.spread import Spread


@settings
class IntervalSettings:
    """Whether a fit also learns how far off its predictions are.

    Parameters
    ----------
    intervals : bool
        Whether the fit also calibrates `predict_interval`, on rows that each prediction did not
        train on. A forest uses its out-of-bag rows. Boosting and Auto fit again on each fold, which
        takes about five times as long.
    """

    intervals: bool = False


class WithIntervals(IntervalSettings, TreeEstimator):
    """A regressor whose errors can be calibrated."""

    _spreads: tuple[Spread, ...] = ()  # for each target

    @property
    def _wants_intervals(self) -> bool:
        return flag("intervals", self.intervals)

    def _remember(self, schema: Schema) -> None:
        super()._remember(schema)
        self._spreads = ()

    def _calibrate(self, rows: Labelled, predictions: Array) -> None:
        """From rows that have some weight, and their one best guess for each target."""
        parts = zip(rows.by_target(), self._target.split(predictions), strict=True)
        loss = self._model().loss
        growth = loss.power / 2 if isinstance(loss, Tweedie) else 0.0
        self._spreads = tuple(
            calibrate(*part, self._schema, growth, self._n_threads) for part in parts
        )

    def _best_guesses(self, table: Any) -> Array:
        return self._model().link.central(self.predict(Checked(table, self._schema)))

    def _model(self) -> Model:
        return replace(super()._model(), spreads=self._spreads)

    def _add_state(self, saved: Saved) -> None:
        super()._add_state(saved)
        add_spreads(self._spreads, saved)

    @classmethod
    def _from_saved(cls, saved: Saved) -> Self:
        model = super()._from_saved(saved)
        model._spreads = read_spreads(saved)
        return model

    def calibrate(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Learn the widths of `predict_interval` from rows that the model did not train on.

        This replaces any earlier calibration, and leaves the predictions as they are.

        Returns
        -------
        self
            The same model.
        """
        table = self._read(X)
        if not len(table):
            raise ValueError("X has no rows to calibrate on.")
        targets = self._target.read_more(y, len(table))
        rows = Labelled(table, targets, read_weights(sample_weight, len(table)))
        rows = read_folds(rows, groups, None)[0].with_weight()
        with self._draft() as draft:
            draft._calibrate(rows, draft._best_guesses(rows.values))
        return self

    @on_fitted
    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[Array, Array]:
        """Give the bounds within which each new row's target is likely to fall.

        The model must have been fitted with `intervals=True`, or have had `calibrate` called.

        Parameters
        ----------
        level : float
            The chance that the target falls within the bounds, for rows like those of the
            calibration.

        Returns
        -------
        lower, upper : arrays of shape (n_rows,) or (n_rows, n_targets)
            The bounds. They need not be equally far from the prediction.
        """
        level = read_level(level)
        spreads = self._model().known_spreads
        table = self._read(X)
        parts = zip(spreads, self._target.split(self._best_guesses(table)), strict=True)
        bounds = [spread.bounds(table, own, level, self._n_threads) for spread, own in parts]
        lower, upper = np.stack(bounds, axis=-1) if self._target.is_several else bounds[0]
        return lower, upper
