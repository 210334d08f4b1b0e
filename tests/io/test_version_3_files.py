"""The files of version 3 are never written again: a new version adds a folder of its own."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastml

FOLDER = Path(__file__).parents[1] / "models" / "v3"


def outputs(name, model):
    """All that a model says about the rows, as flat lists."""
    rows = pd.read_parquet(FOLDER / "rows.parquet")
    if name == "forecaster":
        forecasts = model.predict(rows[rows.day < "2024-04-01"], rows, level=0.8)
        found = {column: forecasts[column] for column in ("prediction", "lower", "upper")}
    else:
        X = rows.b.to_numpy().reshape(-1, 2, 20) if name.startswith("series") else rows[::13]
        method = getattr(model, "predict_proba", model.predict)
        found = {"predictions": np.hstack(method(X)), "explain": model.explain(X[:1]).values}
        if name.endswith("intervals"):
            found["intervals"] = model.predict_interval(X, 0.8)
        if hasattr(model, "summary"):
            found["errors"] = model.summary(robust=True).standard_errors
    return {key: np.ravel(values).tolist() for key, values in found.items()}


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.fastml")), ids=lambda file: file.stem)
def test_they_still_open(file, tmp_path):
    """Some features pass through float32, whose last bit may differ between processors."""
    saved = json.loads(file.with_suffix(".json").read_text())
    fastml.load(file).save(tmp_path / "model")
    for model in fastml.load(file), fastml.load(tmp_path / "model"):
        found = outputs(file.stem, model)
        assert found.keys() == saved.keys()
        for key, expected in saved.items():
            np.testing.assert_allclose(found[key], expected, rtol=1e-6, atol=1e-9)
