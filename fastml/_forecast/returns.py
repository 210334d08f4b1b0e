"""Keeps a return or two from deciding the forecast of a series that has few sales."""

from dataclasses import replace

import numpy as np

from fastml._core.scales import ramp
from fastml._core.types import Array
from fastml._forecast.panel import Panel

_RECURRING = 1, 4  # returns, between which they come to be expected


def _count_returns(panel: Panel) -> Array:
    """Each series' negative values, if it has more zeros than those, as one of sales does."""
    n_negative = panel.totals(panel.values < 0)
    return np.where(panel.totals(panel.values == 0) > n_negative, n_negative, 0)


def without_write_offs(panel: Panel) -> Panel:
    """No return is larger than all the other values of its series together."""
    cells = np.flatnonzero(panel.values < 0)
    if not len(cells):
        return panel
    series = np.searchsorted(panel.starts, cells, side="right") - 1
    are_returns = _count_returns(panel)[series] > 0
    others = panel.totals(np.nan_to_num(np.abs(panel.values)))[series] + panel.values[cells]
    values = panel.values.copy()
    values[cells] = np.maximum(values[cells], np.where(are_returns, -others, -np.inf))
    return replace(panel, values=values)


def without_rare_returns(means: Array, panel: Panel, series: Array) -> Array:
    """Forecasts for those series. An order that was cancelled is no trend below 0."""
    n_returns = _count_returns(panel)
    shares = np.where(n_returns > 0, ramp(n_returns, *_RECURRING), 1)
    return np.where(means < 0, shares[series] * means, means)
