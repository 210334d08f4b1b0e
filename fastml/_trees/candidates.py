"""Turns `groups` and `windows` into the list of tests that a node weighs."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._trees.kinds import KINDS, PAIR_KINDS, Reads
from fastml.groups import _MAX_MEMBERS, _MAX_PAIRS
from fastml.kernels.splits.records import CANDIDATE, SUBSET, Sums

ColumnLists = Iterable[Sequence[int | str]] | None


def listed_columns(argument: str, lists: ColumnLists, fewest: int) -> list[list[int | str]]:
    """An argument that must be a list of lists, each of at least `fewest` columns."""
    if lists is not None and (
        isinstance(lists, str) or not isinstance(lists, Iterable) or iter(lists) is lists
    ):
        raise ValueError(f"{argument} must be a list of lists of columns, not {lists!r}.")
    listed = []
    room = _MAX_MEMBERS
    if lists is None:
        return []
    for number, columns in enumerate(lists):
        if isinstance(columns, str) or not isinstance(columns, Iterable):
            raise ValueError(
                f"{argument}[{number}] is {columns!r}, but must be a list of columns: "
                f"write {argument}=[[a, b, ...]]."
            )
        listed.append(list(islice(columns, room + 1)))
        room -= len(listed[-1])
        if room < 0:
            raise ValueError(f"{argument} lists more than the limit of {_MAX_MEMBERS:,} columns.")
        if len(listed[-1]) < fewest:
            raise ValueError(
                f"{argument}[{number}] is {listed[-1]!r}, but needs at least {fewest} column(s)."
            )
    return listed


def _resolve(argument: str, lists: list[list[int | str]], schema: Schema) -> list[list[int]]:
    places = iter(schema.find([column for columns in lists for column in columns], argument))
    resolved = [[next(places) for _ in columns] for columns in lists]
    for number, columns in enumerate(resolved):
        if len(set(columns)) < len(columns):
            twice = next(column for column in columns if columns.count(column) > 1)
            raise ValueError(f"{argument}[{number}] lists {schema.label(twice)} twice.")
        for column in columns:
            if column in schema.categories:
                raise ValueError(
                    f"{argument}[{number}] lists {schema.label(column)}, which holds text or "
                    "categories. Only columns of numbers can be compared or averaged."
                )
    return resolved


def _pairs(groups: ColumnLists, schema: Schema) -> list[tuple[int, int]]:
    listed = listed_columns("groups", groups, fewest=2)
    count = sum(len(group) * (len(group) - 1) // 2 for group in listed)
    if count > _MAX_PAIRS:
        raise ValueError(
            f"groups makes {count:,} pairs, and the limit is {_MAX_PAIRS:,}. "
            "fastml.groups.neighbours keeps only the pairs that are close together."
        )
    unique = dict.fromkeys(
        (one, other)
        for group in _resolve("groups", listed, schema)
        for i, one in enumerate(group)
        for other in group[i + 1 :]
    )
    return list(unique)


def means_of(starts: Array, columns: Array) -> Sums:
    """Windows as weighted sums. Window w is `columns[starts[w] : starts[w + 1]]`."""
    return Sums(starts, columns, np.ones(len(columns)), np.diff(starts).astype(np.float64))


def list_candidates(
    schema: Schema, groups: ColumnLists, pair_split: str, windows: ColumnLists
) -> tuple[Array, Sums]:
    """Every test that the arguments ask for, in the order that breaks ties."""
    pairs = _pairs(groups, schema)
    members = _resolve("windows", listed_columns("windows", windows, fewest=1), schema)
    rows: list[tuple[int, int, int, int]] = []
    for kind in KINDS:
        if kind.reads is Reads.COLUMN:
            is_subset = kind.cut == SUBSET
            read = [
                (i, 0) for i in range(schema.n_columns) if (i in schema.categories) == is_subset
            ]
        elif kind.reads is Reads.SUM:
            read = [(number, 0) for number in range(len(members))]
        else:
            read = pairs if kind is PAIR_KINDS[pair_split] else []
        rows += [(kind.code, first, second, kind.cut) for first, second in read]
    starts = np.cumsum([0, *map(len, members)], dtype=np.int64)
    columns = np.array([column for window in members for column in window], np.int64)
    return np.array(rows, CANDIDATE), means_of(starts, columns)
