"""Linear regression as a scikit-learn estimator."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from fastml._base.intervals import IntervalRegressor
from fastml._base.settings import TableSettings, settings
from fastml._core import threads
from fastml._core.docstrings import documented
from fastml._core.settings import flag, one_of, read_level, real_number, whole_number
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._data.folds import FOLDS, make_folds, read_folds
from fastml._data.inputs import with_new_categories
from fastml._data.labelled import Labelled
from fastml._data.offset import Offset
from fastml._data.schema import Schema
from fastml._data.source import Source
from fastml._data.target_columns import read_weights
from fastml._linear.base import BaseLinear, equations_from
from fastml._linear.clusters import read_clusters, with_cluster_errors
from fastml._linear.descent import Descent
from fastml._linear.effective_rows import support_of
from fastml._linear.equation import Equation
from fastml._linear.errors import named
from fastml._linear.inference import Inference
from fastml._linear.likelihood import Likelihood
from fastml._linear.passes import Family
from fastml._linear.plan import TermPlan, make_plan
from fastml._linear.report import warn_of_collinear
from fastml._linear.shrinkage import shrink_least_squares
from fastml._linear.summary import solve
from fastml._linear.tally import Tally
from fastml._linear.terms import Terms
from fastml._model.losses import Loss, SquaredError, loss_of_numbers
from fastml.kernels.linalg.likelihood import LOG

_LOSSES = "squared_error", "poisson", "gamma", "tweedie"


class _Solved(NamedTuple):
    """Least squares for one target."""

    equation: Equation
    losses: Array | None = None  # after each step of descent
    tally: Tally | None = None  # of all the rows so far, for `partial_fit`


@settings
class LinearSettings:
    """How least squares is solved.

    Parameters
    ----------
    solver : {"exact", "gd"}
        Whether to solve exactly, or by gradient descent.
    l2 : float
        The ridge penalty on the squared coefficients, in the data's own units. It is the `alpha` of
        scikit-learn's `Ridge`.
    fit_intercept : bool
        Whether the equation has a constant term.
    standardize : bool
        Whether the solver works on columns of equal spread. That changes the result only if many
        sets of coefficients fit equally well: the smallest set is then chosen as measured on those
        columns.
    learning_rate : float
        For `solver="gd"`, the size of a step. None takes half the largest stable size.
    max_iter : int
        The most steps of `solver="gd"`, or of Newton's method, which never takes over 200.
    tol : float
        For `solver="gd"`, stop once the gradient has shrunk by this factor.
    n_jobs : int
        The number of threads. None and -1 use every core that the process may use.
    """

    solver: str = "exact"
    l2: float = 0.0
    fit_intercept: bool = True
    standardize: bool = True
    learning_rate: float | None = None
    max_iter: int = 10_000
    tol: float = 1e-9
    n_jobs: int | None = None


@settings
class LinkSettings:
    """What kind of quantity the target is.

    Parameters
    ----------
    loss : {"squared_error", "poisson", "gamma", "tweedie"}
        What the fit minimises. All but the first are generalised linear models with a log link:
        for counts, for positive amounts, and for amounts with many zeros.
    power : float
        For `loss="tweedie"`, the power of the mean that the variance follows: above 1, and up to 2.
    offset : str or int
        A column of X that is added to the raw score, and has no coefficient.
    exposure : str or int
        Under a log link, a column of X, such as years insured, that the prediction is in
        proportion to.
    """

    loss: str = "squared_error"
    power: float = 1.5
    offset: int | str | None = None
    exposure: int | str | None = None


@documented
@settings
class LinearRegressor(TableSettings, LinkSettings, LinearSettings, IntervalRegressor, BaseLinear):
    """Least squares, ridge, Poisson, gamma or Tweedie regression, with standard errors.

    It takes a raw table: categories, dates and missing values become terms of the equation.

    Attributes
    ----------
    coef_ : array of shape (n_terms,)
        The coefficient of each of the `terms_`, in the data's own units. Several targets each have
        a row.
    intercept_ : float
        The constant term, or an array with each target's.
    n_iter_ : int
        The steps that gradient descent or Newton's method took, or 1.
    loss_curve_ : array of shape (n_steps,)
        For `solver="gd"`, the penalised mean squared error after each step. With several targets,
        it is that of the one that took the most steps.

    Examples
    --------
    >>> import fastml
    >>> line = fastml.LinearRegressor().fit([[1], [2], [3], [4]], [3.1, 4.9, 7.1, 8.9])
    >>> line.coef_.round(2)
    array([1.96])
    >>> line.summary().terms
    ['x[0]', 'intercept']
    """

    def _settings(self) -> Descent:
        one_of("solver", self.solver, ("exact", "gd"))
        rate = self.learning_rate
        return Descent(
            rate=None if rate is None else real_number("learning_rate", rate, 0, above=True),
            steps=whole_number("max_iter", self.max_iter, 0),
            tol=real_number("tol", self.tol, 0),
            l2=real_number("l2", self.l2, 0),
            fit_intercept=flag("fit_intercept", self.fit_intercept),
            standardize=flag("standardize", self.standardize),
            n_threads=threads.count(self.n_jobs),
        )

    def _idle_settings(self) -> dict[str, str]:
        idle = {} if self.solver == "gd" else {"learning_rate": 'solver="gd"'}
        return idle if self.loss == "tweedie" else idle | {"power": 'loss="tweedie"'}

    def _choose_loss(self) -> Loss:
        if one_of("loss", self.loss, _LOSSES) == "squared_error":
            if self.exposure is not None:
                raise ValueError('exposure needs loss="poisson", "gamma" or "tweedie".')
        elif self.solver == "gd":
            raise ValueError(f'solver="gd" is for least squares, and not for loss={self.loss!r}.')
        return loss_of_numbers(self)

    def _fit(self, source: Source) -> None:
        descent, loss = self._settings(), self._choose_loss()
        rows, schema, target = self._read_with_texts(source, loss)
        self._keep_target(target)
        offset = Offset.read(self.offset, self.exposure, schema)
        groups = read_clusters(source, len(rows))
        is_plain = not source.cluster and source.sample_weight is None and groups is None
        is_plain = is_plain and not offset and self.interactions is None
        n_threads = rows.threads(descent.n_threads)
        is_linear = not loss.has_log_link
        terms = schema, descent.fit_intercept, self.interactions, offset, is_linear, n_threads
        fits: list[_Solved] = []
        likelihoods = []
        for own in rows.by_target() if target.is_several else [rows]:
            if loss.has_log_link:
                own.each(_check_targets, loss)
                plan, _ = make_plan(own, *terms)
                family = Family(LOG, power=loss.parameters[0])
                plan, likelihood, solution = self._fit_likelihood(own, plan, family, groups)
                likelihoods.append(likelihood)
                fits += map(_Solved, equations_from(plan, solution))
            elif is_plain and (fit := self._descend_on_rows(own, schema)):
                fits.append(fit)
            else:
                plan, tally = make_plan(own, *terms)
                fit = self._solve(plan, tally)
                equation = _reviewed(fit.equation, plan, own, groups, n_threads)
                fits.append(self._shrunk(fit._replace(equation=equation), plan))
        self._keep_solved(fits, loss, likelihoods)
        if self._wants_intervals:
            rows = read_folds(rows, groups, None)[0].with_weight()
            self._calibrate_on_folds(rows, make_folds(rows, FOLDS, 0))

    def _keep_solved(self, fits: list[_Solved], loss: Loss, likelihoods: list[Likelihood]) -> None:
        self._keep_equations([fit.equation for fit in fits], loss, likelihoods)
        self._tallies = tuple(fit.tally for fit in fits if fit.tally)
        self.__dict__.pop("loss_curve_", None)
        if curves := [fit.losses for fit in fits if fit.losses is not None]:
            self.loss_curve_ = max(curves, key=len)
            self.n_iter_ = len(self.loss_curve_)

    @available_if(lambda model: model.loss == "squared_error")
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add more rows. The model becomes what one `fit` to all the rows so far would give.

        It is for least squares with no offset, no interactions and no `intervals=True`.

        Returns
        -------
        self
            The fitted model.
        """
        with self._draft() as draft:
            draft._add_rows(Source(X, y, sample_weight))
            draft._reference = None  # which would be of the last rows alone
        return self

    def _add_rows(self, source: Source) -> None:
        n_threads = self._settings().n_threads
        self._choose_loss()
        is_calibrated = self.__sklearn_is_fitted__() and bool(self._fitted.spreads)
        if self.offset is not None or self.interactions or self._wants_intervals or is_calibrated:
            raise ValueError(
                "partial_fit is for least squares with no offset, no interactions and no "
                "calibration. Use fit, or fastml.dask.fit."
            )
        if not self.__sklearn_is_fitted__():
            if self.text_features:
                raise ValueError("Free text needs all the rows at once. Start with fit.")
            rows, schema, target = self._read_training(source, text_features=())
            self._keep_target(target)
            tallies = [Tally.of(own, schema, n_threads) for own in rows.by_target()]
            self._keep_tallies(tallies, schema)
            return
        if not self._tallies:
            raise ValueError(
                "This model keeps no summary of its earlier rows: it was loaded, or fitted by "
                "plain descent on the rows. Give every chunk to partial_fit of a new model."
            )
        schema = with_new_categories(source.X, self._schema)
        rows, _, target = self._read_training(source, schema=schema, target=self._target)
        if not target.equals(self._target):
            raise ValueError(f"partial_fit needs {self._target}, but y has {target}.")
        tallies = [
            tally.recoded(self._schema, schema) + Tally.of(own, schema, n_threads)
            for tally, own in zip(self._tallies, rows.by_target(), strict=True)
        ]
        self._keep_tallies(tallies, schema)

    def _keep_tallies(self, tallies: list[Tally], schema: Schema) -> None:
        has_intercept = self._settings().fit_intercept
        plans = [TermPlan.of(tally, schema, has_intercept) for tally in tallies]
        fits = map(self._shrunk, map(self._solve, plans, tallies), plans)
        self._keep_solved(list(fits), SquaredError(), [])

    def _shrunk(self, fit: _Solved, plan: TermPlan) -> _Solved:
        if not self._shrinks or self.solver == "gd":
            return fit
        equation = fit.equation
        solution = shrink_least_squares(plan, equation.known_inference, equation.support.copies)
        equation = replace(equation, coefficients=solution[:-1], intercept=float(solution[-1]))
        return fit._replace(equation=equation)

    def _descend_on_rows(self, rows: Labelled, schema: Schema) -> _Solved | None:
        """Fit with no summary, if that is faster and the table is plain."""
        descent = self._settings()
        is_plain = not (schema.categories or schema.dates)
        if not (self.solver == "gd" and is_plain and descent.prefers_rows(*rows.values.shape)):
            return None
        try:
            solution, losses = descent.on_rows(np.asarray(rows.values), rows.targets)
        except ValueError:
            if np.isfinite(rows.values).all():
                raise
            return None
        equation = Equation(schema, Terms.possible(schema), solution[:-1], float(solution[-1]))
        return _Solved(equation, losses)

    def _solve(self, plan: TermPlan, tally: Tally | None) -> _Solved:
        descent = self._settings()
        summary = plan.summary
        losses = None
        if self.solver == "gd":
            solution, losses = descent.on_summary(summary)
        else:
            solution = solve(summary, descent.l2, descent.fit_intercept, descent.standardize)
        inference = Inference(summary, solution, descent.fit_intercept, descent.l2 > 0)
        equation = replace(plan.equation, coefficients=solution[:-1], intercept=float(solution[-1]))
        return _Solved(replace(equation, inference=inference), losses, tally)

    def _scorer(self, y: Any, weights: Array) -> Callable[[Array], float]:
        """Under a log link, the share of the deviance that is explained, as in scikit-learn."""
        loss: Any = self._fitted.loss
        if not loss.has_log_link:
            return super()._scorer(y, weights)
        from sklearn.metrics import d2_tweedie_score  # which a fit need not wait for

        columns = self._target.split(self._target.read_more(y, len(weights)))
        score = partial(d2_tweedie_score, sample_weight=weights, power=loss.power)
        return lambda predictions: float(
            np.mean(list(map(score, columns, self._target.split(predictions))))
        )

    @on_fitted
    def predict_interval(
        self, X: Any, level: float = 0.95, *, sample_weight: Any = None
    ) -> tuple[Array, Array]:
        """Give the bounds within which each new row's target is likely to fall.

        Least squares takes its noise to be normal, and a missing value that training never met
        widens the interval by the spread of what its column adds. `intervals=True` or `calibrate`
        learns the widths from held-out rows instead, and a log link needs one of those.

        Parameters
        ----------
        level : float
            The chance that the target falls within the bounds.
        sample_weight : array of shape (n_rows,)
            For least squares with no calibration, the inverse of each new row's variance, on the
            scale of the training weights. None gives each row the mean of those.

        Returns
        -------
        lower, upper : arrays of shape (n_rows,)
            The bounds.
        """
        model, table = self._model, self._read(X)
        spreads = model.known_spreads
        if sample_weight is not None:
            if model.spreads:
                raise ValueError("sample_weight is for least squares with no calibration.")
            weights = read_weights(sample_weight, len(table))
            spreads = tuple(replace(each, weights=weights) for each in spreads)
        return model.bounds(table, read_level(level), self._n_threads, spreads)


def _check_targets(rows: Labelled, loss: Loss) -> None:
    loss.check(rows.targets)


def _reviewed(
    equation: Equation, plan: TermPlan, rows: Labelled, clusters: Array | None, n_threads: int
) -> Equation:
    """With all the rows at hand: warn of collinear terms, and take the pass for robust errors."""
    fit = equation.inference
    if fit is None or fit.is_ridge or fit.summary.n_rows <= len(fit.solution):
        return equation
    if len(collinear := np.flatnonzero(fit.is_collinear & equation.is_in_use)):
        warn_of_collinear(named(np.array(equation.names, object)[collinear].tolist()))
    if fit.obstacle:
        return equation
    support = support_of(rows, plan, fit.has_intercept, clusters, n_threads)
    equation = replace(equation, support=support)
    if clusters is not None:
        return with_cluster_errors(equation, plan, rows, clusters, n_threads)
    unit = fit.residual_error * math.sqrt(fit.summary.weight / fit.summary.n_rows)
    parts = rows.add_up(equation.scores, unit, n_threads) if 0 < unit < np.inf else []
    errors = fit.robust_errors(parts[0], unit) if parts else 0 * fit.solution
    return replace(equation, robust_errors=errors) if np.isfinite(errors).all() else equation
