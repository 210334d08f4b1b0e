"""Fits a generalised linear model, and says how sure its coefficients are."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from operator import add

import numpy as np
from scipy.special import expit

from fastml._core import threads
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._data.offset import Offset
from fastml._linear.clusters import cluster_products, count_clusters
from fastml._linear.inference import Inference
from fastml._linear.newton import Objective, Optimum, maximise
from fastml._linear.passes import Basis, Family, Pass, Problem
from fastml._linear.plan import TermPlan
from fastml._linear.rounding import USUAL_PRECISION, without_rounding
from fastml._linear.summary import Summary, lengths
from fastml._model.losses.base import find_root
from fastml.kernels.linalg.likelihood import CLASSES, EXPECTED, GRADIENTS, NO_MATRIX

MAX_PARAMETERS = 5000
SOUND, COLLINEAR, SEPARATED, UNSETTLED = range(4)  # what may be wrong with a coefficient

_NEARLY_FLAT = 1e-8  # a curvature, over the usual one
_FIRST_STEPS = 40  # after which a slow search looks for wild values
_INVOLVED = 1e-4  # the share of a coefficient's direction, from which it is part of another


@dataclass(frozen=True)
class Likelihood:
    """The arrays of two dimensions are outputs x the terms and then the intercept."""

    solution: Array
    errors: Array  # NaN where they have no meaning
    robust_errors: Array
    faults: Array
    spreads: Array  # of the terms
    deviance: float
    null_deviance: float
    dispersion: float
    n_rows: int
    n_parameters: int
    n_clusters: int  # or 0
    n_steps: int
    has_intercept: bool
    is_ridge: bool

    @property
    def freedom(self) -> int:
        """The residuals' degrees of freedom."""
        return self.n_rows * len(self.solution) - self.n_parameters

    @property
    def null_freedom(self) -> int:
        """That of a model with no terms."""
        return (self.n_rows - self.has_intercept) * len(self.solution)

    @property
    def deviances(self) -> tuple[float, float]:
        """Its own, and that of a model with no terms."""
        return self.deviance, self.null_deviance

    @property
    def unexplained(self) -> float:
        """The share of the null deviance that is left."""
        with np.errstate(all="ignore"):
            return float(np.float64(self.deviance) / self.null_deviance)

    @property
    def residual_error(self) -> float:
        """The root of the dispersion."""
        return self.dispersion**0.5

    @property
    def obstacle(self) -> str | None:
        """Why there are no standard errors at all, if that is so."""
        if (self.faults == UNSETTLED).any():
            return "the fit did not converge"
        if self.is_ridge:
            return "ridge (l2) biases the coefficients on purpose"
        return "there are no more rows than terms" if self.freedom < 1 else None


def _null_sums(rows: Labelled, family: Family, offset: Offset) -> list[Array]:
    """Each class's weight; or the two sums whose ratio is the best constant mean."""
    if family.link == CLASSES:
        return [np.bincount(rows.targets, rows.weights, family.n_outputs + 1)]
    offsets = offset.of(rows.values) * (rows.weights > 0)
    with np.errstate(all="ignore"):
        seen = (rows.weights * rows.targets * np.exp((1 - family.power) * offsets)).sum()
        return [np.array([seen, (rows.weights * np.exp((2 - family.power) * offsets)).sum()])]


def _null_slope(rows: Labelled, offset: Offset, intercept: float) -> list[float]:
    return [rows.weights @ (expit(offset.of(rows.values) + intercept) - rows.targets)]


def null_model(rows: Labelled, family: Family, offset: Offset) -> tuple[Array, float]:
    """The intercepts of a model with no terms, and its curvature."""
    (sums,) = rows.add_up(_null_sums, family, offset)
    if family.link == CLASSES:
        if np.count_nonzero(sums) < 2:
            raise ValueError("y holds only one class of any weight, and a classifier needs two.")
        logs = np.log(np.maximum(sums / sums.sum(), 1e-30))
        intercepts = logs[1:] - logs[0]
        if offset:
            intercepts[0] = find_root(lambda each: rows.add_up(_null_slope, offset, each)[0])
        return intercepts, float(sums[sums > 0].min() / 2)
    if not np.isfinite(sums).all() or not sums[1]:
        raise ValueError("The offset is too large for a log link. Is it an exposure?")
    if not sums[0]:
        raise ValueError("y is zero in every row of any weight, so it has no logarithm to fit.")
    mean = sums[0] / sums[1]
    return np.log([mean]), float(sums[1] * mean ** (2 - family.power))


def _penalty(problem: Problem, l2: float) -> Array:
    slopes = problem.basis.to_solution[:-1]
    between = problem.family.between_outputs
    return (
        np.kron(between, l2 * slopes.T @ slopes) if l2 else np.zeros([np.prod(problem.shape)] * 2)
    )


def _moves(problem: Problem, directions: Array) -> Array:
    """How each coefficient changes along each of some directions of the parameters."""
    by_output = directions.reshape(*problem.shape, directions.shape[1])
    return np.asarray(problem.basis.to_solution @ by_output)


def _is_involved(problem: Problem, directions: Array, least: float) -> Array:
    sizes = np.hypot.reduce(_moves(problem, directions), axis=2, initial=0.0)
    return np.asarray(sizes > least * lengths(problem.basis.to_solution.T))


def _faults(objective: Objective, optimum: Optimum, flat: Array, is_ridge: bool) -> Array:
    problem = objective.problem
    has_intercept = problem.basis.has_intercept
    faults = np.full((problem.shape[0], len(problem.basis.to_solution)), SOUND)
    if not optimum.has_settled:
        moving = optimum.step[:, None] / np.linalg.norm(optimum.step)
        return np.where(
            _is_involved(problem, moving, min(0.1, len(moving) ** -0.5 / 2)), UNSETTLED, faults
        )
    faults[_is_involved(problem, flat, _INVOLVED)] = SEPARATED
    if not is_ridge:
        fit = Inference(problem.plan.summary, np.zeros(faults.shape[1]), has_intercept, False)
        is_collinear = fit.is_collinear & problem.plan.equation.is_in_use
        faults[:, np.append(is_collinear, not fit.is_intercept_determined)] = COLLINEAR
    return faults


def _split_directions(objective: Objective, optimum: Optimum) -> tuple[Array, Array]:
    """Those that the likelihood pins down, and the flat ones."""
    curvatures, directions = np.linalg.eigh(optimum.sums.matrix + objective.penalty)
    is_flat = optimum.has_flat & (curvatures < _NEARLY_FLAT * objective.usual_curvature)
    if optimum.has_flat and objective.is_perfect(optimum.sums, optimum.parameters):
        is_flat[:] = True
    return directions[:, ~is_flat], directions[:, is_flat]


def _errors(
    problem: Problem, firm: Array, curvature: Array, products: Array | None = None
) -> Array:
    """From the inverse of a curvature, or from the sandwich of that around some products."""
    with threads.blas_on_one_thread():
        influence = _moves(problem, firm @ np.linalg.inv(firm.T @ curvature @ firm))
        if products is None:
            return np.sqrt((influence * _moves(problem, firm)).sum(axis=2))
        return np.sqrt(
            np.maximum((influence @ (firm.T @ products @ firm) * influence).sum(axis=2), 0)
        )


def _summarise_uncertain(rows: Labelled, problem: Problem, parameters: Array) -> list[Summary]:
    return problem.summarise_uncertain(rows, parameters.reshape(problem.shape))


def _past_outliers(objective: Objective, parameters: Array, l2: float) -> tuple[Objective, Array]:
    """One wild value makes its whole column look flat, once its own row is predicted with
    certainty. So if the other rows determine every parameter, the search goes on at their scale."""
    problem, has_intercept = objective.problem, objective.problem.basis.has_intercept
    parts = objective.rows.each(_summarise_uncertain, problem, parameters)
    if not any(parts):
        return objective, parameters
    precisions = USUAL_PRECISION
    if problem.plan.equation.schema.float32s:
        precisions = float(np.finfo(np.float32).eps)
    summary = without_rounding(reduce(add, chain(*parts)), has_intercept, precisions)
    penalty = l2 * summary.weight / objective.usual_curvature
    basis = Basis.of(replace(problem.plan, summary=summary), has_intercept, penalty)
    if len(basis.root) != len(problem.basis.root):
        return objective, parameters
    solution = parameters.reshape(problem.shape) @ problem.basis.to_solution.T
    problem = replace(problem, basis=basis)
    objective = replace(objective, problem=problem, penalty=_penalty(problem, l2))
    return objective, basis.parameters_of(solution).ravel()


def _search(
    objective: Objective, start: Array, l2: float, most_steps: int
) -> tuple[Objective, Optimum]:
    first = maximise(objective, start, min(most_steps, _FIRST_STEPS), True)
    if first.n_steps == most_steps or (first.has_settled and not first.has_flat):
        return objective, first
    objective, parameters = _past_outliers(objective, first.parameters, l2)
    later = maximise(objective, parameters, most_steps - first.n_steps, False)
    return objective, replace(later, n_steps=first.n_steps + later.n_steps)


def fit_likelihood(
    rows: Labelled,
    plan: TermPlan,
    family: Family,
    l2: float,
    has_intercept: bool,
    most_steps: int,
    clusters: Array | None,
    n_threads: int,
) -> tuple[Likelihood, float, Basis]:
    """The errors are as statsmodels gives them: the plain ones from the expected curvature, and the
    robust ones from the observed. It comes with Pearson's dispersion, which is 0 for classes, and
    the basis in which the search ended."""
    summary = plan.summary
    if (size := family.n_outputs * len(summary.means)) > MAX_PARAMETERS:
        raise ValueError(
            f"The model would have {size:,} coefficients, and the limit is {MAX_PARAMETERS:,}. Use "
            "fewer terms or classes, or boosting."
        )
    intercepts, curvature = null_model(rows, family, plan.equation.offset)
    basis = Basis.of(plan, has_intercept, l2 * summary.weight / curvature)
    problem = Problem(plan, basis, family, n_threads)
    start = np.zeros(problem.shape)
    if has_intercept:
        start[:, -1] = intercepts
    objective = Objective(rows, problem, _penalty(problem, l2), curvature)
    null_deviance = float(Pass.over(rows, problem, start, NO_MATRIX).deviance)
    objective, optimum = _search(objective, start.ravel(), l2, most_steps)
    problem, basis = objective.problem, objective.problem.basis
    parameters, sums = optimum.parameters, optimum.sums

    with threads.blas_on_one_thread():
        firm, flat = _split_directions(objective, optimum)
    faults = _faults(objective, optimum, flat, l2 > 0)
    has_dispersion = family.power > 1
    freedom = summary.n_rows - len(parameters)
    pearson = float(sums.squares / max(freedom, 1))
    fit = Likelihood(
        solution=parameters.reshape(problem.shape) @ basis.to_solution.T,
        errors=np.full(faults.shape, np.nan),
        robust_errors=np.full(faults.shape, np.nan),
        faults=faults,
        spreads=lengths(summary.factor[:, :-1]) / np.sqrt(summary.weight),
        deviance=float(sums.deviance),
        null_deviance=null_deviance,
        dispersion=pearson if has_dispersion else 1.0,
        n_rows=summary.n_rows,
        n_parameters=len(parameters),
        n_clusters=0 if clusters is None else count_clusters(clusters, rows.weights),
        n_steps=optimum.n_steps,
        has_intercept=has_intercept,
        is_ridge=l2 > 0,
    )
    if fit.obstacle:
        return fit, pearson, basis
    expected = Pass.over(rows, problem, parameters, EXPECTED) if has_dispersion else sums
    if clusters is None:
        products = Pass.over(rows, problem, parameters, GRADIENTS).matrix
    else:
        products = cluster_products(rows, clusters, problem, parameters)
    errors = np.sqrt(fit.dispersion) * _errors(problem, firm, expected.matrix)
    robust = _errors(problem, firm, sums.matrix, products)
    errors[faults != SOUND] = robust[faults != SOUND] = np.nan
    return replace(fit, errors=errors, robust_errors=robust), pearson, basis
