"""Chooses the forecasts to learn from, and makes their features."""

from dataclasses import dataclass

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml._forecast.panel import Panel
from fastml.kernels.forecast import records
from fastml.kernels.forecast.features import N_SUMMARY, write_features
from fastml.kernels.forecast.records import Features, History, Questions, Window

_RECENCY = 2.0  # a power that favours the later origins


@dataclass(frozen=True)
class Asked:
    """Some forecasts, in the order of their series and origins."""

    series: Array
    origins: Array  # from the start of the series
    steps: Array

    @classmethod
    def ahead(cls, panel: Panel, horizon: int) -> "Asked":
        """Every step from the end of every series."""
        series, steps = np.divmod(np.arange(len(panel.lengths) * horizon), horizon)
        return cls(series, panel.lengths[series] - 1, steps + 1)

    @classmethod
    def all_steps(cls, panel: Panel, origins: Array, horizon: int) -> "Asked":
        """From each of those cells."""
        origins = np.repeat(np.unique(origins), horizon)
        series = np.searchsorted(panel.starts, origins, side="right") - 1
        return cls(series, origins - panel.starts[series], np.arange(len(origins)) % horizon + 1)

    @classmethod
    def from_origins(
        cls, panel: Panel, origins: Array, horizon: int, n_steps: int, rng: np.random.Generator
    ) -> "Asked":
        """Up to `n_steps` from each of those cells, whose answers are in the panel."""
        origins = np.unique(origins)
        n_steps = min(n_steps, horizon)
        shares = (np.arange(n_steps) + rng.random((len(origins), 1))) / n_steps
        steps = (shares * horizon).astype(np.int64).ravel() + 1
        origins = np.repeat(origins, n_steps)
        series = np.searchsorted(panel.starts, origins, side="right") - 1
        asked = cls(series, origins - panel.starts[series], steps)
        asked = asked[origins + steps < panel.starts[series + 1]]
        return asked[~np.isnan(panel.values[asked.cells(panel)])]

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, rows: slice | Array) -> "Asked":
        return Asked(self.series[rows], self.origins[rows], self.steps[rows])

    def with_known(self, panel: Panel, known: Array) -> Panel:
        """The panel with cells for these forecasts, which hold their known columns."""
        longer = panel.with_room(int(self.steps.max()))
        longer.known[self.cells(longer)] = known.reshape(len(self), -1)
        return longer

    def cells(self, panel: Panel) -> Array:
        """Those of the answers."""
        return panel.starts[self.series] + self.origins + self.steps


def draw_origins(panel: Panel, n_origins: int, rng: np.random.Generator) -> Array:
    """Cells, of which some may repeat. Each series has about as many, if it can. The later ones
    are favoured, but less so where sales are rare, since a few recent ones would set the level."""
    series = rng.integers(len(panel.lengths), size=n_origins)
    n_choices = panel.lengths[series] - 1
    powers = _RECENCY ** (panel.totals(panel.values != 0) / panel.lengths)[series]
    back = (rng.random(n_origins) ** powers * n_choices).astype(np.int64)
    return (panel.starts[series] + n_choices - 1 - back)[n_choices > 0]


def longest_window(seasons: list[int]) -> int:
    """How many of the latest values a forecast reads."""
    return max(400, 12 * seasons[0], 5 * max(seasons))


def _new_window(length: int, n_times: int) -> Window:
    adjusted, factors, addends = np.empty((3, records.N_VIEWS, n_times))
    levels, trends = np.empty((2, records.N_VIEWS, length * records.N_SMOOTHERS))
    return Window(
        series=np.empty((records.N_SERIES, length)),
        facts=np.empty(records.N_FACTS),
        spare=np.empty((records.N_SPARE, n_times)),
        adjusted=adjusted,
        factors=factors,
        addends=addends,
        reliabilities=np.empty((records.N_VIEWS, 2)),
        levels=levels,
        trends=trends,
        step_errors=np.empty(records.N_SMOOTHED),
        candidates=np.empty((5, records.N_CANDIDATES)),
        summary=np.empty(N_SUMMARY),
    )


def as_questions(
    panel: Panel, seasons: list[int], usual_size: float, asked: Asked
) -> tuple[History, Questions]:
    """As the kernels take them."""
    history = History(
        values=panel.values,
        starts=panel.starts,
        seasons=np.array(seasons),
        longest_window=longest_window(seasons),
        usual_size=usual_size,
    )
    origins = panel.starts[asked.series] + asked.origins
    starts = np.append(np.flatnonzero(np.diff(origins, prepend=-1)), len(asked))
    return history, Questions(starts, asked.series, asked.origins, asked.steps)


def empty_features(n_rows: int) -> Features:
    """For a kernel to write."""
    return Features(
        np.empty((n_rows, records.N_INPUTS), np.float32),
        np.empty((n_rows, records.N_CANDIDATES), np.float32),
        *np.empty((9, n_rows)),
    )


def make_features(
    panel: Panel, seasons: list[int], usual_size: float, asked: Asked, n_threads: int
) -> Features:
    """`usual_size` is that of a value that is not 0, for a series that has shown none."""
    history, questions = as_questions(panel, seasons, usual_size, asked)
    features = empty_features(len(asked))
    longest = int(panel.lengths.max())
    length = min(longest, history.longest_window)
    n_times = longest + max(length, int(asked.steps.max(initial=0))) + 1

    def job(counter: Array, _: int) -> None:
        write_features(counter, _new_window(length, n_times), history, questions, features)

    threads.share(job, n_threads, 100 * length * len(questions.starts) + features.inputs.size)
    return features
