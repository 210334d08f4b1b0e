"""Finds the direction along which a node's sample best meets its goals.

That is ridge regression or, for sides, a support vector machine with a squared hinge. Descent on
one row's dual weight at a time (Hsieh et al. 2008) solves both, and needs no step size.
"""

from typing import Any

import numpy as np

from ...runtime.bundle import Array
from ...runtime.chance import random_below
from ...runtime.jit import helper, inline
from ...runtime.scalars import prefetch
from ...runtime.simd import convert, fma, load, splat, store, total
from ..records import Scratch
from .records import DUAL, GOAL, LENGTH, WEIGHT, WIDTH, Learning

_PASSES = 8


@inline
def _dot(direction: Array, terms: Array, n_terms: int) -> float:
    sums = splat(np.float32(0), WIDTH)
    for term in range(0, n_terms, WIDTH):
        own = convert(load(terms, term, WIDTH), np.float32)
        sums = fma(own, load(direction, term, WIDTH), sums)
    return np.float64(total(sums))


@inline
def _add(direction: Array, terms: Array, n_terms: int, factor: float) -> None:
    factors = splat(np.float32(factor), WIDTH)
    for term in range(0, n_terms, WIDTH):
        own = convert(load(terms, term, WIDTH), np.float32)
        store(direction, term, fma(own, factors, load(direction, term, WIDTH)))


@inline
def _shuffle(order: Array, seed: int) -> None:
    for i in range(len(order)):
        other = random_below(seed + i, i + 1)
        order[i] = order[other]
        order[other] = i


@inline
def _mean_length(size: int, own: Learning) -> float:
    length = 0.0
    for i in range(size):
        length += own.figures[WEIGHT, i] * own.figures[LENGTH, i]
    return max(length / size, 1.0)


@helper
def descend(
    node: Any, size: int, n_terms: int, penalty: float, seed: int, scratch: Scratch
) -> None:
    """Write the direction. `penalty` is for rows whose squared length is 1 on average."""
    own = scratch.learning
    direction = own.directions[0]
    unit = 1 / _mean_length(size, own)
    for term in range(0, n_terms, WIDTH):
        store(direction, term, splat(np.float32(0), WIDTH))
    for i in range(size):
        own.figures[DUAL, i] = 0.0
    intercept = 0.0
    for number in range(_PASSES):
        order = own.order[:size]
        _shuffle(order, seed + (number << 32))
        for step, i in enumerate(order):
            prefetch(own.sample[order[min(step + 2, size - 1)]], 0)
            goal, dual, weight = own.figures[GOAL, i], own.figures[DUAL, i], own.figures[WEIGHT, i]
            guess = _dot(direction, own.sample[i], n_terms) + intercept
            curvature = own.figures[LENGTH, i] * unit + 1
            change = (weight * (goal - guess) - penalty * dual) / (weight * curvature + penalty)
            if node["n_classes"] and (dual + change) * goal < 0:  # the row is past its margin
                change = -dual
            if change:
                own.figures[DUAL, i] = dual + change
                intercept += change
                _add(direction, own.sample[i], n_terms, change * unit)
