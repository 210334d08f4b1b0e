"""Least squares from sums of products, against NumPy's."""

import numpy as np
import pytest

from fastml._linear import summary

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("width", [1, 6, 7, 15, 31])
@pytest.mark.parametrize(("closeness", "uses_sums"), [(1, True), (1e-6, False)])
def test_the_sums_serve_only_a_well_conditioned_table(width, closeness, uses_sums, monkeypatch):
    rng = np.random.default_rng(width)
    table = rng.normal(size=(12_001, width + 1))
    table[:, -1] = table[:, 0] + closeness * table[:, -1]
    table = (table + 100) * 10.0 ** rng.integers(-9, 9, width + 1)
    weights = rng.integers(0, 4, len(table)).astype(float)
    monkeypatch.setattr(summary, "_SHARE", 10_000)
    if uses_sums:
        monkeypatch.setattr(summary, "_by_reflections", None)
    found = summary.summarise(table[:, :-1].copy(), table[:, -1].copy(), weights, 2)
    means = np.average(table, axis=0, weights=weights)
    expected = np.linalg.qr((table - means) * np.sqrt(weights)[:, None], mode="r")
    np.testing.assert_allclose(found.means, means, rtol=1e-12)
    np.testing.assert_allclose(np.abs(np.diag(found.factor)), np.abs(np.diag(expected)), rtol=1e-7)
    norms = np.linalg.norm(expected, axis=0)
    np.testing.assert_allclose(np.abs(found.factor) / norms, np.abs(expected) / norms, atol=1e-8)
