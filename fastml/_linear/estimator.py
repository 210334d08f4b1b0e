"""Linear regression as a scikit-learn estimator."""

import math
from dataclasses import KW_ONLY, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from fastml._base.estimator import Estimator, Regressor
from fastml._base.settings import TableSettings, settings
from fastml._core import threads
from fastml._core.docstrings import documented
from fastml._core.settings import flag, one_of, real_number, whole_number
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
from fastml._linear.file import add_equation, read_equation
from fastml._linear.inference import Inference
from fastml._linear.report import Report, named, reach, report_of
from fastml._linear.rounding import without_rounding
from fastml._linear.summary import lengths, solve
from fastml._linear.tally import Tally, blocks
from fastml._linear.terms import Terms
from fastml._model.explain.explanation import Explanation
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


class _Fitted(Estimator):
    """What a fit keeps. These are apart from the settings, which make the constructor."""

    _equation: Equation
    _tally: Tally | None  # of all the rows so far, for `partial_fit`


@documented
@settings
class LinearRegressor(TableSettings, LinearSettings, Regressor, _Fitted):
    """Least squares or ridge regression, with standard errors and prediction intervals.

    It takes a raw table: categories, dates and missing values become terms of the equation.

    Attributes
    ----------
    coef_ : array of shape (n_terms,)
        The coefficient of each of the `terms_`, in the data's own units.
    intercept_ : float
        The constant term.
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
        For `solver="gd"`, the penalised mean squared error after each step.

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
        rows, schema, _ = source.read(self._input_rules(is_linear=True))
        is_plain = isinstance(source, Source) and source.sample_weight is None
        if not (is_plain and self._descend_on_rows(rows, schema)):
            (tally,) = rows.add_up(_tally, schema, rows.threads(n_threads))
            self._solve(tally, schema)
            self._review(rows, rows.threads(n_threads))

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
            rows, schema, _ = source.read(self._input_rules(is_linear=True))
            self._solve(Tally.of(rows, schema, n_threads), schema)
            return
        if self._tally is None:
            raise ValueError(
                "This model keeps no summary of its earlier rows: it was loaded, or fitted by "
                "plain descent on the rows. Give every chunk to partial_fit of a new model."
            )
        schema = with_new_categories(source.X, self._schema)
        rows = source.read(self._input_rules(is_linear=True, schema=schema)).rows
        more = Tally.of(rows, schema, n_threads)
        self._solve(self._tally.recoded(self._schema, schema) + more, schema)

    def _descend_on_rows(self, rows: Labelled, schema: Schema) -> bool:
        """Fit with no summary, if that is faster and the table is plain. Returns whether it did."""
        descent = self._settings()
        is_plain = not (schema.categories or schema.dates)
        if not (self.solver == "gd" and is_plain and descent.prefers_rows(*rows.values.shape)):
            return False
        try:
            solution, losses = descent.on_rows(rows.values, rows.targets)
        except ValueError:
            if np.isfinite(rows.values).all():
                raise
            return False
        equation = Equation(schema, Terms.possible(schema), solution[:-1], float(solution[-1]))
        self._keep(equation, losses)
        return True

    def _solve(self, tally: Tally, schema: Schema) -> None:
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
        self._keep(replace(equation, absent=tally.absent), losses)
        self._tally = tally

    def _review(self, rows: Labelled, n_threads: int) -> None:
        """With all the rows at hand: warn of collinear terms, and take the pass for robust
        errors."""
        fit = self._equation.inference
        if fit is None or fit.is_ridge or fit.summary.n_rows <= len(fit.solution):
            return
        if len(collinear := np.flatnonzero(fit.is_collinear & self._equation.is_in_use)):
            warn(
                f"These terms are constant or collinear, so their coefficients are not determined: "
                f"{named(np.array(self.terms_, object)[collinear].tolist())}. Predictions are not "
                f"affected."
            )
        if fit.obstacle:
            return
        unit = fit.residual_error * math.sqrt(fit.summary.weight / fit.summary.n_rows)
        parts = rows.add_up(self._equation.scores, unit, n_threads) if 0 < unit < np.inf else []
        errors = fit.robust_errors(parts[0], unit) if parts else 0 * fit.solution
        if np.isfinite(errors).all():
            self._equation = replace(self._equation, robust_errors=errors)

    def _keep(self, equation: Equation, losses: Array | None) -> None:
        self._equation = equation
        self.coef_ = equation.coefficients.copy()
        self.intercept_ = equation.intercept
        self._tally = None
        self.n_iter_ = 1 if losses is None else len(losses)
        self.__dict__.pop("loss_curve_", None)
        if losses is not None:
            self.loss_curve_ = losses
        self._remember(equation.schema)

    @property
    def _current(self) -> Equation:
        """With `coef_` and `intercept_` as they stand, since a program may set them."""
        self._require_fit()
        return self._equation.with_solution(self.coef_, self.intercept_)

    @property
    @on_fitted
    def terms_(self) -> list[str]:
        """The name of each coefficient."""
        return self._current.terms.names(self._schema)

    @property
    @on_fitted
    def feature_importances_(self) -> Array:
        """Each column's share of the spread that the columns add to the predictions."""
        if self._current.inference is None:
            raise AttributeError("feature_importances_ needs a summary of the training rows.")
        factor = self._current.inference.summary.factor
        spreads = np.zeros(self.n_features_in_)
        columns = self._equation.terms.columns
        for column in np.unique(columns):
            own = np.flatnonzero(columns == column)
            spreads[column] = lengths(factor[:, own] @ self.coef_[own])
        return spreads / (spreads.sum() or 1)

    def _add_state(self, saved: Saved) -> None:
        add_equation(self._current, saved)
        saved.numbers["n_iter"] = int(self.n_iter_)
        if "loss_curve_" in vars(self):
            saved.vectors["loss_curve"] = self.loss_curve_

    def _take_state(self, saved: Saved) -> None:
        self._keep(read_equation(saved), saved.vectors.get("loss_curve"))
        self.n_iter_ = saved.number("n_iter", int)

    def _model(self) -> Model:
        return Model(self._schema, self._current.additive, baseline=np.array([self.intercept_]))

    @on_fitted
    def predict(self, X: Any) -> Array:
        """Predict each row by the equation.

        Returns
        -------
        array of shape (n_rows,)
            A number for each row.
        """
        table = self._read(X)
        return self._current.predict(table, threads.count(self.n_jobs))

    @on_fitted
    def summary(self, robust: bool = False, *, level: float = 0.95) -> Report:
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
            `p_values`, `intervals`, `r_squared` and more as attributes.
        """
        report = report_of(self._current, flag("robust", robust), _level(level))
        if self._current.known_inference.obstacle:
            warn(report.notes[0])
        return report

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
        fit = self._current.known_inference
        if fit.obstacle:
            raise ValueError(f"There are no intervals, since {fit.obstacle}.")
        table = self._read(X)
        predictions = self._current.predict(table, threads.count(self.n_jobs))
        with np.errstate(divide="ignore"):
            spreads = 1 / np.sqrt(read_weights(sample_weight, len(table)))
        for rows in blocks(len(table), len(self.coef_)):
            spreads[rows] = np.hypot(spreads[rows], fit.spreads(self._equation.design(table[rows])))
        deviations = np.hypot(fit.residual_error * spreads, self._equation.doubts(table))
        margins = reach(fit.freedom, _level(level)) * deviations
        return predictions - margins, predictions + margins

    def _explain(
        self, table: Array, by: str, background: Array | None, verbose: Any
    ) -> Explanation:
        equation = self._current
        if background is None and equation.means is None:
            warn(
                "This model holds no means of its training rows, so the rows of X are set against "
                "their own. Pass background= to choose others."
            )
            background = table
        return equation.explain(table, background)


def equation_of(estimator: Any) -> Equation:
    """That of a fitted `LinearRegressor`, with its coefficients as they stand."""
    if not isinstance(estimator, LinearRegressor):
        raise ValueError(f"model must be a LinearRegressor, not a {type(estimator).__name__}.")
    return estimator._current


def _tally(rows: Labelled, schema: Schema, n_threads: int) -> list[Tally]:
    return [Tally.of(rows, schema, n_threads)]


def _level(level: Any) -> float:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)
