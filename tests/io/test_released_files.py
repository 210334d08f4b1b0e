"""The files of versions 3 and 4 are never written again: a new version adds a folder of its own."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from damage import damage_an_array, damage_the_document, rewrite, table_of

import fastml

FILES = sorted(Path(__file__).parents[1].glob("models/v[34]/*.fastml"))
EVERY_FILE = pytest.mark.parametrize(
    "file", FILES, ids=lambda file: f"{file.parent.name}-{file.stem}"
)


def forecasts(model, rows, is_version_4):
    history = rows[rows.day < "2024-04-01"]
    found = model.predict(history, rows, level=0.8)[["prediction", "lower", "upper"]].to_dict(
        "list"
    )
    if is_version_4:
        found["sums"] = model.predict(history, rows, quantiles=[0.9], cumulative=True)["0.9"]
        found["explain"] = model.explain(history, rows).select_dtypes(float)
    return found


def predictions(name, model, rows, is_version_4):
    X = rows.b.to_numpy().reshape(-1, 2, 20) if name.startswith("series") else rows[::13]
    method = getattr(model, "predict_proba", model.predict)
    found = {"predictions": np.hstack(method(X)), "explain": model.explain(X[:1]).values}
    if name.endswith("intervals"):
        found["intervals"] = model.predict_interval(X, 0.8)
    if hasattr(model, "summary"):
        found["errors"] = model.summary(robust=True).standard_errors
    if name.endswith("threshold"):
        found["flags"] = model.predict(X) == model.positive_class_
    if name.startswith("scorecard"):
        found["points"] = model.points(X)
    if is_version_4 and hasattr(model, "drift") and not name.startswith("series"):
        found["drift"] = model.drift(X)["psi"].to_numpy()
    return found


def outputs(file, name, model):
    """All that a model says about the rows beside its file, as flat lists."""
    rows, is_version_4 = pd.read_parquet(file.with_name("rows.parquet")), file.parent.name == "v4"
    if name.startswith("forecaster"):
        found = forecasts(model, rows, is_version_4)
    else:
        found = predictions(name, model, rows, is_version_4)
    return {key: np.ravel(values).tolist() for key, values in found.items()}


@EVERY_FILE
def test_they_still_open(file, tmp_path):
    """Some features pass through float32, whose last bit may differ between processors."""
    saved = json.loads(file.with_suffix(".json").read_text())
    fastml.load(file).save(tmp_path / "model")
    for model in fastml.load(file), fastml.load(tmp_path / "model"):
        found = outputs(file, file.stem, model)
        assert found.keys() == saved.keys()
        for key, expected in saved.items():
            np.testing.assert_allclose(found[key], expected, rtol=1e-6, atol=1e-9)


def inferences(model):
    return [equation.inference for equation in model._equations]


@pytest.mark.kernels
@pytest.mark.filterwarnings("ignore")
@EVERY_FILE
def test_a_damaged_file_is_refused_or_works(file, tmp_path, request):
    rng = np.random.default_rng([len(file.stem), request.config.getoption("--first-case")])
    path, sound = tmp_path / "model", fastml.load(file)
    whole = file.read_bytes()
    outcomes = set()
    for attempt in range(request.config.getoption("--cases") // 2):
        path.write_bytes(whole)
        rewrite(path, partial(damage_an_array if attempt % 2 else damage_the_document, rng))
        try:
            model = fastml.load(path)
        except ValueError:
            outcomes.add("refused")
            continue
        if table_of(model) == table_of(sound):
            name = file.stem
            if name.startswith("linear") and any(each.obstacle for each in inferences(model)):
                name = "linear"  # whose edited coefficients rightly have no intervals
            assert outputs(file, name, model.set_params(**sound.get_params()))
            outcomes.add("worked")
    assert outcomes == {"refused", "worked"}
