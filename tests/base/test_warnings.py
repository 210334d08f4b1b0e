"""Every warning points at the line that called fastml."""

import numpy as np
import pandas as pd
import pytest

import fastml

X = pd.DataFrame({"a": np.arange(60.0), "b": np.arange(60.0) * 2})
ODD = X.assign(a=["#N/A", *map(str, range(59))])
CALLS = {
    "idle setting": lambda: fastml.TreeRegressor(pair_split="ratio").fit(X, X.a),
    "odd cell in fit": lambda: fastml.BoostingRegressor(1).fit(ODD, X.a),
    "odd cell in score": lambda: fastml.ForestRegressor(1).fit(X, X.a).score(ODD, X.a),
    "collinear": lambda: fastml.LinearRegressor().fit(X, X.a),
    "descent": lambda: fastml.LinearRegressor(solver="gd", max_iter=1).fit(X.assign(b=X.a**2), X.a),
    "out of bag": lambda: fastml.ForestRegressor(1, oob_score=True).fit(X, X.a),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_warning_points_at_the_caller(name):
    with pytest.warns(Warning) as caught:
        CALLS[name]()
    line = CALLS[name].__code__.co_firstlineno
    assert {(each.filename, each.lineno) for each in caught} == {(__file__, line)}
