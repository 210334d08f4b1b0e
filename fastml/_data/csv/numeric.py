"""Reads a large CSV file of nothing but plain numbers, without making its text.

Any other file, and so any fault, is left to `reader.py`, which would give this one the same cells.
"""

import os
import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from fastml._core.types import Array
from fastml._data.csv.layout import CsvLayout
from fastml._data.csv.reader import MAX_LINE, arrow_read
from fastml._data.csv.totals import may_end_in_sums
from fastml._data.numerals import numbers_among

_SMALLEST = 4_000_000  # bytes of a file that repays loading the kernels
_PIECE = 2**20  # bytes
_FEED = re.compile(rb"\n")
_LINE = rb"(?:[^\r\n]*(?:\r\n|\r|\n))"


@dataclass(frozen=True)
class NumericFile:
    """Some columns of such a file."""

    lines: Array  # the bytes below the header
    delimiter: str
    numbers: Array  # all the columns x rows
    indices: tuple[int, ...]  # of those that are meant

    def select(self, indices: list[int]) -> "NumericFile":
        """Some of the columns."""
        return replace(self, indices=tuple(self.indices[index] for index in indices))

    def column(self, index: int) -> Array:
        """With NaN for empty cells."""
        return self.numbers[self.indices[index]]

    def text(self) -> pa.Table:
        """The cells as they are written."""
        names = list(map(str, range(len(self.numbers))))
        block_size = max(_PIECE, 128 * len(names))
        table = arrow_read(self.lines.data, names, self.delimiter, block_size, quoted=False)
        columns = [table[index].fill_null("") for index in self.indices]
        return pa.table(columns, [names[index] for index in self.indices])


def _may_suit(path: str, layout: CsvLayout) -> bool:
    notation = layout.notation
    is_plain = notation.points_are_decimal and not numbers_among(notation.missing)
    is_plain &= layout.delimiter in ",;\t|" and bool(layout.header[-1])
    is_large = os.path.isfile(path) and os.path.getsize(path) >= _SMALLEST
    return is_plain and is_large and not path.lower().endswith(".gz")


def _read_lines(path: str, first_line: int) -> Array | None:
    """The bytes from that line on, which end in one line feed."""
    text = np.empty(os.path.getsize(path) + 1, np.uint8)
    with open(path, "rb") as file:
        end = file.readinto(text.data[:-1])
    head = re.match(_LINE + b"{%d}" % first_line, text[: min(end, MAX_LINE)].data)
    if head is None:
        return None
    while end > head.end() and text[end - 1] in b"\r\n":
        end -= 1
    text[end] = ord("\n")
    return text[head.end() : end + 1]


def _piece_bounds(lines: Array) -> Array:
    bounds = [0]
    while bounds[-1] < len(lines):
        feed = _FEED.search(lines.data, bounds[-1] + _PIECE)
        bounds.append(feed.end() if feed else len(lines))
    return np.array(bounds)


def _read_numbers(lines: Array, layout: CsvLayout) -> Array | None:
    from fastml._core import threads  # which loads Numba
    from fastml.kernels.text.lines import count_lines, read_lines

    n_threads = threads.count(None)
    bounds = _piece_bounds(lines)
    counts = np.empty(len(bounds) - 1, np.int64)
    threads.run(count_lines, n_threads, len(lines), lines, bounds, counts)
    if counts.sum() * len(layout.header) > len(lines):  # so some lines lack cells
        return None
    numbers = np.empty((len(layout.header), counts.sum()))
    has_failed = np.zeros(1, np.bool_)
    pieces = lines, bounds, np.append(0, np.cumsum(counts))
    threads.run(
        read_lines, n_threads, len(lines), *pieces, ord(layout.delimiter), numbers, has_failed
    )
    return None if has_failed[0] else numbers


def read_numeric(path: str, layout: CsvLayout, first_lines: str) -> NumericFile | None:
    """None for any other file. `first_lines` are some that follow the header."""
    if not re.fullmatch(r"[-+.\deE,;|\t\r\n]*", first_lines) or not _may_suit(path, layout):
        return None
    lines = _read_lines(path, layout.first_line)
    numbers = None if lines is None else _read_numbers(lines, layout)
    if lines is None or numbers is None or may_end_in_sums(numbers):
        return None
    numbers.flags.writeable = False
    return NumericFile(lines, layout.delimiter, numbers, tuple(range(len(numbers))))
