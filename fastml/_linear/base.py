"""What the linear estimators share."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from fastml._base.estimator import Estimator, fit_to
from fastml._base.settings import settings
from fastml._core import threads
from fastml._core.peers import with_hints
from fastml._core.settings import flag, read_level, real_number, whole_number
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.counts import are_counts
from fastml._data.inputs import dense
from fastml._data.labelled import Labelled
from fastml._data.source import Source
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._linear.effective_rows import support_of
from fastml._linear.equation import Equation
from fastml._linear.errors import read_robust
from fastml._linear.file import add_equations, add_likelihood, read_equations, read_likelihood
from fastml._linear.likelihood import SEPARATED, Likelihood, fit_likelihood
from fastml._linear.likelihood_report import report_of_likelihood, warn_of_faults
from fastml._linear.passes import Family, Problem
from fastml._linear.plan import TermPlan
from fastml._linear.report import Report, report_of
from fastml._linear.separation import review_categories
from fastml._linear.shrinkage import shrink_likelihood
from fastml._linear.tally import Tally
from fastml._model.explanation import Explanation
from fastml._model.losses import Loss
from fastml._model.model import Model
from fastml.kernels.linalg.likelihood import CLASSES

_MOST_STEPS = 200  # of Newton's method, which needs far fewer if it is to converge at all
_SHRUNK = "These are the unpenalised coefficients. Those that predict, in coef_, are shrunk."


@settings
class TermSettings:
    """Which further terms there are, and how far they are trusted.

    Parameters
    ----------
    interactions : list of pairs of columns
        Pairs, by name or position, whose products are terms too. A column of categories has a
        product for each category but the first. A column of numbers with itself gives its square.
    shrink : bool
        Whether the coefficients that predict are shrunk where the rows cannot support them: those
        of many small categories, and those that separate the targets. `summary` always has the
        unpenalised ones. It does nothing if `l2` is set.
    """

    interactions: Any = None
    shrink: bool = True


class Solved(NamedTuple):
    """That of one output."""

    equation: Equation
    losses: Array | None = None  # after each step of descent
    tally: Tally | None = None  # of all the rows so far, for `partial_fit`


class BaseLinear(TermSettings, Estimator):
    """An equation for each output.

    Attributes
    ----------
    terms_ : list of str
        The name of each term: a column of numbers or dates, a mark for its missing values, one of a
        column's categories other than the first, or a product of two of those.
    feature_importances_ : array of shape (n_features,)
        Each column's share of the spread that the columns add to the scores. Give `RFE` or
        `SelectFromModel` `importance_getter="feature_importances_"` if X has missing values or
        categories.
    """

    l2: float
    fit_intercept: bool
    max_iter: int
    n_jobs: int | None
    coef_: Any
    intercept_: Any
    _fits: list[Solved]
    _likelihoods: list[Likelihood]  # for each target, unless the fit is by least squares
    _loss: Loss | None = None  # of a regressor with a log link

    @with_hints
    def fit(self, X: Any, y: Any, sample_weight: Any = None, clusters: Any = None) -> Self:
        """Learn from the rows of a table.

        Parameters
        ----------
        clusters : array of shape (n_rows,)
            A label for each row, such as its customer or its school. The standard errors then allow
            the rows of one label to be related.

        Returns
        -------
        self
            The fitted model.
        """
        return fit_to(self, Source(X, y, sample_weight), clusters=clusters)

    @property
    def _link(self) -> Any:
        raise NotImplementedError

    def _usable(self, values: Any) -> Array:
        return dense(values).astype(np.float64, copy=False)

    def _fit_likelihood(
        self, rows: Labelled, plan: TermPlan, family: Family, clusters: Array | None
    ) -> tuple[TermPlan, Likelihood, Array]:
        """The plan with what the fit adds to it, the likelihood, and the solution that predicts."""
        n_threads = rows.threads(threads.count(self.n_jobs))
        likelihood, dispersion, basis = fit_likelihood(
            rows,
            plan,
            family,
            real_number("l2", self.l2, 0),
            flag("fit_intercept", self.fit_intercept),
            min(whole_number("max_iter", self.max_iter, 0), _MOST_STEPS),
            clusters,
            n_threads,
        )
        support = support_of(rows, plan, likelihood.has_intercept, clusters, n_threads)
        if family.link == CLASSES and clusters is None and are_counts(rows):
            support = replace(support, copies=min(plan.summary.n_rows / plan.summary.weight, 1))
        if family.power == 1:
            support = replace(support, overdispersion=dispersion)
        plan = replace(plan, equation=replace(plan.equation, support=support))
        classes = self._target.classes
        was_cut_short = likelihood.n_steps == self.max_iter < _MOST_STEPS
        if self._shrinks and not was_cut_short:
            warn_of_faults(likelihood, plan.equation, classes, None)
            problem = Problem(plan, basis, family, n_threads)
            return plan, likelihood, shrink_likelihood(rows, problem, likelihood)
        lacking: list[str] = []
        if (likelihood.faults >= SEPARATED).any():
            n_classes = 0 if classes is None else len(classes)
            equation, lacking = review_categories(rows, plan.equation, n_classes)
            plan = replace(plan, equation=equation)
        warn_of_faults(likelihood, plan.equation, classes, lacking)
        return plan, likelihood, likelihood.solution

    @property
    def _shrinks(self) -> bool:
        return flag("shrink", self.shrink) and not self.l2

    def _keep(self, fits: list[Solved], likelihoods: list[Likelihood]) -> None:
        self._fits = fits
        self._likelihoods = likelihoods
        self.coef_ = np.array([fit.equation.coefficients for fit in fits])
        self.intercept_ = np.array([fit.equation.intercept for fit in fits])
        if len(fits) == 1 and not self._target.has_classes:
            self.coef_, self.intercept_ = self.coef_[0], fits[0].equation.intercept
        curves = [fit.losses for fit in fits if fit.losses is not None]
        counts = [*map(len, curves), *(likelihood.n_steps for likelihood in likelihoods)]
        self.n_iter_ = max(counts, default=1)
        self.__dict__.pop("loss_curve_", None)
        if curves:
            self.loss_curve_ = max(curves, key=len)
        self._remember(fits[0].equation.schema)

    @property
    def _equations(self) -> list[Equation]:
        """With `coef_` and `intercept_` as they stand, since a program may set them."""
        self._require_fit()
        if np.ndim(self.coef_) == 1:
            return [self._fits[0].equation.with_solution(self.coef_, self.intercept_)]
        solutions = zip(self._fits, self.coef_, self.intercept_, strict=True)
        return [fit.equation.with_solution(*solution) for fit, *solution in solutions]

    @property
    def _current_likelihoods(self) -> list[Likelihood]:
        """None holds once a program has set the coefficients."""
        pairs = zip(self._equations, self._fits, strict=True)
        return self._likelihoods if all(own is fit.equation for own, fit in pairs) else []

    def _by_output(self, results: list[Any]) -> Any:
        """The one output's result, or several along a last axis."""
        return np.stack(results, axis=-1) if len(results) > 1 else results[0]

    @property
    @on_fitted
    def terms_(self) -> list[str]:
        """The name of each coefficient."""
        return self._fits[0].equation.names

    @property
    @on_fitted
    def feature_importances_(self) -> Array:
        """Each column's share of the spread that the columns add to the scores."""
        if any(equation.factor is None for equation in self._equations):
            raise AttributeError("feature_importances_ needs a summary of the training rows.")
        return np.mean([equation.importances() for equation in self._equations], axis=0)

    def _add_state(self, saved: Saved) -> None:
        add_equations(self._equations, saved)
        for index, likelihood in enumerate(self._current_likelihoods):
            add_likelihood(likelihood, saved, f"likelihood{index}")
        saved.numbers["n_iter"] = int(self.n_iter_)
        if "loss_curve_" in vars(self):
            saved.vectors["loss_curve"] = self.loss_curve_

    def _take_state(self, saved: Saved) -> None:
        n_classes = len(saved.target.classes) if saved.target.classes is not None else 0
        require(n_classes > 1 or not saved.target.has_classes, "classes")
        equations = read_equations(saved, n_classes if n_classes > 2 else saved.target.n_columns)
        shape = max(n_classes - 1, 1), len(equations[0].coefficients) + 1
        folders = [f"likelihood{index}" for index in range(saved.target.n_columns)]
        folders = folders if folders[0] in saved.numbers else []
        fits = [Solved(equation, saved.vectors.get("loss_curve")) for equation in equations]
        self._keep(fits, [read_likelihood(saved, folder, shape) for folder in folders])
        self.n_iter_ = saved.number("n_iter", int)

    def _model(self) -> Model:
        equations = self._equations
        terms = tuple(equation.additive for equation in equations)
        baseline = np.atleast_1d(self.intercept_)
        offset = equations[0].offset
        return Model(
            self._schema, terms, self._link, baseline=baseline, offset=offset, loss=self._loss
        )

    def _scores(self, X: Any) -> Array:
        """Rows x outputs."""
        table = self._read(X)
        n_threads = threads.count(self.n_jobs)
        return np.column_stack([equation.predict(table, n_threads) for equation in self._equations])

    @on_fitted
    def predict(self, X: Any) -> Array:
        """Predict each row by the equation.

        Returns
        -------
        array of shape (n_rows,)
            A class label or a number for each row. Several targets give a column for each.
        """
        scores = self._scores(X)
        return self._link.predict(scores)

    def _reports(self, robust: bool | str | None, level: float) -> list[Report]:
        equations = self._equations
        if likelihoods := self._current_likelihoods:
            pairs = zip(likelihoods, equations, strict=False)  # a classifier has one likelihood
            classes = self._target.classes
            reports = [report_of_likelihood(fit, own, classes, robust, level) for fit, own in pairs]
            solutions = [likelihood.solution for likelihood in likelihoods]
        else:
            reports = [report_of(equation, robust, level) for equation in equations]
            solutions = [each.known_inference.solution[None] for each in equations]
        slopes = np.array([equation.coefficients for equation in equations])
        if len(equations) > len(reports):  # the classes, each against the first
            slopes = slopes[1:] - slopes[0]
        for report, solution, own in zip(
            reports, solutions, np.split(slopes, len(reports)), strict=True
        ):
            if not np.allclose(
                own, solution[:, :-1], rtol=1e-6, atol=1e-9 * np.abs(own).max(initial=0)
            ):
                report.notes.append(_SHRUNK)
        return reports

    @on_fitted
    def summary(self, robust: bool | str | None = None, *, level: float = 0.95) -> Any:
        """Tabulate the coefficients with their standard errors, p values and intervals.

        Parameters
        ----------
        robust : bool or "textbook"
            Which standard errors to use. None takes the plain ones, but allows for any clusters,
            copies and uneven noise that the rows show. False is the plain ones as they are. True is
            robust ones, whose p values allow for terms that rest on few rows, and "textbook" is
            those with no such allowance. If `fit` was given `clusters`, they are cluster-robust.
        level : float
            The confidence level of the intervals.

        Returns
        -------
        Report
            It prints as a table, and has `terms`, `coefficients`, `standard_errors`, `t_values`,
            `p_values`, `intervals`, `odds_ratios`, `deviance`, `table` and more as attributes.
            Several targets give a dict of them, by name.
        """
        reports = self._reports(read_robust(robust), read_level(level))
        fit = next(iter(self._current_likelihoods), self._equations[0].inference)
        if fit and fit.obstacle:
            warn(reports[0].notes[0])
        if len(reports) > 1:
            return dict(zip(self._target.names, reports, strict=True))
        return reports[0]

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
            values=self._by_output([part.values for part in parts]),
            base_values=self._by_output([part.base_values for part in parts]),
            output_names=self._link.outputs,
        )


def fits_of(plan: TermPlan, solutions: Array) -> list[Solved]:
    """For each row of coefficients that end with an intercept."""
    blank = replace(plan.equation, scatter=plan.summary.factor[:, :-1])
    return [
        Solved(replace(blank, coefficients=row[:-1], intercept=float(row[-1]))) for row in solutions
    ]


def _linear(estimator: Any) -> BaseLinear:
    if not isinstance(estimator, BaseLinear):
        raise ValueError(
            "model must be a LinearRegressor or a LinearClassifier, not a "
            f"{type(estimator).__name__}."
        )
    return estimator


def equations_of(estimator: Any) -> list[Equation]:
    """Those of a fitted linear model, with its coefficients as they stand."""
    return _linear(estimator)._equations


def likelihoods_of(estimator: Any) -> list[Likelihood]:
    """Those of its targets, if it has any that still hold."""
    return _linear(estimator)._current_likelihoods


def reports_of(estimator: Any, robust: bool | None = None) -> list[Report]:
    """Those of its targets, with no warning."""
    return _linear(estimator)._reports(robust, 0.95)


def equation_of(estimator: Any) -> Equation:
    """That of a regressor that must have one target."""
    equation, *others = equations_of(estimator)
    if estimator._target.has_classes:
        raise ValueError("This plot needs a LinearRegressor, and the model predicts classes.")
    if others:
        raise ValueError("A plot shows one target, and this model has several. Fit one alone.")
    return equation
