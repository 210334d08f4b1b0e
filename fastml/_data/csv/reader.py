"""Reads a CSV file as Arrow tables of text, a chunk at a time. No data row is dropped or padded.

Arrow's parser is fast, but it forgives broken quotes and knows no line numbers. So a regular
expression checks the quotes first, and Python's strict parser finds the line of any fault.
"""

import codecs
import csv
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from itertools import chain, islice
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastml._core.atomic import FilePath
from fastml._core.phrases import ARGUMENT
from fastml._core.warn import warn
from fastml._data.csv.layout import find_layout
from fastml._data.csv.writer import unguard
from fastml._data.numerals import is_word, read_marks

MAX_COLUMNS = 100_000
MAX_CELL = 100_000  # characters
MAX_LINE = 16_000_000
_CHUNK = 8_000_000  # characters
_OTHER_FILES = {b"PAR1": "a Parquet file", b"PK\3\4": "a workbook or a ZIP archive"}
_HEAD_LINES, _HEAD_SIZE = 200, 1_000_000


@contextmanager
def open_csv(
    path: FilePath,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    skip_rows: int | None = None,
    missing: Any = None,
    header: bool | None = None,
) -> Iterator["CsvReader"]:
    """A reader of the file, with the arguments of `Dataset.from_csv`."""
    if delimiter is not None and not re.fullmatch(r"[\t !#-~]", str(delimiter)):
        raise ValueError(f"delimiter must be one ASCII character but a quote, not {delimiter!r}.")
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal must be "." or ",", not {decimal!r}.')
    if skip_rows is not None and not (isinstance(skip_rows, int) and skip_rows >= 0):
        raise ValueError(f"skip_rows must be a whole number of at least 0, not {skip_rows!r}.")
    if not (header is None or isinstance(header, bool)):
        raise ValueError(f"header must be True, False or None, not {header!r}.")
    name = os.fspath(path)
    opener: Any = gzip.open if name.lower().endswith(".gz") else open
    try:
        "".encode(encoding)
    except (LookupError, TypeError):
        raise ValueError(
            f"{ARGUMENT.encoding}={encoding!r} is not the name of an encoding."
        ) from None
    try:
        with opener(name, "rt", encoding=encoding, newline="") as text:
            yield CsvReader(name, text, delimiter, decimal, skip_rows, read_marks(missing), header)
    except UnicodeError as error:
        with open(name, "rb") as file:
            if kind := _OTHER_FILES.get(file.read(4)):
                raise ValueError(f"{name} is {kind}, not CSV text. Save it as CSV.") from error
        other = "latin-1" if codecs.lookup(encoding).name == "cp1252" else "cp1252"
        another = "utf-8" if codecs.lookup(encoding).name.startswith("utf-16") else "utf-16"
        raise ValueError(
            f"{name} is not {encoding} text. If it is a CSV file, name its encoding, such as "
            f'{ARGUMENT.encoding}="{other}" or {ARGUMENT.encoding}="{another}".'
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{name} is not a whole gzip file: {error}.") from error


class CsvReader:
    """A file's `header` and `layout`; iterating gives its rows, as at least one table."""

    def __init__(
        self,
        name: str,
        text: TextIO,
        delimiter: str | None,
        decimal: str | None,
        skip: int | None,
        missing: tuple[str, ...],
        has_header: bool | None,
    ) -> None:
        self._name = name
        self._text = text
        head: list[str] = []
        size = 0
        while line := self._read_line():
            head.append(line if head else line.removeprefix("\ufeff"))
            size += len(line)
            wanted = len(head) - (skip or 0)
            if wanted >= _HEAD_LINES or (wanted > 4 and size > _HEAD_SIZE):
                break
        if head and "\0" in head[0]:
            raise UnicodeError("NUL characters")
        self.layout = find_layout(name, head, delimiter, decimal, skip, missing, has_header)
        self.header = unguard(pa.array(self.layout.header, pa.string())).to_pylist()
        if len(self.header) > MAX_COLUMNS:
            raise ValueError(
                f"{name} has {len(self.header):,} columns, and the limit is {MAX_COLUMNS:,}."
            )
        self._characters_before = 0  # the present chunk, and after the header
        self.first_lines = "".join(head[self.layout.first_line :])  # of the data

    def _read_line(self) -> str:
        line = self._text.readline(MAX_LINE + 1)
        if len(line) > MAX_LINE:
            raise ValueError(f"{self._name} has a line over the limit of {MAX_LINE:,} characters.")
        return line

    def _lines_before(self) -> int:
        """Count the lines before the present chunk, by reading them again, for a fault."""
        lines = self.layout.first_line
        characters = self._characters_before
        if characters:
            self._text.seek(0)
            for line in islice(iter(self._read_line, ""), lines, None):
                if characters <= 0:
                    break
                lines = lines + 1
                characters = characters - len(line)
        return lines

    def __iter__(self) -> Iterator[pa.Table]:
        chunk = self.first_lines + self._text.read(_CHUNK) + self._read_line() or "\n"
        while chunk:
            if '"' in chunk and (self.layout.padded or not self._quotes_close(chunk)):
                chunk += self._walk(chunk)
            yield self._tidy(self._parse(chunk), chunk)
            self._characters_before += len(chunk)
            chunk = self._text.read(_CHUNK) + self._read_line()

    def _quotes_close(self, chunk: str) -> bool:
        ends = f"\\x{ord(self.layout.delimiter):02x}\\r\\n"
        cell = f'(?:"(?:[^"]|"")*"|[^"{ends}][^{ends}]*|)'
        whole = pa.scalar(chunk.encode(), pa.binary())
        return bool(pc.match_substring_regex(whole, f"^{cell}(?:[{ends}]{cell})*$").as_py())

    def _rows(self, lines: Iterable[str]) -> Any:
        layout = self.layout
        return csv.reader(
            lines, delimiter=layout.delimiter, skipinitialspace=layout.padded, strict=True
        )

    def _walk(self, chunk: str) -> str:
        """Raise at the chunk's first fault. Otherwise return the lines that end its last row."""
        lines = io.StringIO(chunk, newline="").readlines()
        more = []

        def further() -> Iterator[str]:
            for line in iter(self._read_line, ""):
                more.append(line)
                yield line

        rows = self._rows(chain(lines, further()))
        too_long = f"a cell is over the limit of {MAX_CELL:,} characters, or a quote is not closed"
        unclosed = "a quote is not closed where its cell ends"
        while (done := rows.line_num) < len(lines):
            try:
                cells = next(rows)
            except csv.Error as error:
                fault = too_long if "limit" in str(error) else unclosed
            else:
                if max(map(len, cells), default=0) > MAX_CELL:
                    fault = too_long
                elif len(cells) != len(self.header) and "".join(cells).strip():
                    fault = (
                        f"{len(cells)} cell(s), but the header has {len(self.header)}. Correct the "
                        f"line, or pass {ARGUMENT.delimiter}= or {ARGUMENT.skip_rows}= if the "
                        "header was misread"
                    )
                else:
                    continue
            raise ValueError(f"{self._name}, line {self._lines_before() + done + 1}: {fault}.")
        return "".join(more)

    def _parse(self, chunk: str) -> pa.Table:
        """The chunk's cells, with null for those that are empty and not quoted."""
        names = list(map(str, range(len(self.header))))
        delimiter = self.layout.delimiter
        data = b"\n" + chunk.encode()  # Arrow would drop a byte-order mark at the very start
        # Two threads' worth of blocks, unless a row might not fit in one.
        block_size = max(len(data) // 2, 2**20) if len(names) * 8 < 2**12 else len(data) + 1
        while any(data[edge - 1] == ord("\r") for edge in range(block_size, len(data), block_size)):
            block_size += 1  # Arrow would drop a line feed that came next, even inside quotes
        if not self.layout.padded:
            with suppress(pa.ArrowInvalid):
                return arrow_read(data, names, delimiter, block_size, '"' in chunk)
        self._walk(chunk)
        # No fault, but what Arrow cannot read: spaces after the delimiters, a blank row of another
        # width, or a row that is longer than a block.
        rows = self._rows(io.StringIO(chunk, newline=""))
        kept = [cells for cells in rows if len(cells) == len(names)]
        columns = zip(*kept, strict=True) if kept else [()] * len(names)
        arrays = [pa.array([cell or None for cell in cells], pa.string()) for cells in columns]
        return pa.table(arrays, names)

    def _tidy(self, table: pa.Table, chunk: str) -> pa.Table:
        def blank(cells: Any) -> Any:  # quotes show that a cell is meant, however empty
            spaces = pc.utf8_is_space(cells) if '"' not in chunk else False
            return pc.or_kleene(cells.is_null(), spaces)

        if pc.any(blank(table[0])).as_py():
            table = table.filter(pc.invert(reduce(pc.and_, map(blank, table.columns))))
        columns = [cells.fill_null("") if cells.null_count else cells for cells in table.columns]
        if any(_has_long_cell(cells) for cells in columns):
            self._walk(chunk)
        if "'" in chunk:
            columns = list(map(unguard, columns))
        return self._without_repeated_headers(pa.table(columns, table.column_names))

    def _without_repeated_headers(self, table: pa.Table) -> pa.Table:
        """As in files that were joined end to end. A name that is also a value keeps its rows."""
        names = {index: name for index, name in enumerate(self.header) if name}
        words = [index for index, name in names.items() if is_word(name)]
        if len(names) < 2 or not words:
            return table

        def holds_name(index: int) -> Any:
            return pc.equal(pc.utf8_trim(table[index], " \t\ufeff"), names[index])

        if not pc.any(holds_name(words[-1])).as_py():
            return table
        is_header = reduce(pc.and_, map(holds_name, names))
        n_headers = pc.sum(is_header).as_py()
        are_values = all(pc.sum(holds_name(index)).as_py() > n_headers for index in words)
        if not 0 < n_headers < len(table) or are_values:
            return table
        warn(f"{self._name} repeats its header in {n_headers:,} later line(s), which are left out.")
        return table.filter(pc.invert(is_header))


def _has_long_cell(cells: Any) -> bool:
    is_large = cells.get_total_buffer_size() > MAX_CELL
    return is_large and pc.max(pc.binary_length(cells)).as_py() > MAX_CELL


def arrow_read(data: Any, names: list[str], delimiter: str, block: int, quoted: bool) -> pa.Table:
    """Some bytes as text, with null for the cells that are empty and not quoted."""
    return pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, block_size=block),
        pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=quoted),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
            check_utf8=False,
        ),
    )
