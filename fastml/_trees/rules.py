"""Writes a tree's tests as text."""

import numpy as np

from fastml._core.names import printable
from fastml._data.schema import Schema
from fastml._trees.kinds import Reads, columns_of, kind_of
from fastml._trees.one_tree import OneTree
from fastml.kernels.splits.records import SUBSET, THRESHOLD, Sums

# Deeper lines show their depth as a number, so the text grows with the nodes and no faster.
_MAX_INDENT = 40


def number(value: float) -> str:
    """The shortest text that reads back as the same float."""
    return repr(float(value)).removesuffix(".0")


def subject(code: int, first: int, second: int, schema: Schema, sums: Sums) -> str:
    """What a test looks at, without its threshold or its categories."""
    kind = kind_of(code)
    names = [schema.name(column) for column in columns_of(code, first, second, sums)]
    if kind.reads is Reads.SUM:
        names = [f"mean({', '.join(names)})"]
    return kind.wording.format(*names)


def condition(tree: OneTree, node: int, schema: Schema) -> tuple[str, int, int]:
    """A node's test as text, then the child where it holds, and the child where it does not."""
    threshold, left, first, second, code, missing_left = tree.nodes[node].item()
    text = subject(code, first, second, schema, tree.sums)
    cut = kind_of(code).cut
    if cut == SUBSET:
        categories = schema.categories[first]
        going_left = np.flatnonzero(tree.categories_going_left(node, len(categories)))
        text += f" in {{{', '.join(repr(categories[place]) for place in going_left)}}}"
    elif threshold == np.inf:
        return f"{text} is missing", left + 1, left
    elif cut == THRESHOLD:
        text += f" <= {number(threshold)}"
    if missing_left and not schema.gaps.isdisjoint(columns_of(code, first, second, tree.sums)):
        text += " or missing"
    return text, left, left + 1


def write_rules(tree: OneTree, schema: Schema, outcomes: list[str]) -> str:
    """The tree as nested `if` and `else` lines; `outcomes` words each node's prediction."""
    lines = []
    pending: list[tuple[int | None, int]] = [(0, 0)]
    while pending:
        node, depth = pending.pop()
        if node is None:
            text = "else:"
        elif tree.nodes["left"][node]:
            test, holds, fails = condition(tree, node, schema)
            text = f"if {test}:"
            pending += [(fails, depth + 1), (None, depth), (holds, depth + 1)]
        else:
            size = tree.sizes[node]
            text = f"predict {outcomes[node]}  ({size:,} {'row' if size == 1 else 'rows'})"
        indent = "  " * min(depth, _MAX_INDENT) + (f"[{depth}] " if depth > _MAX_INDENT else "")
        lines.append(indent + printable(text))
    return "\n".join(lines)
