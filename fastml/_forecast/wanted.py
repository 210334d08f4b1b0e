"""The columns of forecasts that a user asks for: the prediction, a band and quantiles."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from fastml._core.settings import read_level
from fastml._core.types import Array

MAX_FORECASTS = 50_000_000
MAX_QUANTILES = 100


def refuse_too_many(n_series: int, n_steps: int) -> None:
    """Before any memory is spent on them."""
    if n_series * n_steps > MAX_FORECASTS:
        raise ValueError(
            f"{n_series:,} series of {n_steps:,} steps are {n_series * n_steps:,} forecasts, and "
            f"the limit is {MAX_FORECASTS:,}. Give fewer series at a time, or shorten the horizon."
        )


@dataclass(frozen=True)
class Wanted:
    """Besides the prediction."""

    level: float | None = None
    quantiles: tuple[float, ...] = ()
    cumulative: bool = False  # whether all is for the sums from the first step
    has_parts: bool = False

    @classmethod
    def read(cls, level: Any, quantiles: Any, cumulative: Any = False) -> "Wanted":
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
        return cls(None if level is None else read_level(level), tuple(chances), bool(cumulative))

    @property
    def names(self) -> list[str]:
        """Of the columns."""
        bounds = ["lower", "upper"] if self.level else []
        return ["prediction", *bounds, *map(str, self.quantiles)]

    @property
    def chances(self) -> Array:
        """Of the band's ends, and then of the quantiles."""
        ends = [(1 - self.level) / 2, (1 + self.level) / 2] if self.level else []
        return np.array([*ends, *self.quantiles]).clip(1e-15, 1 - 1e-15)

    def centres(self, means: Array) -> Array:
        """What the quantiles lie about, given series x steps of means."""
        return np.cumsum(means, axis=1) if self.cumulative else means

    def columns(self, forecasts: "Forecasts") -> dict[str, Array]:
        """The quantiles are in order, and a band always holds the prediction."""
        predictions = self.centres(forecasts.means).ravel()
        quantiles = forecasts.quantiles.reshape(len(predictions), len(self.chances))
        quantiles.sort(axis=1)
        own = [quantiles[:, rank] for rank in np.argsort(np.argsort(self.chances))]
        if self.level:
            np.minimum(own[0], predictions, out=own[0])
            np.maximum(own[1], predictions, out=own[1])
        return dict(zip(self.names, [predictions, *own], strict=True))


@dataclass(frozen=True)
class Forecasts:
    """Each array starts with series x steps."""

    means: Array  # of single steps, as are the next
    spreads: Array  # about their standard deviations
    quantiles: Array  # by chance; of the sums up to each step, if those are wanted
    parts: Array  # which explain the means, if they are wanted

    @classmethod
    def zeros(cls, n_series: int, n_steps: int, n_chances: int, n_parts: int) -> "Forecasts":
        """To be filled in."""
        shape = n_series, n_steps
        return cls(*(np.zeros(shape + last) for last in [(), (), (n_chances,), (n_parts,)]))

    def with_series(self, n_series: int) -> "Forecasts":
        """Zeros, of this shape but for the number of series."""
        _, n_steps, n_chances = self.quantiles.shape
        return self.zeros(n_series, n_steps, n_chances, self.parts.shape[2])

    def __getitem__(self, series: Any) -> "Forecasts":
        return Forecasts(*(array[series] for array in vars(self).values()))

    def __setitem__(self, series: Any, others: "Forecasts") -> None:
        for name, array in vars(self).items():
            array[series] = getattr(others, name).reshape(array[series].shape)

    def times(self, factors: Array) -> "Forecasts":
        """Each series times its factor."""
        return Forecasts(*((array.T * factors).T for array in vars(self).values()))

    def moved_to(self, means: Array, floors: Array, wanted: Wanted) -> "Forecasts":
        """With other means, and no bound below each series' floor. A band grows with a mean that
        is large beside it. A quantile of exactly 0 stands for no sales, and stays."""
        before, after = wanted.centres(self.means), wanted.centres(means)
        spreads = wanted.centres(self.spreads) + 1e-300
        ratios = (np.abs(after) + spreads) / (np.abs(before) + spreads)
        moved = after[..., None] + (self.quantiles - before[..., None]) * ratios[..., None]
        quantiles = np.where(self.quantiles == 0, 0, np.maximum(moved, floors[:, None, None]))
        return replace(self, means=means, quantiles=quantiles)
