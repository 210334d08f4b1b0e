"""Finds the wild targets, such as a 99999 among prices, which would pass for noise in every row."""

import numpy as np

from fastml._core.types import Array
from fastml._data.labelled import Labelled

_SAMPLE = 5000  # rows
_TAIL = 0.01  # of the distinct targets, at each end
_REACH = 3  # times the range of the rest
_MOST_GLITCHES = 0.002  # of a column's cells
_FEW_TARGETS = 20  # distinct ones, of which none is wild


def fences(targets: Array) -> tuple[float, float]:
    """Beyond which one of these numbers is wild."""
    distinct = np.unique(targets)
    if len(distinct) < _FEW_TARGETS:
        return -np.inf, np.inf
    n_outer = 1 + int(_TAIL * len(distinct))
    low, high = float(distinct[n_outer]), float(distinct[-1 - n_outer])
    return low - _REACH * (high - low), high + _REACH * (high - low)


def _fences_and_median(rows: Labelled) -> tuple[float, float, float]:
    return *fences(rows.targets), float(np.median(rows.targets))


@np.errstate(over="ignore")
def _sum_squares(rows: Labelled, low: float, high: float, median: float) -> list[float]:
    squares = np.square((rows.targets - median) / (high - low))
    is_tame = (low <= rows.targets) & (rows.targets <= high)
    return [float(squares[is_tame].sum()), float(squares.sum())]


def tame_share(rows: Labelled) -> float:
    """The share of one target's variance that is not from its wild values."""
    sample = rows[np.arange(0, len(rows), 1 + len(rows) // _SAMPLE)]
    low, high, median = sample.each(_fences_and_median)[0]
    if not high - low < np.inf:
        return 1.0
    tame, whole = rows.add_up(_sum_squares, low, high, median)
    return float(tame / whole) if whole else 1.0


def ordinary_range(cells: Array) -> tuple[float, float, bool, bool]:
    """The lowest and the highest of some finite cells, without the wild ones; and for each side,
    whether those are too many to be glitches, and so are a long tail."""
    low, high = fences(cells[:: 1 + len(cells) // _SAMPLE])
    tame = cells[(low <= cells) & (cells <= high)]
    most = max(_MOST_GLITCHES * len(cells), 2)
    n_below, n_above = int(np.sum(cells < low)), int(np.sum(cells > high))
    return float(tame.min()), float(tame.max()), n_below > most, n_above > most
