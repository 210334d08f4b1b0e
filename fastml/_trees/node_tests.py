"""Questions about an array of tests, which are nodes or candidates, that their kinds answer."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._trees.kinds import KINDS, Kind, Members, Reads, kind_of
from fastml.kernels.splits import kinds as codes
from fastml.kernels.splits.records import SUBSET, Cycles, Sums


def _by_code(of_kind: Callable[[Kind], Any], dtype: type = np.bool_) -> Array:
    return np.array([of_kind(kind_of(code)) for code in range(len(KINDS))], dtype)


_READING = {reads: _by_code(lambda kind, reads=reads: kind.reads is reads) for reads in Reads}  # type: ignore[misc]
_HAS_SUBSET = _by_code(lambda kind: kind.cut == SUBSET)
_N_LABELS = _by_code(lambda kind: len(kind.labels), np.int64)
_CYCLES = _by_code(lambda kind: kind.period * 86_400, np.float64)
_KEYS = _by_code(lambda kind: kind.keys, np.uint8)


def _look_up(table: Array, tests: Array) -> Array:
    try:
        return table.take(tests["kind"].astype(np.uint32))
    except IndexError:
        raise ValueError("there is no kind of test with some node's code") from None


def reading(tests: Array, reads: Reads) -> Array:
    """Which of some nodes or candidates read that."""
    return _look_up(_READING[reads], tests)


def has_subset(tests: Array) -> Array:
    """Which of the tests are of a subset of categories, weekdays or months."""
    return _look_up(_HAS_SUBSET, tests)


def is_encoding(tests: Array) -> Array:
    """Which of the tests are of the scores of a column's categories."""
    return tests["kind"] == codes.ENCODING


def count_codes(tests: Array, n_categories: Array) -> Array:
    """For tests of subsets, how many codes each may meet. `n_categories` is by column."""
    own = _look_up(_N_LABELS, tests)
    return np.where(own > 0, own, n_categories[tests["first"]])


def cycles_of(candidates: Array) -> Cycles:
    """Which of the candidates are parts of a date, and the candidate that tests each one's date."""
    seconds = _look_up(_CYCLES, candidates)
    parts = np.flatnonzero(seconds)
    if not len(parts):
        return Cycles(seconds[:0], parts, parts)
    columns = np.flatnonzero(candidates["kind"] == codes.COLUMN)
    date_of = np.full(len(candidates), -1)
    first = candidates["first"]
    date_of[parts] = columns[np.searchsorted(first[columns], first[parts])]
    date_of[date_of[parts]] = date_of[parts]
    return Cycles(seconds, date_of, np.unique(date_of[parts]))


def key_forms(tests: Array) -> Array:
    """Each test's short cut for bytes."""
    return _look_up(_KEYS, tests)


def subjects(tests: Array) -> Array:
    """For each test, a row of its kind, `first` and `second` that is equal only for tests that read
    the same number."""
    second = np.where(reading(tests, Reads.PAIR) | is_encoding(tests), tests["second"], 0)
    return np.column_stack([tests["kind"], tests["first"], second]).astype(np.int64)


def reads_column(tests: Array, column: int, sums: Sums) -> Array:
    """Which of the tests read that column, alone or among others."""
    is_sum = reading(tests, Reads.WINDOW)
    holding = np.searchsorted(sums.starts, np.flatnonzero(sums.columns == column), "right") - 1
    is_first = np.where(is_sum, np.isin(tests["first"], holding), tests["first"] == column)
    return is_first | (reading(tests, Reads.PAIR) & (tests["second"] == column))


def members_of(code: int, first: int, second: int, sums: Sums) -> Members:
    """Those of one test, with the columns' indices as their values."""
    reads = kind_of(code).reads
    if reads is Reads.WINDOW:
        own = slice(sums.starts[first], sums.starts[first + 1])
        columns = sums.columns[own].tolist()
        return Members(columns, sums.weights[own], sums.divisors[first], sums.spans[own])
    columns = [first, second] if reads is Reads.PAIR else [first]
    return Members(columns, np.ones(len(columns)), 1.0, np.ones(len(columns)))


def credits_of(code: int, first: int, second: int, sums: Sums) -> tuple[list[int], Array]:
    """The columns that a test reads, and each one's share of what the test is credited with."""
    members = members_of(code, first, second, sums)
    spans = members.spans / members.spans.max() if members.spans.any() else members.spans + 1
    return members.values, spans / spans.sum()
