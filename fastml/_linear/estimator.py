"""Linear regression as a scikit-learn estimator."""

import math
from dataclasses import KW_ONLY, replace
from typing import Any, NamedTuple, Self

import numpy as np

from fastml._base.estimator import Estimator, Regressor
from fastml._base.settings import TableSettings, settings
from fastml._core import threads
from fastml._core.docstrings import documented
from fastml._core.settings import flag, one_of, read_level, real_number, whole_number
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.inputs import dense, with_new_categories
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._data.source import Source
from fastml._data.targets import read_weights
from fastml._io.model_file import Saved
from fastml._linear.descent import Descent
from fastml._linear.equation import Equation
from fastml._linear.file import add_equations, read_equations
from fastml._linear.inference import Inference
from fastml._linear.report import named, report_of
from fastml._linear.rounding import without_rounding
from fastml._linear.summary import solve
from fastml._linear.tally import Tally
from fastml._linear.terms import Terms
from fastml._model.explain.explanation import Explanation
from fastml._model.links import Link, for_target
from fastml._model.model import Model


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
        For `solver="gd"`, the most steps.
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
    _: KW_ONLY


class _Fit(NamedTuple):
    """That of one target."""

    equation: Equation
    losses: Array | None = None  # after each step of descent
    tally: Tally | None = None  # of all the rows so far, for `partial_fit`


class _Fitted(Estimator):
    """What a fit keeps. These are apart from the settings, which make the constructor."""

    _fits: list[_Fit]  # for each target


@documented
@settings
class LinearRegressor(TableSettings, LinearSettings, Regressor, _Fitted):
    """Least squares or ridge regression, with standard errors and prediction intervals.

    It takes a raw table: categories, dates and missing values become terms of the equation.

    Attributes
    ----------
    coef_ : array of shape (n_terms,)
        The coefficient of each of the `terms_`, in the data's own units. Several targets each have
        a row.
    intercept_ : float
        The constant term, or an array with each target's.
    terms_ : list of str
        The name of each term: a column of numbers or dates, a mark for its missing values, or one
        of a column's categories other than the first.
    feature_importances_ : array of shape (n_features,)
        Each column's share of the spread that the columns add to the predictions. Give `RFE` or
        `SelectFromModel` `importance_getter="feature_importances_"` if X has missing values or
        categories.
    n_iter_ : int
        The steps that gradient descent took, or 1.
    loss_curve_ : array of shape (n_iter_,)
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
        return {} if self.solver == "gd" else {"learning_rate": 'solver="gd"'}

    def _usable(self, values: Any) -> Array:
        return dense(values).astype(np.float64, copy=False)

    def _fit(self, source: Source) -> None:
        n_threads = self._settings().n_threads
        rows, schema, target = source.read(self._input_rules(is_linear=True))
        is_plain = isinstance(source, Source) and source.sample_weight is None
        fits = []
        for own in rows.by_target() if target.is_several else [rows]:
            fit = self._descend_on_rows(own, schema) if is_plain else None
            if fit is None:
                (tally,) = own.add_up(_tally, schema, own.threads(n_threads))
                fit = self._solve(tally, schema)
                fit = fit._replace(equation=_reviewed(fit.equation, own, own.threads(n_threads)))
            fits.append(fit)
        self._keep_target(target)
        self._keep(fits)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add more rows. The model becomes what one `fit` to all the rows so far would give.

        Returns
        -------
        self
            The fitted model.
        """
        with self._draft() as draft:
            draft._add_rows(Source(X, y, sample_weight))
        return self

    def _add_rows(self, source: Source) -> None:
        n_threads = self._settings().n_threads
        if not self.__sklearn_is_fitted__():
            rows, schema, target = source.read(self._input_rules(is_linear=True))
            self._keep_target(target)
            self._keep(
                [self._solve(Tally.of(own, schema, n_threads), schema) for own in rows.by_target()]
            )
            return
        earlier = [fit.tally for fit in self._fits if fit.tally]
        if not earlier:
            raise ValueError(
                "This model keeps no summary of its earlier rows: it was loaded, or fitted by "
                "plain descent on the rows. Give every chunk to partial_fit of a new model."
            )
        schema = with_new_categories(source.X, self._schema)
        rows, _, target = source.read(
            self._input_rules(is_linear=True, schema=schema, target=self._target)
        )
        if not target.equals(self._target):
            raise ValueError(f"partial_fit needs {self._target}, but y has {target}.")
        fits = []
        for tally, own in zip(earlier, rows.by_target(), strict=True):
            more = Tally.of(own, schema, n_threads)
            fits.append(self._solve(tally.recoded(self._schema, schema) + more, schema))
        self._keep(fits)

    def _descend_on_rows(self, rows: Labelled, schema: Schema) -> _Fit | None:
        """Fit with no summary, if that is faster and the table is plain."""
        descent = self._settings()
        is_plain = not (schema.categories or schema.dates)
        if not (self.solver == "gd" and is_plain and descent.prefers_rows(*rows.values.shape)):
            return None
        try:
            solution, losses = descent.on_rows(rows.values, rows.targets)
        except ValueError:
            if np.isfinite(rows.values).all():
                raise
            return None
        equation = Equation(schema, Terms.possible(schema), solution[:-1], float(solution[-1]))
        return _Fit(equation, losses)

    def _solve(self, tally: Tally, schema: Schema) -> _Fit:
        descent = self._settings()
        fitted = tally.identified(descent.fit_intercept)
        precisions = fitted.terms.precisions(schema)
        summary = without_rounding(fitted.summary, descent.fit_intercept, precisions)
        losses = None
        if self.solver == "gd":
            solution, losses = descent.on_summary(summary)
        else:
            solution = solve(summary, descent.l2, descent.fit_intercept, descent.standardize)
        inference = Inference(summary, solution, descent.fit_intercept, descent.l2 > 0)
        means = summary.means[:-1]
        equation = Equation(
            schema, fitted.terms, solution[:-1], float(solution[-1]), means, inference
        )
        return _Fit(replace(equation, absent=tally.absent), losses, tally)

    def _keep(self, fits: list[_Fit]) -> None:
        self._fits = fits
        self.coef_: Any = np.array([fit.equation.coefficients for fit in fits])
        self.intercept_: Any = np.array([fit.equation.intercept for fit in fits])
        if len(fits) == 1:
            self.coef_, self.intercept_ = self.coef_[0], fits[0].equation.intercept
        curves = [fit.losses for fit in fits if fit.losses is not None]
        self.n_iter_ = max(map(len, curves), default=1)
        self.__dict__.pop("loss_curve_", None)
        if curves:
            self.loss_curve_ = max(curves, key=len)
        self._remember(fits[0].equation.schema)

    @property
    def _equations(self) -> list[Equation]:
        """With `coef_` and `intercept_` as they stand, since a program may set them."""
        self._require_fit()
        if len(self._fits) == 1:
            return [self._fits[0].equation.with_solution(self.coef_, self.intercept_)]
        solutions = zip(self._fits, self.coef_, self.intercept_, strict=True)
        return [fit.equation.with_solution(*solution) for fit, *solution in solutions]

    def _by_target(self, results: list[Any]) -> Any:
        """The one target's result, or several along a last axis."""
        return np.stack(results, axis=-1) if self._target.is_several else results[0]

    @property
    @on_fitted
    def terms_(self) -> list[str]:
        """The name of each coefficient."""
        return self._fits[0].equation.terms.names(self._schema)

    @property
    @on_fitted
    def feature_importances_(self) -> Array:
        """Each column's share of the spread that the columns add to the predictions."""
        if any(equation.inference is None for equation in self._equations):
            raise AttributeError("feature_importances_ needs a summary of the training rows.")
        return np.mean([equation.importances() for equation in self._equations], axis=0)

    def _add_state(self, saved: Saved) -> None:
        add_equations(self._equations, saved)
        saved.numbers["n_iter"] = int(self.n_iter_)
        if "loss_curve_" in vars(self):
            saved.vectors["loss_curve"] = self.loss_curve_

    def _take_state(self, saved: Saved) -> None:
        equations = read_equations(saved, saved.target.n_columns)
        self._keep([_Fit(equation, saved.vectors.get("loss_curve")) for equation in equations])
        self.n_iter_ = saved.number("n_iter", int)

    def _model(self) -> Model:
        terms = tuple(equation.additive for equation in self._equations)
        link = for_target(self._target, Link())
        return Model(self._schema, terms, link, baseline=np.atleast_1d(self.intercept_))

    @on_fitted
    def predict(self, X: Any) -> Array:
        """Predict each row by the equation.

        Returns
        -------
        array of shape (n_rows,)
            A number for each row. Several targets give a column for each.
        """
        table = self._read(X)
        n_threads = threads.count(self.n_jobs)
        return self._by_target([equation.predict(table, n_threads) for equation in self._equations])

    @on_fitted
    def summary(self, robust: bool = False, *, level: float = 0.95) -> Any:
        """Tabulate the coefficients with their standard errors, t and p values and intervals.

        Parameters
        ----------
        robust : bool
            Whether to use robust (HC1) standard errors, which hold where some rows are noisier than
            others.
        level : float
            The confidence level of the intervals.

        Returns
        -------
        Report
            It prints as a table, and has `terms`, `coefficients`, `standard_errors`, `t_values`,
            `p_values`, `intervals`, `r_squared` and more as attributes. Several targets give a
            dict of them, by name.
        """
        options = flag("robust", robust), read_level(level)
        reports = [report_of(equation, *options) for equation in self._equations]
        if self._equations[0].known_inference.obstacle:
            warn(reports[0].notes[0])
        return (
            dict(zip(self._target.names, reports, strict=True)) if len(reports) > 1 else reports[0]
        )

    @on_fitted
    def predict_interval(
        self, X: Any, level: float = 0.95, *, sample_weight: Any = None
    ) -> tuple[Array, Array]:
        """Give the bounds within which each new row's target is likely to fall.

        A missing value that training never met widens the interval by the spread of what its column
        adds.

        Parameters
        ----------
        level : float
            The chance that the target falls within the bounds.
        sample_weight : array of shape (n_rows,)
            The inverse of each new row's variance, on the scale of the training weights. None gives
            each row a weight of 1.

        Returns
        -------
        lower, upper : arrays of shape (n_rows,)
            The bounds.
        """
        table = self._read(X)
        options = (
            read_weights(sample_weight, len(table)),
            read_level(level),
            threads.count(self.n_jobs),
        )
        lower, upper = self._by_target([each.interval(table, *options) for each in self._equations])
        return lower, upper

    def _explain(
        self, table: Array, by: str, background: Array | None, verbose: Any
    ) -> Explanation:
        equations = self._equations
        if background is None and equations[0].means is None:
            warn(
                "This model holds no means of its training rows, so the rows of X are set against "
                "their own. Pass background= to choose others."
            )
            background = table
        parts = [equation.explain(table, background) for equation in equations]
        return replace(
            parts[0],
            values=self._by_target([part.values for part in parts]),
            base_values=self._by_target([part.base_values for part in parts]),
            output_names=list(self._target.names) or None,
        )


def _reviewed(equation: Equation, rows: Labelled, n_threads: int) -> Equation:
    """With all the rows at hand: warn of collinear terms, and take the pass for robust errors."""
    fit = equation.inference
    if fit is None or fit.is_ridge or fit.summary.n_rows <= len(fit.solution):
        return equation
    if len(collinear := np.flatnonzero(fit.is_collinear & equation.is_in_use)):
        names = np.array(equation.terms.names(equation.schema), object)
        warn(
            f"These terms are constant or collinear, so their coefficients are not determined: "
            f"{named(names[collinear].tolist())}. Predictions are not affected."
        )
    if fit.obstacle:
        return equation
    unit = fit.residual_error * math.sqrt(fit.summary.weight / fit.summary.n_rows)
    parts = rows.add_up(equation.scores, unit, n_threads) if 0 < unit < np.inf else []
    errors = fit.robust_errors(parts[0], unit) if parts else 0 * fit.solution
    return replace(equation, robust_errors=errors) if np.isfinite(errors).all() else equation


def equations_of(estimator: Any) -> list[Equation]:
    """Those of a fitted `LinearRegressor`, with its coefficients as they stand."""
    if not isinstance(estimator, LinearRegressor):
        raise ValueError(f"model must be a LinearRegressor, not a {type(estimator).__name__}.")
    return estimator._equations


def equation_of(estimator: Any) -> Equation:
    """The same for a model that must have one target."""
    equation, *others = equations_of(estimator)
    if others:
        raise ValueError("A plot shows one target, and this model has several. Fit one alone.")
    return equation


def _tally(rows: Labelled, schema: Schema, n_threads: int) -> list[Tally]:
    return [Tally.of(rows, schema, n_threads)]
