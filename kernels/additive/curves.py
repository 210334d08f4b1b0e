"""The steps of a term of one feature, which are taken on its histogram alone.

A step on ordered bins is the mean of all the stumps, each weighted by its squared gain. So it is
smooth where the data are smooth, and sharp where they jump. Each other bin moves to its own mean.
"""

from typing import Any

from ..runtime.bundle import Array
from ..runtime.jit import inline
from ..runtime.simd import less, load, maximum, store, where_less
from .records import BOTH, FOLDS, Room, lanes

TINY = 1e-30
_CUT = 3 * FOLDS  # a cut's gain, the jump from its right side to its left, and its right value


@inline
def shrunk_mean(residuals: Any, hessians: Any, ridge: Any) -> Any:
    """A sum of hessians that comes from a subtraction may have been rounded below zero."""
    return residuals / (maximum(hessians, lanes(0)) + ridge)


@inline
def cut_weight(share: Any) -> Any:
    """Given the share of the best gain that a cut has. The floor keeps denormal floats away."""
    floored = maximum(share, lanes(0.01))
    return floored * floored


@inline
def take_step(room: Room, cell: int, step: Any) -> None:
    """Add to a cell's effect, and take as much from its rows' residuals."""
    sums = room.histograms[0]
    hessians = load(sums, BOTH * cell + FOLDS, FOLDS)
    store(sums, BOTH * cell, load(sums, BOTH * cell, FOLDS) - hessians * step)
    store(room.change, FOLDS * cell, load(room.change, FOLDS * cell, FOLDS) + step)


@inline
def rate_stumps(term: Any, room: Room) -> Any:
    """Write the cut after each ordered bin, and return the best gain."""
    sums = room.histograms[0]
    ridge = lanes(term["ridge"])
    all_residuals = all_hessians = residuals = hessians = lanes(0)
    for cell in range(term["ordered_columns"]):
        all_residuals = all_residuals + load(sums, BOTH * cell, FOLDS)
        all_hessians = all_hessians + load(sums, BOTH * cell + FOLDS, FOLDS)
    best = lanes(TINY)
    for cell in range(term["ordered_columns"]):
        residuals = residuals + load(sums, BOTH * cell, FOLDS)
        hessians = hessians + load(sums, BOTH * cell + FOLDS, FOLDS)
        left = shrunk_mean(residuals, hessians, ridge)
        right = shrunk_mean(all_residuals - residuals, all_hessians - hessians, ridge)
        gain = residuals * left + (all_residuals - residuals) * right
        store(room.cuts, _CUT * cell, gain)
        store(room.cuts, _CUT * cell + FOLDS, left - right)
        store(room.cuts, _CUT * cell + 2 * FOLDS, right)
        best = maximum(best, gain)
    return best


@inline
def _slack(term: Any, effects: Array, room: Room, cell: int) -> Any:
    """How far a monotone curve goes in its direction from a cell to the next."""
    start = FOLDS * (term["start"] + cell)
    here = load(effects, start, FOLDS) + load(room.change, FOLDS * cell, FOLDS)
    after = load(effects, start + FOLDS, FOLDS) + load(room.change, FOLDS * (cell + 1), FOLDS)
    return maximum(lanes(term["direction"]) * (after - here), lanes(0))


@inline
def _keep_monotone(term: Any, effects: Array, room: Room) -> Any:
    """A cut against the direction may only flatten the curve. Return the best gain that is left."""
    best = lanes(TINY)
    last = term["ordered_columns"] - 1
    for cell in range(last):
        against = lanes(term["direction"]) * load(room.cuts, _CUT * cell + FOLDS, FOLDS)
        needed = lanes(1e-4) * against
        gain = load(room.cuts, _CUT * cell, FOLDS)
        gain = where_less(_slack(term, effects, room, cell), needed, lanes(0), gain)
        store(room.cuts, _CUT * cell, gain)
        best = maximum(best, gain)
    return maximum(best, load(room.cuts, _CUT * last, FOLDS))


@inline
def step_ordered(term: Any, effects: Array, room: Room, bar: Any, rate: float) -> Any:
    """Take one step in the folds whose best gain exceeds the bar, and return those gains."""
    best = rate_stumps(term, room)
    if term["direction"]:
        best = _keep_monotone(term, effects, room)
    if not less(bar, best):
        return best
    n_cuts = term["ordered_columns"]
    scale = lanes(1) / best
    total = lanes(0)
    for cell in range(n_cuts):
        weight = cut_weight(load(room.cuts, _CUT * cell, FOLDS) * scale)
        store(room.cuts, _CUT * cell, weight)
        total = total + weight
    factor = where_less(bar, best, lanes(rate) / total, lanes(0))

    # Add up the cuts' jumps from the left, and then move the result to its best level.
    sums = room.histograms[0]
    ridge = lanes(term["ridge"])
    step = residuals = hessians = lanes(0)
    for cell in range(n_cuts):
        store(room.running, FOLDS * cell, step)
        own_hessians = load(sums, BOTH * cell + FOLDS, FOLDS)
        residuals = residuals + load(sums, BOTH * cell, FOLDS) - own_hessians * step
        hessians = hessians + own_hessians
        weight = factor * load(room.cuts, _CUT * cell, FOLDS)
        rise = lanes(0) - weight * load(room.cuts, _CUT * cell + FOLDS, FOLDS)
        if term["direction"] and cell + 1 < n_cuts:
            sign = lanes(term["direction"])
            rise = sign * maximum(sign * rise, lanes(0) - _slack(term, effects, room, cell))
        step = step + rise
    level = where_less(bar, best, shrunk_mean(residuals, hessians, ridge), lanes(0))
    for cell in range(n_cuts):
        take_step(room, cell, level + load(room.running, FOLDS * cell, FOLDS))
    return best


@inline
def step_unordered(term: Any, room: Room, bar: Any, rate: float) -> Any:
    """Likewise for the bins that have no order, whose gains are added."""
    sums = room.histograms[0]
    ridge = lanes(term["ridge"])
    cells = range(term["ordered_columns"], term["n_columns"])
    gain = lanes(0)
    for cell in cells:
        residuals = load(sums, BOTH * cell, FOLDS)
        gain = gain + residuals * residuals / (load(sums, BOTH * cell + FOLDS, FOLDS) + ridge)
    if not less(bar, gain):
        return gain
    factor = where_less(bar, gain, lanes(rate), lanes(0))
    for cell in cells:
        hessians = load(sums, BOTH * cell + FOLDS, FOLDS)
        take_step(room, cell, factor * load(sums, BOTH * cell, FOLDS) / (hessians + ridge))
    return gain
