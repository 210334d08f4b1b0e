"""Sorts 64-bit words by a bitonic network (Batcher 1968), in which no branch depends on the data.

The words are compared as floats, since AVX2 has no minimum of 64-bit integers. That gives the same
order for those from 2**52 up to `LAST_WORD`, which are the positive floats that are not denormal.
"""

from typing import Any

import numpy as np

from .bundle import Array, Int64s
from .jit import inline, part
from .simd import load, maximum, minimum, order_lanes, reinterpret, splat, store, swap_lanes

LAST_WORD = 2047 << 52  # infinity
WIDTH = 8


@inline
def _load(words: Array, start: int) -> Any:
    return reinterpret(load(words, start, WIDTH), np.float64)


@inline
def _merge_lanes(vector: Any) -> Any:
    """Sort lanes that rise and then fall, or that fall and then rise."""
    vector = order_lanes(vector, 4)
    vector = order_lanes(vector, 2)
    return order_lanes(vector, 1)


@inline
def _sort_lanes(vector: Any) -> Any:
    vector = order_lanes(vector, 1)  # runs of two
    vector = order_lanes(vector, 3)
    vector = order_lanes(vector, 1)  # of four
    vector = order_lanes(vector, 7)
    vector = order_lanes(vector, 2)
    return order_lanes(vector, 1)


@inline
def _merge_runs(words: Array, start: int, run: int, end: int) -> None:
    """Merge the sorted run at `start` with the next one, which may be cut short by `end`."""
    middle = start + run
    for offset in range(0, end - middle, WIDTH):  # each word meets its mirror image
        early = _load(words, middle - WIDTH - offset)
        late = swap_lanes(_load(words, middle + offset), 7)
        store(words, middle - WIDTH - offset, minimum(early, late))
        store(words, middle + offset, swap_lanes(maximum(early, late), 7))
    distance = run >> 1
    while distance >= WIDTH:
        i = start
        while i + distance < end:
            early = _load(words, i)
            late = _load(words, i + distance)
            store(words, i, minimum(early, late))
            store(words, i + distance, maximum(early, late))
            i += WIDTH
            i += i & distance  # past the vectors that were the later ones
        distance >>= 1
    for i in range(start, end, WIDTH):
        store(words, i, _merge_lanes(_load(words, i)))


@part
def merge_vectors(words: Int64s, size: int) -> None:
    """Sort words whose every vector is sorted."""
    run = WIDTH
    while run < size:
        start = 0
        while start + run < size:
            _merge_runs(words, start, run, min(start + 2 * run, size))
            start += 2 * run
        run *= 2


@inline
def store_sorted(words: Array, start: int, vector: Any) -> None:
    """Write one vector for `merge_vectors`. Any lanes past the end must be the highest."""
    store(words, start, _sort_lanes(reinterpret(vector, np.float64)))


@inline
def sort_words(words: Array, size: int) -> None:
    """The array needs room for a vector past `size`, which is filled with `LAST_WORD`."""
    store(words, size, splat(LAST_WORD, WIDTH))
    for start in range(0, size, WIDTH):
        store_sorted(words, start, load(words, start, WIDTH))
    if size > WIDTH:
        merge_vectors(words, size)
