"""The effects of the known columns, such as a price or a flag for a promotion.

Each column multiplies a series by a factor, whose logarithm is a broken line or, for categories, a
table. The fit finds the curves that the series share. Each series then departs from those as far as
its own history bears out, whenever it is forecast.
"""

from dataclasses import dataclass, replace

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._forecast.curves import Curve
from fastml.kernels.forecast import known as kernels
from fastml.kernels.forecast.known import Comparisons, Regression

_N_STEPS, _N_OWN_STEPS = 10, 4
_LARGEST_STEP = 2.0
_LARGEST_DOUBT = 1.0
_OVERLAP = 4.0  # each value is in several pairs, which then say less than they seem to


def _surprises(values: Array, season: int) -> Array:
    """From -1 to 1: how far each value is from those a season before and after it."""
    around = (np.roll(values, season) + np.roll(values, -season)) / 2
    return np.nan_to_num((values - around) / (values + around + 1e-9))


def _season_to_compare(seasons: list[int], longest: int) -> int:
    """A week of hours serves better than a day, but a year of days is too far back."""
    near = [season for season in seasons if season <= 13 * seasons[0] and 2 * season <= longest]
    return max(near, default=1)


def _equations(
    values: Array, starts: Array, design: Array, effects: Array, season: int, n_threads: int
) -> tuple[Array, Array]:
    """Each series' information about the coefficients, and its gradient."""
    n_series, n_terms = len(starts) - 1, design.shape[1]
    grams, sides = np.zeros((n_series, n_terms**2)), np.zeros((n_series, n_terms))
    lags = np.unique([1, season, 2 * season])
    regression = Regression(values, starts, design, effects, lags, season, grams, sides)

    def job(counter: Array, _: int) -> None:
        space = Comparisons(
            pairs=np.empty((kernels.N_PAIR_ROWS, np.diff(starts).max())),
            phases=np.empty((kernels.N_PHASE_ROWS, season)),
            mean_terms=np.empty((season, n_terms)),
            terms=np.empty(n_terms),
        )
        kernels.write_equations(counter, space, regression)

    threads.share(job, n_threads, design.size * n_terms)
    return grams.reshape(-1, n_terms, n_terms) / _OVERLAP, sides / _OVERLAP


def _newton_step(
    coefficients: Array, grams: Array, sides: Array, variances: Array
) -> tuple[Array, Array]:
    """The next coefficients under a prior with those variances, and the share of each that the
    data decide."""
    inverses = np.linalg.inv(grams + np.diag(1 / variances))
    steps = np.einsum("...ij,...j", inverses, sides - coefficients / variances)
    steps /= np.maximum(np.abs(steps).max(axis=-1, keepdims=True) / _LARGEST_STEP, 1)
    return coefficients + steps, 1 - np.einsum("...ii->...i", inverses) / variances


def _prior_variances(squares: Array, shares: Array) -> Array:
    """MacKay's (1992) update, under which terms that explain only noise fade away."""
    return np.clip(squares / np.maximum(shares, 1e-9), 1e-10, 100.0)


@dataclass(frozen=True)
class KnownEffects:
    """Its functions take series end to end, whose values are of about size 1 and never negative."""

    curves: tuple[Curve, ...]
    season: int  # at which values are compared
    variances: Array  # of a series' own coefficients: of each curve, and then of each slope

    @classmethod
    def fit(
        cls,
        values: Array,
        known: Array,
        starts: Array,
        schema: Schema,
        seasons: list[int],
        n_threads: int,
    ) -> "KnownEffects":
        """`known` is cells x columns."""
        season = _season_to_compare(seasons, int(np.diff(starts).max()))
        is_seen = ~np.isnan(values)
        surprises = _surprises(values, season)[is_seen]
        curves = [
            Curve.flat(cells, surprises, index in schema.unordered)
            for index, cells in enumerate(known[is_seen].T)
        ]
        parts = [curve.terms(cells) for curve, cells in zip(curves, known.T, strict=True)]
        design = np.ascontiguousarray(np.hstack(parts))
        groups = np.concatenate([3 * i + curve.groups() for i, curve in enumerate(curves)])
        coefficients, variances = np.zeros(len(groups)), np.full(len(groups), 4.0)
        for step in range(_N_STEPS):
            effects = design @ coefficients
            grams, sides = _equations(values, starts, design, effects, season, n_threads)
            coefficients, shares = _newton_step(coefficients, grams.sum(0), sides.sum(0), variances)
            if step >= _N_OWN_STEPS:
                sums = np.bincount(groups, coefficients**2), np.bincount(groups, shares)
                variances = _prior_variances(*sums)[groups]
        covariance = np.linalg.inv(grams.sum(0) + np.diag(1 / variances))
        for index, curve in enumerate(curves):
            own = groups // 3 == index
            curves[index] = curve.with_coefficients(coefficients[own], covariance[own][:, own])
        shared = cls(tuple(curves), season, np.full(2 * len(curves), 0.25))
        return replace(shared, variances=shared._own(values, known, starts, True, n_threads)[1])

    def _own(
        self, values: Array, known: Array, starts: Array, is_fit: bool, n_threads: int
    ) -> tuple[Array, Array]:
        """Cells x columns of effects, and the variances of the series' own coefficients, which a
        fit learns."""
        columns = list(zip(self.curves, known.T, strict=True))
        shared = np.column_stack([curve.effects(cells) for curve, cells in columns])
        design = np.column_stack([shared, *(curve.slope_term(cells) for curve, cells in columns)])
        effects = shared
        coefficients, variances = np.zeros((len(starts) - 1, design.shape[1])), self.variances
        for step in range(_N_STEPS if is_fit else _N_OWN_STEPS):
            totals = np.einsum("ij->i", effects)
            equations = _equations(values, starts, design, totals, self.season, n_threads)
            coefficients, shares = _newton_step(coefficients, *equations, variances)
            if is_fit and step >= _N_OWN_STEPS:
                variances = _prior_variances((coefficients**2).sum(axis=0), shares.sum(axis=0))
            own = design * np.repeat(coefficients, np.diff(starts), axis=0)
            effects = shared + own[:, : len(columns)] + own[:, len(columns) :]
        return effects, variances

    def effects(self, values: Array, known: Array, starts: Array, n_threads: int) -> Array:
        """Cells x columns. They are about 0 where a series has most of its total."""
        effects = self._own(values, known, starts, False, n_threads)[0]
        weights = np.nan_to_num(values).clip(1e-9, kernels.LARGEST_PAIR)[:, None]
        totals = np.add.reduceat(weights, starts[:-1])
        usual = np.add.reduceat(weights * effects, starts[:-1]) / totals
        return effects - np.repeat(usual, np.diff(starts), axis=0)

    def doubts(self, before: Array, after: Array) -> Array:
        """The standard deviation of the change in effect, from each of some rows to another."""
        each = list(map(Curve.doubts, self.curves, before.T, after.T))
        return np.minimum(np.linalg.norm(each, axis=0), _LARGEST_DOUBT)
