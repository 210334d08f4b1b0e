"""The two additive estimators."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils import check_random_state

from fastml._additive.axes import Test
from fastml._additive.fit import Wanted, fit_terms
from fastml._additive.folds import Folds
from fastml._additive.part import TermSum
from fastml._additive.wording import terms_table
from fastml._base.classes import refuse_many_classes
from fastml._base.intervals import IntervalRegressor
from fastml._base.objective import ObjectiveSettings, RegressionLoss, check_objective
from fastml._base.related import FoldedPredictor
from fastml._base.settings import ClassSettings, RunSettings, TableSettings, settings
from fastml._base.tasks import OddsClassifier
from fastml._booster.parameters import Parameters
from fastml._core.docstrings import documented
from fastml._core.settings import one_of, whole_number
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._data.offset import Offset
from fastml._data.schema import Schema
from fastml._data.source import Source
from fastml._model import losses
from fastml._model.constraints import Constraints
from fastml._model.losses import Loss
from fastml._model.model import Model
from fastml._trees.candidates import Groups, list_candidates, listed_columns
from fastml._trees.kinds import PAIR_KINDS, Reads
from fastml._trees.node_tests import reading
from fastml.kernels.splits.kinds import CATEGORY, COLUMN

_PAIRS_PER_COLUMN = 5
_MOST_AUTO_PAIRS = 300
_MOST_AUTO_GRIDS = 2500  # pairs x outputs, each of which takes about 0.4 MB during the fit
_MOST_GRIDS = 10_000
_MOST_SCORES = 2**27  # rows x outputs, each of which takes about 100 bytes


@settings
class AdditiveSettings:
    """Which terms of two columns there are.

    Parameters
    ----------
    pairs : "auto", int, or list of pairs of columns
        A pair has a grid of effects. "auto" finds as many as held-out rows support, and a number
        finds at most so many. 0 leaves only single columns, and a list gives just those pairs.
    groups : "auto", list of lists of columns, or None
        With "auto", the search for pairs also tries curves of the difference of two like columns,
        and of ratios. Lists offer the pairs within each of them instead, whatever `pairs` is. None
        offers no such curve.
    pair_split : {"difference", "compare", "ratio", "product"}
        Whether the curve of a pair from a list of `groups` is of ``a - b``, ``a <= b``, ``a / b``
        or ``a * b``.
    cv : int, splitter, or list of (train, held-out) indices
        The folds that decide when the fit stops. None means eight random ones, whose models are
        averaged. Otherwise the last seven count, and the model trains on all the rows. For rows in
        time order, give `TimeSeriesSplit()`. A splitter is not saved.
    """

    pairs: Any = "auto"
    groups: Groups = "auto"
    pair_split: str = "difference"


def _is_auto(setting: Any) -> bool:
    return isinstance(setting, str) and setting == "auto"


def _given_grids(
    pairs: Any, singles: list[Test], schema: Schema, objective: Parameters
) -> list[tuple[int, int]]:
    """Each as two indices among the singles."""
    index_of = {test[1]: i for i, test in enumerate(singles) if test[0] in (COLUMN, CATEGORY)}
    grids = {}
    for number, pair in enumerate(listed_columns("pairs", pairs, 2)):
        columns = schema.find(pair, "pairs")
        if len(columns) != 2 or columns[0] == columns[1]:
            raise ValueError(f"pairs[{number}] is {pair!r}, but must be two different columns.")
        for column in columns:
            if column not in index_of:
                raise ValueError(
                    f"pairs[{number}] lists {schema.label(column)}, which is the exposure or is "
                    "left out."
                )
            if objective.constraints and objective.constraints.signs[column]:
                raise ValueError(
                    f"pairs[{number}] lists {schema.label(column)}, and a grid could undo its "
                    "monotonic_cst. Drop one or the other."
                )
        grids[frozenset(columns)] = index_of[columns[0]], index_of[columns[1]]
    whole_number("The number of pairs", len(grids), 0, _MOST_GRIDS // objective.loss.n_outputs)
    return list(grids.values())


class BaseAdditive(
    RunSettings, TableSettings, ObjectiveSettings, AdditiveSettings, FoldedPredictor
):
    """A baseline, and terms whose effects are added to it.

    Attributes
    ----------
    intercept_ : float or array
        The baseline, to which the terms' effects are added. Several outputs each have their own.
    term_importances_ : dict
        For each term, largest first, how far it moves a training row's raw score on average.
    feature_importances_ : array of shape (n_features,)
        Each column's share of those. A pair's is divided between its two columns.
    """

    _part_class = TermSum

    def _choose_loss(self) -> Loss:
        raise NotImplementedError

    def _idle_settings(self) -> dict[str, str]:
        is_idle = _is_auto(self.groups) or not listed_columns("groups", self.groups, 2)
        return {"pair_split": "a list of groups"} if is_idle else {}

    def _wanted(self, schema: Schema, objective: Parameters) -> Wanted:
        groups: Any = None if _is_auto(self.groups) else self.groups
        pair_split = one_of("pair_split", self.pair_split, PAIR_KINDS)
        candidates, sums = list_candidates(schema, groups, pair_split, None)
        is_kept = ~np.isin(candidates["first"], list(schema.left_out))
        candidates = candidates[is_kept & objective.permits(candidates, sums)]
        tests = candidates[["kind", "first", "second"]]
        is_pair = reading(candidates, Reads.PAIR)
        singles, given = tests[~is_pair].tolist(), tests[is_pair].tolist()
        n_usual = min(_PAIRS_PER_COLUMN * len(singles), _MOST_AUTO_PAIRS)
        n_usual = min(n_usual, _MOST_AUTO_GRIDS // objective.loss.n_outputs)
        if _is_auto(self.pairs):
            return Wanted(singles, [], None if _is_auto(self.groups) else given, True, n_usual)
        if not isinstance(self.pairs, Integral):
            if isinstance(self.pairs, str | float) or self.pairs is None:
                raise ValueError(
                    f'pairs must be "auto", a number or a list of pairs, not {self.pairs!r}.'
                )
            grids = _given_grids(self.pairs, singles, schema, objective)
            return Wanted(singles, grids, given, False, n_usual if given else 0)
        if count := whole_number("pairs", self.pairs, 0, _MOST_GRIDS // objective.loss.n_outputs):
            return Wanted(singles, [], None if _is_auto(self.groups) else given, True, count)
        return Wanted(singles, [], given, False, n_usual if given else 0)

    def _fit(self, source: Source) -> None:
        data, splitter = self._read_related(source)
        schema = data.schema
        self._keep_target(data.target)
        loss = self._choose_loss()
        offset = Offset.read(self.offset, self.exposure, schema)
        objective = Parameters(loss, offset, Constraints.read(self.monotonic_cst, None, schema))
        check_objective(objective, schema)
        objective.check_rows(data.rows)
        rows = data.rows.with_weight()
        if len(rows) * loss.n_outputs > _MOST_SCORES:
            raise ValueError(
                f"X has {len(rows):,} rows with {loss.n_outputs:,} score(s) each, and the limit on "
                f"their product is {_MOST_SCORES:,}. Fit on a sample."
            )
        wanted = self._wanted(schema, objective)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        if self.cv is None:
            folds = Folds.drawn(rows, seed)
        else:
            has_groups = rows.groups is not None and not rows.in_time_order
            folds = Folds.given(len(rows), splitter.folds(rows, seed), has_groups)
        fitted = fit_terms(rows, schema, objective, wanted, folds, self._n_threads)
        self._keep(Model(schema, data.target, fitted.part, loss, fitted.baseline, offset))
        if self._wants_intervals:
            if not folds.is_held.any():
                raise ValueError("intervals=True needs rows to hold out, and X has one group.")
            link = self._model.link
            guesses = link.central(link.predict(fitted.held_out_scores[folds.is_held]))
            self._calibrate(rows[folds.is_held], guesses)

    @property
    def _part(self) -> Any:
        return self._fitted.part

    @on_fitted
    def terms(self) -> pa.Table:
        """List every bin of every term. A row's raw score is `intercept_` plus its bins' effects.

        Returns
        -------
        pyarrow.Table
            A row for each bin, with its `term`, its `bin` in words, its `effect`, the `spread` of
            that over the folds, and its training `rows`. A range holds the numbers above `low`, up
            to `high`. `bin_2`, `low_2` and `high_2` are for the second column of a grid. With
            several classes or quantiles, each `output` has a row of its own.
        """
        return terms_table(self._part.terms, self._schema, self._model.link.outputs)

    @property
    @on_fitted
    def intercept_(self) -> Any:
        """The raw score before any term."""
        baseline: Any = self._model.baseline
        return baseline.copy() if len(baseline) > 1 else float(baseline[0])

    @property
    @on_fitted
    def term_importances_(self) -> dict[str, float]:
        """Each term's mean absolute effect, largest first."""
        return self._part.importances(self._schema)

    @property
    @on_fitted
    def feature_importances_(self) -> Array:
        """Each column's share of the terms' importances."""
        shares = np.zeros(self.n_features_in_)
        for term in self._part.terms:
            shares[term.columns] += term.importance / len(term.columns)
        return shares / (shares.sum() or 1)


@documented
@settings
class AdditiveClassifier(ClassSettings, OddsClassifier, BaseAdditive):
    """A model of classes that is a sum of curves, one for each column, and of grids for some pairs.

    It is a generalised additive model, like InterpretML's EBM. `terms()` lists all of it, and
    `fastml.plot.terms` draws it. The effects are in log-odds.

    Parameters
    ----------
    loss : "log_loss"
        What the fit minimises.

    Examples
    --------
    >>> import fastml
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = fastml.AdditiveClassifier(random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    loss: str = "log_loss"

    def _class_factors(self, target: Any, column: int, totals: Array, *table: Any) -> Array:
        n_rows, schema = table
        refuse_many_classes(target.n_outputs, n_rows, 100 * n_rows, schema)
        return super()._class_factors(target, column, totals)

    def _choose_loss(self) -> Loss:
        if self.n_classes_ < 2:
            raise ValueError(f"y holds only one class, {self.classes_[0]}. The model needs two.")
        return losses.loss_of_classes(one_of("loss", self.loss, ["log_loss"]), self.n_classes_)


@documented
@settings
class AdditiveRegressor(IntervalRegressor, BaseAdditive, RegressionLoss):
    """A model of numbers that is a sum of curves, one for each column, and of grids for some pairs.

    It is a generalised additive model, like InterpretML's EBM. `terms()` lists all of it, and
    `fastml.plot.terms` draws it.

    Parameters
    ----------
    loss : str
        What the fit minimises: "squared_error", "absolute_error", "huber" or "quantile"; or, for
        counts and amounts, with a log link, "poisson", "gamma" or "tweedie".
    intervals : bool
        Whether the fit also calibrates `predict_interval`, on the rows that its folds hold out.

    Examples
    --------
    >>> import fastml
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(2000, noise=0.5, random_state=0)
    >>> model = fastml.AdditiveRegressor(pairs=1, random_state=0).fit(X, y)
    >>> [name for name in model.term_importances_ if "&" in name]
    ['x[0] & x[1]']
    """

    def _idle_settings(self) -> dict[str, str]:
        return super()._idle_settings() | losses.idle_settings(self.loss)

    def _choose_loss(self) -> Loss:
        if callable(self.loss):
            raise ValueError("An additive model cannot take a function as its loss. Boosting can.")
        return losses.loss_of_numbers(self)

    def _scorer(self, y: Any, weights: Array) -> Callable[[Array], float]:
        score = super()._scorer(y, weights)
        return lambda predictions: score(self._model.link.central(predictions))
