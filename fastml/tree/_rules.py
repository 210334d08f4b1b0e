"""Writes a tree's tests as text."""

from typing import Any

import numpy as np

from fastml._inputs import Schema
from fastml._names import printable
from fastml.kernels.records import CATEGORY, COLUMN, COMPARISON, WINDOW, Array, Windows
from fastml.tree._nodes import Nodes

# Deeper lines show their depth as a number, so the text grows with the nodes and no faster.
_MAX_INDENT = 40


def number(value: float) -> str:
    """The shortest text that reads back as the same float."""
    return repr(float(value)).removesuffix(".0")


def subject(kind: int, first: int, second: int, schema: Schema, windows: Windows) -> str:
    """What a test looks at, without its threshold or its categories."""
    if kind == WINDOW:
        members = windows.columns[windows.starts[first] : windows.starts[first + 1]]
        return f"mean({', '.join(map(schema.name, members))})"
    if kind in (COLUMN, CATEGORY):
        return schema.name(first)
    return f"{schema.name(first)} {'<=' if kind == COMPARISON else '-'} {schema.name(second)}"


def condition(nodes: Nodes, node: int, schema: Schema) -> tuple[str, int, int]:
    """A node's test as text, then the child where it holds, and the child where it does not."""
    test: Any = nodes.tests[node]
    kind, first, second, left = (int(test[key]) for key in ("kind", "first", "second", "left"))
    text = subject(kind, first, second, schema, nodes.windows)
    if kind == CATEGORY:
        categories = schema.categories[first]
        bits: Array = np.unpackbits(
            nodes.subsets[second:], count=len(categories), bitorder="little"
        )
        listed = ", ".join(repr(categories[code]) for code in np.flatnonzero(bits))
        text = f"{text} in {{{listed}}}"
    elif test["threshold"] == np.inf:
        return f"{text} is missing", left + 1, left
    elif kind != COMPARISON:
        text = f"{text} <= {number(test['threshold'])}"
    read = [first] if kind in (COLUMN, CATEGORY) else [first, second]
    if kind == WINDOW:
        read = list(nodes.windows.columns[slice(*nodes.windows.starts[first : first + 2])])
    if test["missing_left"] and not schema.gaps.isdisjoint(read):
        text += " or missing"
    return text, left, left + 1


def write_rules(nodes: Nodes, schema: Schema, outcomes: list[str]) -> str:
    """The tree as nested `if` and `else` lines; `outcomes` words each node's prediction."""
    lines = []
    pending: list[tuple[int | None, int]] = [(0, 0)]
    while pending:
        node, depth = pending.pop()
        if node is None:
            text = "else:"
        elif nodes.tests["left"][node]:
            test, holds, fails = condition(nodes, node, schema)
            text = f"if {test}:"
            pending += [(fails, depth + 1), (None, depth), (holds, depth + 1)]
        else:
            size = nodes.sizes[node]
            text = f"predict {outcomes[node]}  ({size:,} {'row' if size == 1 else 'rows'})"
        indent = "  " * min(depth, _MAX_INDENT) + (f"[{depth}] " if depth > _MAX_INDENT else "")
        lines.append(indent + printable(text))
    return "\n".join(lines)
