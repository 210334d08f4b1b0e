"""Writes columns of results as CSV or as lines of JSON, to a file or to standard output."""

import sys
from contextlib import nullcontext
from typing import Any, BinaryIO

import pyarrow as pa

from fastml._core.atomic import replacing
from fastml._core.names import printable
from fastml._data.csv.writer import write_csv
from fastml._data.files import is_parquet
from fastml.cli import _words


def refuse_other_formats(out: str | None) -> None:
    """Before any work is done."""
    if out and (is_parquet(out) or out.lower().endswith((".gz", ".xlsx"))):
        raise ValueError("--out is written as plain text. Give it a name that ends in .csv.")


def opened(out: str | None) -> Any:
    """A context that gives the file, which appears whole or not at all; or standard output."""
    return replacing(out) if out else nullcontext(sys.stdout.buffer)


def _printable(cells: Any) -> Any:
    listed = (printable(cell) if isinstance(cell, str) else cell for cell in cells.to_pylist())
    return pa.array(listed, cells.type)


def write(
    output: BinaryIO, names: list[str], columns: list[Any], first: bool, as_json: bool
) -> None:
    """A batch of rows. The first has the header."""
    if as_json:
        for row in zip(*(cells.to_pylist() for cells in columns), strict=True):
            output.write(_words.as_json(dict(zip(names, row, strict=True))).encode() + b"\n")
        return
    if output.isatty():
        names = list(map(printable, names))
        columns = list(map(_printable, columns))
    write_csv(output, names if first else None, columns)
