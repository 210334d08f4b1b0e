"""Trains the networks on simulated series alone, which gives the weights that a fit starts from.

`python -m fastml._forecast.pretraining` writes them again. That is needed after any change to the
features, the network or the simulation. It takes some minutes, and 10 GB of memory.
"""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml._forecast import network
from fastml._forecast.examples import Examples, affordable
from fastml._forecast.features import Asked, draw_origins, longest_window
from fastml._forecast.panel import Panel
from fastml._forecast.simulation import simulate
from fastml.kernels.forecast.network import WIDTHS
from fastml.kernels.forecast.records import Rows

_OF_STEPS = Path(__file__).with_name("weights.npy")
_OF_SUMS = Path(__file__).with_name("sum_weights.npy")
_USUAL_SEASONS = [1], [4], [12], [12], [7], [7, 364], [5, 260], [52], [24, 168], [48, 336]
_RATE = 2e-3
_N_STAGES, _N_PANELS, _N_PASSES = 18, 500, 2  # each stage has panels of its own
_N_ORIGINS, _N_STEPS = 800, 5  # of each panel
_N_SUM_STAGES = 5
_RARE_SHARE = 0.2
_YOUNG_SHARE = 0.06  # of the panels have about one season of history, or less


@cache
def pretrained_weights() -> Array:
    """Those that come with the package."""
    return np.load(_OF_STEPS)


@cache
def pretrained_sum_weights() -> Array:
    """Likewise, of the network of sums."""
    return np.load(_OF_SUMS)


def _origins_after_jumps(values: Array, count: int, rng: np.random.Generator) -> Array:
    """Cells soon after a change that is far larger than any before it. Forecasts are hardest there,
    and would seldom be drawn. The choice reads nothing past a cell, so it teaches no bias."""
    changes = np.nan_to_num(np.abs(np.diff(values)))
    largest = np.maximum.accumulate(changes, axis=1)
    is_jump = np.zeros(values.shape, np.bool_)
    is_jump[:, 9:] = changes[:, 8:] > 1.5 * largest[:, 7:-1]
    cells = np.repeat(np.flatnonzero(is_jump), 4)
    delays = rng.geometric(0.25, len(cells)) - 1
    is_within = cells % values.shape[1] + delays < values.shape[1]
    return rng.permutation((cells + delays)[is_within])[:count]


def _simulated(
    rng: np.random.Generator, seasons: list[int], length: int, n_origins: int
) -> tuple[Panel, Array, Array]:
    """The values as they were recorded, the true ones, and some origins."""
    n_series = int(np.clip(100 * n_origins // length, 1, max(n_origins // 2, 1)))
    recorded, truth = simulate(rng, n_series, length, seasons)
    panel = Panel.of_values(recorded.ravel(), np.full(n_series, length))
    usual = draw_origins(panel, n_origins, rng)
    rare = _origins_after_jumps(recorded, int(_RARE_SHARE * n_origins), rng)
    return panel, truth.ravel(), np.append(usual, rare)


def simulated_examples(
    rng: np.random.Generator, seasons: list[int], length: int, horizon: int, n_origins: int
) -> Examples:
    """Forecasts that read the values as they were recorded, with the true values as targets."""
    panel, truth, origins = _simulated(rng, seasons, length, n_origins)
    asked = Asked.from_origins(panel, origins, horizon, _N_STEPS, rng)
    return Examples(panel, asked, truth[asked.cells(panel)])


def _draw_size(rng: np.random.Generator, low: float, high: float) -> int:
    return round(np.exp(rng.uniform(np.log(low), np.log(high))))


def _draw_seasons(rng: np.random.Generator) -> list[int]:
    choice = rng.integers(len(_USUAL_SEASONS) + 1)
    if choice < len(_USUAL_SEASONS):
        return _USUAL_SEASONS[choice]
    main = _draw_size(rng, 2, 150)
    return [main, main * _draw_size(rng, 2, 10)][: rng.integers(1, 3)]


def _draw_task(rng: np.random.Generator) -> tuple[list[int], int, int]:
    """The seasons, the length of the series and the horizon."""
    seasons = _draw_seasons(rng)
    main = seasons[0]
    horizon = _draw_size(rng, max(main / 2, 4), max(3 * main, 24))
    longest = 1.2 * longest_window(seasons) if main not in (1, 4, 12) else 130 * main**0.4
    length = horizon + _draw_size(rng, max(1.5 * main, 12), longest)
    if rng.random() < _YOUNG_SHARE:
        horizon = min(horizon, _draw_size(rng, 4, max(main, 6)))
        length = horizon // 2 + _draw_size(rng, max(main, 4), max(1.5 * main, 8))
    return seasons, length, horizon


def _draw_steps(seed: int) -> Rows:
    rng = np.random.default_rng(seed)
    seasons, length, horizon = _draw_task(rng)
    return simulated_examples(rng, seasons, length, horizon, _N_ORIGINS).rows(seasons, 1.0, rng, 1)


def _draw_sums(seed: int) -> Rows:
    rng = np.random.default_rng(seed)
    seasons, length, horizon = _draw_task(rng)
    panel, truth, origins = _simulated(rng, seasons, length, affordable(_N_ORIGINS, horizon))
    examples = Examples.of_sums(panel, truth, origins, horizon)
    return examples.sum_rows(pretrained_weights(), seasons, 1.0, rng, 1)


def _random_weights(rng: np.random.Generator) -> Array:
    """The last layer starts small, so that all the candidates count alike."""
    layers = [
        rng.normal(0, size / np.sqrt(depth), depth * width)
        for size, depth, width in zip((1, 1.4, 0.1), WIDTHS, WIDTHS[1:], strict=False)
    ]
    return np.concatenate(layers).astype(np.float32)


def pretrain(draw: Callable[[int], Rows], n_stages: int, n_panels: int, n_threads: int) -> Array:
    """The weights, from a random start."""
    rng = np.random.default_rng(0)
    weights = _random_weights(rng)
    for stage, rates in enumerate(pairwise(np.linspace(_RATE, 0, n_stages + 1))):
        seeds = range(stage * n_panels, (stage + 1) * n_panels)
        rows = network.join_rows(threads.each(lambda seed, _: draw(seed), seeds, n_threads))
        order = np.concatenate([rng.permutation(len(rows.inputs)) for _ in range(_N_PASSES)])
        weights = network.train(weights, rows, order, rates, n_threads)
    return weights


if __name__ == "__main__":
    np.save(_OF_STEPS, pretrain(_draw_steps, _N_STAGES, _N_PANELS, threads.count(None)))
    np.save(_OF_SUMS, pretrain(_draw_sums, _N_SUM_STAGES, _N_PANELS, threads.count(None)))
