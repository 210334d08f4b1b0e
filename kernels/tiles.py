"""Brings a node's bytes side by side, a column at a time, where vector code can read them.

A table whose nodes weigh every column is stored by row: a strip of 64 columns is transposed when
the node first needs one of them. A table whose nodes draw a few columns is stored by column, and
each is gathered alone.
"""

from .jit import helper, inline
from .records import LANES, STRIP, Array, Scratch, Table
from .simd import int64, prefetch, transpose_bytes, unsigned

_NEXT_PLACE = -1  # the end of `scratch.strips`


@inline
def forget_strips(scratch: Scratch) -> None:
    """Empty the tile."""
    for strip in range(len(scratch.strips)):
        scratch.strips[strip] = -1
    scratch.strips[_NEXT_PLACE] = 0


@helper
def _transpose_strip(table: Table, strip: int, rows: Array, height: int, scratch: Scratch) -> None:
    if scratch.strips[_NEXT_PLACE] + STRIP * height + LANES > len(scratch.tile):
        forget_strips(scratch)
    place, starts, last = scratch.strips[_NEXT_PLACE], scratch.spare_entries, len(rows) - 1
    scratch.strips[strip], scratch.strips[_NEXT_PLACE] = place, place + STRIP * height
    padded = (len(rows) + LANES - 1) & -LANES
    for top in range(0, padded, 64):  # a cache line of each column
        n_rows = min(64, padded - top)
        for i in range(n_rows):
            starts[i] = rows[unsigned(min(top + i, last))] * table.row_step + strip * STRIP
        for left in range(0, STRIP, 16):
            for i in range(top + 64 + left, min(top + 80 + left, len(rows))):
                prefetch(table.bytes, rows[unsigned(i)] * table.row_step + strip * STRIP)
            for i in range(0, n_rows, LANES):
                corner = place + left * height + top + i
                transpose_bytes(table.bytes, left, starts[i:], scratch.tile, corner, height)


@inline
def locate(table: Table, column: int, rows: Array, slot: int, scratch: Scratch) -> int:
    """Where a column's bytes start in `scratch.tile`. A gathered column lasts until the next one
    for the same `slot`, 0 or 1."""
    height = (len(rows) + LANES - 1) & -LANES
    if table.column_step == 1:
        height = (height + 63) & -64 | 64  # an odd number of lines spreads over the cache sets
        strip = unsigned(column // STRIP)
        if scratch.strips[strip] < 0:
            _transpose_strip(table, int64(strip), rows, height, scratch)
        return scratch.strips[strip] + column % STRIP * height
    source, start, place = table.bytes, unsigned(column * table.column_step), slot * height
    for i in range(len(rows)):
        scratch.tile[unsigned(place + i)] = source[start + rows[i]]
    for i in range(len(rows), height):
        scratch.tile[unsigned(place + i)] = source[start + rows[-1]]
    return place
