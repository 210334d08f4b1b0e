"""A call that overlaps a fit answers as the old model or as the new one."""

import numpy as np
import pandas as pd
import pytest

import fastml
from fastml._base import predictor as base

OLD = pd.DataFrame({"a": np.arange(100.0), "b": np.arange(100.0) % 7})
NEW = pd.DataFrame({"c": np.arange(100.0) % 3, "b": OLD.a, "a": OLD.b})
METHODS = "predict", "predict_proba", "decision_function", "apply", "predict_interval", "explain"
KINDS = [kind + "Classifier" for kind in ("Tree", "Forest", "Boosting")] + ["LinearRegressor"]
CALLS = [(kind, name) for kind in KINDS for name in METHODS if hasattr(getattr(fastml, kind), name)]


@pytest.mark.parametrize(("kind", "method"), CALLS)
def test_a_fit_that_ends_while_the_rows_are_read(kind, method, monkeypatch):
    """The fit runs at the worst moment, in place of a race that a test would mostly win."""
    model = getattr(fastml, kind)().fit(OLD, OLD.a // 50)
    read_like = base.read_like

    def answer():
        result = getattr(model, method)(OLD)
        return np.asarray(getattr(result, "values", result))

    def read_and_refit(*arguments):
        model.fit(NEW, NEW.c + 5)
        return read_like(*arguments)

    expected = answer()
    monkeypatch.setattr(base, "read_like", read_and_refit)
    assert np.array_equal(answer(), expected)
    assert model.n_features_in_ == 3
