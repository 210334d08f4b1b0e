"""Sets a goal for each row of a node's sample: its centred target, or the side of its class."""

from typing import Any

import numpy as np

from ...runtime.chance import random_below
from ...runtime.jit import helper, inline
from ..records import Scratch
from .records import CLASS_WEIGHT, FIRST_CLASS, GOAL, SIDE, Learning

_STEPS = 4


@inline
def set_targets(node: Any, size: int, scratch: Scratch) -> None:
    """In units of their standard deviation."""
    own = scratch.learning
    spread = np.sqrt(node["cost"] / node["weight"])
    for i in range(size):
        own.figures[GOAL, i] = scratch.centred[own.indices[i]] / spread


@inline
def _move_centres(n_classes: int, n_terms: int, own: Learning) -> None:
    for side in range(2):
        weight = 1e-300
        for term in range(n_terms):
            own.centres[side, term] = 0.0
        for group in range(n_classes):
            share = own.classes[CLASS_WEIGHT, group] * (own.classes[SIDE, group] == 2 * side - 1)
            weight += share
            for term in range(n_terms):
                own.centres[side, term] += share * own.totals[FIRST_CLASS + group, own.chosen[term]]
        for term in range(n_terms):
            own.centres[side, term] /= weight


@inline
def _join_nearer_centre(n_classes: int, n_terms: int, own: Learning) -> None:
    for group in range(n_classes):
        lead = 0.0
        for term in range(n_terms):
            mean = own.totals[FIRST_CLASS + group, own.chosen[term]]
            lead += (mean - own.centres[0, term]) ** 2 - (mean - own.centres[1, term]) ** 2
        own.classes[SIDE, group] = 1.0 if lead > 0 else -1.0


@inline
def _set_side_targets(size: int, scratch: Scratch) -> None:
    """Each row's goal is its class's side, 1 or -1."""
    own = scratch.learning
    for i in range(size):
        own.figures[GOAL, i] = own.classes[SIDE, scratch.class_indices[own.indices[i]]]


@helper
def part_classes(node: Any, size: int, n_terms: int, seed: int, scratch: Scratch) -> None:
    """Cluster the classes' means in two, starting from those of two rows that are drawn."""
    own = scratch.learning
    one = scratch.class_indices[own.indices[random_below(seed, size)]]
    begin = scratch.class_ends[one - 1] if one else 0
    drawn = random_below(seed + 1, node["size"] - (scratch.class_ends[one] - begin))
    other = scratch.class_indices[
        drawn if drawn < begin else drawn - begin + scratch.class_ends[one]
    ]
    for group in range(node["n_classes"]):
        own.classes[SIDE, group] = (group == one) * 1.0 - (group == other)
    for _ in range(_STEPS):
        _move_centres(node["n_classes"], n_terms, own)
        _join_nearer_centre(node["n_classes"], n_terms, own)
    _set_side_targets(size, scratch)
