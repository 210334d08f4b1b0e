"""What the criteria share whose terms are a sum over the classes."""

from typing import Any

from ...runtime.bundle import Array
from ...runtime.jit import inline
from ...runtime.scalars import unsigned
from ..histogram import count_classes
from ..records import Fit, Scratch, Targets
from ..summary import count_scale, weight_of
from .base import Criterion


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


class ClassCriterion(Criterion):
    """A subclass gives the `term` of a class's weight, and the `side_cost` of their sum."""

    has_classes = True
    has_sums = True
    count_bins = staticmethod(count_classes)

    @staticmethod
    @inline
    def sum_up(targets: Targets, rows: Array, node: Any, value: Array) -> bool:
        """Its value is the weight of each class."""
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
            terms += targets.criterion.term(
                targets, class_weight * node["weight_scale"], 0.0, targets.whole
            )
        node["n_classes"] = n_classes
        node["weight"] = weight
        node["mean"] = value[-1] * node["weight_scale"] / weight  # of the class numbers, if two
        node["cost"] = targets.criterion.side_cost(targets, weight, terms)
        return n_classes == 1

    @staticmethod
    @inline
    def lay_out(fit: Fit, node: Any, rows: Array, scratch: Scratch) -> None:
        targets = fit.targets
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

    @staticmethod
    @inline
    def empty_side(node: Any, scratch: Scratch) -> None:
        for index in range(node["n_classes"]):
            scratch.class_weights[index] = 0.0

    @staticmethod
    @inline
    def add_row(targets: Targets, index: int, scratch: Scratch) -> float:
        own_class = unsigned(scratch.class_indices[index])
        before = scratch.class_weights[own_class]
        after = before + scratch.weights[index]
        scratch.class_weights[own_class] = after
        term = targets.criterion.term
        return term(targets, after, 0.0, targets.whole) - term(targets, before, 0.0, targets.whole)

    @staticmethod
    @inline
    def base_cost(node: Any) -> float:
        return 0.0
