"""Writes a tree as nested `if` and `else` lines."""

from typing import Any

import numpy as np

from fastml._core.names import printable
from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._model.decision import Decided
from fastml._model.links import Link, Several, Shares
from fastml._trees.one_tree import OneTree
from fastml._trees.wording import condition

# Deeper lines show their depth as a number, so the text grows with the nodes and no faster.
_MAX_INDENT = 40
_MOST_CLASSES = 4


class Lines(str):
    """Text that a notebook shows as lines, and not as one quoted string."""

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))


def class_shares(shares: Array, classes: Array) -> list[str]:
    """The largest few, each as a label and a percentage."""
    present = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    words = [f"{classes[i]}: {100 * shares[i]:.3g}%" for i in present[:_MOST_CLASSES]]
    if len(present) > _MOST_CLASSES:
        words.append(f"{len(present) - _MOST_CLASSES:,} more")
    return words


def _as_text(values: Array) -> list[str]:
    return [f"{value:.6g}" if isinstance(value, float) else str(value) for value in values.tolist()]


def outcomes_of(tree: OneTree, link: Link) -> list[str]:
    """Each node's prediction, as text."""
    if isinstance(link, Decided):
        return _as_text(link.predict(tree.predictions))
    if isinstance(link, Shares):
        return _as_text(link.classes[tree.majorities])
    if not isinstance(link, Several):
        return _as_text(tree.predictions[:, 0])
    columns = [
        [f"{name} = {text}" for text in _as_text(part.predict(tree.predictions[:, own]))]
        for name, part, own in link.each()
    ]
    return list(map(", ".join, zip(*columns, strict=True)))


def write_rules(tree: OneTree, schema: Schema, link: Link) -> Lines:
    """The tree as nested `if` and `else` lines."""
    outcomes = outcomes_of(tree, link)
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
            if isinstance(link, Shares):
                shares = link.probabilities(tree.predictions[node, None])[0]
                text += f"  {', '.join(class_shares(shares, link.classes))}"
        indent = "  " * min(depth, _MAX_INDENT) + (f"[{depth}] " if depth > _MAX_INDENT else "")
        lines.append(indent + printable(text))
    return Lines("\n".join(lines))
