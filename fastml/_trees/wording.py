"""Writes a tree's tests as text."""

from typing import Any

import numpy as np

from fastml._core.names import number
from fastml._data.categories import BLANK, name_of
from fastml._data.dates import DAY
from fastml._data.schema import Schema
from fastml._trees.kinds import kind_of
from fastml._trees.node_tests import members_of
from fastml._trees.trees import Trees
from fastml.kernels.splits.kinds import COLUMN, DIFFERENCE, ENCODING
from fastml.kernels.splits.records import SUBSET, THRESHOLD, Sums


def subject(code: int, first: int, second: int, schema: Schema, sums: Sums) -> str:
    """What a test looks at, without its threshold or its categories."""
    members = members_of(code, first, second, sums)
    return kind_of(code).wording(members._replace(values=list(map(schema.name, members.values))))


def threshold_text(code: int, first: int, second: int, threshold: float, schema: Schema) -> str:
    """A test's threshold: a number, a date, a number of days, or an ordered category."""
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
    if code == COLUMN and first in schema.word_tests:
        return text, left + 1, left
    if cut == SUBSET:
        subset, is_left = _subset(trees, node, schema)
        text += f" in {subset}"
        if not is_left:
            return text, left + 1, left
    elif threshold == np.inf:
        return f"{text} is missing", left + 1, left
    elif cut == THRESHOLD:
        text += f" <= {threshold_text(code, first, second, threshold, schema)}"
    columns = members_of(code, first, second, trees.sums).values
    if missing_left and not schema.incomplete.isdisjoint(columns):
        text += " or missing"
    return text, left, left + 1
