"""What the linear estimators share."""

from dataclasses import replace
from operator import is_
from typing import Any, Self

import numpy as np

from fastml._base.capabilities import must
from fastml._base.predictor import Predictor, fit_to
from fastml._base.settings import settings
from fastml._base.texts import TextSettings, with_texts_read
from fastml._core import threads
from fastml._core.peers import with_hints
from fastml._core.settings import flag, read_level, real_number, whole_number
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.counts import are_counts
from fastml._data.folds import read_folds
from fastml._data.labelled import Labelled
from fastml._data.offset import Offset
from fastml._data.source import Source, TrainingData
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._linear.effective_rows import support_of
from fastml._linear.equation import Equation
from fastml._linear.errors import read_robust
from fastml._linear.file import add_likelihood, read_likelihood
from fastml._linear.likelihood import SEPARATED, Likelihood, fit_likelihood
from fastml._linear.likelihood_report import report_of_likelihood, warn_of_faults
from fastml._linear.part import Equations
from fastml._linear.passes import Family, Problem
from fastml._linear.plan import TermPlan
from fastml._linear.report import Report, report_of_least_squares
from fastml._linear.separation import review_categories
from fastml._linear.shrinkage import shrink_likelihood
from fastml._model.losses import Loss, SquaredError, read_loss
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


def _equations_in(model: Model) -> tuple[Equation, ...]:
    assert isinstance(model.part, Equations)
    return model.part.each


class BaseLinear(TextSettings, TermSettings, Predictor):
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
    offset: Any
    fit_intercept: bool
    max_iter: int
    coef_: Any
    intercept_: Any
    _part_class = Equations
    _reads_floats = True
    _tallies: tuple[Any, ...] = ()  # of all the rows so far, for `partial_fit`
    _likelihoods: list[Likelihood]  # for each target, unless the fit is by least squares

    @with_hints
    def fit(self, X: Any, y: Any, sample_weight: Any = None, clusters: Any = None) -> Self:  # type: ignore[override]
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
        return fit_to(self, Source(X, y, sample_weight, clusters))

    def _read_with_texts(self, source: Source, loss: Loss | None = None) -> TrainingData:
        """`loss` is that of a regressor."""
        data = self._read_training(source)
        if not data.schema.corpora:
            return data
        if loss:
            loss.check(data.rows.targets.ravel())
        offset = Offset.read(self.offset, getattr(self, "exposure", None), data.schema)
        rows = replace(data.rows, values=np.asarray(data.rows.values))
        grouped = data._replace(rows=read_folds(rows, source.groups, None, data.schema.corpora)[0])
        read = with_texts_read(grouped, bool(loss and loss.has_log_link), offset, self._n_threads)
        return self._remember(read._replace(rows=replace(rows, values=read.rows.values)))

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

    def _keep(self, model: Model) -> None:
        super()._keep(model)
        equations = _equations_in(model)
        self.coef_ = np.array([each.coefficients for each in equations])
        self.intercept_ = np.array([each.intercept for each in equations])
        if len(equations) == 1 and not self._target.has_classes:
            self.coef_, self.intercept_ = self.coef_[0], equations[0].intercept

    def _keep_equations(
        self, equations: list[Equation], loss: Loss, likelihoods: list[Likelihood]
    ) -> None:
        schema, offset = equations[0].schema, equations[0].offset
        self._keep(Model(schema, self._target, Equations(tuple(equations)), loss, offset=offset))
        self._likelihoods = likelihoods
        self.n_iter_ = max((each.n_steps for each in likelihoods), default=1)

    @property
    def _model(self) -> Model:
        """With `coef_` and `intercept_` as they stand, since a program may set them."""
        fitted = _equations_in(self._fitted)
        slopes = np.asarray(self.coef_).reshape(len(fitted), -1)
        intercepts = np.asarray(self.intercept_).reshape(len(fitted)).tolist()
        equations = tuple(map(Equation.with_solution, fitted, slopes, intercepts))
        if all(map(is_, equations, fitted)):
            return self._fitted
        return self._fitted.with_part(Equations(equations))

    @property
    def _equations(self) -> tuple[Equation, ...]:
        self._require_fit()
        return _equations_in(self._model)

    @property
    def _current_likelihoods(self) -> list[Likelihood]:
        """None holds once a program has set the coefficients."""
        self._require_fit()
        return self._likelihoods if self._model is self._fitted else []

    @property
    @on_fitted
    def terms_(self) -> list[str]:
        """The name of each coefficient."""
        return self._equations[0].names

    @property
    @on_fitted
    def feature_importances_(self) -> Array:
        """Each column's share of the spread that the columns add to the scores."""
        if any(equation.factor is None for equation in self._equations):
            raise AttributeError("feature_importances_ needs a summary of the training rows.")
        return np.mean([equation.importances() for equation in self._equations], axis=0)

    def _write_extras(self, saved: Saved) -> None:
        for index, likelihood in enumerate(self._current_likelihoods):
            add_likelihood(likelihood, saved, f"likelihood{index}")
        saved.numbers["n_iter"] = int(self.n_iter_)
        if "loss_curve_" in vars(self):
            saved.vectors["loss_curve"] = self.loss_curve_

    def _read_extras(self, saved: Saved) -> None:
        loss = read_loss(saved)
        shape = max(loss.n_classes - 1, 1), self.coef_.shape[-1] + 1
        folders = [f"likelihood{index}" for index in range(saved.target.n_columns)]
        folders = folders if folders[0] in saved.numbers else []
        is_least_squares = isinstance(loss, SquaredError) and not folders
        require(loss.n_classes or loss.has_log_link or is_least_squares, "losses")
        self._likelihoods = [read_likelihood(saved, folder, shape) for folder in folders]
        self.n_iter_ = saved.number("n_iter", int)
        if "loss_curve" in saved.vectors:
            self.loss_curve_ = saved.vectors["loss_curve"]

    def _reports(self, robust: bool | str | None, level: float) -> list[Report]:
        equations = self._equations
        if likelihoods := self._current_likelihoods:
            pairs = zip(likelihoods, equations, strict=False)  # a classifier has one likelihood
            classes = self._target.classes
            reports = [report_of_likelihood(fit, own, classes, robust, level) for fit, own in pairs]
            solutions = [likelihood.solution for likelihood in likelihoods]
        else:
            reports = [report_of_least_squares(each, robust, level) for each in equations]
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


def equations_from(plan: TermPlan, solutions: Array) -> list[Equation]:
    """For each row of coefficients that end with an intercept."""
    blank = replace(plan.equation, scatter=plan.summary.factor[:, :-1])
    return [replace(blank, coefficients=row[:-1], intercept=float(row[-1])) for row in solutions]


def equations_of(estimator: Any) -> tuple[Equation, ...]:
    """Those of a fitted linear model, with its coefficients as they stand."""
    must(estimator, "summary")
    return estimator._equations


def likelihoods_of(estimator: BaseLinear) -> list[Likelihood]:
    """Those of its targets, if it has any that still hold."""
    must(estimator, "summary")
    return estimator._current_likelihoods


def reports_of(estimator: BaseLinear, robust: bool | None = None) -> list[Report]:
    """Those of its targets, with no warning."""
    return estimator._reports(robust, 0.95)


def equation_of(estimator: Any) -> Equation:
    """That of a regressor that must have one target."""
    equation, *others = equations_of(estimator)
    if estimator._target.has_classes:
        raise ValueError("This plot needs a LinearRegressor, and the model predicts classes.")
    if others:
        raise ValueError("A plot shows one target, and this model has several. Fit one alone.")
    return equation
