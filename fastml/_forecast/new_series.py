"""Forecasts series that have no history, as a mixture of the forecasts of series like them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import exprel, ndtr, ndtri, softmax

from fastml._core.types import Array
from fastml._forecast.blocks import Questions, forecast
from fastml._forecast.explanation import PARTS, usual_effects
from fastml._forecast.history import History
from fastml._forecast.keys import loose_name
from fastml._forecast.likeness import Likeness, as_ranks
from fastml._forecast.logs import usual_by
from fastml._forecast.model import PanelModel
from fastml._forecast.panel import Panel
from fastml._forecast.wanted import Forecasts, Wanted
from fastml._trees.subsets import indices_in_runs

_N_DRAWS = 64  # of donors
_SCORES = np.linspace(-2.8, 2.8, 15)  # at which each donor's quantiles are taken
_LAUNCH_DOUBT = 0.3  # of the level's logarithm: even a twin does not sell just as the other does
_MOST_DOUBT = 1.2
_LARGEST_RATIO = 100.0  # by which a donor's quantiles are stretched
_FEWEST_RECENT = 28  # periods, whose known columns describe a series


@dataclass(frozen=True)
class NewSeries:
    """Those that only the table of the future has."""

    names: list[tuple[Any, ...]]
    known: Array  # series x steps x the known columns
    is_begun: Array  # series x steps: whether the step is at or after its first row


def _traits(history: History, donors: Array, new: NewSeries) -> tuple[Array, Array]:
    """Of the donors and then the new series, by column; and which columns are of codes."""
    panel, schema = history.panel, history.reading.known
    counts = np.minimum(panel.lengths[donors], max(new.known.shape[1], _FEWEST_RECENT))
    cells = indices_in_runs(panel.starts[donors + 1] - counts, counts)
    counts = np.append(counts, np.full(len(new.names), new.known.shape[1]))
    known = np.vstack([panel.known[cells], *new.known])
    usual = usual_by(np.repeat(np.arange(len(counts)), counts), known, schema)
    columns, are_codes = [], []
    for index, values in enumerate(usual.T):
        are_codes.append(index in schema.unordered)
        columns.append(values if are_codes[-1] else as_ranks(values, values[: len(donors)]))
    names = [history.table.keys.names[donor] for donor in donors] + new.names
    for parts in zip(*map(loose_name, names), strict=True):
        columns.append(np.unique(parts, return_inverse=True)[1])
        are_codes.append(True)
    return np.column_stack(columns).astype(float), np.array(are_codes)


def _liveliness(panel: Panel, levels: Array) -> Array:
    """The logarithm of a weight, which is near 0 for a series that has stopped selling."""
    lifetime = panel.totals(np.nan_to_num(np.abs(panel.values))) / panel.lengths
    return np.log(1e-9 + levels**2 / (levels**2 + (0.2 * lifetime) ** 2 + 1e-300))


def _shared_effects(model: PanelModel, known: Array) -> Array:
    """Cells x the known columns."""
    effects = np.zeros(known.shape)
    if model.effects.known:
        for index, curve in enumerate(model.effects.known.curves):
            effects[:, index] = curve.effects(known[:, index])
    return effects


def _own_shares(effects: Array, donors: Panel, n_steps: int) -> Array:
    """For each known column, how far its mean over so many steps tells a series' usual value. That
    of a list price does, and that of a promotion which comes and goes does not."""
    usual = donors.totals(effects) / donors.lengths[:, None]
    changes = effects - np.repeat(usual, donors.lengths, axis=0)
    ages = donors.periods() - donors.by_cell(donors.first_periods)
    firsts = np.flatnonzero(ages % n_steps == 0)
    counts = np.diff(firsts, append=len(effects))
    means = np.add.reduceat(changes, firsts) / counts[:, None]
    within, between = np.average(means**2, axis=0, weights=counts), usual.var(axis=0)
    return between / (between + within + 1e-300)


def _own_effects(
    model: PanelModel, known: Array, is_begun: Array, of_donors: Array, shares: Array
) -> Array:
    """Steps x columns, for one new series. They count from its usual ones, which lie those shares
    of the way from its donors' to its own means."""
    effects = _shared_effects(model, known)
    means = effects[is_begun].sum(axis=0) / max(is_begun.sum(), 1)
    usual = of_donors + shares * (means - of_donors)
    return (effects - usual).clip(-12, 12)


def _mixture_quantiles(samples: Array, doubt: float, chances: Array) -> Array:
    """Steps x chances, from donors x steps x their quantiles. Each is also multiplied by a factor
    whose mean is 1, and whose logarithm has that standard deviation."""
    samples = samples.transpose(1, 0, 2).reshape(samples.shape[1], -1)
    weights = np.tile(softmax(-(_SCORES**2) / 2), _N_DRAWS) / _N_DRAWS
    evenly = (0.5 + np.arange(len(weights)) * (np.sqrt(5) - 1) / 2) % 1
    samples = samples * np.exp(doubt * ndtri(evenly) - doubt**2 / 2)
    order = np.argsort(samples, axis=1)
    shares = np.cumsum(weights[order], axis=1)
    places = (shares[:, :, None] < chances).sum(axis=1).clip(max=len(weights) - 1)
    return np.take_along_axis(samples, np.take_along_axis(order, places, axis=1), axis=1)


def forecast_new(
    model: Any,
    history: History,
    questions: Questions,
    new: NewSeries,
    wanted: Wanted,
    n_threads: int,
) -> Forecasts:
    """The donors are the series that reach the table's last period."""
    panel = history.panel
    donors = np.flatnonzero(panel.last_periods == panel.last_periods.max())
    panel = panel.cut(donors, panel.lengths[donors])
    asked = Questions.from_ends(panel, questions.steps[donors], questions.known[donors])
    grid = Wanted(None, tuple(ndtr(_SCORES)), wanted.cumulative, has_parts=True)
    theirs = forecast(model, panel, asked, grid, n_threads)
    plain = np.maximum(
        theirs.means - theirs.parts[..., len(PARTS) :].sum(axis=2), panel.floors[:, None]
    )
    levels = np.abs(plain).mean(axis=1)
    traits, are_codes = _traits(history, donors, new)
    likeness = Likeness.learn(traits[: len(donors)], are_codes, _liveliness(panel, levels), plain)
    by_level = np.argsort(levels, kind="stable")

    n_series, n_steps, n_known = new.known.shape
    past = _shared_effects(model, panel.known)
    usual, own_shares = usual_effects(past, panel.lengths), _own_shares(past, panel, n_steps)
    found = Forecasts.zeros(n_series, n_steps, len(wanted.chances), len(PARTS) + n_known)
    for series, own in enumerate(traits[len(donors) :]):
        weights = likeness.weights(own)
        places = np.searchsorted(
            np.cumsum(weights[by_level]), (np.arange(_N_DRAWS) + 0.5) / _N_DRAWS
        )
        drawn = by_level[places]
        shares = new.is_begun[series] * (weights @ levels) / (levels[drawn].mean() + 1e-300)
        effects = _own_effects(
            model, new.known[series], new.is_begun[series], weights @ usual, own_shares
        )
        totals = effects.sum(axis=1)
        bases = shares * plain[drawn].mean(axis=0)
        found.means[series] = bases * np.exp(totals)
        found.parts[series, :, : len(PARTS)] = shares[:, None] * theirs.parts[
            drawn, :, : len(PARTS)
        ].mean(axis=0)
        found.parts[series, :, len(PARTS) :] = effects * (bases * exprel(totals))[:, None]

        sizes = shares * np.exp(totals) * np.abs(plain[drawn])
        ratios = wanted.centres(sizes) / (wanted.centres(np.abs(theirs.means[drawn])) + 1e-300)
        doubt = np.hypot(_LAUNCH_DOUBT, likeness.spread * np.linalg.norm(weights))
        samples = theirs.quantiles[drawn] * ratios.clip(max=_LARGEST_RATIO)[..., None]
        found.quantiles[series] = _mixture_quantiles(
            samples, min(doubt, _MOST_DOUBT), wanted.chances
        )
    return found if wanted.has_parts else replace(found, parts=found.parts[..., :0])
