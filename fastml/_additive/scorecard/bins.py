"""Chooses one column's bins, and gives each its weight of evidence.

A *tally* has three rows, and a column for each bin: the weight of the good rows, that of the bad
ones, and the number of rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import xlogy

from fastml._additive.axes import Axis
from fastml._additive.binning import run_starts
from fastml._additive.scorecard.given import Given
from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._trees.binning import distinct_numbers
from fastml._trees.rounding import round_between, roundest
from fastml.kernels.additive.runs import Runs, best_runs
from fastml.kernels.splits.kinds import CATEGORY, COLUMN

_FIRST_BINS = 50
_BIN_PRICE = 0.25  # in log likelihood
_TELLING = 25  # in log likelihood too, which is seven standard errors
_FEWEST_TELLING = 20  # rows
_RARE_ROWS = 5  # under which a category goes with the unknown ones


@dataclass(frozen=True)
class BinRules:
    """What one column's bins must keep to."""

    most: int
    fewest_rows: float  # as a share of all the rows
    allows_telling: bool  # bins with fewer rows, whose bad rate is far from the usual one
    direction: int  # of the share of bad rows, or 0 for either
    relatedness: float  # the rows that count as one
    is_given: bool


def tally_of(bins: Array, is_bad: Array, weights: Array, n_bins: int) -> Array:
    """Given each row's bin."""
    by_class = np.bincount(is_bad * n_bins + bins, weights, 2 * n_bins).reshape(2, n_bins)
    return np.vstack([by_class, np.bincount(bins, minlength=n_bins)])


def merged_tally(tally: Array, new_bins: Array) -> Array:
    """Given each bin's new one."""
    return np.array([np.bincount(new_bins, own) for own in tally])


def _prior(tally: Array) -> Array:
    """What is added to every bin: a row of the rarer class, and the other in proportion."""
    totals = np.maximum(tally[:2].sum(axis=1), 1e-12)
    return totals / totals.min()


def _shrunk_rates(goods: Array, bads: Array, prior: Array) -> Array:
    return (bads + prior[1]) / (goods + bads + prior.sum())


def shrunk_evidence(tally: Array, n_ordered: int, direction: int) -> Array:
    """Each bin's weight of evidence, as far as its rows support it."""
    prior = _prior(tally)
    evidence = np.log((tally[0] / prior[0] + 1) / (tally[1] / prior[1] + 1))
    if direction and n_ordered:  # which cuts that were given need not keep to
        weights = tally[:2, :n_ordered].sum(axis=0) + prior.sum()
        pooled = isotonic_regression(
            evidence[:n_ordered], weights=weights, increasing=direction < 0
        )
        evidence[:n_ordered] = pooled.x
    return evidence


def _round_cuts(distinct: Array, counts: Array) -> Array:
    """Round numbers near the quantiles."""
    starts = run_starts(counts, _FIRST_BINS)
    low, high = distinct[starts - 1], distinct[starts]
    cuts = np.where((low == np.floor(low)) & (low + 1 == high), low, round_between(low, high))
    below = np.cumsum(counts)
    slack = 0.4 * counts.sum() / _FIRST_BINS
    lowest = np.minimum(np.searchsorted(below, below[starts - 1] - slack), starts - 1)
    highest = np.searchsorted(below, below[starts - 1] + slack, "right")
    highest = np.clip(highest, starts, len(distinct) - 1)
    rounder = roundest(distinct[lowest], distinct[highest])
    # A fraction that is itself a value would fall on either side of its cut, as float32 or not.
    is_safe = (rounder == np.floor(rounder)) | ~np.isin(np.float32(rounder), np.float32(distinct))
    is_better = (highest - lowest > 1) & (rounder < distinct[highest]) & is_safe
    return np.unique(np.where(is_better, rounder, cuts))


def first_axis(column: int, numbers: Array, schema: Schema, given: Given) -> Axis:
    """The bins that are given; or else many, of which neighbours are then joined."""
    if column in schema.unordered:
        bins = given.bins_by_code
        if bins is None:
            bins = np.arange(len(schema.categories[column]) + 1)
        return Axis.of_categories((CATEGORY, column, 0), bins)
    cuts = given.cuts
    if cuts is None:
        numbers = numbers.astype(np.float64)
        with np.errstate(over="ignore"):
            cuts = _round_cuts(
                *distinct_numbers(np.sort(numbers[~np.isin(numbers, given.specials)]))
            )
    return Axis.of_ranges((COLUMN, column, 0), cuts, given.specials)


def _rising_runs(tally: Array, whole: Array, rules: BinRules) -> tuple[float, Array]:
    """The highest log likelihood, less a price for each run; and each bin's run."""
    running = np.cumsum(np.column_stack([np.zeros(3), tally]), axis=1)
    goods, bads, rows = np.maximum(running[:, None, :] - running[:, :, None], 0)
    rates = bads / np.maximum(goods + bads, 1e-300)
    values = xlogy(bads, np.maximum(rates, 1e-300)) + xlogy(goods, np.maximum(1 - rates, 1e-300))
    is_allowed = rows >= max(rules.fewest_rows * whole[2].sum() * (1 - 1e-12), 1)
    if rules.allows_telling:
        prior = _prior(whole)
        usual = goods * np.log(prior[0] / prior.sum()) + bads * np.log(prior[1] / prior.sum())
        is_allowed |= (rows >= _FEWEST_TELLING) & (values - usual > _TELLING * rules.relatedness)
    is_allowed[0, -1] = True
    values -= _BIN_PRICE * rules.relatedness
    runs = Runs(
        values=np.where(is_allowed, values, -np.inf),
        rates=rates,
        shrunk_rates=_shrunk_rates(goods, bads, _prior(whole)),
    )
    starts = np.empty(rules.most, np.int64)
    totals = np.empty((min(rules.most, len(rows)), *rows.shape))
    starts = starts[: best_runs(runs, totals, starts)]
    total = values[starts, np.append(starts[1:], tally.shape[1])].sum()
    return total, np.searchsorted(starts, np.arange(tally.shape[1]), "right") - 1


def _join_ranges(axis: Axis, tally: Array, rules: BinRules) -> Array:
    ranges = tally[:, : axis.n_ordered]
    rising, runs = _rising_runs(ranges, tally, rules)
    falling, backwards = _rising_runs(ranges[:, ::-1], tally, rules)
    if rules.direction < 0 or (rules.direction == 0 and falling > rising):
        runs = backwards[-1] - backwards[::-1]
    return np.append(runs, runs[-1] + 1 + np.arange(axis.n_bins - axis.n_ordered))


def _join_categories(tally: Array, rules: BinRules, has_blank: bool) -> Array:
    """In the order of their shares of bad rows. The rare ones go with the unknown ones."""
    is_common = tally[2] >= min(_RARE_ROWS * rules.relatedness, rules.fewest_rows * tally[2].sum())
    is_common[-1] = False
    is_common[0] &= not has_blank
    common = np.flatnonzero(is_common)
    bins = np.full(len(is_common), -1)
    if len(common):
        rates = _shrunk_rates(tally[0, common], tally[1, common], _prior(tally))
        order = common[np.argsort(rates, kind="stable")]
        starts = run_starts(tally[2, order], _FIRST_BINS)
        coarse = np.searchsorted(starts, np.arange(len(order)), "right")
        bins[order] = _rising_runs(merged_tally(tally[:, order], coarse), tally, rules)[1][coarse]
    if has_blank:
        bins[0] = bins.max() + 1
    return np.where(bins < 0, bins.max() + 1, bins)


def join_bins(axis: Axis, tally: Array, rules: BinRules, schema: Schema) -> Array:
    """The new bin of each of a `first_axis`'s."""
    if rules.is_given:
        return np.arange(axis.n_bins)
    if axis.has_categories:
        return _join_categories(tally, rules, schema.blank_codes[axis.test[1]] >= 0)
    return _join_ranges(axis, tally, rules)
