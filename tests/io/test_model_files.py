import json
import os
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import mixed
import numpy as np
import pandas as pd
import pytest
import zoo
from damage import damage_an_array, damage_the_document, rewrite, table_of
from fastml.kernels.splits.records import NODE

import fastml

V2 = Path(__file__).parents[1] / "models" / "v2"
EACH = pytest.mark.parametrize("name", zoo.NAMES)


@pytest.fixture
def path(tmp_path):
    zoo.fitted("TreeClassifier").save(tmp_path / "model")
    return tmp_path / "model"


@EACH
def test_a_loaded_model_is_the_same(name, path):
    model, X = zoo.fitted(name), zoo.rows(name, 1, 500)
    model.save(path)
    loaded = fastml.load(path)
    assert zoo.outputs(loaded, X) == zoo.outputs(model, X)
    assert loaded.get_params() == model.get_params()
    assert vars(loaded).keys() == vars(model).keys() - {"_tallies", "_factors"}  # only for fitting
    assert getattr(loaded, "test_importances_", None) == getattr(model, "test_importances_", None)


@EACH
def test_version_1_files_still_open(name, path):
    """These files are never written again: a new version adds a folder of its own."""
    folder = Path(__file__).parents[1] / "models" / "v1"
    saved = json.loads((folder / f"{name}.json").read_text())
    rows = pd.DataFrame(saved.pop("rows"))
    model = fastml.load(folder / f"{name}.fastml")
    model.save(path)
    for opened in model, fastml.load(path):
        found = zoo.outputs(opened, rows)
        for method, expected in saved.items():
            zoo.assert_close(found[method], expected)


@pytest.mark.parametrize("file", sorted(V2.glob("*.fastml")), ids=lambda file: file.stem)
def test_version_2_files_still_open(file, path):
    """Nor are these."""
    rows = pd.read_parquet(V2 / "rows.parquet")
    rows = rows.replace([np.inf, -np.inf], 0) if file.stem == "linear" else rows
    saved = json.loads(file.with_suffix(".json").read_text())
    fastml.load(file).save(path)
    for model in fastml.load(file), fastml.load(path):
        found = zoo.outputs(model, rows) | {"explain": model.explain(rows[:2], "test").values}
        if file.stem == "linear":
            found["summary"] = model.summary(robust=True).standard_errors
        assert found.keys() == saved.keys()
        for method, expected in saved.items():
            zoo.assert_close(found[method], expected)


@pytest.mark.parametrize("name", ["TreeRegressor", "BoostingRegressor"])
def test_version_1_dates_and_money_stay_categories(name):
    folder = Path(__file__).parents[1] / "models" / "v1-text"
    rows = pd.read_csv(folder / "rows.csv", float_precision="round_trip")
    model = fastml.load(folder / f"{name}.fastml")
    assert model._schema.types()["categories"] == ["day", "cost"]
    assert model.predict(rows).tolist() == rows[name].tolist()


@pytest.mark.parametrize("name", ["ForestClassifier", "BoostingRegressor"])
def test_version_1_gains_survive(name):
    file = Path(__file__).parents[1] / "models" / "v1" / f"{name}.fastml"
    with zipfile.ZipFile(file) as archive:
        gains = np.frombuffer(archive.read("gains"))
    trees = fastml.load(file)._trees
    np.testing.assert_allclose(trees.gains(trees.splits), gains[trees.splits], atol=1e-12)


@pytest.mark.parametrize("name", zoo.NAMES[1:])
@pytest.mark.parametrize("weights", [np.full(200, 0.25), np.linspace(0.1, 3, 200)])
def test_every_node_has_its_rows_and_weight(name, weights):
    X = np.random.default_rng(0).random((200, 1))
    settings = {"bootstrap": False} if name.startswith("Forest") else {}
    trees = getattr(fastml, name)(**settings).fit(X, X[:, 0] > 0.3, weights)._trees
    left = X[:, 0] <= trees.nodes["threshold"][0]
    assert trees.sizes[:3].tolist() == [200, left.sum(), 200 - left.sum()]
    np.testing.assert_allclose(trees.weights[:3], [weights.sum(), weights @ left, weights @ ~left])
    assert (trees.weights > 0).all()


def test_loaded_models_grow_on(path):
    X, y = np.arange(3000)[:, None], np.arange(3000) % 2 == 0
    settings = {"class_weight": {True: 2}, "groups": (), "windows": [range(1)]}
    fastml.TreeClassifier(max_depth=np.int8(2), **settings).fit(X, y).save(path)
    fastml.load(path).add_depth(3000, X=X, y=y).save(path)
    assert fastml.load(path).rules() == fastml.TreeClassifier(**settings).fit(X, y).rules()
    fastml.BoostingClassifier(2, warm_start=True).fit(X, y).save(path)
    grown = fastml.load(path).set_params(n_estimators=4).fit(X, y)
    assert zoo.outputs(grown, X) == zoo.outputs(fastml.BoostingClassifier(4).fit(X, y), X)


@pytest.mark.kernels
@pytest.mark.filterwarnings("ignore")
@EACH
def test_damage_gives_an_error_or_a_model_that_works(name, path):
    rng, X, outcomes = np.random.default_rng(len(name)), zoo.rows(name, 1, 30), set()
    source = Path(__file__).parents[1] / "models" / "v1" / f"{name}.fastml"
    whole, expected = source.read_bytes(), zoo.outputs(fastml.load(source), X)
    for attempt in range(100):
        data, place = bytearray(whole), rng.integers(len(whole))
        if attempt % 5 == 0:
            data[place] ^= 1 << rng.integers(8)
        path.write_bytes(data[:place] if attempt % 5 == 1 else data)
        if attempt % 5 > 1:
            rewrite(
                path, partial(damage_the_document if attempt % 5 == 2 else damage_an_array, rng)
            )
        try:
            model = fastml.load(path)
        except ValueError:
            outcomes.add("refused")
            continue
        outcomes.add("opened")
        if attempt % 5 == 0:
            assert zoo.outputs(model, X) == expected
        model.set_params(n_jobs=None)
        assert len(model.predict(X.to_numpy())) == len(X)
        if name != "LinearRegressor":
            assert len(model.feature_importances_) == X.shape[1]
            assert all(model.test_importances_)
        if name.startswith("Tree"):
            assert model.rules().count("predict") == model.get_n_leaves()
    assert outcomes == {"refused", "opened"}


@pytest.mark.kernels
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", mixed.MODELS)
def test_an_edited_version_2_file_is_refused_or_works(name, path, request):
    rng = np.random.default_rng([len(name), request.config.getoption("--first-case")])
    X = pd.read_parquet(V2 / "rows.parquet")[:20].replace([np.inf, -np.inf], 0)
    outcomes = set()
    for attempt in range(request.config.getoption("--cases")):
        path.write_bytes((V2 / f"{name}.fastml").read_bytes())
        rewrite(path, partial(damage_an_array if attempt % 2 else damage_the_document, rng))
        try:
            model = fastml.load(path).set_params(n_jobs=None, date_format=None)
        except ValueError:
            outcomes.add("refused")
            continue
        if table_of(model) != table_of(fastml.load(V2 / f"{name}.fastml")):
            continue  # it is a sound model of another table
        outcomes.add("worked")
        assert len(model.predict(X)) == len(X)
        assert len(model.explain(X[:1], by="test").values) == 1
        if name != "auto":  # whose text is long
            assert model.to_sql().startswith("WITH")
            assert str(model.summary() if name == "linear" else model.nodes())
    assert outcomes == {"refused", "worked"}


@pytest.mark.parametrize(("node", "left"), [(0, 10**6), (0, -2), (3, 1), (1, 5)])
def test_wild_children_and_cycles_are_refused(path, node, left):
    rewrite(path, lambda members: np.frombuffer(members["nodes"], NODE)["left"].put(node, left))
    with pytest.raises(ValueError, match="children are not valid"):
        fastml.load(path)


def test_newer_and_huge_files_are_refused(path):
    with pytest.raises(ValueError, match="raise max_bytes="):
        fastml.load(path, max_bytes=1000)
    rewrite(
        path, lambda members: members.update({"model.json": b'{"format": "fastml", "version": 99}'})
    )
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        fastml.load(path)


@pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
@pytest.mark.parametrize(
    ("mishap", "sign"),
    [
        ("os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)", "-9"),
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))", "OSError"),
    ],
)
def test_a_killed_or_full_save_leaves_the_old_file(path, mishap, sign):
    before = path.read_bytes()
    script = (
        f"import os, resource, signal, fastml; new = fastml.load('model').truncate(4); {mishap}"
    )
    command = [sys.executable, "-c", f"{script}; new.save('model')"]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, text=True)
    assert sign in f"{done.returncode} {done.stderr}"
    assert path.read_bytes() == before


def test_a_small_file_that_claims_a_huge_table_is_refused(path):
    X = np.random.default_rng(0).random((50, 2))
    fastml.BoostingRegressor(1, offset=0).fit(X, X[:, 1]).save(path)

    def widen(members):
        document = json.loads(members["model.json"]) | {"n_columns": 200_000_000}
        members["model.json"] = json.dumps(document).encode()

    rewrite(path, widen)
    with pytest.raises(ValueError, match="200,000,000 columns, and the limit is 33,554,432"):
        fastml.load(path)
