"""A round of an additive fit, which visits some terms in turn.

A visit is one pass over the rows, which applies the last visit's change and fills this term's
histogram, and then some small steps on that histogram alone.
"""

from typing import Any

import numpy as np

from ..runtime.atomics import claim, claim_tasks, give_way, peek, post
from ..runtime.bundle import Counter, Float32s2D, Floats2D, Int64s
from ..runtime.jit import inline, kernel, part
from ..runtime.simd import largest, less, load, maximum, store, where_set
from .curves import rate_stumps, step_ordered, step_unordered
from .grids import rate_quadrants, step_grid
from .records import (
    BOTH,
    COPIES,
    FEW_CELLS,
    FOLDS,
    Bins,
    Room,
    Rows,
    Schedule,
    Tables,
    Terms,
    cell_of,
    count_cells,
    lanes,
)


@inline
def _spacing(term: Any) -> int:
    """The cells from one copy of a term's histogram to the next; or 0, if it has no copies."""
    return count_cells(term) if count_cells(term) <= FEW_CELLS else 0


@inline
def _clear(term: Any, histogram: Any) -> None:
    for index in range(BOTH * (count_cells(term) + (COPIES - 1) * _spacing(term))):
        histogram[index] = 0


@inline
def _add_row(histogram: Any, cell: int, residuals: Any, hessians: Any) -> None:
    start = BOTH * cell
    store(histogram, start, load(histogram, start, FOLDS) + residuals * hessians)
    store(histogram, start + FOLDS, load(histogram, start + FOLDS, FOLDS) + hessians)


@inline
def _add_cells(target: Any, source: Any, first_cell: int, n_cells: int) -> None:
    for cell in range(n_cells):
        more = load(source, BOTH * (first_cell + cell), BOTH)
        store(target, BOTH * cell, load(target, BOTH * cell, BOTH) + more)


@inline
def _merge_copies(term: Any, histogram: Any) -> None:
    for copy in range(1, COPIES):
        _add_cells(histogram, histogram, copy * _spacing(term), _spacing(term))


@part
def sweep(rows: Rows, tables: Tables, room: Room, plan: Schedule, visit: int, shard: int) -> None:
    """A visit's pass over one shard of the rows. Before an output's first, the change is zero."""
    last = tables.terms[max(plan.terms[visit - 1], 0)]
    term = tables.terms[max(plan.terms[visit], 0)]
    last_firsts, last_seconds = rows.bins[last["first"]], rows.bins[last["second"]]
    firsts, seconds = rows.bins[term["first"]], rows.bins[term["second"]]
    last_stride, stride, spacing = last["stride"], term["stride"], _spacing(term)
    state = rows.state[plan.outputs[visit]]
    histogram = room.histograms[shard]
    _clear(term, histogram)
    n_rows, n_shards = len(rows.targets), len(room.histograms)
    for row in range(n_rows * shard // n_shards, n_rows * (shard + 1) // n_shards):
        last_cell = cell_of(last_firsts, last_seconds, last_stride, row)
        residuals = load(state, BOTH * row, FOLDS) - load(room.change, FOLDS * last_cell, FOLDS)
        store(state, BOTH * row, residuals)
        cell = cell_of(firsts, seconds, stride, row) + (row & COPIES - 1) * spacing
        _add_row(histogram, cell, residuals, load(state, BOTH * row + FOLDS, FOLDS))
    _merge_copies(term, histogram)


@inline
def _step(term: Any, effects: Any, room: Room, bar: Any, rate: float) -> Any:
    if term["stride"]:
        return step_grid(term, room, bar, rate)
    gains = step_unordered(term, room, bar, rate)
    if term["ordered_columns"]:
        gains = maximum(gains, step_ordered(term, effects, room, bar, rate))
    return gains


@part
def settle(tables: Tables, room: Room, plan: Schedule, visit: int) -> None:
    """A visit's steps, once all the shards are swept."""
    number = plan.terms[visit]
    term = tables.terms[max(number, 0)]
    n_cells = count_cells(term)
    for index in range(FOLDS * n_cells):
        room.change[index] = 0
    if number < 0:
        return
    for shard in range(1, len(room.histograms)):
        _add_cells(room.histograms[0], room.histograms[shard], 0, n_cells)
    output = plan.outputs[visit]
    effects = tables.effects[output]
    bar = where_set(term["folds"], lanes(plan.bar * term["cost"]), lanes(np.inf))
    for _ in range(tables.most_steps):
        gains = where_set(term["folds"], _step(term, effects, room, bar, tables.rate), lanes(0))
        tables.gains[output, number] = largest(gains) / term["cost"]
        if not less(bar, gains):
            break
    for cell in range(n_cells):
        start = FOLDS * (term["start"] + cell)
        store(effects, start, load(effects, start, FOLDS) + load(room.change, FOLDS * cell, FOLDS))


@kernel
def visit_by_output(
    counter: Counter, room: Room, rows: Rows, tables: Tables, plan: Schedule
) -> None:
    """Each thread takes whole outputs, with a room of its own that has one shard."""
    for output in claim_tasks(counter, len(plan.starts) - 1):
        for visit in range(plan.starts[output], plan.starts[output + 1]):
            sweep(rows, tables, room, plan, visit, 0)
            settle(tables, room, plan, visit)


@kernel
def visit_by_shard(
    counter: Counter, room: Room, rows: Rows, tables: Tables, plan: Schedule, progress: Int64s
) -> None:
    """The threads share one room, and each visit's shards. Whichever ends the last takes the steps.

    `progress` counts the shards that are swept, and the visits that are settled. Tasks are claimed
    in order, so a thread only ever waits for work that another has in hand.
    """
    n_shards = len(room.histograms)
    for task in claim_tasks(counter, len(plan.terms) * n_shards):
        visit, shard = divmod(task, n_shards)
        while peek(progress, 1) < visit:
            give_way()
        sweep(rows, tables, room, plan, visit, shard)
        if claim(progress) % n_shards == n_shards - 1:
            settle(tables, room, plan, visit)
            post(progress, 1, visit + 1)


@kernel
def screen(
    counter: Counter, room: Room, bins: Bins, state: Float32s2D, terms: Terms, gains: Floats2D
) -> None:
    """For each of some terms and each fold: add up the gains of the outputs' best cuts."""
    histogram = room.histograms[0]
    for number in claim_tasks(counter, len(terms)):
        term = terms[number]
        firsts, seconds = bins[term["first"]], bins[term["second"]]
        stride, spacing = term["stride"], _spacing(term)
        for own in state:
            _clear(term, histogram)
            for row in range(len(firsts)):
                cell = cell_of(firsts, seconds, stride, row) + (row & COPIES - 1) * spacing
                hessians = load(own, BOTH * row + FOLDS, FOLDS)
                _add_row(histogram, cell, load(own, BOTH * row, FOLDS), hessians)
            _merge_copies(term, histogram)
            store(room.best, 0, rate_quadrants(term, room) if stride else rate_stumps(term, room))
            for fold in range(FOLDS):
                gains[number, fold] += room.best[fold]
