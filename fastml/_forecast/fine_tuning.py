"""Adapts the pretrained networks to the user's series, the more so the more they have to teach."""

from dataclasses import replace

import numpy as np

from fastml._core.types import Array
from fastml._forecast import network
from fastml._forecast.effects import Adjusted
from fastml._forecast.examples import Examples, affordable
from fastml._forecast.features import Asked, draw_origins, longest_window
from fastml._forecast.panel import Panel
from fastml._forecast.pretraining import (
    pretrained_sum_weights,
    pretrained_weights,
    simulated_examples,
)
from fastml.kernels.forecast.seasons import SMALLEST_FACTOR

_MOST_ROWS = 160_000
_MOST_WORK = 9_000_000  # the cells that all the windows hold together
_ROWS_PER_CELL = 3  # with more, the network learns the history by heart, and bands are too narrow
_FEWEST_STEPS = 5  # from each origin
_N_PASSES = 2
_RATE = 2.5e-3
_HALF_RATE_ROWS = 20_000  # so few rows are learnt from at half that rate
# Simulated rows are mixed in, or the network would forget what the user's history does not show.
_SIMULATED_SHARE = 0.3
_FEWEST_SIMULATED = 8192
_SIMULATED_ORIGINS = 3000  # and one for each hundred real rows
_MOST_SUM_ORIGINS = 6000
_SUM_RATE = 1e-3
_HALF_RATE_SUMS = 1500  # so many sums with no step in common are learnt from at half that rate


def _real_examples(
    panel: Panel, horizon: int, n_origins: int, rng: np.random.Generator
) -> Examples:
    """Long windows allow fewer origins, which then have more steps each."""
    n_rows = min(_MOST_ROWS, int(_ROWS_PER_CELL * len(panel.values)))
    n_origins = min(n_origins, n_rows // min(_FEWEST_STEPS, horizon) + 1)
    origins = draw_origins(panel, n_origins, rng)
    asked = Asked.from_origins(panel, origins, horizon, -(-n_rows // n_origins), rng)
    return Examples(panel, asked, panel.values[asked.cells(panel)])


def fine_tune(
    panel: Panel,
    seasons: list[int],
    usual_size: float,
    horizon: int,
    rng: np.random.Generator,
    n_threads: int,
) -> Array:
    """The network's weights."""
    window = min(int(panel.lengths.max()), longest_window(seasons))
    n_origins = max(_MOST_WORK // window, 1)
    real = _real_examples(panel, horizon, n_origins, rng)
    n_real = len(real.targets)
    if not n_real:
        return pretrained_weights()
    shown = [season for season in seasons if season <= window] or [1]
    n_origins = min(n_origins // 5 + 1, _SIMULATED_ORIGINS + n_real // 100)
    simulated = simulated_examples(rng, shown, window + min(horizon, window), horizon, n_origins)
    n_simulated = int(_SIMULATED_SHARE * _N_PASSES * n_real) + _FEWEST_SIMULATED
    real_order = np.tile(np.arange(n_real), _N_PASSES)
    simulated_order = n_real + np.resize(np.arange(len(simulated.targets)), n_simulated)
    order = rng.permutation(np.append(real_order, simulated_order))
    rate = _RATE * n_real / (n_real + _HALF_RATE_ROWS)
    rows = real.followed_by(simulated.times(usual_size)).rows(seasons, usual_size, rng, n_threads)
    return network.train(pretrained_weights(), rows, order, (rate, 0.0), n_threads)


def fine_tune_sums(
    adjusted: Adjusted,
    seasons: list[int],
    usual_size: float,
    horizon: int,
    weights: Array,
    rng: np.random.Generator,
    n_threads: int,
) -> Array:
    """The weights of the network of sums, given those of the other."""
    panel, is_open = adjusted.panel, adjusted.open_shares > SMALLEST_FACTOR
    window = min(int(panel.lengths.max()), longest_window(seasons))
    n_apart = len(panel.values) // horizon
    n_origins = min(affordable(min(_MOST_SUM_ORIGINS, _MOST_WORK // window), horizon), 2 * n_apart)
    truth, origins = np.where(is_open, panel.values, 0), draw_origins(panel, n_origins, rng)
    examples = replace(Examples.of_sums(panel, truth, origins, horizon), is_open=is_open)
    if horizon == 1 or len(examples.targets) < network.ROWS_IN_ROUND // _N_PASSES:
        return pretrained_sum_weights()
    rows = examples.sum_rows(weights, seasons, usual_size, rng, n_threads)
    order = np.concatenate([rng.permutation(len(rows.inputs)) for _ in range(_N_PASSES)])
    rate = _SUM_RATE * n_apart / (n_apart + _HALF_RATE_SUMS)
    return network.train(pretrained_sum_weights(), rows, order, (rate, 0.0), n_threads)
