"""Shrinks the coefficients that predict, where the rows cannot support the unpenalised ones.

The effects of a column's categories are taken to be drawn about their mean, with a variance that
the rows themselves show (Schall 1991). Terms that separate the targets, or nearly do, get a weak
prior that keeps them finite. Both fade in from nothing, so a model that needs neither is exactly
the unpenalised one. Standard errors and p values are always those of the unpenalised fit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from fastml._core import threads
from fastml._core.scales import ramp
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._linear.equation import Equation
from fastml._linear.inference import Inference
from fastml._linear.likelihood import SEPARATED, Likelihood, null_model
from fastml._linear.newton import Objective, Optimum, maximise
from fastml._linear.passes import Basis, Family, Problem
from fastml._linear.plan import TermPlan
from fastml._linear.summary import column_norms
from fastml._linear.tally import blocks
from fastml.kernels.linalg.likelihood import CLASSES

_ROUNDS = 12
_CAUTION = 100  # the first penalty, in weights of an average category
_FREE_TERMS = 6  # of noise, which any model may have
_COST = 0.01, 0.02  # of the other terms of noise, as a share of the loss: where shrinking fades in
_UNSURE = 2, 4  # the standard error of a deviation's effect on the score: where the prior does
_PRIOR = 2.5  # its standard deviation, for a category or a typical change in a number
_MOST_STEPS = 200
_SAMPLE = 2000  # rows that show each term's median


class _Solved(NamedTuple):
    """A penalised fit."""

    parameters: Array
    curvature: Array  # without the penalty
    squares: float | None  # of Pearson's residuals, or None for classes


@dataclass(frozen=True)
class _Column:
    """One of categories. Its `contrasts` turn coefficients into the effects less their mean."""

    terms: Array
    n_effects: int  # with any reference, which has no term

    def contrasts(self, n_terms: int) -> Array:
        matrix = np.zeros((self.n_effects, n_terms))
        matrix[np.arange(len(self.terms)), self.terms] = 1
        return matrix - matrix.mean(axis=0)


def _columns(equation: Equation, has_intercept: bool) -> list[_Column]:
    """The blank is no part of one, and a column that is in an interaction is left alone."""
    terms = equation.terms
    is_word = (terms.codes >= 0) & (terms.codes != equation.schema.blank_codes[terms.columns])
    found = []
    for column in np.unique(terms.columns[is_word]):
        own = np.flatnonzero(is_word & (terms.columns == column))
        has_reference = has_intercept or own[0] != is_word.argmax()
        if column not in terms.columns[equation.pairs] and len(own) + has_reference > 1:
            found.append(_Column(own, len(own) + has_reference))
    return found


def _basis(plan: TermPlan, has_intercept: bool, columns: list[_Column]) -> Basis:
    """It has the directions that only the penalties decide, as when towns lie within regions."""
    summary = plan.summary
    one_row = np.sqrt(summary.weight / summary.n_rows)
    contrasts = [one_row * column.contrasts(len(summary.means)) for column in columns]
    summary = replace(summary, factor=np.vstack([summary.factor, *contrasts]))
    return Basis.of(replace(plan, summary=summary), has_intercept, 0.0)


def _strength(n_noisy: float, cost_of_term: float) -> float:
    return float(ramp((n_noisy - _FREE_TERMS) * cost_of_term, *_COST))


def _evidence_of_noise(n_rows: float, n_categories: int) -> float:
    """From 0 to 1. With one row for each category, as in a table of rates, nothing tells their
    effects from noise, and the rows are taken at their word."""
    return float(ramp(n_rows / n_categories, 1, 2))


def _squares(column: _Column, basis: Basis, family: Family) -> Array:
    """The matrix of the sum of a column's squared effects."""
    effects = column.contrasts(len(basis.to_solution)) @ basis.to_solution
    return np.kron(family.between_outputs, effects.T @ effects)


def _learn_penalties(
    solve: Callable[[Array], _Solved],
    fixed: Array,
    squares: list[Array],
    ranks: Array,
    first: Array,
    n_rows: float,
    copies: float,
    row_weight: float = 1.0,
) -> tuple[Array, float]:
    """Each column's penalty is the noise over the variance of its effects, which is their sum of
    squares over their degrees of freedom. Returns the whole penalty, and the degrees it takes."""
    penalties = first * _CAUTION
    for _ in range(_ROUNDS):
        penalty = fixed + sum(map(np.multiply, penalties, squares))
        parameters, curvature, residuals = solve(penalty)
        with threads.blas_on_one_thread():
            inverse = np.linalg.inv(curvature + penalty)
        taken = penalties * [(inverse * each).sum() for each in squares]
        noise = copies * row_weight
        if residuals is not None:
            noise = copies * residuals / max(n_rows - copies * (len(parameters) - taken.sum()), 1)
        sums = np.array([(parameters[:, None] * each * parameters).sum() for each in squares])
        wanted = noise * (ranks - taken) / np.maximum(sums, 1e-300)
        penalties = np.clip(wanted, first * 1e-9, first * 1e6)
    return fixed + sum(map(np.multiply, penalties, squares)), float(taken.sum())


def shrink_least_squares(plan: TermPlan, fit: Inference, copies: float) -> Array:
    """The coefficients, and then the intercept."""
    summary = plan.summary
    columns = _columns(plan.equation, fit.has_intercept)
    ranks = np.array([column.n_effects - 1 for column in columns])
    cost_of_term = copies / summary.n_rows
    if not _strength(ranks.sum(), cost_of_term):
        return fit.solution
    basis = _basis(plan, fit.has_intercept, columns)
    basis = replace(basis, has_intercept=False)  # the rows are centred instead
    rows = summary.rows(centred=fit.has_intercept) / np.sqrt(summary.weight)
    unit = column_norms(rows)[-1]
    targets = rows[:, -1] / unit
    with threads.blas_on_one_thread():
        design = rows[:, :-1] @ basis.root.T
        curvature = design.T @ design

        def solve(penalty: Array) -> _Solved:
            parameters = cho_solve(cho_factor(curvature + penalty), design.T @ targets)
            return _Solved(parameters, curvature, np.square(targets - design @ parameters).sum())

        squares = [_squares(column, basis, Family(0)) for column in columns]
        first = 1 / (ranks + 1)  # the weight of an average category
        sizes = ranks, first, summary.n_rows, copies
        penalty, n_noisy = _learn_penalties(solve, 0 * curvature, squares, *sizes)
        slopes = unit * solve(penalty).parameters @ basis.root
    intercept = summary.means[-1] - summary.means[:-1] @ slopes if fit.has_intercept else 0
    strength = _strength(n_noisy, cost_of_term) * _evidence_of_noise(
        summary.n_rows, ranks.max() + 1
    )
    return fit.solution + strength * (np.append(slopes, intercept) - fit.solution)


def _medians(rows: Labelled, equation: Equation) -> Array:
    return np.median(equation.design(rows.values), axis=0)


def _sum_changes(rows: Labelled, equation: Equation, medians: Array) -> list[Array]:
    """For each term: the logarithms of its nonzero distances from its median, and their number."""
    rows = rows.with_weight()
    sums = np.zeros((2, len(medians)))
    for block in blocks(len(rows), len(medians)):
        distances = np.abs(equation.design(rows.values[block]) - medians)
        sums += np.log(distances + (distances == 0)).sum(axis=0), (distances > 0).sum(axis=0)
    return list(sums)


def _typical_changes(rows: Labelled, equation: Equation) -> Array:
    """For each term. That of a flag is 1 however rare it is, and no wild value moves it far."""
    rows = rows.with_weight()
    sample = rows[np.arange(0, len(rows), 1 + len(rows) // _SAMPLE)]
    (medians,) = sample.each(_medians, equation)
    logs, counts = rows.add_up(_sum_changes, equation, medians)
    return np.exp(logs / np.maximum(counts, 1))


def _unsure_terms(basis: Basis, likelihood: Likelihood) -> Array:
    """For each term, from 0 to 1, how much it needs the prior. Collinearity does not count."""
    deviations = column_norms(basis.to_solution.T)
    unsure = ramp(np.nan_to_num(likelihood.errors / deviations), *_UNSURE)
    return np.where(likelihood.faults >= SEPARATED, 1, unsure).max(axis=0)[:-1]


def shrink_likelihood(rows: Labelled, problem: Problem, likelihood: Likelihood) -> Array:
    """As the likelihood's own solution, which is that of the problem."""
    plan, family = problem.plan, problem.family
    equation = plan.equation
    has_intercept = likelihood.has_intercept
    copies = equation.support.copies
    columns = _columns(equation, has_intercept)
    ranks = family.n_outputs * np.array([column.n_effects - 1 for column in columns])
    noise = likelihood.dispersion if family.power > 1 else 1.0
    row_weight = plan.summary.weight / plan.summary.n_rows
    if family.link == CLASSES or family.power == 1:
        noise = row_weight  # so that the weights' scale does not count
    unsure = _unsure_terms(problem.basis, likelihood)
    least_cost = copies * noise / max(likelihood.deviance, 1e-300)
    if not unsure.any() and not _strength(ranks.sum(), least_cost):
        return likelihood.solution

    basis = _basis(replace(plan, summary=problem.basis.summary), has_intercept, columns)
    problem = replace(problem, basis=basis)
    squares = [_squares(column, basis, family) for column in columns]
    slopes = likelihood.solution * np.append(1 - unsure, 0)
    prior = np.zeros([np.prod(problem.shape)] * 2)
    for column, own in zip(columns, squares, strict=True):
        prior += unsure[column.terms].max() * own
        unsure[column.terms] = slopes[:, column.terms] = 0
    if unsure.any():
        changes = (
            basis.to_solution[:-1] * (np.sqrt(unsure) * _typical_changes(rows, equation))[:, None]
        )
        prior += np.kron(family.between_outputs, changes.T @ changes)
    prior *= copies * noise / _PRIOR**2

    intercepts, usual_curvature = null_model(rows, family, equation.offset)
    start = basis.parameters_of(slopes)
    if has_intercept:
        start[:, -1] = intercepts

    def search(penalty: Array, parameters: Array, n_steps: int) -> Optimum:
        objective = Objective(rows, problem, penalty, usual_curvature)
        return maximise(objective, parameters, n_steps, False)

    def as_solution(optimum: Optimum) -> Array:
        return optimum.parameters.reshape(problem.shape) @ basis.to_solution.T

    solution, deviance = likelihood.solution, likelihood.deviance
    if prior.any():
        slight = sum(squares, 0 * prior) * (1e-9 * usual_curvature)  # decides collinear effects
        finite = search(prior + slight, start.ravel(), _MOST_STEPS)
        solution, deviance = as_solution(finite), finite.sums.deviance
    if not _strength(ranks.sum(), copies * noise / max(deviance, 1e-300)):
        return solution

    first = usual_curvature * family.n_outputs / ranks
    cautious = prior + sum(map(np.multiply, first * _CAUTION, squares))
    latest = search(cautious, start.ravel(), _MOST_STEPS)
    # Pearson's squares collapse once a few large amounts are fitted. The deviance does not.
    squares_per_deviance = latest.sums.squares / max(latest.sums.deviance, 1e-300)

    def solve(penalty: Array) -> _Solved:
        nonlocal latest
        latest = search(penalty, latest.parameters, 2)
        residuals = squares_per_deviance * latest.sums.deviance
        return _Solved(latest.parameters, latest.sums.matrix, residuals or None)

    sizes = ranks, first, plan.summary.n_rows, copies, row_weight
    penalty, n_noisy = _learn_penalties(solve, prior, squares, *sizes)
    shrunk = search(penalty, latest.parameters, _MOST_STEPS)
    if family.link != CLASSES:
        noise = squares_per_deviance * shrunk.sums.deviance / plan.summary.n_rows
    strength = _strength(n_noisy, copies * noise / max(shrunk.sums.deviance, 1e-300))
    if family.link != CLASSES:
        strength *= _evidence_of_noise(plan.summary.n_rows, ranks.max() + 1)
    return solution + strength * (as_solution(shrunk) - solution)
