"""Joins neighbouring bins into a few runs whose share of bad rows only rises, for a scorecard."""

import numpy as np

from ..runtime.bundle import Array, Bundle, Floats2D, Floats3D, Int64s
from ..runtime.jit import inline, kernel


class Runs(Bundle):
    """The run (start, end) holds the bins from `start` up to, and without, `end`."""

    values: Floats2D  # of each run; or minus infinity, for one that is not allowed
    rates: Floats2D  # which must rise from one run to the next
    shrunk_rates: Floats2D  # likewise


@inline
def _best_before(runs: Runs, totals: Array, start: int, end: int) -> tuple[int, float]:
    """Where the best run before one starts, and its total."""
    found = -1
    most = -np.inf
    for earlier in range(start):
        rises = runs.rates[earlier, start] < runs.rates[start, end]
        rises &= runs.shrunk_rates[earlier, start] < runs.shrunk_rates[start, end]
        if rises and totals[earlier, start] > most:
            found = earlier
            most = totals[earlier, start]
    return found, most


@kernel
def best_runs(runs: Runs, totals: Floats3D, starts: Int64s) -> int:
    """Write where each run starts, for the highest total of their values, and return their number.

    `totals[k, start, end]` is room for the best total of a run and k before it.
    """
    n_bins = len(runs.values) - 1
    for count in range(len(totals)):
        for end in range(n_bins + 1):
            for start in range(n_bins + 1):
                before = -np.inf if count or start else 0.0
                if count and runs.values[start, end] > -np.inf:
                    before = _best_before(runs, totals[count - 1], start, end)[1]
                totals[count, start, end] = before + runs.values[start, end]
    last = -1
    most = -np.inf
    for count in range(len(totals)):
        for start in range(n_bins):
            if totals[count, start, n_bins] > most:
                last = count
                most = totals[count, start, n_bins]
                starts[last] = start
    end = n_bins
    for count in range(last, 0, -1):
        starts[count - 1] = _best_before(runs, totals[count - 1], starts[count], end)[0]
        end = starts[count]
    return last + 1
