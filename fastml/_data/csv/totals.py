"""Notices a row of totals at the end of a table."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastml._core.warn import warn
from fastml._data.numerals import Notation, marks_of

_LABEL = re.compile(
    r"(?i)\W*(grand |sub-?)?(totals?|totale|totaal|sum|summe|suma|somme|gesamt)\b.{0,12}"
)
_CHECKED_COLUMNS = 50
_SAMPLED_ROWS = 100


def _sums_the_rest(cells: pa.ChunkedArray, notation: Notation) -> bool:
    with suppress(ValueError), np.errstate(all="ignore"):  # an unclear number is reported on use
        ends = pa.chunked_array([*cells[:-1][:_SAMPLED_ROWS].chunks, *cells[-1:].chunks])
        sample = np.abs(notation.read(ends, "")[0])
        if (sample[:-1] >= sample[-1]).any():
            return False
        values = notation.read(cells, "")[0]
        return bool(np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-4, atol=0))
    return False


def warn_of_totals(name: str, table: pa.Table, notation: Notation) -> None:
    """Warn if the last row is labelled as a total, or holds the sums of the rows above it."""
    if len(table) < 2:
        return
    columns = table.columns[:_CHECKED_COLUMNS]
    last = [cells[-1].as_py() for cells in columns]
    numeric = [cells for cells, cell in zip(columns, last, strict=True) if marks_of(cell)]
    labelled = any(  # a row of means or counts may follow it
        _LABEL.fullmatch(cell) and pc.index(cells, cell).as_py() == row
        for cells in columns
        for row in range(max(len(cells) - 3, 1), len(cells))
        for cell in [cells[row].as_py()]
    )
    sums = sum(_sums_the_rest(cells, notation) for cells in numeric)
    enough = len(table) > 3 or "" in last  # 1, 2, 3 is no total
    if (labelled and numeric) or (enough and sums and 2 * sums >= len(numeric)):
        warn(
            f"{name} seems to end in a row of totals, which is read as data. If it is one, delete "
            f"it from the file. The last row starts {str(last[:4])[1:-1]}."
        )
