"""Naive versions of the additive kernels: one fold at a time, with a mask for every cut."""

from itertools import combinations, pairwise, product

import numpy as np


def cuts_of(n_bins, n_ordered):
    """For each cut along one side of a grid, the bins on its two sides."""
    bins = np.arange(n_bins)
    for cut in bins:
        if cut < n_ordered - 1:
            yield bins <= cut, (bins > cut) & (bins < n_ordered)
        else:
            own = bins <= cut if cut < n_ordered else bins == cut
            yield own, ~own


def _fit(masks, residuals, hessians, ridge):
    """The gain and the values of some leaves."""
    gain, values = 0.0, np.zeros(residuals.shape)
    for mask in masks:
        values[mask] = residuals[mask].sum() / (hessians[mask].sum() + ridge)
        gain += residuals[mask].sum() ** 2 / (hessians[mask].sum() + ridge)
    return gain, values


def _mean_of(fits, power):
    gains = np.array([gain for gain, _ in fits])
    weights = np.maximum(gains / gains.max(), 0.01) ** power
    return gains.max(), np.average([values for _, values in fits], axis=0, weights=weights)


def grid_step(residuals, hessians, ordered, ridge, rate):
    """The best gain, and what one step adds to each cell."""
    sides = map(cuts_of, residuals.shape, ordered)
    fits = [
        _fit([np.outer(a, b) for a in rows for b in columns], residuals, hessians, ridge)
        for rows, columns in product(*sides)
    ]
    gain, mean = _mean_of(fits, 4)
    return gain, rate * mean


def curve_step(residuals, hessians, n_ordered, ridge, rate):
    """Likewise, and with only the gain of the ordered bins."""
    step = rate * residuals / (hessians + ridge)
    if not n_ordered:
        return 0.0, step
    residuals, hessians, bins = residuals[:n_ordered], hessians[:n_ordered], np.arange(n_ordered)
    gain, mean = _mean_of(
        [_fit([bins <= c, bins > c], residuals, hessians, ridge) for c in bins], 2
    )
    shape = rate * (mean - mean[0])
    step[:n_ordered] = shape + (residuals - hessians * shape).sum() / (hessians.sum() + ridge)
    return gain, step


def best_total(values, rates, shrunk_rates, most):
    """Over every way to join the bins into at most so many runs whose rates rise."""
    n_bins = len(values) - 1
    best = -np.inf
    for count in range(most):
        for cuts in combinations(range(1, n_bins), count):
            runs = tuple(np.transpose(list(pairwise([0, *cuts, n_bins]))))
            if (np.diff([rates[runs], shrunk_rates[runs]]) > 0).all():
                best = max(best, values[runs].sum())
    return best
