"""Sums up a node's targets, and lays them out for its search."""

from typing import Any

import numpy as np

from ..runtime.bundle import EPSILON, Array
from ..runtime.jit import helper, inline
from ..runtime.scalars import exponent, power_of_two, unsigned
from .criteria import SQUARED_ERROR, class_cost, explained, rounding_scale, term
from .records import MOMENTS, Fit, Scratch, Targets, span_of


@inline
def weight_of(targets: Targets, node: Any, row: int) -> float:
    """A row's weight, in the node's unit."""
    return 1.0 if targets.unit else targets.weights[row] * node["weight_scale"]


@inline
def target_of(targets: Targets, node: Any, row: int) -> float:
    """A row's target, in the node's unit."""
    return targets.values[row] * node["target_scale"]


@inline
def _choose_units(targets: Targets, rows: Array, node: Any) -> None:
    """Scale the node by powers of two, which change no digit.

    Its heaviest weight comes near 1 and its largest target near 2**200, so that the square of the
    least difference of targets, times the least weight, is still a float.
    """
    heaviest = rows[0]
    node["weight_scale"] = 1.0
    node["target_scale"] = 1.0
    if not targets.tame:
        largest = 0.0
        for row in rows:
            largest = max(largest, abs(targets.values[row]))
            if targets.weights[row] > targets.weights[heaviest]:
                heaviest = row
        if not targets.whole:
            node["weight_scale"] = power_of_two(-exponent(targets.weights[heaviest]))
        if targets.criterion == SQUARED_ERROR:
            node["target_scale"] = power_of_two(200 - exponent(largest))
    node["origin"] = target_of(targets, node, heaviest)


@inline
def _sum_numbers(targets: Targets, rows: Array, node: Any, value: Array) -> bool:
    """Write the node's weight, mean and cost. Returns whether all its targets are equal."""
    weight = total = 0.0
    pure = True
    for row in rows:  # from the heaviest row's target, lest its rounding drown far lighter rows
        offset = target_of(targets, node, row) - node["origin"]
        weight += weight_of(targets, node, row)
        total += weight_of(targets, node, row) * offset
        pure &= offset == 0
    mean = node["origin"] + total / weight
    left_over = squares = 0.0
    for row in rows:
        centred = target_of(targets, node, row) - mean
        left_over += weight_of(targets, node, row) * centred
        squares += weight_of(targets, node, row) * centred * centred
    node["n_classes"] = 0
    node["weight"] = weight
    node["mean"] = mean
    node["drift"] = left_over / weight
    node["cost"] = squares - explained(weight, left_over)
    value[0] = (mean + node["drift"]) / node["target_scale"]
    return pure


@inline
def _end_of_class(targets: Targets, rows: Array, start: int) -> int:
    """Where the run of the class at `start` ends, by bisection."""
    label = targets.labels[rows[start]]
    count = len(rows) - start
    while count > 1:
        half = count >> 1
        start += half * (targets.labels[rows[unsigned(start + half)]] == label)
        count -= half
    return start + 1


@inline
def _sum_classes(targets: Targets, rows: Array, node: Any, value: Array) -> bool:
    """Write the weight of each class, and the node's cost. Returns whether it holds one class."""
    start = n_classes = 0
    while start < len(rows):
        end = _end_of_class(targets, rows, start)
        total = float(end - start)
        if not targets.unit:
            total = 0.0
            for row in rows[start:end]:
                total += targets.weights[row]
        value[targets.labels[rows[start]]] = total
        n_classes += 1
        start = end
    weight = terms = 0.0
    for class_weight in value:
        weight += class_weight * node["weight_scale"]
        terms += term(targets, class_weight * node["weight_scale"], targets.whole)
    node["n_classes"] = n_classes
    node["weight"] = weight
    node["mean"] = value[-1] * node["weight_scale"] / weight  # of the class numbers, if two
    node["cost"] = class_cost(targets, weight, terms, targets.whole)
    return n_classes == 1


@helper
def summarise(fit: Fit, number: int, start: int, size: int, depth: int) -> None:
    """Make a leaf of `size` rows from `start` on, and open it if it may split."""
    targets = fit.targets
    node = fit.tree.summaries[number]
    node["start"] = start
    node["size"] = size
    node["depth"] = depth
    node["known_cost"] = np.inf
    rows = fit.tree.rows[span_of(node)]
    _choose_units(targets, rows, node)
    if targets.criterion == SQUARED_ERROR:
        pure = _sum_numbers(targets, rows, node, fit.tree.values[number])
    else:
        pure = _sum_classes(targets, rows, node, fit.tree.values[number])
    scale = rounding_scale(targets, node["weight"], node["cost"])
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
def _lay_out_classes(targets: Targets, node: Any, rows: Array, scratch: Scratch) -> None:
    scale = count_scale(targets, node)
    start = total = 0
    for index in range(node["n_classes"]):
        end = _end_of_class(targets, rows, start)
        label = targets.labels[rows[start]]
        centred = label - node["mean"]
        count = 0
        for i in range(unsigned(start), unsigned(end)):
            scratch.weights[i] = weight_of(targets, node, rows[i])
            scratch.centred[i] = centred
            scratch.class_indices[i] = index
            scratch.counts[i] = scratch.weights[i] * scale
            count += scratch.counts[i]
        scratch.classes[index] = label
        scratch.class_counts[index] = count
        scratch.class_ends[index] = end
        total += count
        start = end
    scratch.class_counts[node["n_classes"]] = total


@inline
def lay_out(fit: Fit, node: Any, scratch: Scratch) -> None:
    """Write a node's targets and weights in the scratch, in the order of its rows."""
    targets = fit.targets
    rows = fit.tree.rows[span_of(node)]
    if targets.criterion != SQUARED_ERROR:
        _lay_out_classes(targets, node, rows, scratch)
        return
    for i, row in enumerate(rows):
        scratch.weights[i] = weight_of(targets, node, row)
        scratch.centred[i] = target_of(targets, node, row) - node["mean"] - node["drift"]
    if len(fit.tree.lists) < len(fit.table.candidates):  # only histograms need them
        for i in range(len(rows)):
            scratch.moments[MOMENTS * i] = scratch.weights[i]
            scratch.moments[MOMENTS * i + 1] = scratch.weights[i] * scratch.centred[i]
            scratch.moments[MOMENTS * i + 2] = (
                scratch.weights[i] * scratch.centred[i] * scratch.centred[i]
            )
