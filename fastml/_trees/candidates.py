"""Turns `groups` and `windows` into the list of tests that a node evaluates."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np

from fastml._core.settings import real_number
from fastml._core.types import Array
from fastml._data.dates import DAY
from fastml._data.schema import Schema
from fastml._trees.kinds import KINDS, PAIR_KINDS, Kind, Reads
from fastml._trees.trees import join_sums
from fastml.groups import _MAX_MEMBERS, _MAX_PAIRS
from fastml.kernels.splits.kinds import CATEGORY, COLUMN, SUM
from fastml.kernels.splits.records import CANDIDATE, THRESHOLD, Sums

ColumnLists = Iterable[Sequence[int | str]] | None
Groups = ColumnLists | str
Windows = Iterable[Sequence[int | str] | Mapping[Any, float]] | None


def listed_columns(argument: str, lists: Any, fewest: int) -> list[list[int | str]]:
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
    indices = iter(schema.find([column for columns in lists for column in columns], argument))
    resolved = [[next(indices) for _ in columns] for columns in lists]
    for number, columns in enumerate(resolved):
        if len(set(columns)) < len(columns):
            twice = next(column for column in columns if columns.count(column) > 1)
            raise ValueError(f"{argument}[{number}] lists {schema.label(twice)} twice.")
        for column in columns:
            if column in schema.categories or column in schema.left_out or column in schema.texts:
                raise ValueError(
                    f"{argument}[{number}] lists {schema.label(column)}, which holds text or "
                    "categories. Only columns of numbers can be compared or averaged."
                )
        dates = [column for column in columns if column in schema.dates]
        if dates and (argument == "windows" or len(dates) < len(columns)):
            raise ValueError(
                f"{argument}[{number}] lists {schema.label(dates[0])}, which holds dates. Dates "
                "can only be in a group, and only with other dates."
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
    resolved = _resolve("groups", listed, schema)
    unique = dict.fromkeys(pair for group in resolved for pair in combinations(group, 2))
    return list(unique)


class Tests(NamedTuple):
    """Candidates, in the order that breaks ties, and the sums that they read."""

    candidates: Array
    sums: Sums

    def with_sums(self, more: Sums) -> "Tests":
        """With a candidate for each of some further sums."""
        numbers = len(self.sums.divisors) + np.arange(len(more.divisors))
        added = [(SUM, number, 0, THRESHOLD) for number in numbers]
        return Tests(join_candidates(self.candidates, added), join_sums([self.sums, more]))


def join_candidates(candidates: Array, more: Any) -> Array:
    """Some candidates, and then more, which may be a list of tuples."""
    return np.concatenate([candidates, np.array(more, CANDIDATE)], dtype=CANDIDATE)


def merge_candidates(lists: list[Array]) -> Array:
    """Those that are in any of the lists, once each and in the order that they come."""
    return np.array(list(dict.fromkeys(np.concatenate(lists).tolist())), CANDIDATE)


def means_of(starts: Array, columns: Array) -> Sums:
    """Windows as weighted sums. Window w is `columns[starts[w] : starts[w + 1]]`."""
    ones = np.ones(len(columns))
    return Sums(starts, columns, ones, np.diff(starts).astype(np.float64), ones)


def _windows(windows: Any, schema: Schema) -> Sums:
    members = _resolve("windows", listed_columns("windows", windows, fewest=1), schema)
    starts = np.cumsum([0, *map(len, members)], dtype=np.int64)
    columns = np.array([column for window in members for column in window], np.int64)
    means = means_of(starts, columns)
    weights = means.weights.copy()
    for number, window in enumerate(windows if members else ()):
        if isinstance(window, Mapping):
            name = f"Each weight in windows[{number}]"
            own = [real_number(name, weight, -np.inf) for weight in window.values()]
            weights[starts[number] : starts[number + 1]] = own
            means.divisors[number] = 1
    return Sums(starts, means.columns, weights, means.divisors, np.abs(weights))


def _columns_for(kind: Kind, schema: Schema) -> list[int]:
    """Those that a kind of test on one column suits."""
    if kind.period:
        return [
            column
            for column, dates in sorted(schema.dates.items())
            if dates.last - dates.first >= kind.period * DAY
            and (dates.has_times or kind.period > 1)
        ]
    if kind.code == CATEGORY:
        return sorted(schema.unordered)
    if kind.code == COLUMN:
        return [column for column in range(schema.n_columns) if column not in schema.unordered]
    return []


def _kind_of_pair(pair: tuple[int, int], pair_split: str, schema: Schema) -> Kind:
    return PAIR_KINDS["difference" if pair[0] in schema.dates else pair_split]


def list_candidates(
    schema: Schema, groups: ColumnLists, pair_split: str, windows: Windows
) -> Tests:
    """Every test that the arguments ask for, in the order that breaks ties."""
    pairs = _pairs(groups, schema)
    sums = _windows(windows, schema)
    rows: list[tuple[int, int, int, int]] = []
    for kind in KINDS:
        if kind.reads is Reads.COLUMN:
            read = [(column, 0) for column in _columns_for(kind, schema)]
        elif kind.reads is Reads.WINDOW:
            read = [(number, 0) for number in range(len(sums.divisors))]
        else:
            is_possible = kind.pair_split in (pair_split, "difference")
            possible = pairs if is_possible else []
            read = [pair for pair in possible if _kind_of_pair(pair, pair_split, schema) is kind]
        rows += [(kind.code, first, second, kind.cut) for first, second in read]
    return Tests(np.array(rows, CANDIDATE), sums)
