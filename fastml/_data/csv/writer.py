"""Writes CSV in which text stays text, even in a spreadsheet.

A cell that would run as a formula gets a leading apostrophe, which the reader takes off again.
"""

from collections.abc import Sequence
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastml._data.numerals import NUMERAL

_FORMULA = r"(?s)^'*[ \t\r]*[-=+@]."
_TEXT = pa.string(), pa.large_string(), pa.string_view()
_BYTES = pa.binary(), pa.large_binary(), pa.binary_view()  # which are written as text too


def _is_formula(cells: Any) -> Any:
    number = pc.match_substring_regex(pc.utf8_ltrim(cells, "' "), NUMERAL, ignore_case=True)
    return pc.and_not(pc.match_substring_regex(cells, _FORMULA), number)


def guard(cells: Any) -> Any:
    """Arrow text, with an apostrophe before each formula."""
    is_coded = pa.types.is_dictionary(cells.type) or pa.types.is_fixed_size_binary(cells.type)
    if cells.type not in _TEXT + _BYTES and not is_coded:
        return cells
    cells = cells.cast(pa.string())
    return pc.if_else(_is_formula(cells), pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def unguard(cells: Any) -> Any:
    """The inverse of `guard`."""
    marked = pc.starts_with(cells, "'")
    if not pc.any(marked).as_py():
        return cells
    return pc.if_else(pc.and_(marked, _is_formula(cells)), pc.utf8_slice_codeunits(cells, 1), cells)


def write_csv(
    file: BinaryIO, header: Sequence[str] | None, columns: Sequence[Any], delimiter: str = ","
) -> None:
    """Append Arrow columns to a file, under a header if one is given."""
    names = guard(pa.array(header or [""] * len(columns), pa.string())).to_pylist()
    options = pyarrow.csv.WriteOptions(include_header=header is not None, delimiter=delimiter)
    pyarrow.csv.write_csv(pa.table(list(map(guard, columns)), names), file, options)
