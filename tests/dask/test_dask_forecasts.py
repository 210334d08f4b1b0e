"""Forecasts on Dask are those of one machine."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from panels import hide_last, long_table

import fastml
from fastml.dask import _forecasts


def tables(n_series=12):
    rng = np.random.default_rng(0)
    promo = rng.random((n_series, 80)) < 0.2
    table = long_table(rng.poisson(2 * (1 + promo)), promo=promo)
    past, future = hide_last(table.assign(item="item " + table.item.astype(str)), 7)
    past = past[(past.y > 0) & ((past.item != "item 3") | (past.ds < "2024-02-10"))]
    return past.sample(frac=1, random_state=0), future


@pytest.mark.parametrize(
    "settings", [{"absent": "zero", "known": "promo"}, {"every": "1w"}, {"absent": "unknown"}]
)
@pytest.mark.parametrize("n_series", [2, 12])
def test_the_forecasts_are_the_same(settings, n_series):
    past, future = tables(n_series)
    future = future if "known" in settings else None
    local = fastml.Forecaster(7, series="item", random_state=0, **settings)
    expected = local.fit(past).predict(past, future, 0.8, cumulative=True)
    spread = dd.from_pandas(past, 5, sort=False)
    model = fastml.dask.fit(local, spread)
    found = fastml.dask.predict(model, spread, future=future, level=0.8, cumulative=True).compute()
    found, expected = (each.set_index(["item", "ds"]).sort_index() for each in (found, expected))
    pd.testing.assert_frame_equal(found, expected, check_index_type=False)


def test_a_large_table_is_fitted_on_whole_series(monkeypatch):
    past, _ = tables()
    monkeypatch.setattr(_forecasts, "MOST_CELLS", 200)
    model = fastml.dask.fit(
        fastml.Forecaster(7, series="item", every="1d"), dd.from_pandas(past, 3)
    )
    assert 2 <= len(model._fitted.checksums) <= 4


def test_what_needs_all_the_series_is_refused():
    past, future = tables()
    spread, model = dd.from_pandas(past, 3), fastml.Forecaster(7, series="item", every="1d")
    with pytest.raises(ValueError, match="new series are not available on Dask"):
        fastml.dask.predict(model.fit(past), spread, future=future.assign(item="new"))
    with pytest.raises(ValueError, match="hierarchy is not available on Dask"):
        fastml.dask.fit(model.set_params(hierarchy=True), spread)
