"""Shares out the stages of a split among threads that stay inside one kernel.

A stage can take a few microseconds, far less than waking a thread, so helpers watch some signals.
The leader posts a stage there, works on it too, and waits only for tasks that a helper has begun.
"""

from ..runtime.atomics import claim, give_way, peek, post
from ..runtime.jit import helper, inline, kernel
from ..runtime.scalars import low_bits
from . import sparse
from .derivatives import differentiate, sum_means
from .growth import choose
from .histograms import count_parts, fill, partition
from .pruning import prune
from .quantiles import find_quantile, gather, place_groups, sum_exponents
from .records import NO_NODE, BoostingFit, count_leaves, is_sparse
from .requests import request_tree, total_blocks, weigh_noise
from .routing import route, total_leaves, update
from .sampling import plant
from .splitting import scan, span_dates
from .steps import propose_steps, settle_steps

# The stages, in the order that they run. They are bits, so that a call can ask for several.
EXPONENTS, MEANS, DIFFERENTIATE, REQUEST, PLANT = (2**bit for bit in range(5))
WEIGH_NOISE, PARTITION, FILL, SCAN, CHOOSE = (2**bit for bit in range(5, 10))
ROUTE, PRUNE, GATHER, QUANTILES, SETTLE, UPDATE = (2**bit for bit in range(10, 16))
FIRST_SPLIT = REQUEST | PLANT | WEIGH_NOISE | FILL | SCAN | CHOOSE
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
        if stage == EXPONENTS:
            sum_exponents(shards, task)
        elif stage == MEANS:
            sum_means(shards, task)
        elif stage == DIFFERENTIATE:
            differentiate(shards, task)
        elif stage == PLANT:
            plant(shards, task)
        elif stage == PARTITION:
            partition(shards, task)
        elif stage == FILL and is_sparse(shards):
            sparse.fill(shards, task)
        elif stage == FILL:
            block, index = divmod(task, shards.request[0]["n_parts"])
            fill(shards, fit.binning, index, block)
        elif stage == SCAN:
            scan(fit, task)
        elif stage == ROUTE:
            route(shards, task)
        elif stage == GATHER:
            gather(fit, task)
        elif stage == QUANTILES:
            find_quantile(fit, task)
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


@inline
def _begin(fit: BoostingFit, stages: int) -> None:
    for stage in (EXPONENTS, MEANS, DIFFERENTIATE):
        if stages & stage:
            _share(fit, stage, fit.shards.n_training)
            total_blocks(fit.shards)
    if stages & REQUEST:
        request_tree(fit)
    if stages & PLANT:
        _share(fit, PLANT, fit.shards.n_training)
    if stages & WEIGH_NOISE:
        weigh_noise(fit.shards)


@helper
def _split(fit: BoostingFit, stages: int) -> bool:
    shards = fit.shards
    n_blocks = len(shards.bins)
    if shards.request[0]["to_fill"] != NO_NODE:
        if stages & PARTITION:
            _share(fit, PARTITION, shards.n_training)
        if stages & FILL:
            n_parts = shards.request[0]["n_parts"] = count_parts(shards)
            _share(fit, FILL, n_parts * (1 if is_sparse(shards) else n_blocks))
        if stages & SCAN:
            if len(fit.tree.cycles.dates):
                span_dates(fit)
            _share(fit, SCAN, n_blocks)
    if stages & CHOOSE:
        return choose(fit)
    return False


@inline
def _finish(fit: BoostingFit, stages: int) -> None:
    shards = fit.shards
    n_shards = len(shards.bounds) - 1
    if stages & ROUTE:
        _share(fit, ROUTE, n_shards)
        total_leaves(shards)
    if stages & PRUNE:
        prune(fit)
        propose_steps(fit)
    if stages & GATHER:
        place_groups(fit)
        _share(fit, GATHER, shards.n_training)
    if stages & QUANTILES:
        _share(fit, QUANTILES, count_leaves(shards))
    if stages & SETTLE:
        settle_steps(fit)
    if stages & UPDATE:
        _share(fit, UPDATE, n_shards)


@kernel
def run(fit: BoostingFit, stages: int, n_more: int) -> bool:
    """Run some stages, with up to `n_more` further splits after CHOOSE; or serve.

    Returns whether a split is still to be carried out, in which case the later stages have not run.
    """
    if stages == SERVE:
        _serve(fit)
        return False
    _begin(fit, stages)
    growing = _split(fit, stages)
    while growing and n_more:
        growing = _split(fit, NEXT_SPLIT)
        n_more -= 1
    if not growing:
        _finish(fit, stages)
    return growing
