"""Brings a node's bytes side by side, a column at a time, where vector code can read them.

Where nodes evaluate every column, a strip of 64 columns is transposed when the node first needs one
of them. Where they draw a few columns, each is gathered alone.
"""

from ...runtime.bundle import Array, UInt32s
from ...runtime.jit import inline, part
from ...runtime.scalars import int64, prefetch, unsigned
from ...runtime.simd import splat, store
from ...runtime.transposing import transpose_bytes
from ..records import LANES, STRIP, Scratch, Table

# A subtree of up to this many bytes is read by row: its rows then stay in the level-2 cache, where
# a column would bring in a cache line for nearly every value.
_CACHED_BYTES = 2**19

_ABSENT = -1  # a strip that is not in the tile
_NEXT_INDEX = -1  # the end of `scratch.strips`


@inline
def reads_by_column(table: Table, size: int) -> bool:
    """Whether a node of so many rows should read bytes by column."""
    return len(table.byte_columns) > 0 and size * table.row_step > _CACHED_BYTES


@inline
def forget_strips(scratch: Scratch) -> None:
    """Empty the tile."""
    for strip in range(len(scratch.strips)):
        scratch.strips[strip] = _ABSENT
    scratch.strips[_NEXT_INDEX] = 0


@inline
def _round_up(size: int, step: int) -> int:
    return (size + step - 1) & -step


@part
def transpose_strip(table: Table, strip: int, rows: UInt32s, height: int, scratch: Scratch) -> None:
    if scratch.strips[_NEXT_INDEX] + STRIP * height + LANES > len(scratch.tile):
        forget_strips(scratch)
    index = scratch.strips[_NEXT_INDEX]
    scratch.strips[strip] = index
    scratch.strips[_NEXT_INDEX] = index + STRIP * height
    starts = scratch.spare_entries
    padded = _round_up(len(rows), LANES)
    for top in range(0, padded, 64):  # a cache line of each column
        n_rows = min(64, padded - top)
        for i in range(n_rows):
            starts[i] = rows[unsigned(min(top + i, len(rows) - 1))] * table.row_step + strip * STRIP
        for left in range(0, STRIP, 16):
            for i in range(top + 64 + left, min(top + 80 + left, len(rows))):
                prefetch(table.bytes, rows[unsigned(i)] * table.row_step + strip * STRIP)
            for i in range(0, n_rows, LANES):
                corner = index + left * height + top + i
                transpose_bytes(table.bytes, left, starts[i:], scratch.tile, corner, height)


@inline
def _gather(table: Table, column: int, rows: Array, slot: int, scratch: Scratch) -> int:
    index = slot * (_round_up(len(rows), LANES) + LANES)
    source = table.bytes[column:]
    step = table.row_step
    if reads_by_column(table, len(rows)):
        source = table.byte_columns[column]
        step = 1
    for i in range(len(rows)):
        scratch.tile[unsigned(index + i)] = source[unsigned(rows[i] * step)]
    store(scratch.tile, index + len(rows), splat(scratch.tile[index + len(rows) - 1], LANES))
    return index


@inline
def locate(table: Table, column: int, rows: Array, slot: int, scratch: Scratch) -> int:
    """Where a column's bytes start in `scratch.tile`. A gathered column lasts until the next one
    for the same `slot`, 0 or 1."""
    if len(table.byte_columns):
        return _gather(table, column, rows, slot, scratch)
    height = _round_up(len(rows), 64) | 64  # an odd number of lines spreads over the cache sets
    strip = unsigned(column // STRIP)
    if scratch.strips[strip] == _ABSENT:
        transpose_strip(table, int64(strip), rows, height, scratch)
    return scratch.strips[strip] + column % STRIP * height
