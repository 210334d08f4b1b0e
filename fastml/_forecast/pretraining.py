"""Trains the network on simulated series alone, which gives the weights that every fit starts from.

`python -m fastml._forecast.pretraining` writes them again. That is needed after any change to the
features, the network or the simulation. It takes some minutes, and 8 GB of memory.
"""

from functools import cache
from pathlib import Path

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml._forecast import network
from fastml._forecast.features import Asked, longest_window, make_features
from fastml._forecast.panel import Panel
from fastml._forecast.simulation import simulate
from fastml.kernels.forecast.network import WIDTHS
from fastml.kernels.forecast.records import Rows

_PATH = Path(__file__).with_name("weights.npy")
_USUAL_SEASONS = [1], [4], [12], [12], [7], [7, 364], [5, 260], [52], [24, 168], [48, 336]
_N_PANELS, _N_EPOCHS, _RATE = 1200, 6, 2e-3
_N_ORIGINS, _N_STEPS = 800, 5  # of each panel


@cache
def pretrained_weights() -> Array:
    """Those that come with the package."""
    return np.load(_PATH)


def simulated_rows(
    rng: np.random.Generator,
    seasons: list[int],
    length: int,
    horizon: int,
    n_origins: int,
    n_threads: int,
) -> Rows:
    """Forecasts that read the values as they were recorded, with the true values as targets."""
    n_series = int(np.clip(100 * n_origins // length, 1, max(n_origins // 2, 1)))
    recorded, truth = simulate(rng, n_series, length, seasons)
    panel = Panel.of_matrix(recorded)
    asked = Asked.draw(panel, horizon, n_origins, _N_STEPS, rng)
    features = make_features(panel, seasons, 1.0, asked, n_threads)
    return network.as_rows(features, truth.ravel()[asked.cells(panel)], rng)


def _draw_size(rng: np.random.Generator, low: float, high: float) -> int:
    return round(np.exp(rng.uniform(np.log(low), np.log(high))))


def _draw_seasons(rng: np.random.Generator) -> list[int]:
    choice = rng.integers(len(_USUAL_SEASONS) + 1)
    if choice < len(_USUAL_SEASONS):
        return _USUAL_SEASONS[choice]
    main = _draw_size(rng, 2, 150)
    return [main, main * _draw_size(rng, 2, 10)][: rng.integers(1, 3)]


def _draw_panel(seed: int) -> Rows:
    rng = np.random.default_rng(seed)
    seasons = _draw_seasons(rng)
    main = seasons[0]
    horizon = _draw_size(rng, max(main / 2, 4), max(3 * main, 24))
    longest = 1.2 * longest_window(seasons) if main not in (1, 4, 12) else 130 * main**0.4
    length = horizon + _draw_size(rng, max(1.5 * main, 12), longest)
    return simulated_rows(rng, seasons, length, horizon, _N_ORIGINS, 1)


def _random_weights(rng: np.random.Generator) -> Array:
    """The last layer starts small, so that all the candidates count alike."""
    layers = [
        rng.normal(0, size / np.sqrt(depth), depth * width)
        for size, depth, width in zip((1, 1.4, 0.1), WIDTHS, WIDTHS[1:], strict=False)
    ]
    return np.concatenate(layers).astype(np.float32)


def pretrain(n_panels: int, n_epochs: int, n_threads: int) -> Array:
    """The weights, from a random start."""
    panels = threads.each(lambda seed, _: _draw_panel(seed), range(n_panels), n_threads)
    rows = network.join_rows(panels)
    del panels
    rng = np.random.default_rng(0)
    order = np.concatenate([rng.permutation(len(rows.inputs)) for _ in range(n_epochs)])
    return network.train(_random_weights(rng), rows, order, _RATE, n_threads)


if __name__ == "__main__":
    np.save(_PATH, pretrain(_N_PANELS, _N_EPOCHS, threads.count(None)))
