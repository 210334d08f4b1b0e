"""Shares out the stages of a split among threads that stay inside one kernel.

A stage can take a few microseconds, far less than waking a thread, so helpers watch a board. The
leader posts a stage there, works on it too, and waits only for tasks that a helper has begun.
"""

from ..atomics import claim, give_way, peek, post
from ..jit import helper, kernel
from ..records import Array
from .best_first import choose
from .gains import scan
from .records import Binning, Sapling, Shards
from .shards import differentiate, fill, part, plant, update

# The stages, in the order that they run. To serve is to help until dismissed.
SERVE, DIFFERENTIATE, PLANT, PART, FILL, SCAN, CHOOSE, UPDATE = 0, *(2**bit for bit in range(7))

# Places on the board, a cache line apart. The ticket is `tasks << 32 | the next task`, so that one
# atomic addition tells a thread both.
_TICKET, _STAGE, _DONE, DISMISSED, BOARD = 0, 1, 8, 16, 24
_PATIENCE = 4096  # looks at the board, some microseconds, before letting another thread run


@helper
def _take_tasks(board: Array, shards: Shards, binning: Binning, sapling: Sapling) -> None:
    while True:
        ticket = peek(board, _TICKET)
        if ticket & 0xFFFFFFFF < ticket >> 32:
            ticket = claim(board)
        task = ticket & 0xFFFFFFFF
        if task >= ticket >> 32:
            return
        stage = peek(board, _STAGE)
        if stage == DIFFERENTIATE:
            differentiate(shards, task)
        elif stage == PLANT:
            plant(shards, task)
        elif stage == PART:
            part(shards, task)
        elif stage == FILL:
            fill(shards, binning, task % len(shards.ranges), task // len(shards.ranges))
        elif stage == SCAN:
            scan(shards, binning, sapling, task)
        else:
            update(shards, task)
        claim(board[_DONE:])


@kernel
def work(board: Array, shards: Shards, binning: Binning, sapling: Sapling, stages: int) -> bool:
    """Run some stages, or serve. Returns whether `CHOOSE` has ordered another split."""
    n_shards, n_bands, ordered, looks = len(shards.ranges), len(shards.bins), False, 0
    serving, stage = stages == SERVE, DIFFERENTIATE
    while stage <= UPDATE:
        n_tasks = n_bands if stage == SCAN else n_shards * n_bands if stage == FILL else n_shards
        if not stages & stage or (stage & (FILL | SCAN) and shards.orders[0]["filled"] < 0):
            n_tasks = 0
        elif stage == CHOOSE:
            n_tasks, ordered = 0, choose(shards, binning, sapling)
        else:
            post(board, _DONE, 0)
            post(board, _STAGE, stage)
            post(board, _TICKET, n_tasks << 32)
        while not peek(board, DISMISSED) if serving else peek(board, _DONE) < n_tasks:
            _take_tasks(board, shards, binning, sapling)
            looks += 1
            if looks % _PATIENCE == 0:
                give_way()
        stage *= 2
    return ordered
