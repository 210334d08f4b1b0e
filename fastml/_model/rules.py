"""Writes a tree's tests as text."""

from typing import Any

import numpy as np

from fastml._core.names import number, printable
from fastml._core.types import Array
from fastml._data.categories import BLANK, name_of
from fastml._data.dates import DAY
from fastml._data.schema import Schema
from fastml._model.kinds import kind_of
from fastml._model.links import Link, Several, Shares
from fastml._model.node_tests import members_of
from fastml._model.one_tree import OneTree
from fastml._model.trees import Trees
from fastml.kernels.splits.kinds import COLUMN, DIFFERENCE, ENCODING
from fastml.kernels.splits.records import SUBSET, THRESHOLD, Sums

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


def subject(code: int, first: int, second: int, schema: Schema, sums: Sums) -> str:
    """What a test looks at, without its threshold or its categories."""
    members = members_of(code, first, second, sums)
    return kind_of(code).wording(members._replace(values=list(map(schema.name, members.values))))


def _threshold(code: int, first: int, second: int, threshold: float, schema: Schema) -> str:
    if code == COLUMN and first in schema.dates:
        return schema.dates[first].write(threshold)
    if code == COLUMN and first in schema.ordered:
        levels = schema.categories[first]
        return str(levels[int(np.clip(threshold, 0, len(levels) - 1))])
    if code != DIFFERENCE or first not in schema.dates or second not in schema.dates:
        return number(threshold)
    has_times = schema.dates[first].has_times or schema.dates[second].has_times
    days = threshold / DAY if has_times else np.floor(threshold / DAY)
    return f"{number(days)} {'day' if abs(days) == 1 else 'days'}"


def _quoted(category: Any) -> str:
    return name_of(category) if category is BLANK else repr(category)


def _subset(trees: Trees, node: int, schema: Schema) -> tuple[str, bool]:
    """The categories of the side that has fewer, and whether that is the left."""
    test = trees.nodes[node]
    labels = kind_of(test["kind"]).labels
    categories = labels or schema.categories[test["first"]]
    codes = trees.listed_codes(node)
    are_left = not test["missing_left"]
    n_others = len(categories) - len(codes)
    if not labels and 0 < n_others < len(codes) + (not are_left):  # on a tie, the left side's
        codes = np.setdiff1d(np.arange(len(categories)), codes)
        are_left = not are_left
    words = (labels[code] if labels else _quoted(categories[code]) for code in codes)
    return f"{{{', '.join(words)}}}", are_left


def condition(trees: Trees, node: int, schema: Schema) -> tuple[str, int, int]:
    """A node's test as text, then the child where it holds, and the child where it does not."""
    threshold, left, first, second, code, missing_left = trees.nodes[node].item()
    text = subject(code, first, second, schema, trees.sums)
    cut = kind_of(code).cut
    if code == ENCODING:
        text = f"score({text})"
    if cut == SUBSET:
        subset, is_left = _subset(trees, node, schema)
        text += f" in {subset}"
        if not is_left:
            return text, left + 1, left
    elif threshold == np.inf:
        return f"{text} is missing", left + 1, left
    elif cut == THRESHOLD:
        text += f" <= {_threshold(code, first, second, threshold, schema)}"
    columns = members_of(code, first, second, trees.sums).values
    if missing_left and not schema.incomplete.isdisjoint(columns):
        text += " or missing"
    return text, left, left + 1


def _as_text(values: Array) -> list[str]:
    return [f"{value:.6g}" if isinstance(value, float) else str(value) for value in values.tolist()]


def outcomes_of(tree: OneTree, link: Link) -> list[str]:
    """Each node's prediction, as text."""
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
                text += f"  {', '.join(class_shares(tree.predictions[node], link.classes))}"
        indent = "  " * min(depth, _MAX_INDENT) + (f"[{depth}] " if depth > _MAX_INDENT else "")
        lines.append(indent + printable(text))
    return Lines("\n".join(lines))
