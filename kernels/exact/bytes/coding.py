"""Codes the training values as bytes: themselves if they are bytes, or else their ranks.

Ranks take two passes. `find_levels` numbers each column's values as it meets them, and `renumber`
turns those numbers into ranks once all the values are known.
"""

from typing import Annotated, Any

import numpy as np
from numba import types

from ...runtime.atomics import claim_blocks
from ...runtime.bundle import (
    Array,
    Bytes2D,
    Cells,
    Counter,
    Flags,
    FloatCells,
    Floats2D,
    Int64s,
    Int64s2D,
)
from ...runtime.jit import inline, kernel
from ...runtime.scalars import bits_of, int64, lowest_one, prefetch, unsigned
from ...runtime.simd import equal, load, splat
from ..records import STRIP, TOP

TOO_MANY = TOP + 2  # a column's count of levels, once it has more than a byte can tell apart
SLOTS = 2**11  # of a column's hash table, which is then at most an eighth full

_BLOCK = 256  # rows to a task
_AHEAD = 4  # rows by which a fetch from memory leads its use
_EMPTY = 0  # a slot. Level 0 is never looked up, since most cells have it.

_Row = Annotated[Array, types.float64[::1], types.float32[::1]]  # of FloatCells


@kernel
def to_bytes(counter: Counter, source: Cells, target: Bytes2D, fits: Flags) -> None:
    """Copy blocks of rows as bytes, until a value is no byte: that clears `fits[0]`."""
    for start in claim_blocks(counter, len(source), _BLOCK):
        if not fits[0]:
            return
        same = True
        for row in range(start, min(start + _BLOCK, len(source))):
            values = source[row]
            copies = target[row]
            for column in range(len(values)):
                value = values[column]
                byte = np.int32(value if (value >= 0) & (value <= 255) else 0)
                copies[column] = byte
                same &= byte == value
        if not same:
            fits[0] = False


@inline
def _number(value: float, slots: Array, levels: Array, count: Array) -> int:
    """A value's index among a column's levels, which it joins if it is new; or TOO_MANY."""
    slot = int64(bits_of(value + 0.0) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(53))
    while slots[unsigned(slot)] != _EMPTY:
        if levels[slots[unsigned(slot)]] == value:
            return int64(slots[unsigned(slot)])
        slot = (slot + 1) % SLOTS
    count[0] += 1
    if count[0] == TOO_MANY:
        return TOO_MANY
    levels[count[0] - 1] = value
    slots[slot] = count[0] - 1
    return count[0] - 1


@inline
def _uncommon(source: Array, row: int, first: int, commons: Any) -> int:
    """A bit for each of a row's 64 values from column `first` on: whether it is not level 0."""
    start = row * source.shape[1] + first
    if start + STRIP <= source.size:
        for offset in range(0, STRIP, 8):
            prefetch(source, start + _AHEAD * source.shape[1] + offset)
        return ~equal(load(source, start, STRIP), load(commons, first, STRIP))
    word = 0
    for lane in range(min(source.shape[1] - first, STRIP)):
        word |= int64(source[row, first + lane] != commons[first + lane]) << lane
    return word


@kernel
def find_levels(
    counter: Counter,
    slots: Bytes2D,
    source: FloatCells,
    commons: _Row,
    levels: Floats2D,
    counts: Int64s,
    target: Bytes2D,
    missing: Int64s2D,
) -> None:
    """For each claimed strip, write its columns' `levels` and their `counts`, each cell's index
    among them in `target`, and the bits of `missing`. Level 0 is given, in `commons` too."""
    for first in claim_blocks(counter, source.shape[1], STRIP):
        live = 0
        for lane in range(min(source.shape[1] - first, STRIP)):
            live |= int64(counts[first + lane] != TOO_MANY) << lane
            for slot in range(SLOTS):
                slots[lane, slot] = _EMPTY
        for row in range(len(source)):
            if not live:
                break
            waiting = _uncommon(source, row, first, commons) & live
            while waiting:
                lane = int64(lowest_one(waiting))
                waiting &= waiting - 1
                column = unsigned(first + lane)
                value = np.float64(source[row, column])
                if np.isnan(value):
                    missing[row, first // STRIP] |= 1 << lane
                    continue
                number = _number(
                    value, slots[unsigned(lane)], levels[column], counts[first + lane :]
                )
                target[row, column] = number
                if number == TOO_MANY:
                    live &= ~(1 << lane)


@kernel
def renumber(
    counter: Counter, target: Bytes2D, ranks: Bytes2D, moved: Int64s, missing: Int64s2D
) -> None:
    """Replace each byte by `ranks[column, byte]`, and each missing value by TOP. `moved` has a bit
    for each column whose zeros change too."""
    for top in claim_blocks(counter, len(target), _BLOCK):
        for strip in range(len(moved)):
            for row in range(top, min(top + _BLOCK, len(target))):
                cells = target[row][strip * STRIP :]
                waiting = moved[strip] | ~equal(load(cells, 0, STRIP), splat(np.uint8(0), STRIP))
                while waiting:
                    lane = lowest_one(waiting)
                    waiting &= waiting - 1
                    cells[lane] = ranks[unsigned(strip * STRIP) + lane, cells[lane]]
                waiting = missing[row, strip]
                while waiting:
                    cells[lowest_one(waiting)] = TOP
                    waiting &= waiting - 1
