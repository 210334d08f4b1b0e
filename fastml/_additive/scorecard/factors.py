"""How much each column's weight of evidence counts, by a logistic regression."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.special import expit

from fastml._core import threads
from fastml._core.types import Array

_MOST_STEPS = 50
_PRICE = 0.5  # standard errors that a column must add


def _newton_target(hessian: Array, gradient: Array, present: Array) -> Array:
    """The minimum of a quadratic, where all but the first number must be 0 or more."""
    slopes = hessian @ present - gradient
    mixing = hessian[1:, 0] / hessian[0, 0]
    root = cholesky(hessian[1:, 1:] - np.outer(mixing, hessian[0, 1:]))
    aim = solve_triangular(root, slopes[1:] - mixing * slopes[0], trans="T")
    factors = nnls(root, aim, maxiter=30 * len(aim))[0]
    return np.append(slopes[0] / hessian[0, 0] - mixing @ factors, factors)


def fit_factors(evidence: Array, is_good: Array, weights: Array) -> Array:
    """Given rows x columns. No factor is below zero, so points never go against the evidence, and a
    column that adds too little to the others gets none."""
    design = np.column_stack([np.ones(len(evidence)), evidence])
    share = np.clip(np.average(is_good, weights=weights), 1e-9, 1 - 1e-9)
    signs = 2.0 * is_good - 1
    with threads.blas_on_one_thread():
        prices = _PRICE * np.sqrt(share * (1 - share) * (weights @ np.square(design)))
        prices[0] = 0
        ridges = np.ones(len(prices))
        ridges[0] = 1e-9

        def loss(factors: Array) -> float:
            penalty = prices @ factors + ridges @ np.square(factors) / 2
            return float(weights @ np.logaddexp(0, -signs * (design @ factors)) + penalty)

        factors = np.zeros(len(prices))
        factors[0] = np.log(share / (1 - share))
        for _ in range(_MOST_STEPS):
            chances = expit(design @ factors)
            gradient = (weights * (chances - is_good)) @ design + prices + ridges * factors
            hessian = (design.T * (weights * chances * (1 - chances))) @ design + np.diag(ridges)
            step = _newton_target(hessian, gradient, factors) - factors
            before = loss(factors)
            while loss(factors + step) > before and np.abs(step).max() > 1e-6:
                step /= 2
            factors += step
            if np.abs(step).max() < 1e-5:
                break
    return factors[1:]
