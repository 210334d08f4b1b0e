"""The levels above some series, such as their states and their total, and the sums at those."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastml._core.phrases import ARGUMENT
from fastml._core.types import Array
from fastml._forecast.keys import Keys, loose_name
from fastml._forecast.panel import Panel

_MOST_LATE = 2  # periods
_SEASONS_BACK = 4  # that are searched for a stand-in for a missing value
_MOST_GUESSED = 0.1  # of a sum, beyond the share that is usual for it


@dataclass(frozen=True)
class Hierarchy:
    """A *node* is a series or a sum of some. Each comes before those that it sums."""

    names: list[tuple[Any, ...]]  # of the nodes, with None in the columns that they sum over
    paths: Array  # series x levels: its nodes, from the total down to itself

    @classmethod
    def of(cls, names: list[tuple[Any, ...]]) -> "Hierarchy":
        """From those of the series. Letter case tells two parents apart only where it must."""
        loose = list(map(loose_name, names))
        keys = loose if len(set(loose)) == len(names) else names
        depth = len(names[0])
        firsts = np.zeros((len(names), depth + 1), np.int64)  # the first series of each node
        for level in range(1, depth + 1):
            seen: dict[Any, int] = {}
            firsts[:, level] = [seen.setdefault(key[:level], n) for n, key in enumerate(keys)]
        is_above = np.tri(depth + 1, dtype=np.bool_)
        places = np.where(is_above, firsts[:, None, :], -1).reshape(-1, depth + 1)
        nodes, paths = np.unique(places, axis=0, return_inverse=True)
        own = [
            tuple(None if first < 0 else names[first][n] for n, first in enumerate(node[1:]))
            for node in nodes.tolist()
        ]
        return cls(own, paths.reshape(firsts.shape))


def up_to_common_end(panel: Panel, keys: Keys, absent: str | None) -> Panel:
    """Forecasts add up only if they are for the same times. A series that ends a little sooner is
    late, but one that ends long before may as well have stopped."""
    last_period = int(panel.last_periods.max())
    n_lacking = last_period - panel.last_periods
    if absent is None and n_lacking.max() > _MOST_LATE:
        raise ValueError(
            f"The rows of {keys.label(int(n_lacking.argmax()))} end {n_lacking.max():,} periods "
            f"before the last, and the levels above need its part. Set {ARGUMENT.absent} to 'zero' "
            "if it has stopped, or to 'unknown' if it goes on."
        )
    return panel.up_to(last_period)


def _filled(panel: Panel, season: int) -> Array:
    """Each missing value becomes that of a recent season, or else the last one before it."""
    values = panel.values.copy()
    missing = np.flatnonzero(np.isnan(values))
    firsts = panel.starts[np.searchsorted(panel.starts, missing, side="right") - 1]
    present = np.flatnonzero(~np.isnan(values))
    guesses = values[present[np.searchsorted(present, missing) - 1]]
    for lag in range(_SEASONS_BACK * season, 0, -season):
        earlier = values[np.maximum(missing - lag, firsts)]
        guesses = np.where((missing - lag >= firsts) & ~np.isnan(earlier), earlier, guesses)
    values[missing] = guesses
    return values


@dataclass(frozen=True)
class Sums:
    """The nodes above the series of a panel, which all end in the same period."""

    below: Panel
    nodes: Array  # their numbers in the hierarchy
    owners: Array  # series x the levels above: as indices in those
    oldest: Array  # of the series that each sums, the one that starts first
    panel: Panel  # of zeros

    @classmethod
    def of(cls, below: Panel, paths: Array) -> "Sums":
        """`paths` are those of the panel's series."""
        nodes, owners = np.unique(paths[:, :-1], return_inverse=True)
        owners = owners.reshape(len(paths), -1)
        oldest = np.empty(len(nodes), np.int64)
        by_age = np.argsort(below.lengths, kind="stable")
        oldest[owners[by_age]] = by_age[:, None]
        lengths = below.lengths[oldest]
        panel = Panel.of_values(np.zeros(lengths.sum()), lengths)
        return cls(
            below, nodes, owners, oldest, replace(panel, first_periods=below.first_periods[oldest])
        )

    def of_cells(self, by_cell: Array) -> Array:
        """For each cell of the sums, the total of the cells below it."""
        totals = np.zeros(len(self.panel.values))
        for owners in self.owners.T:
            shifts = self.panel.starts[owners + 1] - self.below.starts[1:]
            cells = np.arange(len(by_cell)) + self.below.by_cell(shifts)
            totals += np.bincount(cells, by_cell, len(totals))
        return totals

    def of_series(self, by_series: Array) -> Array:
        """Likewise for each node."""
        totals = np.zeros((len(self.nodes), *by_series.shape[1:]))
        for owners in self.owners.T:
            np.add.at(totals, owners, by_series)
        return totals

    @property
    def floors(self) -> Array:
        """Below which each is not forecast."""
        return self.of_series(self.below.floors)

    def exact(self) -> Panel:
        """A sum is missing if any of its terms is."""
        return replace(self.panel, values=self.of_cells(self.below.values))

    def estimated(self, below: Panel, season: int) -> Panel:
        """Of other values in the same cells. A sum is missing only if unusually much of it is, or a
        total of many series would seldom be known."""
        is_missing = np.isnan(below.values)
        if not is_missing.any():
            return replace(self.panel, values=self.of_cells(below.values))
        values = _filled(below, season)
        shares = self.of_cells(np.abs(values) * is_missing) / (
            self.of_cells(np.abs(values)) + 1e-300
        )
        usual = self.panel.by_cell(self.panel.totals(shares) / self.panel.lengths)
        is_guess = (shares > usual + _MOST_GUESSED) | (self.of_cells(~is_missing) == 0)
        return replace(self.panel, values=np.where(is_guess, np.nan, self.of_cells(values)))


def _refuse_halves(panel: Panel, keys: Keys, parents: Array) -> None:
    totals = panel.totals(np.nan_to_num(panel.values))
    is_half = np.isclose(2 * totals, np.bincount(parents, totals)[parents], rtol=1e-3, atol=0)
    has_siblings = np.bincount(parents, totals != 0)[parents] > 2
    for series in np.flatnonzero(is_half & has_siblings & (totals != 0)).tolist():
        own = np.nan_to_num(panel.block(series, series + 1).values)
        whole = np.zeros(len(own))
        for sibling in np.flatnonzero(parents == parents[series]).tolist():
            values = np.nan_to_num(panel.block(sibling, sibling + 1).values[-len(own) :])
            whole[len(own) - len(values) :] += values
        if len(np.unique(own)) > 3 and np.abs(whole - 2 * own).sum() < 0.01 * np.abs(own).sum():
            raise ValueError(
                f"In a hierarchy, {keys.label(series)} is the sum of the series beside it. Leave "
                "its rows out: the forecaster adds the levels above itself."
            )


def refuse_own_totals(panel: Panel, keys: Keys) -> None:
    """A series that is the sum of the others below some node would count them twice."""
    for parents in Hierarchy.of(keys.names).paths.T[-2::-1]:
        _refuse_halves(panel, keys, parents)
