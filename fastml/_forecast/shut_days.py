"""Finds the weekdays on which a series is shut.

A slow seller has too few sales to show that by itself, and so has an hour of a quiet shop. So the
fit learns what share of the series are shut on each weekday, and each series adds its own evidence.
"""

import numpy as np
from scipy.special import expit, logit, softmax

from fastml._core.scales import ramp
from fastml._core.types import Array
from fastml._forecast.panel import Panel
from fastml._forecast.times import weekdays_of

N_WEEKDAYS = 7
_STRAY = 0.02  # how much less often a shut day has a sale
_SUREST = 0.8  # the chance of a sale on an open day is taken to be no higher
_SHARES = np.array([0.001, 0.1, 0.5, 0.9, 0.999])  # of the series, that may be shut on a weekday
_PRIOR = np.array([0.99, 0.002, 0.002, 0.002, 0.004])  # of each of those
_SHUTTING = 0.1, 0.95  # the chances of being shut, between which a day's forecast falls to 0


def _evidence(panel: Panel, days: Array) -> Array:
    """Series x weekdays: the logarithm of the ratio by which its history favours being shut. Only
    the days since the last sale on that weekday speak for it, so a series can open again."""
    is_first = np.diff(days, prepend=0) != 0
    is_first[panel.starts[:-1]] = True
    firsts = np.flatnonzero(is_first)
    largest = np.fmax.reduceat(np.abs(panel.values), firsts)  # of each day
    series = np.repeat(np.arange(len(panel.lengths)), panel.totals(is_first).astype(np.int64))
    places = series * N_WEEKDAYS + weekdays_of(days[firsts])
    size = len(panel.lengths) * N_WEEKDAYS
    selling, quiet = np.flatnonzero(largest > 0), np.flatnonzero(largest == 0)
    lasts = np.full(size, -1)
    np.maximum.at(lasts, places[selling], selling)
    lately = quiet[quiet > lasts[places[quiet]]]
    n_selling, n_quiet, n_lately = (
        np.bincount(places[own], minlength=size).reshape(-1, N_WEEKDAYS)
        for own in (selling, quiet, lately)
    )

    def of_others(counts: Array) -> Array:
        return counts.sum(axis=1, keepdims=True) - counts

    chances = np.minimum(of_others(n_selling) / (of_others(n_selling + n_quiet) + 1), _SUREST)
    return n_selling * np.log(_STRAY) - n_lately * np.log1p(-chances)


def shut_shares(panel: Panel, days: Array) -> Array:
    """For each weekday from Monday, that of the series. `days` are those of the cells."""
    evidence = _evidence(panel, days)[..., None]
    likelihoods = np.logaddexp(np.log(_SHARES) + evidence, np.log1p(-_SHARES)).sum(axis=0)
    return softmax(likelihoods + np.log(_PRIOR), axis=1) @ _SHARES


def open_shares(panel: Panel, days: Array, shares: Array) -> Array:
    """For each cell, from 0 if it is shut to 1 if it is open."""
    by_weekday = 1 - ramp(expit(logit(shares) + _evidence(panel, days)), *_SHUTTING)
    if (by_weekday == 1).all():
        return np.ones(len(days))
    return by_weekday[panel.by_cell(np.arange(len(panel.lengths))), weekdays_of(days)]
