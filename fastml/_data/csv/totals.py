"""Leaves out the rows of totals that a spreadsheet puts among and below the data."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.numerals import Notation, flags

_WORD = r"(?i)^\W*(grand |sub-?)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt)"
_LABEL = _WORD + r"\b.{0,20}$"
_FOOTER = r"(?i)\W*(average|avg|mean|median|count|min|max|minimum|maximum)\W*"  # after the totals
_LAST_ROWS = 4
_CHECKED_COLUMNS = 50
_SAMPLED_ROWS = 100
_FEW_ROWS = 10  # in which one column may end in its own sum by chance


def _numbers(cells: pa.ChunkedArray, notation: Notation) -> Array:
    with suppress(ValueError):  # an unclear number is reported on use
        return notation.read(cells, "")[0]
    return np.full(len(cells), np.nan)


@np.errstate(all="ignore")
def _is_sum(value: float, others: Array) -> bool:
    """Of two or more numbers, within rounding."""
    if np.count_nonzero(np.nan_to_num(others)) < 2:
        return False
    return bool(value and np.isclose(np.nansum(others), value, rtol=1e-4, atol=0))


def _exceeds(value: float, others: Array) -> bool:
    others = np.abs(others[others == others])
    return len(others) > 1 and abs(value) > others.max()


def _labelled_totals(labels: pa.ChunkedArray, columns: list[Array]) -> Array:
    """The rows so labelled that sum the rows since the last such, or all the others above. The
    last need only dwarf those in every column if its label is just the word, as when rows are
    hidden."""
    is_labelled = flags(pc.match_substring_regex(labels, _LABEL))
    is_total = np.zeros(len(labels), np.bool_)
    rows = np.flatnonzero(is_labelled)
    for start, row in zip(np.append(0, rows + 1), rows, strict=False):
        is_total[row] = any(_is_sum(values[row], values[start:row]) for values in columns)
    last = int(rows[-1])
    if 2 * is_total[rows[:-1]].sum() < len(rows) - 1:  # they are data, such as a firm named Total
        is_total[:] = False
    above = [values[:last][~is_total[:last]] for values in columns]
    pairs = [(values[last], others) for values, others in zip(columns, above, strict=True)]
    pairs = [(value, others) for value, others in pairs if value == value]
    is_bare = re.match(_WORD + r"\W*$", labels[last].as_py()) is not None
    dwarfs = bool(pairs) and all(_exceeds(value / 3, others) for value, others in pairs)
    is_total[last] |= any(_is_sum(*pair) for pair in pairs) or (is_bare and dwarfs)
    if is_total[last]:
        later = labels[last + 1 :].to_pylist()
        is_total[last + 1 :] = [re.fullmatch(_FOOTER, label) is not None for label in later]
    return is_total


def _ends_in_sums(columns: list[pa.ChunkedArray], notation: Notation, is_whole: bool) -> bool:
    """Whether most numbers of the last row are the sums of those above it."""
    last = [cells[-1].as_py() for cells in columns]
    n_numbers = n_sums = 0
    for cells in columns:
        ends = pa.chunked_array([*cells[:-1][:_SAMPLED_ROWS].chunks, *cells[-1:].chunks])
        sample = _numbers(ends, notation)
        n_numbers += sample[-1] == sample[-1]
        if _exceeds(sample[-1], sample[:-1]):
            values = _numbers(cells, notation)
            is_sum = _is_sum(values[-1], values[:-1])
            n_sums += is_sum if is_whole else _exceeds(values[-1] / 100, values[:-1]) or is_sum
    is_no_chance = "" in last or len(columns[0]) > _FEW_ROWS or (n_sums > 1 and len(columns[0]) > 3)
    return is_no_chance and n_sums > 0 and 2 * n_sums >= n_numbers


def may_end_in_sums(columns: Array) -> bool:
    """For the numbers of a whole file with no labels. If not, it has no totals."""
    large = [
        each for each in columns[:_CHECKED_COLUMNS] if _exceeds(each[-1], each[:-1][:_SAMPLED_ROWS])
    ]
    return any(_is_sum(values[-1], values[:-1]) for values in large)


def without_totals(
    name: str, table: pa.Table, notation: Notation, is_whole: bool = True
) -> pa.Table:
    """The table is a whole file, or else many rows that end one."""
    if len(table) < 3:
        return table
    columns = table.columns[:_CHECKED_COLUMNS]
    is_total = np.zeros(len(table), np.bool_)
    for labels in columns:
        if any(re.match(_LABEL, cell) for cell in labels[-_LAST_ROWS:].to_pylist()):
            is_total = _labelled_totals(labels, [_numbers(cells, notation) for cells in columns])
            break
    if not is_total.any():
        is_total[-1] = _ends_in_sums(columns, notation, is_whole)
    if not is_total.any():
        return table
    first = [cells[int(is_total.argmax())].as_py() for cells in columns[:4]]
    warn(
        f"{name} has {is_total.sum():,} row(s) of totals, which are left out. The first starts "
        f"{str(first)[1:-1]}."
    )
    return table.filter(~is_total)
