"""Maximises a likelihood by Newton's method, with step halving.

Where classes are separated, the likelihood rises for ever along some directions, ever more slowly.
Such a direction is followed until it is *flat*, and is then left where it is.
"""

from dataclasses import dataclass

import numpy as np

from fastml._core import threads
from fastml._core.types import EPSILON, Array
from fastml._data.labelled import Labelled
from fastml._linear.passes import Pass, Problem
from fastml.kernels.linalg.likelihood import OBSERVED

# A step is in units of the score. Curvatures and gradients are over the usual curvature.
_SETTLED = 1e-7
_STEEP = 1000  # times that
_FLAT = 1e-11
_ROUNDING = 1e-14
_NO_DEVIANCE = 1e-3  # over the usual curvature of one row
_MOST_HALVINGS = 40
_SAMPLED = 400  # rows for each parameter, in the sample that gives the first guess
_SHORTEST_STRIDE = 6
_SAMPLE_STEPS = 8


@dataclass(frozen=True)
class Objective:
    """The deviance, plus `parameters @ penalty @ parameters`."""

    rows: Labelled
    problem: Problem
    penalty: Array
    usual_curvature: float  # that of a model with no terms

    def value(self, sums: Pass, parameters: Array) -> float:
        """Given a pass at those parameters."""
        return float(sums.deviance + parameters @ self.penalty @ parameters)

    def is_perfect(self, sums: Pass, parameters: Array) -> bool:
        """Whether every row is predicted with certainty."""
        row_curvature = self.usual_curvature / self.problem.plan.summary.n_rows
        return self.value(sums, parameters) < _NO_DEVIANCE * row_curvature


@dataclass(frozen=True)
class Optimum:
    """Where the search ended."""

    parameters: Array
    sums: Pass  # of the last pass, which is a negligible step away
    step: Array  # that would come next, unless it has settled
    n_steps: int
    has_flat: bool

    @property
    def has_settled(self) -> bool:
        """Whether it converged."""
        return not self.step.any()


def _newton_step(objective: Objective, sums: Pass, parameters: Array) -> tuple[Array, bool]:
    """The step, and whether any direction is flat."""
    with threads.blas_on_one_thread():
        curvatures, directions = np.linalg.eigh(sums.matrix + objective.penalty)
        slopes = (sums.gradient - objective.penalty @ parameters) @ directions
    curvatures, slopes = curvatures / objective.usual_curvature, slopes / objective.usual_curvature
    size = max(float(np.linalg.norm(parameters)), 10.0)
    is_flat = curvatures <= _FLAT
    is_done = np.abs(slopes) <= np.where(is_flat, 100 * _FLAT / size, _ROUNDING)
    moves = np.where(is_done, 0, slopes / np.maximum(curvatures, _FLAT / size**2))
    return directions @ moves.clip(-10 * size, 10 * size), bool(is_flat.any())


def _descend(
    objective: Objective, parameters: Array, most_steps: int, settled: float, stride: int
) -> Optimum:
    def look(at: Array) -> Pass:
        return Pass.over(objective.rows, objective.problem, at, OBSERVED, stride)

    sums = look(parameters)
    if not np.isfinite(sums.matrix).all() or not np.isfinite(sums.deviance):
        raise ValueError("The likelihood overflows. Rescale y, the weights or the offset.")
    n_steps = 0
    while True:
        step, has_flat = _newton_step(objective, sums, parameters)
        slope = np.linalg.norm(sums.gradient - objective.penalty @ parameters)
        rounding = EPSILON * np.abs(objective.penalty) @ np.abs(parameters)  # of a heavy penalty
        slope -= np.linalg.norm(rounding)
        is_steep = slope > _STEEP * settled * objective.usual_curvature  # as a wild value makes it
        if np.linalg.norm(step) < settled and not is_steep:
            return Optimum(parameters + step, sums, 0 * step, max(n_steps, 1), has_flat)
        if has_flat and objective.is_perfect(sums, parameters):
            return Optimum(parameters, sums, 0 * step, n_steps, has_flat)
        if n_steps == most_steps:
            return Optimum(parameters, sums, step, n_steps, has_flat)
        value = objective.value(sums, parameters)
        allowed = value + 1e-12 * (abs(value) + objective.usual_curvature)
        allowed += float(rounding @ np.abs(parameters))
        for n_halvings in range(_MOST_HALVINGS):
            tried = parameters + step / 2**n_halvings
            tried_sums = look(tried)
            if objective.value(tried_sums, tried) <= allowed:
                break
        else:
            return Optimum(parameters, sums, step, n_steps, has_flat)
        parameters, sums = tried, tried_sums
        n_steps += 1


def maximise(objective: Objective, start: Array, most_steps: int, is_first: bool) -> Optimum:
    """With many rows, a first search takes its first steps on a sample."""
    stride = len(objective.rows) // (_SAMPLED * max(len(start), 1))
    if is_first and stride >= _SHORTEST_STRIDE and most_steps > _SAMPLE_STEPS:
        rough = _descend(objective, start, _SAMPLE_STEPS, 0.02, stride | 1)
        if rough.has_settled and not rough.has_flat:
            start = rough.parameters
    return _descend(objective, start, most_steps, _SETTLED, 1)
