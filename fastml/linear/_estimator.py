"""Linear regression as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np

from fastml._core import threads
from fastml._core.product import product
from fastml._core.settings import flag, one_of, real_number, whole_number
from fastml._core.types import Array
from fastml._data.inputs import read_numeric, require_finite
from fastml._data.schema import Schema
from fastml._data.targets import read_numbers, read_weights
from fastml._export.checks import require
from fastml._export.formula import Formula
from fastml._export.model_file import Saved
from fastml._models.base import Model, Regressor
from fastml.linear._descent import Descent
from fastml.linear._summary import Summary, solve, summarise


class LinearRegressor(Regressor, Model):
    """Least squares or ridge regression, solved exactly or by gradient descent.

    Parameters
    ----------
    solver : {"exact", "gd"}
    l2 : float
        The penalty on the squared coefficients, in the data's own units: `Ridge`'s `alpha`.
    fit_intercept : bool
    standardize : bool
        Whether the solver works on columns of equal spread. The optimum stays the same; where
        there are many, the one that is smallest in those units is taken.
    learning_rate : float, optional
        For "gd". By default, half the largest stable rate.
    max_iter, tol
        "gd" stops after `max_iter` steps, or when the gradient has shrunk by the factor `tol`.
    n_jobs : int, optional

    Attributes
    ----------
    coef_, intercept_
        In the data's own units.
    n_iter_, loss_curve_
        For "gd": the steps taken, and the penalised mean squared error after each.

    Examples
    --------
    >>> LinearRegressor().fit([[1], [2], [3]], [3, 5, 7]).coef_.round(9)
    array([2.])
    """

    _summary: Summary | None

    def __init__(
        self,
        solver: str = "exact",
        l2: float = 0.0,
        fit_intercept: bool = True,
        standardize: bool = True,
        learning_rate: float | None = None,
        max_iter: int = 10_000,
        tol: float = 1e-9,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a table of numbers with no gaps."""
        descent = self._settings()
        self._warn_of_idle(self._idle_settings())
        table, schema = read_numeric(X)
        if self.solver == "gd" and sample_weight is None and descent.prefers_rows(*table.shape):
            try:
                return self._keep(
                    *descent.on_rows(table, read_numbers(y, len(table))), None, schema
                )
            except ValueError:
                require_finite(table, schema)
                raise
        return self._solve(self._summarise(table, y, sample_weight, schema), schema)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The model becomes what one `fit` to all the rows so far would give."""
        if not self.__sklearn_is_fitted__():
            table, schema = read_numeric(X)
            return self._solve(self._summarise(table, y, sample_weight, schema), schema)
        if self._summary is None:
            raise ValueError(
                "This model keeps no summary of its earlier rows: it was loaded, or fitted by "
                "plain descent on the rows. Give every chunk to partial_fit of a new model."
            )
        more = self._summarise(self._read_floats(X), y, sample_weight, self._schema)
        return self._solve(self._summary + more, self._schema)

    def _summarise(self, table: Array, y: Any, sample_weight: Any, schema: Schema) -> Summary:
        targets = read_numbers(y, len(table))
        weights = read_weights(sample_weight, len(table))
        summary = summarise(table, targets, weights, threads.count(self.n_jobs))
        if not np.isfinite(summary.factor).all():
            require_finite(table, schema)
            raise ValueError("X or y holds values whose squares overflow. Rescale them.")
        return summary

    def _solve(self, summary: Summary, schema: Schema) -> Self:
        descent = self._settings()
        if self.solver == "gd":
            return self._keep(*descent.on_summary(summary), summary, schema)
        solution = solve(summary, descent.l2, descent.fit_intercept, descent.standardize)
        return self._keep(solution, None, summary, schema)

    def _keep(
        self, solution: Array, losses: Array | None, summary: Summary | None, schema: Schema
    ) -> Self:
        self.coef_ = solution[:-1]
        self.intercept_ = float(solution[-1])
        self._summary = summary
        self.n_iter_ = 1 if losses is None else len(losses)
        self.__dict__.pop("loss_curve_", None)
        if losses is not None:
            self.loss_curve_ = losses
        self._remember(schema)
        return self

    def _add_state(self, saved: Saved) -> None:
        saved.numbers |= {"intercept": float(self.intercept_), "n_iter": int(self.n_iter_)}
        saved.vectors["coefficients"] = self.coef_
        if "loss_curve_" in vars(self):
            saved.vectors["loss_curve"] = self.loss_curve_

    def _take_state(self, saved: Saved) -> None:
        require(not saved.schema.categories, "coefficients")
        self.coef_ = saved.vector("coefficients", saved.schema.n_columns)
        self.intercept_ = saved.number("intercept", float)
        self.n_iter_ = saved.number("n_iter", int)
        self._summary = None
        if "loss_curve" in saved.vectors:
            self.loss_curve_ = saved.vectors["loss_curve"]

    def _formula(self) -> Formula:
        return Formula(self.coef_, baseline=np.array([self.intercept_]))

    def _read_floats(self, X: Any) -> Array:
        return self._read(X).astype(np.float64, copy=False)

    def predict(self, X: Any) -> Array:
        """Each row's prediction."""
        table = self._read_floats(X)
        predictions = product(table, self.coef_[:, None], threads.count(self.n_jobs))[:, 0]
        if not np.isfinite(predictions).all():
            require_finite(table, self._schema)
        return predictions + self.intercept_
