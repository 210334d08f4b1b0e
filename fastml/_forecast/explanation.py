"""Splits each forecast into a level, a trend, a season, the calendar and the known columns."""

import numpy as np
from scipy.special import exprel

from fastml._core.types import Array
from fastml._forecast.effects import Adjusted
from fastml._forecast.features import Asked
from fastml._forecast.outputs import Outputs
from fastml._forecast.panel import Panel
from fastml._trees.subsets import indices_in_runs
from fastml.kernels.forecast.seasons import SMALLEST_FACTOR

PARTS = "level", "trend", "season", "calendar"  # which the known columns follow
REST = "other"


def main_season(seasons: list[int], panel: Panel) -> int:
    """Or 1, if no series has the whole of it."""
    return seasons[0] if seasons[0] <= panel.lengths.max() else 1


def _split_path(ahead: Outputs, n_series: int, season: int) -> tuple[Array, Array, Array]:
    """Series x steps: the level, trend and season of forecasts that span two seasons or more. The
    trend is a line, and what repeats about it is part of the season."""
    factors = ahead.features.season_factors.reshape(n_series, -1)
    addends = ahead.features.season_addends.reshape(n_series, -1)
    values = ahead.means.reshape(n_series, -1) - addends
    steps = np.arange(1, values.shape[1] + 1)
    plain = values / factors.clip(SMALLEST_FACTOR)
    rises = (plain[:, season:] - plain[:, :-season]) / season
    weights = np.minimum(factors[:, season:], factors[:, :-season]) ** 2 + 1e-12
    trends = np.average(rises, axis=1, weights=weights, keepdims=True) * steps
    whole = len(steps) // season * season
    totals = (values - factors * trends)[:, :whole].sum(axis=1, keepdims=True)
    levels = totals / factors[:, :whole].sum(axis=1, keepdims=True).clip(SMALLEST_FACTOR)
    seasons = (levels + trends) * (factors - 1) + addends
    if season > 1:
        rest = (values - factors * (levels + trends))[:, :whole]
        seasons += rest.reshape(n_series, -1, season).mean(axis=1)[:, (steps - 1) % season]
    return np.broadcast_to(levels, trends.shape), trends, seasons


def usual_effects(known_effects: Array, lengths: Array) -> Array:
    """Series x known columns: the median over each one's history. A flag that is mostly off then
    explains nothing while it is."""
    series = np.repeat(np.arange(len(lengths)), lengths)
    middles = np.cumsum(lengths) - lengths + (lengths - 1) // 2
    usual = np.empty((len(lengths), known_effects.shape[1]))
    for index, effects in enumerate(known_effects.T):
        usual[:, index] = effects[np.lexsort((effects, series))[middles]]
    return usual


def explain(adjusted: Adjusted, lengths: Array, asked: Asked, ahead: Outputs, season: int) -> Array:
    """Forecasts x parts. `ahead` has the first steps of every series, whose histories have those
    `lengths`. The effects multiply, so they share their sum in proportion to their logarithms."""
    places = asked.series, asked.steps - 1
    cells, offsets = asked.cells(adjusted.panel), adjusted.offsets[asked.series]
    past = indices_in_runs(adjusted.panel.starts[:-1], lengths)
    usual = usual_effects(adjusted.known_effects[past], lengths)[asked.series]
    factors = np.exp(usual.sum(axis=1))
    level, trend, seasons = (
        factors * part[places] for part in _split_path(ahead, len(lengths), season)
    )
    level += offsets * (factors - 1)
    effects = np.column_stack(
        [np.log(adjusted.calendar_factors[cells]), adjusted.known_effects[cells] - usual]
    )
    sizes = factors * (ahead.means.reshape(len(lengths), -1)[places] + offsets)
    amounts = effects * (sizes * exprel(effects.sum(axis=1)))[:, None]
    shares = adjusted.open_shares[cells]
    seasons = shares * seasons + (shares - 1) * (level + trend)
    return np.column_stack([level, trend, seasons, shares[:, None] * amounts])


def as_columns(parts: Array, means: Array, known: tuple[str, ...]) -> dict[str, Array]:
    """They sum to the means. A known column that has the name of another gets a suffix."""
    taken = *PARTS, REST, "prediction"
    names = [*PARTS, *(f"{name}_known" if name in taken else name for name in known)]
    columns = dict(zip(names, parts.reshape(means.size, -1).T + 0.0, strict=True))
    return columns | {REST: (means - parts.sum(axis=-1)).ravel()}
