"""Boosting that needs no settings."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastml._base.objective import ClassLoss, RegressionLoss
from fastml._base.settings import RunSettings, TableSettings, settings
from fastml._booster.booster import BoostedTrees
from fastml._booster.plan import MAX_ROWS
from fastml._booster.several import joined
from fastml._booster.training import Training
from fastml._booster.trials import Budget, learnable
from fastml._boosting.base import BoostedClassifier, BoostedEstimator, BoostedRegressor
from fastml._boosting.quantile_shifts import needs_shifts
from fastml._boosting.settings import AutoSettings, ConstraintSettings
from fastml._boosting.styles import Chooser, enough_folds, list_styles
from fastml._boosting.trends import find_trends
from fastml._core.docstrings import documented
from fastml._core.settings import flag, one_of, real_number
from fastml._core.types import Array
from fastml._data.folds import Fold, folds_within
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._data.source import Source
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._pairs.search import find_tests, search_rows
from fastml._trees.candidates import Tests, join_candidates, merge_candidates
from fastml._trees.kinds import Reads
from fastml._trees.node_tests import reading

_STAGES = 5  # the search for tests, and then a trial and a fit of each style
_COST_OF_FOLDS = 4  # about how many times as long a fit takes if it is repeated on each


class _Chosen(NamedTuple):
    """The model of one target, an account of it, the tests that it found, and what chose it."""

    model: BoostedTrees
    settings: dict[str, Any]
    found: Array
    chooser: Chooser | None


class BaseAuto(RunSettings, TableSettings, ConstraintSettings, AutoSettings, BoostedEstimator):
    """What the two Auto estimators share.

    Attributes
    ----------
    settings_ : dict
        What was chosen, and its `held_out_loss`. The model's trees come from one or two runs of
        boosting, and `blend` lists each run's weight and settings. Among those, `l2_over_default`
        is the penalty as a multiple of `l2="auto"`, and `cuts_drawn` is the number of thresholds
        that a node draws for each feature, where 0 means all. With several targets, it holds
        such a dict under each one's name.
    """

    windows = None
    warm_start = False

    def _fit(self, source: Source) -> None:
        deadline = np.inf
        if self.time_limit is not None:
            deadline = time.monotonic() + real_number("time_limit", self.time_limit, 0, above=True)
        budget = Budget(self._n_threads, deadline)
        (rows, schema, target), splitter = self._read_related(source, max_rows=MAX_ROWS)
        self._start(schema, target)
        samples = flag("adaptive_sampling", self.adaptive_sampling)
        self._objective = replace(self._objective, samples=samples)
        self._objective.check_rows(rows)
        rows = rows.with_weight()
        parts = rows.by_target()
        folds = splitter.folds(rows, self._seed)
        cost = _COST_OF_FOLDS if self._wants_intervals or needs_shifts(self._objective.loss) else 1
        chosen = []
        with closing(self._progress(_STAGES * len(parts), "stage")) as progress:
            for index, part in enumerate(parts):
                share = 1 / cost / (len(parts) - index)
                own = part, schema, folds, splitter.given, budget.part(share)
                chosen.append(self._choose(*own, progress.update))
        self._keep_chosen(schema, chosen)
        if folds or self._wants_intervals:
            self._calibrate_by_folds(rows, splitter, partial(self._fit_again, chosen))

    def _choose(
        self,
        rows: Labelled,
        schema: Schema,
        folds: list[Fold],
        given_folds: Sequence[Fold],
        budget: Budget,
        tick: Callable[[], Any],
    ) -> _Chosen:
        """For one target."""
        folds = learnable(folds, rows.targets, self._objective.loss)
        given = self._given_tests(schema)
        found = self._find(rows, schema, given, given_folds, budget.part(1 / 4))
        tick()
        tests = Tests(join_candidates(given.candidates, found.candidates), found.sums)
        objective = replace(self._objective, lined=self._choose_line(rows, schema, tests, budget))
        styles = list_styles(objective, tests, len(rows), self._finds_tests)
        if folds:
            chooser = Chooser(rows, schema, enough_folds(folds), tick)
            return _Chosen(*chooser.fit(styles, budget), found.candidates, chooser)
        training = Training(rows, schema, tests, styles[0].parameters, 0)
        training.add_round()  # nothing can be held out, so there is little but a baseline to learn
        return _Chosen(training.result(), {"blend": []}, found.candidates, None)

    def _choose_line(
        self, rows: Labelled, schema: Schema, tests: Tests, budget: Budget
    ) -> tuple[int, ...]:
        if not isinstance(self.linear, str):
            return self._lined(rows, schema) if flag("linear", self.linear) else ()
        one_of("linear", self.linear, ("auto",))
        if callable(self.loss):
            return ()
        return find_trends(rows, schema, tests, self._objective, budget.part(1 / 8))

    def _keep_chosen(self, schema: Schema, chosen: list[_Chosen]) -> None:
        model, self.settings_, self._found, _ = chosen[0]
        if self._target.is_several:
            model = joined([each.model for each in chosen])
            self.settings_ = dict(
                zip(self._target.names, (each.settings for each in chosen), strict=True)
            )
            pairs = [each.found[reading(each.found, Reads.PAIR)] for each in chosen]
            self._found = merge_candidates(pairs)
        self._keep_rounds(schema, model, [])

    def _fit_again(self, chosen: list[_Chosen], rows: Labelled) -> BoostedTrees:
        models = []
        for part, each in zip(rows.by_target(), chosen, strict=True):
            if each.chooser is None:
                raise ValueError("intervals=True needs folds whose targets are not all zero.")
            models.append(each.chooser.fit_again(part, Budget(self._n_threads)))
        return joined(models) if self._target.is_several else models[0]

    def _find(
        self, rows: Labelled, schema: Schema, given: Tests, folds: Sequence[Fold], budget: Budget
    ) -> Tests:
        if not self._finds_tests or rows.sparse:
            return Tests(given.candidates[:0], given.sums)
        n_classes = self._objective.loss.n_classes
        sample: Array = search_rows(len(rows), n_classes)
        own_folds = folds_within(folds, sample)
        task = rows[sample], schema, given, n_classes
        return find_tests(*task, budget, self._objective, own_folds, with_sums=True)

    def _write_extras(self, saved: Saved) -> None:
        super()._write_extras(saved)
        saved.numbers["chosen"] = self.settings_

    def _read_extras(self, saved: Saved) -> None:
        super()._read_extras(saved)
        self.settings_ = saved.numbers["chosen"]
        require(type(self.settings_) is dict, "settings")


@documented
@settings
class AutoClassifier(BoostedClassifier, BaseAuto, ClassLoss):
    """A boosted model that predicts classes, and needs no tuning.

    It chooses its rounds, learning rate, tree size, penalties and tests by cross-validation on the
    training rows. The result is one ordinary boosted model.

    Examples
    --------
    >>> import fastml
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = fastml.AutoClassifier(random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """


@documented
@settings
class AutoRegressor(BoostedRegressor, BaseAuto, RegressionLoss):
    """A boosted model that predicts numbers, and needs no tuning.

    It chooses its rounds, learning rate, tree size, penalties and tests by cross-validation on the
    training rows. The result is one ordinary boosted model.

    Examples
    --------
    >>> import fastml
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> model = fastml.AutoRegressor(random_state=0).fit(X[:800], y[:800])
    >>> model.score(X[800:], y[800:]) > 0.95
    True
    """
