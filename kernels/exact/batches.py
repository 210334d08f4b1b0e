"""Reads a batch of columns for the rows of a node, in one pass over a table that is held by row."""

import numpy as np

from ..runtime.bundle import Array, Int32s, UInt32s
from ..runtime.jit import inline, part
from ..runtime.scalars import int64, prefetch, unsigned
from ..runtime.simd import splat, store
from .bytes.tiles import reads_by_column
from .records import FIRST_RANK, NO_RANK, TOP, Scratch, Table, is_missing

_CACHED_ROWS = 256  # fewer were mostly brought into the cache for an ancestor
_BLOCK = 32  # rows that are read while the next ones are on their way from memory


@inline
def _room_for(size: int) -> int:
    return (size + 15) & -8


@inline
def is_full(n_batched: int, size: int, scratch: Scratch) -> bool:
    """Whether a batch can take no more candidates."""
    has_room = (n_batched + 1) * _room_for(size) <= len(scratch.batch_ranks)
    return n_batched == len(scratch.batch) or not has_room


@inline
def start_of(member: int, size: int) -> int:
    """Where one member's ranks or numbers start. There is room for a vector after them."""
    return unsigned(member * _room_for(size))


@inline
def _read(table: Table, cells: Array, batch: Array, rows: Array, output: Array) -> None:
    size = len(rows)
    for start in range(0, size, _BLOCK):
        for member in range(len(batch)):
            column = unsigned(table.candidates[unsigned(batch[member])]["first"])
            own = output[start_of(member, size) :]
            if size > _CACHED_ROWS and start + 2 * _BLOCK <= size:
                for i in range(unsigned(start), unsigned(start + _BLOCK)):
                    own[i] = cells[rows[i], column]
                    prefetch(cells, rows[i + unsigned(_BLOCK)] * cells.shape[1] + int64(column))
            else:
                for i in range(unsigned(start), unsigned(min(start + _BLOCK, size))):
                    own[i] = cells[rows[i], column]


@part
def read_numbers(table: Table, batch: Int32s, rows: UInt32s, scratch: Scratch) -> None:
    """Write `scratch.batch_numbers`."""
    if len(table.singles):
        _read(table, table.singles, batch, rows, scratch.batch_numbers)
    else:
        _read(table, table.doubles, batch, rows, scratch.batch_numbers)


@inline
def _pad(n_members: int, size: int, scratch: Scratch) -> None:
    for member in range(n_members):
        end = int64(start_of(member, size)) + size
        store(scratch.batch_ranks, end, splat(np.uint32(NO_RANK + 1), 8))


@part
def _read_ranks(table: Table, batch: Int32s, rows: UInt32s, scratch: Scratch) -> None:
    _read(table, table.ranks, batch, rows, scratch.batch_ranks)
    _pad(len(batch), len(rows), scratch)


@part
def _read_bytes_as_ranks(table: Table, batch: Int32s, rows: UInt32s, scratch: Scratch) -> None:
    size = len(rows)
    for member in range(len(batch)):
        column = int64(table.candidates[unsigned(batch[member])]["first"])
        ranks = scratch.batch_ranks[start_of(member, size) :]
        upcoming = table.candidates[unsigned(batch[min(member + 1, len(batch) - 1)])]["first"]
        if reads_by_column(table, size):
            for i in range(size):
                ranks[i] = FIRST_RANK + table.byte_columns[unsigned(column), rows[i]]
                prefetch(table.byte_columns, upcoming * table.byte_columns.shape[1] + rows[i])
        else:
            for i in range(size):
                ranks[i] = FIRST_RANK + table.bytes[unsigned(rows[i] * table.row_step + column)]
        if len(table.missing):
            for i in range(size):
                if ranks[i] == FIRST_RANK + TOP and is_missing(table, rows[i], column):
                    ranks[i] = NO_RANK
    _pad(len(batch), size, scratch)


@inline
def read_ranks(table: Table, batch: Array, rows: Array, scratch: Scratch) -> None:
    """Write `scratch.batch_ranks`. A vector of ranks above NO_RANK follows each member's."""
    if table.bytes_as_ranks:
        _read_bytes_as_ranks(table, batch, rows, scratch)
    else:
        _read_ranks(table, batch, rows, scratch)
