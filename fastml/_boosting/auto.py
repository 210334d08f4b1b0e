"""Boosting that needs no settings."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.model_selection import check_cv

from fastml._base.estimator import fit_to
from fastml._boosting.base import BoostedClassifier, BoostedEstimator, BoostedRegressor
from fastml._boosting.plan import MAX_ROWS
from fastml._boosting.search.pairs import find_tests, search_rows
from fastml._boosting.search.styles import Chooser, enough_folds, list_styles
from fastml._boosting.search.trials import Budget, Fold, folds_within, learnable, random_folds
from fastml._boosting.training import Training
from fastml._core.settings import real_number, whole_number
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._data.source import Source
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._model.candidates import Groups, Tests, join_candidates

_FOLDS = 5
_STAGES = 5  # the search for tests, and then a trial and a fit of each style


class BaseAuto(BoostedEstimator):
    """What the two share."""

    pair_split = "difference"
    windows = None
    warm_start = False
    class_weight = None

    time_limit: float | None
    cv: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Choose the settings and tests, and boost. `X` and `y` are as for `TreeClassifier.fit`.

        `groups` labels the rows, for a `cv` such as `GroupKFold`.
        """
        return fit_to(self, Source(X, y, sample_weight), groups=groups)

    def _fit(self, source: Source, groups: Any) -> None:
        deadline = np.inf
        if self.time_limit is not None:
            deadline = time.monotonic() + real_number("time_limit", self.time_limit, 0, above=True)
        budget = Budget(self._n_threads, deadline)
        rows, schema, classes = self._read_training(source, max_rows=MAX_ROWS)
        self._start(schema, classes)
        self._objective.check_rows(rows)
        folds = self._folds(rows, groups)
        rows = rows.with_weight()
        folds = learnable(folds, rows.targets, self._loss)
        given = self._given_tests(schema)
        with closing(self._progress(_STAGES, "stage")) as progress:
            found = self._find(rows, schema, given, folds, budget.part(1 / 4))
            progress.update()
            tests = Tests(join_candidates(given.candidates, found.candidates), found.sums)
            styles = list_styles(self._objective, tests, len(rows), self._finds_tests)
            if folds:
                chooser = Chooser(rows, schema, enough_folds(folds), progress.update)
                model, self.settings_ = chooser.fit(styles, budget)
            else:  # nothing can be held out, so there is little but a baseline to learn
                training = Training(rows, schema, tests, styles[0].parameters, 0)
                training.add_round()
                model = training.result()
                self.settings_ = {"blend": []}
        self._found = found.candidates
        self._keep(model, [])
        self._remember(schema)

    def _idle_settings(self) -> dict[str, str]:
        return {
            name: need for name, need in super()._idle_settings().items() if name != "pair_split"
        }

    def _folds(self, rows: Labelled, groups: Any) -> list[Fold]:
        """Among the rows that have any weight."""
        with_weight = np.flatnonzero(rows.weights)
        if self.cv is None or isinstance(self.cv, Integral):
            if groups is not None:
                raise ValueError("groups labels the rows for a splitter. Pass cv=GroupKFold() too.")
            count = _FOLDS if self.cv is None else whole_number("cv", self.cv, 2)
            folds = random_folds(
                rows.targets[with_weight], min(count, len(with_weight)), self._seed
            )
            return folds if len(folds) > 1 else []
        numbers = np.arange(len(rows))
        splits = check_cv(self.cv).split(numbers[:, None], rows.targets, groups)
        folds = folds_within(
            [(numbers[train], numbers[held]) for train, held in splits], with_weight
        )
        if not folds:
            raise ValueError(
                "cv gives no fold with rows, of some weight, on both sides. A generator lasts for "
                "only one fit."
            )
        return folds

    def _find(
        self, rows: Labelled, schema: Schema, given: Tests, folds: list[Fold], budget: Budget
    ) -> Tests:
        if not self._finds_tests or rows.sparse:
            return Tests(given.candidates[:0], given.sums)
        sample: Array = search_rows(len(rows), self._n_classes)
        own_folds = None if self.cv is None else folds_within(folds[-3:], sample)
        return find_tests(
            rows[sample],
            schema,
            given,
            self._n_classes,
            budget,
            self._objective,
            own_folds,
            with_sums=True,
        )

    def _add_state(self, saved: Saved) -> None:
        super()._add_state(saved)
        saved.numbers["chosen"] = self.settings_
        if not isinstance(self.cv, Integral):
            saved.settings["cv"] = None

    def _take_state(self, saved: Saved) -> None:
        super()._take_state(saved)
        self.settings_ = saved.numbers["chosen"]
        require(type(self.settings_) is dict, "settings")


class AutoClassifier(BoostedClassifier, BaseAuto):
    """Boosting that chooses its own rounds, rate, size, penalties and tests, on training rows.

    Parameters
    ----------
    time_limit : float, optional
        Seconds. With none, the model depends only on `random_state`.
    cv : int, splitter or list of (train, held out) indices, optional
        By default, random folds. Give one for rows in time order or in groups.
    groups : "auto", list of lists of columns, or None
        Find pairs and sums; offer the differences within these groups; or do neither.
    loss, offset, exposure, monotonic_cst, interaction_cst, categorical_features, date_format
        As for `BoostingClassifier`.
    random_state, n_jobs
        Likewise.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    settings_ : dict
        The `blend` of styles that was chosen, and its `held_out_loss`.
    classes_, found_tests_, feature_importances_, test_importances_, n_iter_
    """

    def __init__(
        self,
        *,
        loss: str | Callable[..., Any] = "log_loss",
        offset: int | str | None = None,
        exposure: int | str | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        time_limit: float | None = None,
        cv: Any = None,
        groups: Groups = "auto",
        categorical_features: Any = None,
        date_format: str | dict[Any, str] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())


class AutoRegressor(BoostedRegressor, BaseAuto):
    """As `AutoClassifier`, for numbers. It takes the losses of `BoostingRegressor`."""

    def __init__(
        self,
        *,
        loss: str | Callable[..., Any] = "squared_error",
        quantile: float | Sequence[float] | None = None,
        power: float = 1.5,
        delta: float | None = None,
        offset: int | str | None = None,
        exposure: int | str | None = None,
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        time_limit: float | None = None,
        cv: Any = None,
        groups: Groups = "auto",
        categorical_features: Any = None,
        date_format: str | dict[Any, str] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())
