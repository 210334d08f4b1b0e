"""A category that training did not have is scored as the rare ones are, and never as a blank."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from engines import in_duckdb, in_sqlite

import fastml

MODELS = {
    "Tree": {"min_samples_leaf": 20},
    "Forest": {"n_estimators": 10, "min_samples_leaf": 5},
    "Boosting": {},
    "Auto": {"groups": None},
    "Linear": {},
}


def jobs(n_rare, blank_share):
    """Three common jobs earn 40, the rare ones 60, and no job earns 10."""
    rng = np.random.default_rng(0)
    codes = np.r_[rng.integers(3, size=1000), 3 + np.arange(300) % n_rare]
    n_blanks = int(len(codes) * blank_share / (1 - blank_share))
    y = np.r_[np.where(codes < 3, 40, 60), np.full(n_blanks, 10)]
    return np.r_[codes, np.full(n_blanks, np.nan)], y + rng.normal(size=len(y))


@pytest.mark.parametrize("as_text", [True, False])
@pytest.mark.parametrize(("n_rare", "blank_share"), [(3, 0.02), (6, 0.7), (300, 0.1)])
@pytest.mark.parametrize("family", MODELS)
def test_in_every_model_and_export(family, n_rare, blank_share, as_text, tmp_path):
    def table(codes):
        words = [None if np.isnan(code) else f"job{code:.0f}" for code in codes]
        return pd.DataFrame({"job": words if as_text else codes})

    codes, y = jobs(n_rare, blank_share)
    settings = MODELS[family] | ({} if family == "Linear" else {"random_state": 0})
    model = getattr(fastml, family + "Regressor")(categorical_features=["job"], **settings)
    model.fit(table(codes), y).save(tmp_path / "model")
    X = table([1, 9999, np.nan])
    predictions = fastml.load(tmp_path / "model").predict(X)
    np.testing.assert_allclose(predictions, [40, 60, 10], atol=5)
    for run in in_sqlite, in_duckdb:
        np.testing.assert_allclose(np.ravel(run(X, model.to_sql())), predictions)
    model.to_onnx(tmp_path / "onnx")
    inputs = {"job": X.job.fillna("").to_numpy(object)} if as_text else {"X": X.to_numpy()}
    found = onnxruntime.InferenceSession(tmp_path / "onnx").run(None, inputs)[0]
    np.testing.assert_allclose(found, predictions)


def test_rules_name_the_blank_and_the_shorter_side_in_plain_text():
    job = np.array([*"abcdefgh", ""] * 20)
    for y in np.isin(job, ["h", ""]), ~np.isin(job, ["h", ""]):
        rules = fastml.TreeClassifier(max_depth=1).fit({"job": job}, y).rules()
        assert rules.startswith(f"if job in {{missing, 'h'}}:\n  predict {y[-1]}")
