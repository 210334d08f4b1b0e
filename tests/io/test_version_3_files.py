"""The files of version 3 are never written again: a new version adds a folder of its own."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from damage import damage_an_array, damage_the_document, rewrite, table_of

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


def inferences(model):
    return [equation.inference for equation in model._equations]


@pytest.mark.kernels
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("is_saved_again", [False, True])
@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.fastml")), ids=lambda file: file.stem)
def test_a_damaged_file_is_refused_or_works(file, is_saved_again, tmp_path, request):
    rng = np.random.default_rng([len(file.stem), request.config.getoption("--first-case")])
    path, sound = tmp_path / "model", fastml.load(file)
    sound.save(path)
    whole = (path if is_saved_again else file).read_bytes()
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
            if name == "linear-intervals" and any(each.obstacle for each in inferences(model)):
                name = "linear"  # whose edited coefficients rightly have no intervals
            assert outputs(name, model.set_params(**sound.get_params()))
            outcomes.add("worked")
    assert outcomes == {"refused", "worked"}
