"""Adapts the pretrained network to the user's series, the more so the more they have to teach."""

import numpy as np

from fastml._core.types import Array
from fastml._forecast import network
from fastml._forecast.features import Asked, draw_origins, longest_window, make_features
from fastml._forecast.panel import Panel
from fastml._forecast.pretraining import pretrained_weights, simulated_rows
from fastml.kernels.forecast.records import Rows

_MOST_ROWS = 80_000
_MOST_WORK = 8_000_000  # the cells that all the windows hold together
_FEWEST_STEPS = 5  # from each origin
_N_PASSES = 3
_RATE = 2e-3
_HALF_RATE_ROWS = 7000  # so few rows are learnt from at half that rate
# Simulated rows are mixed in, or the network would forget what the user's history does not show.
_SIMULATED_SHARE = 0.15
_FEWEST_SIMULATED = 8192
_SIMULATED_ORIGINS = 1500


def _real_rows(
    panel: Panel,
    seasons: list[int],
    usual_size: float,
    horizon: int,
    n_origins: int,
    rng: np.random.Generator,
    n_threads: int,
) -> Rows:
    """Long windows allow fewer origins, which then have more steps each."""
    n_origins = min(n_origins, _MOST_ROWS // min(_FEWEST_STEPS, horizon))
    n_steps = _MOST_ROWS // n_origins
    origins = draw_origins(panel, min(n_origins, 2 * len(panel.values)), rng)
    asked = Asked.from_origins(panel, origins, horizon, n_steps, rng)
    features = make_features(panel, seasons, usual_size, asked, n_threads)
    return network.as_rows(features, panel.values[asked.cells(panel)], rng)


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
    real = _real_rows(panel, seasons, usual_size, horizon, n_origins, rng, n_threads)
    n_real = len(real.targets)
    if not n_real:
        return pretrained_weights()
    shown = [season for season in seasons if season <= window] or [1]
    n_origins = min(n_origins // 4 + 1, _SIMULATED_ORIGINS)
    simulated = simulated_rows(
        rng, shown, window + min(horizon, window), horizon, n_origins, n_threads
    )
    n_simulated = int(_SIMULATED_SHARE * _N_PASSES * n_real) + _FEWEST_SIMULATED
    real_order = np.tile(np.arange(n_real), _N_PASSES)
    simulated_order = n_real + np.resize(np.arange(len(simulated.targets)), n_simulated)
    order = rng.permutation(np.append(real_order, simulated_order))
    rate = _RATE * n_real / (n_real + _HALF_RATE_ROWS)
    rows = network.join_rows([real, simulated])
    return network.train(pretrained_weights(), rows, order, (rate, 0.0), n_threads)
