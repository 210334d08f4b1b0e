"""The classifier and the regressor of whole series."""

from contextlib import closing
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.utils import Tags

from fastml._base.predictor import Predictor, fit_to
from fastml._base.settings import ClassSettings, FoldSettings, settings
from fastml._base.tasks import Classifier, OddsClassifier, Regressor
from fastml._core.docstrings import documented
from fastml._core.peers import with_hints
from fastml._core.progress import progress_bar
from fastml._core.scales import tame_weights
from fastml._core.types import Array
from fastml._data.copies import mean_group_size
from fastml._data.folds import group_numbers, read_folds
from fastml._data.labelled import Labelled
from fastml._data.source import Source
from fastml._data.target import Target
from fastml._data.target_columns import read_weights
from fastml._model.losses import Loss, SquaredError, loss_of_classes
from fastml._model.model import Model
from fastml._series.inputs import Series, read_series
from fastml._series.part import SlidingTrees
from fastml._series.ridge import Ridge, deal_blocks, fit_ridge
from fastml._series.settings import SeriesSettings

MAX_CLASSES = 1000
_SHARPEST = 6  # the logarithm of the most that the scores are multiplied by
_EVIDENCE = 1  # standard errors, by which a regressor must beat a constant


class BaseSeries(FoldSettings, SeriesSettings, Predictor):
    """Random trees that slide along each series, under a ridge regression."""

    _part_class = SlidingTrees

    def _goals(self, coded: Array, weights: Array) -> tuple[Array, Array]:
        """What the ridge is to predict, as cases x outputs; and the weights to do so with."""
        raise NotImplementedError

    def _finish(self, ridge: Ridge, left_out: Array, goals: Array, cases: Labelled) -> Ridge:
        """The final model, given some cases' scores from fits that left each of them out."""
        raise NotImplementedError

    @with_hints
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Learn from whole series.

        Parameters
        ----------
        X : series
            An array of cases x time or of cases x channels x time; a list of arrays of unequal
            lengths, each of time or of channels x time; or a table with a row for each series. NaN
            at the end of a series is padding, and elsewhere it is a missing value.
        y : array
            Each case's class or number.

        Returns
        -------
        self
            The fitted model.
        """
        return fit_to(self, Source(X, y, sample_weight, groups))

    def _fit(self, source: Source) -> None:
        series, schema = read_series(source.X, type(self).__name__)
        target, coded = Target.read(source.y, len(series), isinstance(self, Classifier))
        self._keep_target(target)
        given = tame_weights(read_weights(source.sample_weight, len(series)))
        goals, weights = self._goals(coded, given)
        kept = np.flatnonzero(weights)
        slider = self._draw(series if len(kept) == len(series) else series[kept])
        cases, splitter = read_folds(
            Labelled(series.outline(), coded, weights), source.groups, self.cv
        )
        cases, goals = cases[kept], goals[kept]
        blocks = deal_blocks(cases)
        n_blocks = len(blocks)
        n_threads = self._n_threads
        with closing(
            progress_bar(self.verbose, "Fitting", n_blocks + (n_blocks > 1), "block")
        ) as bar:

            def features_of(block: Array) -> Array:
                bar.update()
                return slider.features(series[kept[block]], n_threads)

            ridge, left_out = fit_ridge(
                features_of, goals, cases, splitter.given, blocks, n_threads
            )
        is_scored = ~np.isnan(left_out[:, 0])
        scored = blocks[0][is_scored]
        ridge = self._finish(ridge, left_out[is_scored], goals[scored], cases[scored])
        loss: Loss = SquaredError()
        if target.has_classes:
            loss = loss_of_classes("log_loss", self.n_classes_)
        self._keep(Model(schema, target, SlidingTrees(slider, ridge), loss))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.three_d_array = True
        return tags

    def _read(self, X: Any) -> Series:
        return read_series(X, type(self).__name__, self._schema)[0]


def _sharpness(scores: Array, goals: Array, cases: Labelled) -> float:
    """The factor at which the softmax of some scores fits best. As in Platt's scaling, the goals
    are softened by one case's worth, lest scores that are always right become certainties."""
    n_cases = len(goals) / mean_group_size(cases.groups)
    goals = (goals * n_cases + 1 / goals.shape[1]) / (n_cases + 1)

    def loss(logarithm: float) -> float:
        fits = goals * log_softmax(scores * np.exp(logarithm), axis=1)
        return -float(np.average(fits.sum(axis=1), weights=cases.weights))

    return float(
        np.exp(minimize_scalar(loss, bounds=(-_SHARPEST / 2, _SHARPEST), method="bounded").x)
    )


@documented
@settings
class SeriesClassifier(ClassSettings, OddsClassifier, BaseSeries):
    """A model that predicts the class of a whole series, wherever in it the evidence lies.

    Small random trees that compare smoothed values slide along the series, and a ridge regression
    reads how often each leaf is reached. It needs no tuning, and its probabilities are calibrated.

    Examples
    --------
    >>> import fastml
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(60, 80))
    >>> X[::2] = X[::2].cumsum(axis=1)
    >>> y = ["walk", "noise"] * 30
    >>> fastml.SeriesClassifier(random_state=0).fit(X[:40], y[:40]).score(X[40:], y[40:])
    1.0
    """

    def _goals(self, coded: Array, weights: Array) -> tuple[Array, Array]:
        if self.n_classes_ > MAX_CLASSES:
            raise ValueError(
                f"y has {self.n_classes_:,} classes, and the limit is {MAX_CLASSES:,}. To predict "
                "a quantity, use SeriesRegressor."
            )
        totals = np.bincount(coded, weights)
        weights = weights * self._class_factors(self._target, 0, totals)[coded]
        if len(present := np.unique(coded[weights > 0])) < 2:
            raise ValueError(
                f"y holds only one class of any weight, {self.classes_[present]}. A classifier "
                "needs two."
            )
        # A ridge that nearly fits every case is hardly moved by their weights. So each class's mean
        # weight is taken out of them, and goes into its odds at the end.
        counts = np.bincount(coded, weights > 0, self.n_classes_)
        means = np.bincount(coded, weights, self.n_classes_) / np.maximum(counts, 1)
        self._class_odds = np.maximum(means / means.max(), np.finfo(float).tiny)
        return self._target.as_columns(coded), weights / means.max() / self._class_odds[coded]

    def _finish(self, ridge: Ridge, left_out: Array, goals: Array, cases: Labelled) -> Ridge:
        ridge = ridge.times(_sharpness(left_out, goals, cases))
        ridge = Ridge(ridge.means, ridge.weights, ridge.intercepts + np.log(self._class_odds))
        del self._class_odds
        if self.n_classes_ > 2:
            return ridge
        return Ridge(ridge.means, np.diff(ridge.weights), np.diff(ridge.intercepts))


@documented
@settings
class SeriesRegressor(Regressor, BaseSeries):
    """A model that predicts a number from a whole series.

    It has the features of `SeriesClassifier`. If leaving cases out shows no clear gain from them,
    it predicts the mean.

    Examples
    --------
    >>> import fastml
    >>> import numpy as np
    >>> speeds = np.random.default_rng(0).uniform(0.2, 1, 60)
    >>> X = np.sin(speeds[:, None] * np.arange(80))
    >>> model = fastml.SeriesRegressor(random_state=0).fit(X[:40], speeds[:40])
    >>> model.score(X[40:], speeds[40:]) > 0.95
    True
    """

    def _goals(self, coded: Array, weights: Array) -> tuple[Array, Array]:
        """They are centred and scaled, since the products are in float32."""
        centre = coded[weights.argmax()]
        halves = np.where(weights > 0, coded / 2 - centre / 2, 0)
        self._goal_units = centre, np.abs(halves).max() or 1.0
        return halves[:, None] / self._goal_units[1], weights

    def _finish(self, ridge: Ridge, left_out: Array, goals: Array, cases: Labelled) -> Ridge:
        weights = cases.weights
        mean = np.average(goals[:, 0], weights=weights)
        others_share = np.maximum(1 - weights / weights.sum(), 1e-12)
        savings = weights * (
            ((goals[:, 0] - mean) / others_share) ** 2 - (goals - left_out)[:, 0] ** 2
        )
        savings = np.bincount(group_numbers(cases.groups, len(cases)), savings)
        if savings.sum() <= _EVIDENCE * savings.std() * np.sqrt(len(savings)):
            ridge = Ridge(ridge.means, 0 * ridge.weights, ridge.intercepts)
        centre, half_unit = self._goal_units
        del self._goal_units
        ridge = ridge.times(half_unit).times(2)
        return Ridge(ridge.means, ridge.weights, ridge.intercepts + centre)
