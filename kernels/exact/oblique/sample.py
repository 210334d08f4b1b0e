"""Picks the rows and the columns from which a node learns its sums."""

from typing import Any

from ...runtime.chance import random_below
from ...runtime.jit import helper, inline
from ...runtime.scalars import unsigned
from ..records import Fit, Scratch, span_of
from .records import CLASS_WEIGHT, FIRST_CLASS, LENGTH, MEAN, MERIT, SQUARES, WEIGHT, WIDTH


@inline
def _pick_rows(node: Any, scratch: Scratch) -> int:
    """Evenly spaced ones, and so a fair share of each class, with weights that average 1."""
    own = scratch.learning
    size = min(node["size"], len(own.indices))
    weight = 0.0
    for i in range(size):
        own.indices[i] = i * node["size"] // size
        weight += scratch.weights[own.indices[i]]
    for i in range(size):
        own.figures[WEIGHT, i] = scratch.weights[own.indices[i]] / weight * size
    return size


@inline
def _add_up(fit: Fit, node: Any, size: int, scratch: Scratch) -> None:
    """Sum the columns, their squares, and each class's rows; in regression, rows times targets."""
    own = scratch.learning
    n_groups = max(node["n_classes"], 1)
    for group in range(FIRST_CLASS + n_groups):
        for column in range(own.totals.shape[1]):
            own.totals[group, column] = 0.0
    for group in range(n_groups):
        own.classes[CLASS_WEIGHT, group] = 0.0
    rows = fit.tree.rows[span_of(node)]
    for i, index in enumerate(own.indices[:size]):
        weight = amount = own.figures[WEIGHT, i]
        group = 0
        if fit.targets.criterion.has_classes:
            group = scratch.class_indices[index]
        else:
            amount *= scratch.centred[index]
        own.classes[CLASS_WEIGHT, group] += amount
        cells = fit.table.standard.cells[rows[index]]
        for column in range(len(cells)):
            own.totals[MEAN, column] += weight * cells[column]
            own.totals[SQUARES, column] += weight * cells[column] * cells[column]
            own.totals[unsigned(FIRST_CLASS + group), column] += amount * cells[column]


@inline
def _rate_columns(node: Any, size: int, scratch: Scratch) -> None:
    """A column's merit is the part of its variance that the targets explain, up to a factor. Each
    class's totals become its mean's distance from the node's."""
    own = scratch.learning
    for column in range(own.totals.shape[1]):
        mean = own.totals[MEAN, column] / size
        variance = own.totals[SQUARES, column] / size - mean * mean
        explained = 0.0
        for group in range(max(node["n_classes"], 1)):
            weight = own.classes[CLASS_WEIGHT, group]
            excess = own.totals[FIRST_CLASS + group, column] - weight * mean
            distance = excess / weight if node["n_classes"] and weight else excess
            own.totals[FIRST_CLASS + group, column] = distance
            explained += excess * distance
        own.totals[MEAN, column] = mean
        own.totals[MERIT, column] = explained / variance if variance > 1e-3 else -1.0


@inline
def _pick_columns(fit: Fit, seed: int, scratch: Scratch) -> int:
    """Those of the most merit. Where nodes draw their candidates, half the others have no
    chance."""
    own = scratch.learning
    merits = own.totals[MERIT]
    most = fit.table.standard.most_terms
    count = 0
    for column in range(len(merits)):
        is_passed = len(fit.limits.draws) and len(merits) > 4 and random_below(seed - column, 2)
        if merits[column] < 0 or is_passed:
            continue
        index = count
        while most < len(merits) and index and merits[own.chosen[index - 1]] < merits[column]:
            own.chosen[index] = own.chosen[index - 1]
            index -= 1
        own.chosen[index] = column
        count = min(count + 1, most)
    return count


@helper
def take_sample(fit: Fit, node: Any, seed: int, scratch: Scratch) -> tuple[int, int]:
    """Fill `scratch.learning` for a node. Returns the numbers of its rows and of its terms."""
    own = scratch.learning
    size = _pick_rows(node, scratch)
    _add_up(fit, node, size, scratch)
    _rate_columns(node, size, scratch)
    n_terms = _pick_columns(fit, seed, scratch)
    rows = fit.tree.rows[span_of(node)]
    for i, index in enumerate(own.indices[:size]):
        cells = fit.table.standard.cells[rows[index]]
        length = 0
        for term in range(n_terms):
            column = unsigned(own.chosen[term])
            centred = cells[column] - int(own.totals[MEAN, column])
            own.sample[i, term] = centred
            length += centred * centred
        for term in range(n_terms, (n_terms + WIDTH - 1) & -WIDTH):
            own.sample[i, term] = 0
        own.figures[LENGTH, i] = length
    return size, n_terms
