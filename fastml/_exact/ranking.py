"""Ranks the columns of a table, once for all the trees of a forest."""

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml.kernels.exact.records import FIRST_RANK, NO_RANK

_BLOCK = 2**16  # cells that are sorted in one call, if that is several columns


def _rank_rows(values: Array) -> Array:
    order = np.argsort(values, axis=1)
    ordered = np.take_along_axis(values, order, 1)
    steps = np.full(values.shape, FIRST_RANK, np.uint32)
    steps[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    ranks = np.empty(values.shape, np.uint32)
    np.put_along_axis(ranks, order, np.cumsum(steps, axis=1, dtype=np.uint32), 1)
    ranks[np.isnan(values)] = NO_RANK
    return ranks


def rank_columns(values: Array, n_threads: int) -> Array:
    """`Table.ranks`."""
    ranks = np.empty(values.shape, np.uint32)
    width = max(_BLOCK // len(values), 1)

    def rank_block(first: int, _: Array) -> None:
        block = slice(first, first + width)
        ranks[:, block] = _rank_rows(np.ascontiguousarray(values[:, block].T)).T

    threads.each(rank_block, range(0, values.shape[1], width), n_threads)
    return ranks
