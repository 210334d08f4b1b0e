"""Learns a few sums for a node, and evaluates each as it would any candidate."""

from typing import Any

import numpy as np

from ...runtime.atomics import STOP, peek
from ...runtime.jit import inline, part
from ...splits.records import Sums
from ..evaluation import sort_and_evaluate
from ..numbers import read_sums
from ..records import Fit, Scratch, Search, Summary, span_of
from ..sorting import ALL_KEYS
from .descent import descend
from .records import SIDE, Learning, Standard
from .sample import take_sample
from .sides import part_classes, set_targets

FEWEST_ROWS = 6
_TRIES = 4  # ways to part the classes in two
_PENALTY = 1.0
_DIGITS = 4  # of a weight


@inline
def _rounded(weight: float) -> float:
    shift = 10.0 ** np.float64(_DIGITS - 1 - np.floor(np.log10(abs(weight))))
    return np.rint(weight * shift) / shift


@inline
def _write_trial(standard: Standard, n_terms: int, own: Learning) -> int:
    """The direction as a sum of the columns themselves, whose weightiest term has a weight of 1.
    Returns the number of its terms."""
    direction = own.directions[0]
    weightiest = 0
    for term in range(n_terms):
        if abs(direction[term]) > abs(direction[weightiest]):
            weightiest = term
    count = 0
    for term in range(n_terms):
        span = np.float64(direction[term]) / direction[weightiest]
        if 1e-4 < abs(span) <= 1:
            scale = standard.scales[own.chosen[term]] / standard.scales[own.chosen[weightiest]]
            own.trial.columns[count] = standard.columns[own.chosen[term]]
            own.trial.weights[count] = _rounded(span * scale)
            own.trial.spans[count] = abs(span)
            count += 1
    own.trial.starts[1] = count
    return count


@inline
def _keep(trial: Sums, learnt: Sums, number: int) -> None:
    start = learnt.starts[number]
    for term in range(trial.starts[1]):
        learnt.columns[start + term] = trial.columns[term]
        learnt.weights[start + term] = trial.weights[term]
        learnt.spans[start + term] = trial.spans[term]
    learnt.starts[number + 1] = start + trial.starts[1]


@inline
def _fingerprint(node: Any, own: Learning) -> int:
    """A bit which equal ways of parting the classes share."""
    mixed = 0
    for group in range(node["n_classes"]):
        mixed = (2 * mixed + (own.classes[SIDE, group] != own.classes[SIDE, 0])) % 61
    return 1 << mixed


@part
def evaluate_sums(fit: Fit, node: Summary, search: Search, seed: int, scratch: Scratch) -> None:
    """A sum that wins is the candidate after the last, and is kept in `tree.learnt`."""
    own = scratch.learning
    size, n_terms = take_sample(fit, node, seed, scratch)
    if n_terms < 2:
        return
    is_regression = not fit.targets.criterion.has_classes
    tried = 0
    for number in range(1 if is_regression else _TRIES):
        if peek(fit.halt, 0) >= STOP or not search["to_beat"] > 0:
            return
        if is_regression:
            set_targets(node, size, scratch)
        else:
            part_classes(node, size, n_terms, seed + 2 * number, scratch)
        if tried & _fingerprint(node, own):
            continue
        tried |= _fingerprint(node, own)
        descend(node, size, n_terms, _PENALTY, seed, scratch)
        if _write_trial(fit.table.standard, n_terms, own) < 2:
            continue
        read_sums(fit.table, own.trial, 0, fit.tree.rows[span_of(node)], scratch.numbers)
        if sort_and_evaluate(fit, node, search, len(fit.table.candidates), ALL_KEYS, scratch):
            _keep(own.trial, fit.tree.learnt, 2 * search["node"])
