"""Tells the series of a long table apart."""

from dataclasses import dataclass, replace
from typing import Any
from zlib import crc32

import numpy as np
import pyarrow.compute as pc

from fastml._core.phrases import at_row
from fastml._core.types import Array
from fastml._data.categories import as_plain_numbers, in_order, loose_spelling
from fastml._data.columns import Column, Words, is_null
from fastml._data.numerals import flags
from fastml._forecast.times import distinct_of


def _as_words(column: Column) -> Words:
    if isinstance(column, Words) or getattr(column, "exact", None):
        return column.as_words()
    distinct, codes = distinct_of(column.cells)
    words = replace(column, cells=distinct).as_words()
    return replace(words, cells=words.cells.astype(np.int32)[codes])


def _ranks(column: Column, may_be_empty: bool) -> tuple[list[Any], Array]:
    """The distinct names in order, and each row's index in them."""
    words = _as_words(column).in_use()
    is_blank = flags(pc.equal(pc.utf8_trim_whitespace(words.text), "").fill_null(True))
    if words.counts[is_blank].any() and not may_be_empty:
        raise ValueError(
            f"{column.label} is empty {at_row(is_blank[words.cells].argmax())}. Every row must "
            "name its series."
        )
    names = [
        word if isinstance(word, int | float) and not is_null(word) else str(word).strip()
        for word in words.words
    ]
    if may_be_empty:
        names = [
            "" if blank else str(name) for name, blank in zip([*names, ""], is_blank, strict=True)
        ]
    elif words.untyped:
        names = as_plain_numbers(names) or names  # type: ignore[arg-type,assignment]
    ordered = list(dict.fromkeys(names)) if words.is_listed else in_order(set(names))
    rank_of = {name: rank for rank, name in enumerate(ordered)}
    return ordered, np.array([rank_of[name] for name in names], np.int32)[words.cells]


def _as_text(name: tuple[Any, ...]) -> tuple[str, ...]:
    return tuple(map(str, name))


def loose_name(name: tuple[Any, ...]) -> tuple[str, ...]:
    """The same whatever its letter case and spaces."""
    return tuple(loose_spelling(part).removesuffix(".") for part in _as_text(name))


@dataclass(frozen=True)
class Keys:
    """The series, in order."""

    names: list[tuple[Any, ...]]  # each has an entry for each column that tells them apart
    rows: Array  # one of each in the table

    def label(self, series: int) -> str:
        """What messages call one."""
        name = ", ".join(f"{part!r:.80}" for part in self.names[series])
        return f"series {name}" if name else "the series"

    def checksums(self) -> Array:
        """By which a model knows the series of its fit, without holding their names."""
        return np.array([crc32(ascii(loose_name(name)).encode()) for name in self.names], float)

    def find(self, others: "Keys") -> Array:
        """The index here of each of another table's series, or -1. The number 7 matches "7", and
        "NORTH" matches "North" if neither has a match of its own."""
        indices = {_as_text(name): index for index, name in enumerate(self.names)}
        found = np.array([indices.get(_as_text(name), -1) for name in others.names])
        if (found < 0).any():
            unmatched = np.setdiff1d(np.arange(len(self.names)), found)
            loose = {loose_name(self.names[index]): index for index in unmatched}
            found[found < 0] = [
                loose.get(loose_name(others.names[i]), -1) for i in np.flatnonzero(found < 0)
            ]
        return found


def _usual_spellings(names: list[tuple[Any, ...]], series: Array, codes: Array) -> Array:
    """For each series, the one that it is a part of. Names that differ only in letter case or in
    spaces are one series, unless they have a time in common."""
    firsts: dict[tuple[str, ...], int] = {}
    families = np.array([firsts.setdefault(loose_name(name), i) for i, name in enumerate(names)])
    usual = np.arange(len(names))
    if len(firsts) == len(names):
        return usual
    has_others = np.bincount(families)[families] > 1
    rows = np.flatnonzero(has_others[series])
    n_times = np.int64(codes.max() + 1)
    places, counts = np.unique(families[series[rows]] * n_times + codes[rows], return_counts=True)
    is_joined = has_others & ~np.isin(families, places[counts > 1] // n_times)
    by_size = np.argsort(np.bincount(series), kind="stable")
    largest = np.empty(len(names), np.int64)
    largest[families[by_size]] = by_size
    return np.where(is_joined, largest[families], usual)


def read_keys(
    columns: list[Column], codes: Array, may_be_empty: bool = False
) -> tuple[Keys, Array]:
    """The series, and each row's. `codes` stand for the rows' times. If a name may be empty, as for
    the upper levels of a hierarchy, they are all text."""
    names: list[tuple[Any, ...]] = [()]
    series = np.zeros(len(codes), np.int32)
    for column in columns:
        parts, ranks = _ranks(column, may_be_empty)
        if len(names) == 1:
            pairs, series = np.arange(len(parts)), ranks
        else:
            pairs, series = distinct_of(series * np.int64(len(parts)) + ranks)
        names = [(*names[pair // len(parts)], parts[pair % len(parts)]) for pair in pairs.tolist()]
    rows = np.empty(len(names), np.int64)
    rows[series] = np.arange(len(codes), dtype=np.int32)
    kept, numbers = np.unique(_usual_spellings(names, series, codes), return_inverse=True)
    if len(kept) < len(names):
        series = numbers.astype(np.int32)[series]
    return Keys([names[index] for index in kept], rows[kept]), series
