"""The columns of forecasts that a user asks for: the prediction, a band and quantiles."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from fastml._core.settings import read_level
from fastml._core.types import Array
from fastml._forecast.features import Asked
from fastml._forecast.model import PanelModel
from fastml._forecast.panel import Panel
from fastml._migration.forecaster import Version3Model

MAX_FORECASTS = 50_000_000
MAX_QUANTILES = 100
_BLOCK_ROWS, _BLOCK_CELLS = 2**15, 2**19  # that are worked on at once


def refuse_too_many(n_series: int, n_steps: int) -> None:
    """Before any memory is spent on them."""
    if n_series * n_steps > MAX_FORECASTS:
        raise ValueError(
            f"{n_series:,} series of {n_steps:,} steps are {n_series * n_steps:,} forecasts, and "
            f"the limit is {MAX_FORECASTS:,}. Give fewer series at a time, or shorten the horizon."
        )


def _blocks(panel: Panel, asked: Asked) -> Iterator[tuple[Panel, Asked, slice]]:
    """Some whole series at a time, with their forecasts and the rows of those."""
    tops = np.searchsorted(asked.series, np.arange(len(panel.starts)))
    numbers = (tops / _BLOCK_ROWS + panel.starts / _BLOCK_CELLS)[:-1].astype(np.int64)
    edges = np.append(np.flatnonzero(np.diff(numbers, prepend=-1)), len(numbers))
    for first, end in pairwise(edges):
        rows = slice(tops[first], tops[end])
        if len(own := asked[rows]):
            yield panel.block(first, end), replace(own, series=own.series - first), rows


@dataclass(frozen=True)
class Wanted:
    """Besides the prediction."""

    level: float | None
    quantiles: tuple[float, ...]

    @classmethod
    def read(cls, level: Any, quantiles: Any) -> "Wanted":
        """From the user's arguments."""
        listed = [] if quantiles is None else list(quantiles) if np.ndim(quantiles) else [quantiles]
        if not all(isinstance(each, Real) and 0 < float(each) < 1 for each in listed):
            raise ValueError(
                f"quantiles must be between 0 and 1, such as [0.5, 0.95], not {quantiles!r:.80}."
            )
        if len(listed) > MAX_QUANTILES:
            raise ValueError(
                f"There are {len(listed):,} quantiles, and the limit is {MAX_QUANTILES}."
            )
        chances = dict.fromkeys(round(float(each), 15) for each in listed)
        return cls(None if level is None else read_level(level), tuple(chances))

    @property
    def names(self) -> list[str]:
        """Of the columns."""
        bounds = ["lower", "upper"] if self.level else []
        return ["prediction", *bounds, *map(str, self.quantiles)]

    def columns(
        self,
        model: PanelModel | Version3Model,
        panel: Panel,
        asked: Asked,
        known: Array,
        n_threads: int,
    ) -> dict[str, Array]:
        """A band always holds the prediction."""
        ends = [(1 - self.level) / 2, (1 + self.level) / 2] if self.level else []
        chances = np.array([*ends, *self.quantiles]).clip(1e-15, 1 - 1e-15)
        results = np.empty((len(self.names), len(asked)))
        for block, own, rows in _blocks(panel, asked):
            means, quantiles = model.predict(block, own, known[rows], chances, n_threads)
            results[0, rows], results[1:, rows] = means, quantiles.T
        if self.level:
            np.minimum(results[1], results[0], out=results[1])
            np.maximum(results[2], results[0], out=results[2])
        return dict(zip(self.names, results, strict=True))
