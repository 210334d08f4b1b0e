"""The steps of a term of two features: the mean of all its cuts into quadrants, weighted by gain.

Along one side, a cut parts the ordered bins in two, or parts one other bin from all the rest. The
*running sums* have an entry for what each cut takes, and a last one for the whole side.
"""

from typing import Any

from ..runtime.bundle import Array
from ..runtime.jit import inline
from ..runtime.simd import less, load, maximum, store, where_less
from .curves import TINY, cut_weight, shrunk_mean, take_step
from .records import BOTH, FOLDS, Room, lanes

CUT = 5 * FOLDS  # a cut's gain, and the factors of its four running sums


@inline
def _whole(cut: int, n_ordered: int, n_bins: int) -> int:
    """The entry of the running sums that a cut parts in two."""
    return n_ordered - 1 if cut < n_ordered - 1 else n_bins


@inline
def _run_along(running: Array, start: int, step: int, n_ordered: int, n_bins: int) -> None:
    total = load(running, start, BOTH)
    for index in range(1, n_bins):
        total = total + load(running, start + index * step, BOTH)
        if index < n_ordered:
            store(running, start + index * step, total)
    store(running, start + n_bins * step, total)


@inline
def _spread_along(factors: Array, start: int, step: int, n_ordered: int, n_bins: int) -> None:
    """The transpose of `_run_along`: give each bin the factors of all the entries that hold it."""
    common = load(factors, start + n_bins * step, FOLDS)
    for index in range(n_bins - 1, -1, -1):
        value = common + load(factors, start + index * step, FOLDS)
        store(factors, start + index * step, value)
        if index < n_ordered:
            common = value


@inline
def _write_running_sums(term: Any, room: Room) -> None:
    n_rows, n_columns = term["n_rows"], term["n_columns"]
    line = BOTH * (n_columns + 1)
    for row in range(n_rows):
        for column in range(n_columns):
            sums = load(room.histograms[0], BOTH * (row * n_columns + column), BOTH)
            store(room.running, row * line + BOTH * column, sums)
        _run_along(room.running, row * line, BOTH, term["ordered_columns"], n_columns)
    for column in range(n_columns + 1):
        _run_along(room.running, BOTH * column, line, term["ordered_rows"], n_rows)


@inline
def _corners(term: Any, row: int, column: int) -> tuple[int, int, int, int]:
    """The four entries of the running sums that give a cut's quadrants."""
    line = term["n_columns"] + 1
    all_rows = _whole(row, term["ordered_rows"], term["n_rows"])
    all_columns = _whole(column, term["ordered_columns"], term["n_columns"])
    return (
        row * line + column,
        row * line + all_columns,
        all_rows * line + column,
        all_rows * line + all_columns,
    )


@inline
def _quadrants(running: Array, start: int, corners: tuple[int, int, int, int]) -> Any:
    """The sums at the top left, the top right, the bottom left and the bottom right."""
    corner = load(running, start + BOTH * corners[0], FOLDS)
    top = load(running, start + BOTH * corners[1], FOLDS)
    left = load(running, start + BOTH * corners[2], FOLDS)
    whole = load(running, start + BOTH * corners[3], FOLDS)
    return corner, top - corner, left - corner, whole - top - left + corner


@inline
def rate_quadrants(term: Any, room: Room) -> Any:
    """Write each cut, and return the best gain."""
    _write_running_sums(term, room)
    ridge = lanes(term["ridge"])
    best = lanes(TINY)
    for row in range(term["n_rows"]):
        for column in range(term["n_columns"]):
            corners = _corners(term, row, column)
            sums = _quadrants(room.running, 0, corners)
            hessians = _quadrants(room.running, FOLDS, corners)
            top_left = shrunk_mean(sums[0], hessians[0], ridge)
            top_right = shrunk_mean(sums[1], hessians[1], ridge)
            low_left = shrunk_mean(sums[2], hessians[2], ridge)
            low_right = shrunk_mean(sums[3], hessians[3], ridge)
            gain = sums[0] * top_left + sums[1] * top_right
            gain = gain + sums[2] * low_left + sums[3] * low_right
            best = maximum(best, gain)
            start = CUT * (row * term["n_columns"] + column)
            store(room.cuts, start, gain)
            store(room.cuts, start + FOLDS, top_left - top_right - low_left + low_right)
            store(room.cuts, start + 2 * FOLDS, top_right - low_right)
            store(room.cuts, start + 3 * FOLDS, low_left - low_right)
            store(room.cuts, start + 4 * FOLDS, low_right)
    return best


@inline
def step_grid(term: Any, room: Room, bar: Any, rate: float) -> Any:
    """Take one step in the folds whose best gain exceeds the bar, and return those gains."""
    best = rate_quadrants(term, room)
    if not less(bar, best):
        return best
    n_rows, n_columns = term["n_rows"], term["n_columns"]
    factors = room.running
    for entry in range((n_rows + 1) * (n_columns + 1)):
        store(factors, FOLDS * entry, lanes(0))
    scale = lanes(1) / best
    total = lanes(0)
    for row in range(n_rows):
        for column in range(n_columns):
            start = CUT * (row * n_columns + column)
            weight = cut_weight(load(room.cuts, start, FOLDS) * scale)
            weight = weight * weight  # since a grid has many more cuts than a curve
            total = total + weight
            for corner in _corners(term, row, column):
                start += FOLDS
                added = weight * load(room.cuts, start, FOLDS)
                store(factors, FOLDS * corner, load(factors, FOLDS * corner, FOLDS) + added)

    line = FOLDS * (n_columns + 1)
    for column in range(n_columns + 1):
        _spread_along(factors, FOLDS * column, line, term["ordered_rows"], n_rows)
    factor = where_less(bar, best, lanes(rate) / total, lanes(0))
    for row in range(n_rows):
        _spread_along(factors, row * line, FOLDS, term["ordered_columns"], n_columns)
        for column in range(n_columns):
            step = factor * load(factors, row * line + FOLDS * column, FOLDS)
            take_step(room, row * n_columns + column, step)
    return best
