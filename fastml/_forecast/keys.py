"""Tells the series of a long table apart."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fastml._core.phrases import at_row
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.categories import as_plain_numbers, in_order, look_alikes
from fastml._data.columns import Column, Words, is_null
from fastml._data.numerals import flags
from fastml._forecast.times import distinct_of


def _as_words(column: Column) -> Words:
    if isinstance(column, Words) or getattr(column, "exact", None):
        return column.as_words()
    distinct, codes = distinct_of(column.cells)
    words = replace(column, cells=distinct).as_words()
    return replace(words, cells=words.cells.astype(np.int32)[codes])


def _ranks(column: Column) -> tuple[list[Any], Array]:
    """The distinct names in order, and each row's index in them."""
    words = _as_words(column).in_use()
    is_blank = flags(pc.equal(pc.utf8_trim_whitespace(words.text), "").fill_null(True))
    if words.counts[is_blank].any():
        raise ValueError(
            f"{column.label} is empty {at_row(is_blank[words.cells].argmax())}. Every row must "
            "name its series."
        )
    names = [
        word if isinstance(word, int | float) and not is_null(word) else str(word).strip()
        for word in words.words
    ]
    if words.untyped:
        names = as_plain_numbers(names) or names  # type: ignore[arg-type,assignment]
    ordered = list(dict.fromkeys(names)) if words.is_listed else in_order(set(names))
    if pair := look_alikes(ordered):
        warn(
            f"{column.label} has both {pair[0]!r:.80} and {pair[1]!r:.80}, which count as two "
            "series. If they are one, spell them alike."
        )
    rank_of = {name: rank for rank, name in enumerate(ordered)}
    return ordered, np.array([rank_of[name] for name in names], np.int32)[words.cells]


@dataclass(frozen=True)
class Keys:
    """The series, in order."""

    names: list[tuple[Any, ...]]  # each has an entry for each column that tells them apart
    rows: Array  # one of each in the table

    def label(self, series: int) -> str:
        """What messages call one."""
        name = ", ".join(f"{part!r:.80}" for part in self.names[series])
        return f"series {name}" if name else "the series"

    def find(self, others: "Keys") -> Array:
        """The index here of each of another table's series, or -1. The number 7 matches "7"."""
        indices = {tuple(map(str, name)): index for index, name in enumerate(self.names)}
        return np.array([indices.get(tuple(map(str, name)), -1) for name in others.names])


def read_keys(columns: list[Column], n_rows: int) -> tuple[Keys, Array]:
    """The series, and each row's."""
    names: list[tuple[Any, ...]] = [()]
    series = np.zeros(n_rows, np.int32)
    for column in columns:
        parts, ranks = _ranks(column)
        pairs, series = distinct_of(series * np.int64(len(parts)) + ranks)
        names = [(*names[pair // len(parts)], parts[pair % len(parts)]) for pair in pairs.tolist()]
    rows = np.empty(len(names), np.int64)
    rows[series] = np.arange(n_rows, dtype=np.int32)
    return Keys(names, rows), series
