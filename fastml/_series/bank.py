"""Draws the random trees, and slides them along series."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml._series.inputs import Series, Units
from fastml.kernels.runtime.bundle import aligned
from fastml.kernels.series import credit, sliding
from fastml.kernels.series.records import (
    CLOCK,
    COPIES,
    DEPTH,
    FIRST_SIGNAL,
    LANES,
    LEAVES,
    ZEROS,
    Bank,
    Cases,
    Scratch,
)

_COMPARISON, _DIFFERENCE, _VALUE, _POSITION = range(4)
_CHANCES = 0.52, 0.33, 0.1, 0.05  # of those kinds of test
_STEPS = 4  # a test's lags are up to so many steps before and after the time
_MOST_CHANNELS = 3  # in one tree
_SHOWN_CASES = 512  # that the thresholds come from
_BLOCK_CELLS = 2**23  # cases x features
_SHORT_STEPS = 1.5  # a power that favours them


def _new_scratch(cases: Cases, bank: Bank) -> Scratch:
    longest = int(np.diff(cases.starts).max()) + LANES
    n_signals = FIRST_SIGNAL + 2 * len(cases.values) * bank.n_widths
    return Scratch(
        signals=np.zeros((n_signals, longest + 2 * bank.reach), np.float32),
        sums=np.empty(longest),
        leaves=aligned(longest, np.int32),
        counts=aligned(COPIES * LEAVES, np.int32),
    )


def _draw_shapes(
    n_trees: int, n_channels: int, length: float, rng: np.random.Generator
) -> tuple[Bank, Array]:
    """Trees with no thresholds yet, and the kind of each test.

    The trees' steps are spread on a log scale, up to where one tree spans a typical series. Each
    smooths over no more than its step. They take turns to read the means or their changes, and to
    take all the times or only those whose lags lie within the series.
    """
    shape = n_trees, DEPTH
    numbers = np.arange(n_trees)
    longest_step = max(1, (length - 1) / (2 * _STEPS))
    steps = (longest_step + 1) ** (((numbers + rng.random(n_trees)) / n_trees) ** _SHORT_STEPS)
    steps = steps.astype(np.int64).clip(1, int(longest_step))
    n_widths = int(steps.max()).bit_length()
    levels = (rng.random(n_trees) * (np.log2(steps).astype(np.int64) + 1)).astype(np.int64)
    own_channels = rng.integers(n_channels, size=(n_trees, _MOST_CHANNELS))
    picks = rng.integers(rng.integers(1, _MOST_CHANNELS + 1, (n_trees, 1)), size=shape)
    channels = np.take_along_axis(own_channels, picks, axis=1)
    signals = FIRST_SIGNAL + 2 * (channels * n_widths + levels[:, None]) + numbers[:, None] % 2
    kinds = rng.choice(len(_CHANCES), shape, p=_CHANCES)
    n_lags = 2 * _STEPS + 1
    lags = rng.integers(n_lags, size=shape)
    other_lags = (lags + rng.integers(1, n_lags, shape)) % n_lags
    has_two = kinds <= _DIFFERENCE
    bank = Bank(
        signals=np.where(kinds == _POSITION, CLOCK, signals),
        lags=(lags - _STEPS) * steps[:, None] * (kinds != _POSITION),
        other_signals=np.where(has_two, signals, ZEROS),
        other_lags=(other_lags - _STEPS) * steps[:, None] * has_two,
        thresholds=np.zeros(shape, np.float32),
        margins=_STEPS * steps * (numbers // 2 % 2),
        n_widths=n_widths,
        reach=_STEPS * int(steps.max()),
    )
    return bank, kinds


@dataclass(frozen=True)
class Slider:
    """Turns series into features: `LEAVES` of them for each tree."""

    units: Units
    bank: Bank

    @classmethod
    def draw(cls, series: Series, n_trees: int, seed: int) -> "Slider":
        """A threshold is what its own test reads at a random time of a random case."""
        rng = np.random.default_rng(seed)
        units = Units.of(series)
        bank, kinds = _draw_shapes(n_trees, len(series.values), np.median(series.lengths), rng)
        shown = units.cases_of(series[rng.permutation(len(series))[:_SHOWN_CASES]])
        chosen = rng.integers(len(shown.starts) - 1, size=kinds.shape)
        shares: Any = rng.random(kinds.shape)
        shares[kinds == _POSITION] = 0.2 + 0.6 * shares[kinds == _POSITION]
        numbers = np.empty(kinds.shape, np.float32)
        sliding.read_tests(_new_scratch(shown, bank), shown, bank, chosen, shares, numbers)
        return cls(units, replace(bank, thresholds=numbers * (kinds != _COMPARISON)))

    @property
    def n_features(self) -> int:
        """In all."""
        return len(self.bank.margins) * LEAVES

    def _work(self, cases: Cases) -> int:
        return cases.values.shape[1] * len(self.bank.margins)

    def features(self, series: Series, n_threads: int) -> Array:
        """Cases x features, as float32."""
        cases = self.units.cases_of(series)
        features = np.empty((len(series), self.n_features), np.float32)

        def job(counter: Array, _: int) -> None:
            sliding.write_features(
                counter, _new_scratch(cases, self.bank), cases, self.bank, features
            )

        threads.share(job, n_threads, self._work(cases))
        return features

    def blocks(self, n_cases: int) -> Iterator[slice]:
        """Runs of cases whose features take little memory."""
        height = max(_BLOCK_CELLS // self.n_features, 8)
        return (slice(top, top + height) for top in range(0, n_cases, height))

    def credit(self, series: Series, means: Array, weights: Array, n_threads: int) -> Array:
        """Cases x times x outputs: what each time adds to `(features - means) @ weights`."""
        cases = self.units.cases_of(series)
        longest = series.lengths.max()
        steps = np.zeros((len(series), longest + 1, weights.shape[1]))

        def job(counter: Array, _: int) -> None:
            scratch = _new_scratch(cases, self.bank)
            credit.add_credit(counter, scratch, cases, self.bank, means, weights, steps)

        threads.share(job, n_threads, self._work(cases))
        values = np.cumsum(steps, axis=1, out=steps)[:, :-1]
        values[np.arange(longest) >= series.lengths[:, None]] = 0
        return values
