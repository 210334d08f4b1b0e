"""Forecasts the series of a panel a block at a time, which bounds the memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from fastml._core.types import Array
from fastml._forecast.effects import Effects
from fastml._forecast.explanation import PARTS, main_season
from fastml._forecast.features import Asked
from fastml._forecast.model import PanelModel
from fastml._forecast.panel import Panel
from fastml._forecast.wanted import Forecasts, Wanted
from fastml._migration.forecaster import Version3Model
from fastml._trees.subsets import indices_in_runs

_BLOCK_ROWS, _BLOCK_CELLS = 2**15, 2**19


@dataclass(frozen=True)
class Questions:
    """As many steps from each of some origins, which are in order."""

    series: Array
    origins: Array  # from the start of the series
    steps: Array  # origins x steps
    known: Array  # origins x steps x the known columns

    @classmethod
    def from_ends(cls, panel: Panel, steps: Array, known: Array) -> "Questions":
        """Of every series."""
        return cls(np.arange(len(panel.lengths)), panel.lengths - 1, steps, known)

    @classmethod
    def for_cells(cls, panel: Panel, cells: Array) -> "Questions":
        """Each from the cell before it."""
        series = np.searchsorted(panel.starts, cells, side="right") - 1
        steps = np.ones((len(cells), 1), np.int64)
        return cls(series, cells - panel.starts[series] - 1, steps, panel.known[cells, None])

    def blocks(self, panel: Panel, cost: int) -> Iterator[tuple[slice, Panel, Asked, slice]]:
        """Whole series, by their numbers and as a panel; some of their forecasts; and the origins
        of those. An origin takes as much memory as `cost` forecasts."""
        most, n_steps = max(_BLOCK_ROWS // cost, 1), self.steps.shape[1]
        tops = np.searchsorted(self.series, np.arange(len(panel.starts)))
        numbers = (tops / most + panel.starts / _BLOCK_CELLS)[:-1].astype(np.int64)
        edges = np.append(np.flatnonzero(np.diff(numbers, prepend=-1)), len(numbers))
        for first, end in pairwise(edges):
            for top in range(tops[first], tops[end], 2 * most):
                own = slice(top, min(top + 2 * most, tops[end]))
                series = np.repeat(self.series[own] - first, n_steps)
                asked = Asked(
                    series, np.repeat(self.origins[own], n_steps), self.steps[own].ravel()
                )
                yield slice(first, end), panel.block(first, end), asked, own


def _of_version_3(
    model: Version3Model, panel: Panel, asked: Asked, known: Array, wanted: Wanted, n_threads: int
) -> Forecasts:
    if wanted.has_parts or (wanted.cumulative and len(wanted.chances)):
        raise ValueError(
            "This model was saved by fastml 0.3, and cannot explain its forecasts, bound their "
            "sums or forecast a new series. Fit it again."
        )
    by_row = known.reshape(len(asked), -1)
    means, quantiles = model.predict(panel, asked, by_row, wanted.chances, n_threads)
    return Forecasts(means, np.zeros(len(means)), quantiles, np.empty((len(means), 0)))


def forecast(
    model: PanelModel | Version3Model,
    panel: Panel,
    questions: Questions,
    wanted: Wanted,
    n_threads: int,
) -> Forecasts:
    """From each origin. Only those at the ends of the series can have parts."""
    n_origins, n_steps, n_known = questions.known.shape
    n_parts, cost = 0, n_steps
    if wanted.has_parts:
        n_parts, cost = len(PARTS) + n_known, n_steps + 2 * main_season(model.seasons, panel)
    forecasts = Forecasts.zeros(n_origins, n_steps, len(wanted.chances), n_parts)
    for _, block, asked, own in questions.blocks(panel, cost):
        arguments = block, asked, questions.known[own], wanted, n_threads
        if isinstance(model, Version3Model):
            forecasts[own] = _of_version_3(model, *arguments)
        else:
            forecasts[own] = model.forecast(*arguments)
    return forecasts


def without_known(
    model: PanelModel, panel: Panel, questions: Questions, means: Array, n_threads: int
) -> tuple[Panel, Array]:
    """The series as they would have been with no effects of the known columns, and how much those
    effects add to the means of some forecasts."""
    if not model.effects.known:
        return panel, np.zeros(means.shape)
    effects = Effects(model.effects.spacing, model.effects.known)
    values, lifts = panel.values.copy(), np.empty(means.shape)
    for series, block, asked, own in questions.blocks(panel, means.shape[1]):
        adjusted = effects.take_out(asked.with_known(block, questions.known[own]), n_threads)
        past = indices_in_runs(adjusted.panel.starts[:-1], block.lengths)
        values[panel.starts[series.start] : panel.starts[series.stop]] = adjusted.panel.values[past]
        factors = adjusted.factors[asked.cells(adjusted.panel)]
        sizes = means[own].ravel() + adjusted.offsets[asked.series]
        lifts[own] = (sizes * (1 - 1 / factors)).reshape(-1, means.shape[1])
    return replace(panel, values=values), lifts
