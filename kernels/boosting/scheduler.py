"""Shares out the stages of a split among threads that stay inside one kernel.

A stage can take a few microseconds, far less than waking a thread, so helpers watch some signals.
The leader posts a stage there, works on it too, and waits only for tasks that a helper has begun.
"""

from ..runtime.atomics import claim, give_way, peek, post
from ..runtime.jit import helper, inline, kernel
from ..runtime.scalars import low_bits
from . import sparse
from .growth import choose
from .pruning import prune
from .quantiles import find_quantile
from .records import NO_NODE, BoostingFit, is_sparse
from .shards import differentiate, fill, partition, plant, sum_squares, update
from .splitting import scan, span_dates

# The stages, in the order that they run. They are bits, so that a call can ask for several.
DIFFERENTIATE, PLANT, PARTITION, FILL, SCAN, CHOOSE, SQUARES, PRUNE, QUANTILES, UPDATE = (
    2**bit for bit in range(10)
)
FIRST_SPLIT = PLANT | FILL | SCAN | CHOOSE
NEXT_SPLIT = PARTITION | FILL | SCAN | CHOOSE
SERVE = 2 * UPDATE  # no stage: help with the leader's until dismissed

# Indices in `fit.signals`, a cache line apart. The ticket is `tasks << 32 | the next task`, so that
# one atomic addition tells a thread both.
_TICKET, _STAGE, _DONE, DISMISSED, N_SIGNALS = 0, 1, 8, 16, 24
_NO_TASK = -1
_PATIENCE = 4096  # looks at the signals, some microseconds, before letting another thread run


@inline
def _claim_task(fit: BoostingFit) -> int:
    ticket = peek(fit.signals, _TICKET)
    if ticket & low_bits(32) < ticket >> 32:  # only then is it worth taking the cache line
        ticket = claim(fit.signals[_TICKET:])
    task = ticket & low_bits(32)
    return task if task < ticket >> 32 else _NO_TASK


@helper
def _take_tasks(fit: BoostingFit, n_looks: int) -> None:
    shards = fit.shards
    task = _claim_task(fit)
    while task != _NO_TASK:
        stage = peek(fit.signals, _STAGE)
        if stage == DIFFERENTIATE:
            differentiate(shards, task)
        elif stage == PLANT:
            plant(shards, task)
        elif stage == PARTITION:
            partition(shards, task)
        elif stage == FILL and is_sparse(shards):
            sparse.fill(shards, task)
        elif stage == FILL:
            block, shard = divmod(task, shards.n_training)
            fill(shards, fit.binning, shard, block)
        elif stage == SCAN:
            scan(fit, task)
        elif stage == SQUARES:
            sum_squares(shards, task)
        elif stage == QUANTILES:
            find_quantile(shards, task)
        else:
            update(shards, task)
        claim(fit.signals[_DONE:])
        task = _claim_task(fit)
    if n_looks % _PATIENCE == 0:
        give_way()


@helper
def _share(fit: BoostingFit, stage: int, n_tasks: int) -> None:
    post(fit.signals, _DONE, 0)
    post(fit.signals, _STAGE, stage)
    post(fit.signals, _TICKET, n_tasks << 32)
    n_looks = 0
    while peek(fit.signals, _DONE) < n_tasks:
        n_looks += 1
        _take_tasks(fit, n_looks)


@inline
def _serve(fit: BoostingFit) -> None:
    n_looks = 0
    while not peek(fit.signals, DISMISSED):
        n_looks += 1
        _take_tasks(fit, n_looks)


@helper
def _lead(fit: BoostingFit, stages: int) -> bool:
    n_shards = len(fit.shards.ranges)
    n_blocks = len(fit.shards.bins)
    if stages & DIFFERENTIATE:
        _share(fit, DIFFERENTIATE, fit.shards.n_training)
    for stage in (PLANT, PARTITION):
        if stages & stage:
            _share(fit, stage, n_shards)
    if fit.shards.request[0]["to_fill"] != NO_NODE:
        if stages & FILL:
            _share(fit, FILL, fit.shards.n_training * (1 if is_sparse(fit.shards) else n_blocks))
        if stages & SCAN:
            if len(fit.tree.cycles.dates):
                span_dates(fit)
            _share(fit, SCAN, n_blocks)
    if stages & CHOOSE:
        return choose(fit)
    if stages & SQUARES:
        _share(fit, SQUARES, fit.shards.n_training)
    if stages & PRUNE:
        prune(fit)
    if stages & QUANTILES:
        _share(fit, QUANTILES, len(fit.shards.leaves))
    if stages & UPDATE:
        _share(fit, UPDATE, n_shards)
    return False


@kernel
def run(fit: BoostingFit, stages: int, n_more: int) -> bool:
    """Run some stages, and then up to `n_more` splits; or serve. Returns whether CHOOSE has
    requested a split that is still to be carried out."""
    if stages == SERVE:
        _serve(fit)
        return False
    growing = _lead(fit, stages)
    while growing and n_more:
        growing = _lead(fit, NEXT_SPLIT)
        n_more -= 1
    return growing
