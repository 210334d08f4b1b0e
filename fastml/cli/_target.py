"""Reads the target of `fastml fit`, and tells classes from quantities."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from fastml._core.phrases import at_row
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.categories import as_plain_numbers
from fastml._data.columns import Column, Words
from fastml._data.files import Table, header_of, select, take
from fastml._data.frames import Frame
from fastml._data.quantities import read_numbers
from fastml._data.target_columns import blank_labels, read_labels

_MAX_NUMBERED_CLASSES = 20


@dataclass(frozen=True)
class Goal:
    """The `values` of the `rows` that have one, the `task`, and `why` that is the task."""

    values: Any  # an array, or a dict of them by name for several targets
    rows: Array
    task: str
    why: str


def _holds_classes(column: Column, task: str | None) -> bool:
    """Whether it is text that no reading makes numbers of."""
    if not isinstance(column, Words) or task == "regression":
        return False
    if column.declared:
        return True
    values, others, _ = column.notation.read(column.text, column.label)
    n_words = column.counts[others & ~column.is_error].sum()
    is_mostly_words = n_words > column.counts[values == values].sum()
    return bool(n_words and (task or is_mostly_words))


def _as_spelt(table: Table, rows: Array, why: str) -> Goal:
    labels = read_labels(take(table, rows), len(rows))
    return Goal(labels, rows, "classification", why)


def _words(table: Table, column: Words) -> Goal:
    rows = np.flatnonzero(~blank_labels(column))
    if column.untyped and "NA" in column.words and len(rows) == len(column):
        warn(
            f"{column.first_of(np.array([*column.words, ''], object) == 'NA')}, which is read as a "
            "class. If it means missing, empty those cells."
        )
    return _as_spelt(table, rows, "it holds text")


def _read_target(table: Table, task: str | None) -> Goal:
    """That in a table of one column. `task` is the one asked for, if any."""
    frame = Frame(table, header_of(table))
    label = f"the target {frame.header[0]!r}"
    column = frame.column(0, label=label)
    if _holds_classes(column, task):
        return _words(table, column.as_words())
    values = read_numbers(column).astype(np.float64)
    if np.isinf(values).any():
        raise ValueError(
            f"{label} is infinite {at_row(np.isinf(values).argmax())}. Correct the cell."
        )
    rows = np.flatnonzero(values == values)
    values = values[rows]
    count = len(np.unique(values))
    whole = bool((values == values.round()).all() and np.abs(values).max(initial=0) < 2**53)
    few = whole and count <= min(_MAX_NUMBERED_CLASSES, len(values) / 2)
    why = f"it holds {count:,} distinct {'whole ' * whole}numbers"
    if task == "regression" or not (task or few):
        return Goal(values, rows, "regression", why)
    spelt = frame.column(0, as_text=True)
    if isinstance(spelt, Words):
        used = [str(spelt.words[code]).strip() for code in np.unique(spelt.cells[rows])]
        if as_plain_numbers(used) is None or (not whole and len(used) > count):
            return _as_spelt(table, rows, why)
    labels = values.astype(np.int64) if whole else values.astype(str)
    return Goal(labels, rows, "classification", why)


def read_targets(table: Table, task: str | None) -> Goal:
    """Those in a table of the targets alone. A row counts only if it has them all."""
    names = header_of(table)
    if len(names) == 1:
        return _read_target(table, task)
    columns = [select(table, [name], "--target") for name in names]
    goals = [_read_target(column, task) for column in columns]
    if len({goal.task for goal in goals}) > 1:
        reasons = "; ".join(
            f"{n!r} is for {g.task}, as {g.why}" for n, g in zip(names, goals, strict=True)
        )
        raise ValueError(f"The targets must share one task, but {reasons}. Choose with --task.")
    rows = reduce(np.intersect1d, (goal.rows for goal in goals))
    values = [goal.values[np.searchsorted(goal.rows, rows)] for goal in goals]
    why = goals[0].why.replace("it", f"{names[0]!r}", 1)
    return Goal(dict(zip(names, values, strict=True)), rows, goals[0].task, why)
