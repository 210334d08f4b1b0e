"""What a model file says of a model of series."""

import numpy as np

from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._series.bank import Slider
from fastml._series.inputs import MAX_LENGTH, Units
from fastml._series.ridge import Ridge
from fastml.kernels.series.records import DEPTH, FIRST_SIGNAL, Bank

_BY_TEST = "signals", "lags", "other_signals", "other_lags"


def add_series(slider: Slider, ridge: Ridge, saved: Saved) -> None:
    """The trees, and the linear model of their leaves."""
    bank = slider.bank
    saved.numbers |= {"n_widths": bank.n_widths, "reach": bank.reach}
    saved.vectors |= {name: getattr(bank, name).ravel() for name in (*_BY_TEST, "margins")}
    saved.vectors |= {
        "thresholds": bank.thresholds.ravel(),
        "centres": slider.units.centres,
        "spreads": slider.units.spreads,
        "means": ridge.means,
        "leaf_weights": ridge.weights.ravel(),
        "intercepts": ridge.intercepts,
    }


def _read_slider(saved: Saved) -> Slider:
    margins = saved.vectors["margins"]
    n_channels = len(saved.vectors["centres"])
    units = Units(saved.vector("centres", n_channels), saved.vector("spreads", n_channels))
    n_widths, reach = saved.number("n_widths", int), saved.number("reach", int)
    require(0 <= reach <= MAX_LENGTH and 0 < n_widths <= max(reach.bit_length(), 1), "numbers")
    require(n_channels and len(margins) and (units.spreads > 0).all(), "channels")
    require((margins >= 0) & (margins <= reach), "margins")
    tests = {name: saved.vector(name, len(margins) * DEPTH).reshape(-1, DEPTH) for name in _BY_TEST}
    for side in "", "other_":
        signals, lags = tests[f"{side}signals"], tests[f"{side}lags"]
        require((signals >= 0) & (signals < FIRST_SIGNAL + 2 * n_channels * n_widths), "signals")
        require((lags >= -reach) & (lags <= reach), "lags")
    thresholds = saved.vector("thresholds", len(margins) * DEPTH).reshape(-1, DEPTH)
    require(np.abs(thresholds) <= np.finfo(np.float32).max, "thresholds")
    sizes = {"n_widths": n_widths, "reach": reach}
    return Slider(
        units, Bank(**tests, thresholds=thresholds.astype(np.float32), margins=margins, **sizes)
    )


def read_series_model(saved: Saved, n_outputs: int) -> tuple[Slider, Ridge]:
    """The inverse of `add_series`, for a file that may hold anything."""
    slider = _read_slider(saved)
    weights = saved.vector("leaf_weights", slider.n_features * n_outputs).reshape(-1, n_outputs)
    means = saved.vector("means", slider.n_features)
    return slider, Ridge(means, weights, saved.vector("intercepts", n_outputs))
