"""Terms in SQL, as one CASE each, and in ONNX."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from fastml._additive.axes import NO_SUMS, Axis
from fastml._additive.term import Term
from fastml._core.types import Array
from fastml._trees.sql_text import added, double

_MOST_ARMS = 2**21


def _conditions(axis: Axis, number: str, inputs: Any) -> tuple[list[tuple[str, int]], int]:
    """Conditions to try in turn, each with its bin; and the bin of a row that meets none."""
    last = axis.n_bins - 1
    if axis.has_categories:
        order = np.argsort(axis.bins[:-1], kind="stable")
        runs = np.split(order, np.searchsorted(axis.bins[order], np.arange(1, last + 1)))
        arms = []
        for own, codes in enumerate(runs[:last]):
            words = (
                codes.astype(str) if axis.kind.labels else inputs.categories(axis.test[1], codes)
            )
            if len(words):
                listed = (inputs.query.constant(str(word), number) for word in words)
                arms.append((f"{number} IN ({', '.join(listed)})", own))
        return arms, last

    def constant(value: float) -> str:
        return inputs.query.constant(double(value), number)

    specials = enumerate(axis.specials, axis.n_ordered)
    arms = [(f"{number} IS NULL", last)]
    arms += [(f"{number} = {constant(code)}", own) for own, code in specials]
    arms += [(f"{number} <= {constant(cut)}", own) for own, cut in enumerate(axis.cuts)]
    return arms, axis.n_ordered - 1


def _case(sides: list[Any], values: Array, write: Callable[[Any], str], indent: str) -> str:
    """A grid has a CASE of its second side in each arm."""
    if not sides:
        return write(values)
    arms, otherwise = sides[0]
    inner = indent + "  "
    last = _case(sides[1:], values[otherwise], write, inner)
    if not arms:
        return last
    lines = [
        f"WHEN {test} THEN {_case(sides[1:], values[own], write, inner)}" for test, own in arms
    ]
    return f"\n{inner}".join(["CASE", *lines, f"ELSE {last}"]) + f"\n{indent}END"


def name_cases(
    terms: Sequence[Term],
    values: Sequence[Array],
    inputs: Any,
    write: Callable[[Any], str],
    suffix: str,
) -> list[str]:
    """Name the CASE of each term, given its value in each cell."""
    from fastml._io.sql.trees import number_of_test

    @cache
    def number(code: int, first: int, second: int) -> str:
        return inputs.query.named(number_of_test(code, first, second, NO_SUMS, inputs))

    names = []
    for term, own in zip(terms, values, strict=True):
        numbers = [number(*axis.test) for axis in term.axes]
        sides = [_conditions(*pair, inputs) for pair in zip(term.axes, numbers, strict=True)]
        text = _case(sides, own, write, "    ")
        names.append(inputs.query.after(numbers, text, f"{term.name(inputs.schema)} {suffix}"))
    return names


def sum_in_sql(terms: Sequence[Term], n_outputs: int, inputs: Any) -> list[str]:
    """For each output."""
    if sum(term.effects.size for term in terms) > _MOST_ARMS:
        raise ValueError(
            f"The query would hold over {_MOST_ARMS:,} effects, which is the limit. Export a model "
            "with fewer pairs, or use to_onnx."
        )
    sums = []
    for output in range(n_outputs):
        values = [term.effects[..., output] for term in terms]
        suffix = f"effect {output}" if n_outputs > 1 else "effect"
        sums.append(added(name_cases(terms, values, inputs, double, suffix), "\n      + "))
    return sums


def _onnx_bins(axis: Axis, graph: Any, inputs: Any) -> str:
    """As one column."""
    from fastml._io.onnx.graph import FIRST_CODE, INT64
    from fastml._io.onnx.trees import numbers_of

    numbers = numbers_of(graph, axis.kind, np.array([axis.test]), NO_SUMS, inputs)
    last = len(axis.bins) - 1.0
    if axis.has_categories:
        codes = graph("Sub", numbers, float(FIRST_CODE))
        positions = graph("Where", graph("GreaterOrEqual", codes, 0.0), codes, last)
    else:
        is_above = graph("Greater", numbers, np.append(axis.edges, np.inf))
        positions = graph("ReduceSum", graph.as_floats(is_above), [1])
        positions = graph("Where", graph("IsNaN", numbers), last, positions)
    return graph("Gather", axis.bins.astype(np.int64), graph.as_integers(positions, INT64))


def sum_in_onnx(terms: Sequence[Term], n_outputs: int, graph: Any, inputs: Any) -> str:
    """Rows x outputs."""
    is_missing = graph.as_floats(graph("IsNaN", graph.columns(inputs[0], [0])))
    total = graph("Mul", is_missing, np.zeros(n_outputs))  # zeros, for as many rows as there are
    for term in terms:
        cells = _onnx_bins(term.axes[0], graph, inputs)
        if len(term.axes) == 2:
            cells = graph("Mul", cells, np.int64(term.axes[1].n_bins))
            cells = graph("Add", cells, _onnx_bins(term.axes[1], graph, inputs))
        total = graph("Add", total, graph("Gather", term.by_cell, graph("Squeeze", cells, [1])))
    return total
