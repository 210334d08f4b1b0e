"""Moves the rows of a long table into the cells of its series."""

from ..runtime.bundle import Bundle, Floats, Floats2D, Int32s, Int64s
from ..runtime.jit import kernel


class LongRows(Bundle):
    """In any order."""

    series: Int32s
    codes: Int32s  # each row's index in the next
    periods: Int64s  # of the distinct times
    targets: Floats
    known: Floats2D


@kernel
def write_spans(rows: LongRows, firsts: Int64s, lasts: Int64s) -> None:
    """Lower each series' first period to that of its first target, and raise its last likewise."""
    for row in range(len(rows.series)):
        series, period = rows.series[row], rows.periods[rows.codes[row]]
        lasts[series] = max(lasts[series], period)
        if rows.targets[row] == rows.targets[row]:
            firsts[series] = min(firsts[series], period)


@kernel
def write_cells(
    rows: LongRows, firsts: Int64s, starts: Int64s, codes: Int32s, values: Floats, known: Floats2D
) -> None:
    """`codes` start at -1. Of two rows in one period, the later one is kept."""
    for row in range(len(rows.series)):
        series, code = rows.series[row], rows.codes[row]
        cell = starts[series] + rows.periods[code] - firsts[series]
        if cell >= starts[series] and code > codes[cell]:
            codes[cell] = code
            values[cell] = rows.targets[row]
            for column in range(known.shape[1]):
                known[cell, column] = rows.known[row, column]
