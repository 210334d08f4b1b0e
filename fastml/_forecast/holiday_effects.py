"""The effects of holidays and events, and of the days around them.

The fit finds those that the series share, from their mean. Each series then departs from those as
far as its own history bears out, whenever it is forecast.
"""

from dataclasses import dataclass, replace

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml._forecast.holiday_kinds import BRIDGE, N_IN_SET, N_SHARED_SETS, Kinds, count_kinds
from fastml._forecast.holidays import Holidays
from fastml._forecast.moved import WEEK
from fastml._forecast.panel import Panel
from fastml._forecast.spacing import Spacing
from fastml._forecast.times import DAY, Times
from fastml.kernels.forecast import holidays as kernels
from fastml.kernels.forecast.holidays import Adjustment, Findings, Occasions
from fastml.kernels.forecast.known import LARGEST_PAIR

_N_UPDATES = 6  # of the prior's variances
_N_SHARED_ROUNDS, _N_OWN_ROUNDS = 16, 4
_MOST_CELLS = 300_000  # that tell how far the series differ
_LIKE_REST = 0.6  # how far a public holiday moves towards the day of rest, until the data tell
_WEEKEND = 4, 5, 6  # the days that may be that of rest, from Monday
_FEWEST_IN_PHASE = 5.0  # times the dispersion: the total at which half of a weekday's ratio counts
_RANGE_OF_RESTS = -4.0, 1.5
# Standard deviations of a plain effect, by its role, until the data tell.
_ROLES = _DAY, _NEAR, _BRIDGE, _RAMP = range(4)
_USUAL_SIZES = np.array([0.15, 0.02, 0.03, 0.03])
_USUAL_WEIGHT = 0.1  # of those, as a number of coefficients
_OWN_SHARE = 0.3  # of those, and of a shared coefficient, by which a series may differ


def _groups(holidays: Holidays) -> tuple[Array, Array]:
    """Kinds x 2: the groups of coefficients that are of like size, and the usual variances. One
    name may reach far more days than another does, so each has its own group for those."""
    sets, kinds = np.divmod(np.arange(count_kinds(holidays)), N_IN_SET)
    roles = np.select([kinds == 0, kinds < BRIDGE, kinds == BRIDGE], _ROLES[:3], _RAMP)
    families = np.where(sets < N_SHARED_SETS + holidays.n_public, -1, -2)
    owners = np.where((sets < N_SHARED_SETS) | (roles == _NEAR) | (roles == _RAMP), sets, families)
    groups = 2 * (len(_ROLES) * (owners + 2) + roles)
    return groups[:, None] + [0, 1], np.outer(_USUAL_SIZES[roles], [1, 2]) ** 2


def _updated(distances: Array, shares: Array, groups: Array, usual: Array) -> Array:
    """MacKay's (1992) update of the variances, under which effects that explain only noise fade."""
    squares, counts = (np.bincount(groups.ravel(), each.ravel()) for each in (distances, shares))
    return (squares[groups] + _USUAL_WEIGHT * usual) / (counts[groups] + _USUAL_WEIGHT)


def _mean_series(panel: Panel) -> Panel:
    periods, is_present = panel.periods(), ~np.isnan(panel.values)
    first = periods.min()
    counts = np.bincount(periods - first, is_present)
    totals = np.bincount(periods - first, np.where(is_present, panel.values, 0))
    means = totals / np.where(counts > 0, counts, np.nan)
    return replace(Panel.of_values(means, np.array([len(means)])), first_periods=first[None])


def _steps_in_day(spacing: Spacing) -> int:
    """Or 0, unless every day has the same whole number of them."""
    return (
        0 if spacing.unit not in ("instant", "clock") or DAY % spacing.size else DAY // spacing.size
    )


def _stride(spacing: Spacing) -> int:
    """The number of steps between values that are alike but for their holidays."""
    if spacing.unit == "month":
        return max(12 // spacing.size, 1)
    if spacing.unit == "open day":
        return spacing.weekdays.count("1")
    return max(round(WEEK / spacing.size), 1)


def _weekly_profiles(panel: Panel, week: int) -> tuple[Array, Array]:
    """Series x the phases of a week from Thursday: the logarithms of their mean values, which are
    drawn together where sales are few. Also each cell's index in that."""
    places = panel.by_cell(week * np.arange(len(panel.lengths))) + panel.periods() % week
    is_present = ~np.isnan(panel.values)
    values = np.where(is_present, np.minimum(panel.values, LARGEST_PAIR), 0)
    size = week * len(panel.lengths)
    counts = np.bincount(places, is_present, size).reshape(-1, week)
    totals = np.bincount(places, values, size).reshape(-1, week)
    squares = panel.totals(values**2) - (totals**2 / counts.clip(1)).sum(axis=1)
    sums = totals.sum(axis=1) + 1e-9
    priors = (_FEWEST_IN_PHASE * squares.clip(0) / sums + 1e-3)[:, None]
    expected = counts * (sums / counts.sum(axis=1).clip(1))[:, None]
    return np.log((totals + priors) / (expected + priors)), places


def _day_of_rest(mean: Panel, spacing: Spacing) -> tuple[int, float]:
    """The day of the weekend that differs most from the week's middle one, and by how much."""
    if not (n_steps := _steps_in_day(spacing)):
        return _WEEKEND[-1], 0.0
    profile = _weekly_profiles(mean, 7 * n_steps)[0]
    by_day = np.roll(np.log(np.exp(profile).reshape(7, -1).mean(axis=1)), 3)
    by_day -= np.median(by_day)
    day = max(_WEEKEND, key=lambda day: abs(by_day[day]))
    return day, float(by_day[day].clip(*_RANGE_OF_RESTS))


@dataclass(frozen=True)
class HolidayEffects:
    """Its functions take series whose values are of about size 1, and never negative."""

    holidays: Holidays
    spacing: Spacing
    shift: int  # in days: how far into a period of several days its date is
    rest_day: int  # from Monday
    usual_rest: float  # the logarithm of its value, over that of the middle day of the week
    coefficients: Array  # kinds x 2, as are the rest
    doubts: Array  # their variances
    variances: Array  # of a series' own, about those

    @classmethod
    def before_fit(cls, holidays: Holidays, spacing: Spacing, times: Times) -> "HolidayEffects":
        """With the prior. `times` are those of the fit."""
        is_long = spacing.unit in ("instant", "clock") and not spacing.has_calendar
        shift = int(times.clock[-1] % spacing.size // DAY) if is_long else 0
        variances = _groups(holidays)[1]
        means = np.zeros(variances.shape)
        means[0, 1] = _LIKE_REST
        return cls(holidays, spacing, shift, _WEEKEND[-1], 0.0, means, variances, variances)

    def _kinds(self, panel: Panel) -> tuple[Kinds, Array]:
        """Those of a panel's days, and each cell's day among them."""
        periods = panel.periods()
        first = periods.min()
        edges = self.spacing.days_of(np.arange(first, periods.max() + 2)) + self.shift
        if self.spacing.has_calendar:
            starts, days = np.unique(edges[:-1], return_inverse=True)
            ends = starts + 1
        else:
            starts, ends, days = edges[:-1], edges[1:], np.arange(len(edges) - 1)
        self.holidays.refuse_uncovered(ends[-1] - 1)
        return Kinds.of(self.holidays, starts, np.maximum(ends, starts + 1)), days[periods - first]

    def _rests(self, panel: Panel) -> Array:
        if not (n_steps := _steps_in_day(self.spacing)):
            return np.zeros(len(panel.values))
        profiles, places = _weekly_profiles(panel, 7 * n_steps)
        by_day = profiles.reshape(-1, 7, n_steps)
        rests = by_day[:, [(self.rest_day - 3) % 7]] - by_day
        return rests.clip(*_RANGE_OF_RESTS).ravel()[places]

    def _find(
        self, panel: Panel, variances: Array, n_rounds: int, is_fit: bool, n_threads: int
    ) -> tuple[Array, Array, Array]:
        """Each cell's effect. For a fit, also series x kinds x 2: how far the coefficients are from
        the shared ones, and the share of each that the data decide."""
        kinds, days = self._kinds(panel)
        means, variances = self.coefficients[kinds.numbers], variances[kinds.numbers]
        occasions = Occasions(
            values=panel.values,
            starts=panel.starts,
            days=days,
            rests=self._rests(panel),
            stride=_stride(self.spacing),
            cell_weight=1 / max(_steps_in_day(self.spacing), 1),
            kind_starts=kinds.amounts.indptr.astype(np.int64),
            kind_days=kinds.amounts.indices.astype(np.int64),
            amounts=kinds.amounts.data,
            means=means,
            variances=variances,
            n_rounds=n_rounds,
        )
        n_kept = len(panel.lengths) if is_fit else 0
        findings = Findings(np.empty(len(days)), *np.empty((2, n_kept, means.size)))

        def job(counter: Array, _: int) -> None:
            cells = np.zeros((kernels.N_CELL_ROWS, panel.lengths.max()))
            by_day = np.empty((kinds.amounts.shape[1], kernels.N_DAY_COLUMNS))
            space = Adjustment(cells, by_day, *np.empty((2, *means.shape)))
            kernels.fit_holidays(counter, space, occasions, findings)

        threads.share(job, n_threads, 50 * n_rounds * len(days))
        distances, shares = np.zeros((2, n_kept, *self.coefficients.shape))
        shape = n_kept, *means.shape
        distances[:, kinds.numbers] = findings.coefficients.reshape(shape) - means
        shares[:, kinds.numbers] = 1 - 1 / (1 + variances * findings.informations.reshape(shape))
        return findings.effects, distances, shares

    def _own_variances(self) -> Array:
        return self.variances + (_OWN_SHARE * self.coefficients) ** 2

    def fit(self, panel: Panel, n_threads: int) -> "HolidayEffects":
        """From the prior."""
        mean = _mean_series(panel)
        rest_day, usual_rest = _day_of_rest(mean, self.spacing)
        prior = replace(self, rest_day=rest_day, usual_rest=usual_rest)
        groups, usual = _groups(self.holidays)
        variances = 4 * usual
        for _ in range(_N_UPDATES):
            _, (distances,), (shares,) = prior._find(mean, variances, _N_SHARED_ROUNDS, True, 1)
            variances = _updated(distances**2, shares, groups, usual)
        coefficients = prior.coefficients + distances
        shared = replace(prior, coefficients=coefficients, doubts=variances * (1 - shares))

        n_series = max(_MOST_CELLS // coefficients.size, 1)
        some = panel.sample(min(_MOST_CELLS, n_series * int(panel.lengths.mean() + 1)))
        for _ in range(_N_UPDATES):
            _, each, decided = shared._find(
                some, shared._own_variances(), _N_OWN_ROUNDS, True, n_threads
            )
            squares, counts = (each**2).sum(axis=0), decided.sum(axis=0)
            shared = replace(
                shared, variances=_updated(squares, counts, groups, _OWN_SHARE**2 * usual)
            )
        return shared

    def factors(self, panel: Panel, n_threads: int) -> Array:
        """Each cell's."""
        return np.exp(self._find(panel, self._own_variances(), _N_OWN_ROUNDS, False, n_threads)[0])

    def doubts_at(self, panel: Panel, cells: Array) -> Array:
        """The standard deviation of the shared effect. It is large for an event never seen."""
        kinds, days = self._kinds(panel)
        return np.sqrt(self.doubts[kinds.numbers, 0] @ kinds.amounts.power(2))[days[cells]]

    def factors_by_name(self, last_period: int) -> dict[str, float]:
        """Those that the series share, for a holiday that falls on an ordinary day. Public ones
        that do not come again after a period are left out."""
        of_sets = self.coefficients[::N_IN_SET] @ [1, self.usual_rest]
        is_own = np.arange(len(self.holidays.labels)) >= self.holidays.n_public
        effects = of_sets[N_SHARED_SETS:] + of_sets[is_own.astype(int)]
        n_days = 1 if self.spacing.has_calendar else np.diff(self.spacing.days_of(np.arange(2)))[0]
        factors = np.exp((effects / np.sqrt(max(n_days, 1))).clip(-20, 20))
        is_ahead = self.holidays.days >= self.spacing.days_of(np.array([last_period]))
        shown = np.union1d(np.flatnonzero(is_own), self.holidays.names[is_ahead]).tolist()
        return {self.holidays.labels[name]: float(factors[name]) for name in shown}
