"""Sums up a node's targets, in units of its own."""

from typing import Any

import numpy as np

from ..runtime.bundle import EPSILON
from ..runtime.jit import inline, part
from ..runtime.scalars import exponent, power_of_two
from .records import Fit, Limits, Scratch, Targets, span_of


@inline
def weight_of(targets: Targets, node: Any, row: int) -> float:
    """A row's weight, in the node's unit."""
    return 1.0 if targets.unit else targets.weights[row] * node["weight_scale"]


@inline
def target_of(targets: Targets, node: Any, row: int) -> float:
    """A row's target, in the node's unit."""
    return targets.values[row] * node["target_scale"]


@inline
def _choose_units(fit: Fit, node: Any) -> None:
    """Scale the node by powers of two, which change no digit.

    Its heaviest weight comes near 1 and its largest target near 2**200, so that the square of the
    least difference of targets, times the least weight, is still a float.
    """
    targets = fit.tree.targets[span_of(node)]
    weights = fit.tree.weights[span_of(node)]
    heaviest = 0
    node["weight_scale"] = 1.0
    node["target_scale"] = 1.0
    if not (fit.targets.tame and fit.targets.whole):
        largest = 0.0
        for i in range(len(targets)):
            largest = max(largest, abs(targets[i]))
            if weights[i] > weights[heaviest]:
                heaviest = i
        if not fit.targets.whole:
            node["weight_scale"] = power_of_two(-exponent(weights[heaviest]))
        if fit.targets.criterion.is_quadratic and not fit.targets.criterion.has_classes:
            node["target_scale"] = power_of_two(200 - exponent(largest))
    node["origin"] = targets[heaviest] * node["target_scale"]


@part
def summarise(fit: Fit, number: int, start: int, size: int, depth: int, scratch: Scratch) -> None:
    """Make a leaf of `size` rows from `start` on, and open it if it may split."""
    targets = fit.targets
    node = fit.tree.summaries[number]
    node["start"] = start
    node["size"] = size
    node["depth"] = depth
    node["known_cost"] = np.inf
    _choose_units(fit, node)
    pure = targets.criterion.sum_up(fit, node, fit.tree.values[number], scratch)
    scale = targets.criterion.rounding_scale(node)
    node["tolerance"] = EPSILON * (16 + size) * scale
    node["cost"] = 0.0 if pure else max(node["cost"], node["tolerance"])
    enough_rows = size >= max(fit.limits.min_split, 2 * fit.limits.min_leaf)
    fit.tree.open[number] = enough_rows and node["cost"] > 0


@inline
def count_scale(targets: Targets, node: Any) -> float:
    """Histograms count classes in whole units of weight. Rounding down keeps a lower bound a lower
    bound."""
    return 1.0 if targets.whole else (targets.max_count - 1) / node["weight"]


@inline
def highest_cost(limits: Limits, node: Any) -> float:
    """What any split of the node must cost less than."""
    margin = node["tolerance"] if limits.split_at_zero_gain else -node["tolerance"]
    min_gain = limits.min_gain * node["weight_scale"] * node["target_scale"] * node["target_scale"]
    return min(node["cost"] - min_gain + margin, node["known_cost"] + 2 * node["tolerance"])
