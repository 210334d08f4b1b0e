"""Forecasts every level of a hierarchy, so that the forecasts add up.

Each node is first forecast from its own history. A small gap between that and the sum of its
children is noise, and the two are averaged. A large one is mostly a trend that the children are too
noisy to show, and the node keeps its own forecast. So the total moves by under a fifth of its
standard deviation. From the total down, each node's children then share out what they lack of it.

A sum would take a launch for a bad reading, and the other series would then make up for it. So a
young series stays out of the sums' histories, and its forecast is added to theirs.
"""

from dataclasses import replace

import numpy as np

from fastml._core.scales import ramp
from fastml._core.types import Array
from fastml._forecast.blocks import Questions, forecast, without_known
from fastml._forecast.explanation import main_season
from fastml._forecast.hierarchy import Sums
from fastml._forecast.model import PanelModel
from fastml._forecast.panel import Panel
from fastml._forecast.wanted import Forecasts, Wanted

_PULL = 0.7  # the share of a small gap by which a node moves to the sum of its children
_NEAR = 0.5  # standard deviations: the gap at which that share is halved
_LARGEST_RATIO = 10.0  # by which the parts that explain a forecast grow with it
_SEASONS_TO_SETTLE, _PERIODS_TO_SETTLE = 3, 8  # the longer of which a series is young for


def _totals(parents: Array, values: Array, n_nodes: int) -> Array:
    """For each child, the total of its parent's children."""
    totals = np.zeros((n_nodes, values.shape[1]))
    np.add.at(totals, parents, values)
    return totals[parents]


def _families(paths: Array) -> list[tuple[Array, Array]]:
    """For each level below the total: its nodes, and the parent of each."""
    levels = (np.unique(nodes, return_index=True) for nodes in paths.T[1:])
    return [(nodes, paths[series, above]) for above, (nodes, series) in enumerate(levels)]


def _shared_out(
    means: Array, doubts: Array, floors: Array, children: Array, parents: Array
) -> Array:
    """The children's means, which add up to their parents'. A child moves the more, the less sure
    it is. What a floor holds back is then shared by size."""
    values, weights = means[children], doubts[children]
    for _ in range(2):
        weights = weights + 1e-300
        gaps = means[parents] - _totals(parents, values, len(means))
        values = values + gaps * (weights / _totals(parents, weights, len(means)))
        values = np.maximum(values, floors[children, None])
        weights = np.abs(values)
    return values


def reconciled(own: Forecasts, floors: Array, paths: Array) -> Array:
    """The nodes' means. A forecast near 0 hardly moves."""
    means, families = own.means.copy(), _families(paths)
    for children, parents in reversed(families):
        gaps = _totals(parents, means[children], len(means)) - means[parents]
        distances = gaps / np.maximum(own.spreads[parents], 1e-9 * np.abs(gaps) + 1e-300)
        means[parents] += gaps * _PULL / (1 + (distances / _NEAR) ** 2)
    doubts = own.spreads * (np.abs(means) / (np.abs(means) + own.spreads + 1e-300))
    for children, parents in families:
        means[children] = _shared_out(means, doubts, floors, children, parents)
    for children, parents in reversed(families):
        means[parents] = _totals(parents, means[children], len(means))
    return means


def _maturities(panel: Panel, season: int) -> Array:
    """From 0 to 1, the share of each series that is in the sums' histories."""
    settled = min(max(_SEASONS_TO_SETTLE * season, _PERIODS_TO_SETTLE), panel.lengths.max())
    return ramp(panel.lengths / settled, 1 / 3, 1)


def forecast_levels(
    model: PanelModel,
    panel: Panel,
    paths: Array,
    questions: Questions,
    wanted: Wanted,
    n_threads: int,
) -> tuple[Array, Forecasts]:
    """The nodes that are on those paths, and their forecasts. The sums have no known columns of
    their own, and get the effects that their series do."""
    nodes, places = np.unique(paths, return_inverse=True)
    paths = places.reshape(paths.shape)
    below = forecast(model, panel, questions, wanted, n_threads)
    plain, lifts = without_known(model, panel, questions, below.means, n_threads)
    sums = Sums.of(panel, paths)
    season = main_season(model.seasons, panel)
    maturities = _maturities(panel, season)
    upper = sums.estimated(replace(plain, values=plain.values * plain.by_cell(maturities)), season)
    steps = questions.steps[sums.oldest]
    asked = Questions.from_ends(upper, steps, np.empty((*steps.shape, 0)))
    above = forecast(
        model.without_known(), upper, asked, replace(wanted, has_parts=False), n_threads
    )
    floors = np.empty(len(nodes))
    floors[paths[:, -1]], floors[sums.nodes] = panel.floors, sums.floors
    lifts *= maturities[:, None]
    lifted = np.maximum(above.means + sums.of_series(lifts), sums.floors[:, None])
    above = above.moved_to(lifted, sums.floors, wanted)

    own = below.with_series(len(nodes))
    own[paths[:, -1]] = below
    own[sums.nodes] = replace(above, parts=own.parts[sums.nodes])
    if (is_young := maturities < 1).any():
        young = below[is_young].times(1 - maturities[is_young])
        add_new_series(own, young, paths[is_young, :-1], wanted)
    means = reconciled(own, floors, paths)
    sizes = [np.abs(each).sum(axis=1) + 1e-300 for each in (below.means, means[paths[:, -1]])]
    parts = below.parts * np.minimum(sizes[1] / sizes[0], _LARGEST_RATIO)[:, None, None]
    own.parts[paths[:, -1]], own.parts[sums.nodes] = parts, sums.of_series(parts)
    return nodes, own.moved_to(means, floors, wanted)


def add_new_series(forecasts: Forecasts, new: Forecasts, paths: Array, wanted: Wanted) -> None:
    """To the nodes on their paths. Their errors are taken to be apart from the others'."""
    nodes, places = np.unique(paths, return_inverse=True)
    totals = forecasts[nodes]

    def signed_squares(each: Forecasts) -> Array:
        margins = each.quantiles - wanted.centres(each.means)[..., None]
        return margins * np.abs(margins)

    lowest = np.where(totals.quantiles < 0, -np.inf, 0)
    are_zero = totals.quantiles == 0  # in every term, as on a day when a shop is shut
    squares, variances = signed_squares(totals), totals.spreads**2
    for owners in places.reshape(paths.shape).T:
        np.add.at(totals.means, owners, new.means)
        np.add.at(totals.parts, owners, new.parts)
        np.add.at(variances, owners, new.spreads**2)
        np.add.at(squares, owners, signed_squares(new))
        np.logical_and.at(are_zero, owners, new.quantiles == 0)
        np.minimum.at(lowest, owners, np.where(new.quantiles < 0, -np.inf, 0))
    margins = np.sign(squares) * np.sqrt(np.abs(squares))
    quantiles = np.maximum(wanted.centres(totals.means)[..., None] + margins, lowest)
    quantiles[are_zero] = 0
    forecasts[nodes] = replace(totals, spreads=np.sqrt(variances), quantiles=quantiles)
