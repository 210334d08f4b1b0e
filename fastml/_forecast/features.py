"""Chooses the forecasts to learn from, and makes their features."""

from dataclasses import dataclass

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml._forecast.panel import Panel
from fastml.kernels.migration import features as kernels
from fastml.kernels.migration.records import N_STATES, Features, History, Questions, States
from fastml.kernels.migration.states import N_SMOOTHERS

_FEWEST_DRAWS, _MOST_DRAWS = 130_000, 400_000
_CELLS_PER_DRAW = 25
_RECENCY = 2.5  # a power that favours the later origins


@dataclass(frozen=True)
class Asked:
    """Some forecasts, in the order of their series."""

    series: Array
    origins: Array  # from the start of the series
    steps: Array

    @classmethod
    def ahead(cls, panel: Panel, horizon: int) -> "Asked":
        """Every step from the end of every series."""
        series, steps = np.divmod(np.arange(len(panel.lengths) * horizon), horizon)
        return cls(series, panel.lengths[series] - 1, steps + 1)

    @classmethod
    def draw(cls, panel: Panel, horizon: int, rng: np.random.Generator) -> "Asked":
        """Some whose answers are in the panel. Each series has about as many, if it can."""
        count = int(np.clip(len(panel.values) // _CELLS_PER_DRAW, _FEWEST_DRAWS, _MOST_DRAWS))
        count = min(count, 3 * len(panel.values) * horizon)
        series = rng.integers(len(panel.lengths), size=count)
        steps = rng.integers(1, horizon + 1, count)
        n_origins = panel.lengths[series] - steps
        origins = n_origins - 1 - (rng.random(count) ** _RECENCY * n_origins).astype(np.int64)
        draws = ((panel.starts[series] + origins) * horizon + steps - 1)[n_origins > 0]
        draws.sort()
        cells, steps = np.divmod(draws[np.diff(draws, prepend=-1) > 0], horizon)
        is_answered = ~np.isnan(panel.values[cells + steps + 1])
        cells, steps = cells[is_answered], steps[is_answered]
        series = np.searchsorted(panel.starts, cells, side="right") - 1
        return cls(series, cells - panel.starts[series], steps + 1)

    def __getitem__(self, rows: slice) -> "Asked":
        return Asked(self.series[rows], self.origins[rows], self.steps[rows])

    def cells(self, panel: Panel) -> Array:
        """Those of the answers."""
        return panel.starts[self.series] + self.origins + self.steps


@dataclass(frozen=True)
class Columns:
    """Where the features are in a row. The known columns come first."""

    n_known: int
    n_seasons: int

    @property
    def step(self) -> int:
        """The one that holds the step."""
        return self.n_known

    @property
    def first_amount(self) -> int:
        """Those before it show how large an error may be. The others suit a linear model."""
        n_plain = (1 + kernels.PLAIN_PER_KNOWN) * self.n_known + kernels.PLAIN
        return n_plain + kernels.PLAIN_PER_SEASON * self.n_seasons + kernels.SIZES

    @property
    def n_amounts(self) -> int:
        """From the first on."""
        further = kernels.AMOUNTS_PER_FURTHER_SEASON * (self.n_seasons - 1)
        return kernels.AMOUNTS + kernels.AMOUNTS_PER_KNOWN * self.n_known + further

    @property
    def width(self) -> int:
        """With a last column, for what the linear model gives."""
        return self.first_amount + self.n_amounts + 1


def make_features(
    panel: Panel, seasons: list[int], asked: Asked, known: Array, n_threads: int
) -> Features:
    """`known` has the known columns at the time that each forecast is for."""
    n_rows, n_known = known.shape
    width = Columns(n_known, len(seasons)).width
    history = History(
        values=panel.values,
        known=panel.known,
        starts=panel.starts,
        first_periods=panel.first_periods,
        seasons=np.array(seasons),
    )
    questions = Questions(
        starts=np.searchsorted(asked.series, np.arange(len(panel.starts))),
        origins=asked.origins,
        steps=asked.steps,
        known=known,
    )
    features = Features(
        values=np.zeros((n_rows, width), np.float32),
        bases=np.empty(n_rows),
        scales=np.empty(n_rows),
        noises=np.empty(n_rows),
        kinds=np.empty(n_rows, np.uint8),
        has_negatives=np.empty(n_rows, np.bool_),
    )
    features.values[:, :n_known] = np.clip(known, -1e30, 1e30)
    longest = panel.lengths.max()

    def job(counter: Array, _: int) -> None:
        levels, trends, seasonals, errors = np.empty((4, N_SMOOTHERS, longest))
        states = States(
            series=np.empty((N_STATES, longest)),
            levels=levels,
            trends=trends,
            seasonals=seasonals,
            errors=errors,
            usual_known=np.empty((n_known, longest)),
            slopes=np.empty((n_known, longest)),
            row=np.empty(width - n_known - 1),
        )
        kernels.write_features(counter, states, history, questions, features)

    threads.share(job, n_threads, 20 * len(panel.values) + features.values.size)
    return features
