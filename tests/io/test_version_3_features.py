"""The features of forecasters in files of version 3, against an oracle that sees no future."""

import numpy as np
import pytest
import version_3_features

from fastml._forecast.features import Asked
from fastml._forecast.panel import Panel
from fastml._migration.features import Features

pytestmark = pytest.mark.kernels


def random_panel(rng):
    lengths = rng.integers(1, 70, rng.integers(1, 5))
    starts = np.append(0, np.cumsum(lengths))
    values = rng.normal(rng.choice([0, 50]), 3, starts[-1]) * 10.0 ** rng.integers(-8, 8)
    if rng.random() < 0.3:
        values = np.abs(values) * (rng.random(starts[-1]) < 0.4)
    values *= np.where(rng.random(starts[-1]) < rng.choice([0, 0.04]), 300, 1)
    is_missing = rng.random(starts[-1]) < rng.choice([0, 0.2])
    is_missing[starts[:-1]] = False
    values[is_missing] = np.nan
    known = rng.choice([0, 1, 2.5, np.nan], (starts[-1], rng.integers(3)))
    return Panel(values, known, np.zeros(starts[-1]), starts, rng.integers(-99, 99, len(lengths)))


def test_features_equal_the_oracles(case):
    rng = np.random.default_rng(case)
    panel = random_panel(rng)
    seasons = [int(rng.choice([1, 2, 4, 7, 12])), *rng.integers(2, 30, rng.integers(3)).tolist()]
    series = np.sort(rng.integers(len(panel.lengths), size=8))
    asked = Asked(series, panel.lengths[series] - 1, rng.integers(1, 20, 8))
    ahead = rng.choice([0, 1, np.nan], (8, panel.known.shape[1]))
    features = Features(panel, seasons, asked, ahead, 2)
    for row, index in enumerate(series):
        past = slice(panel.starts[index], panel.starts[index] + asked.origins[row] + 1)
        given = panel.values[past], panel.known[past], ahead[row], asked.steps[row]
        values, base, scale = version_3_features.row(*given, seasons, panel.first_periods[index])
        np.testing.assert_allclose(features.values[row, :-1], values, rtol=1e-4, atol=1e-5)
        assert (features.bases[row], features.scales[row]) == pytest.approx((base, scale))
