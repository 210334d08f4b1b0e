import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import zoo
from onnx.reference import ReferenceEvaluator

import fastml


def agree(model, X, path, by_column=False):
    model.to_onnx(path)
    onnx.checker.check_model(path, full_check=True)
    inputs = {name: X[name].to_numpy() for name in X} if by_column else {"X": np.asarray(X, float)}
    found = onnxruntime.InferenceSession(path).run(None, inputs)
    with np.errstate(invalid="ignore"):
        few = ReferenceEvaluator(str(path)).run(None, {k: v[-60:] for k, v in inputs.items()})
    for theirs, slow, ours in zip(found, few, zoo.outputs(model, X).values(), strict=True):
        zoo.assert_close(theirs, ours)
        zoo.assert_close(slow, ours[-60:])


@pytest.mark.parametrize(("text", "n_classes"), [(True, 3), (False, 2)])
@pytest.mark.parametrize("name", zoo.NAMES)
def test_onnxruntime_agrees_on_hard_rows(name, text, n_classes, tmp_path):
    model, X = zoo.fitted(name, text, n_classes), zoo.rows(name, 1, 4000, text)
    if name != "LinearRegressor":
        assert len(set(model._trees.nodes["kind"])) >= 4
        thresholds = np.resize(model._trees.nodes["threshold"], (500, 4))
        X.iloc[:1000, :4] = np.vstack([thresholds, np.nextafter(thresholds, np.inf)])
    agree(model, X, tmp_path / "model.onnx", by_column="word" in X)


@pytest.mark.parametrize("name", zoo.NAMES[1:])
@pytest.mark.parametrize("depth", [0, None])
def test_lone_leaves_and_pure_ones(name, depth, tmp_path):
    X = np.arange(60.0)[:, None]
    agree(
        getattr(fastml, name)(max_depth=depth).fit(X, X[:, 0] % 3 == 0), X, tmp_path / "model.onnx"
    )


@pytest.mark.parametrize("name", zoo.NAMES[1:])
def test_a_chain_of_category_tests(name, tmp_path):
    X = np.arange(90.0)[:, None] % 3
    model = getattr(fastml, name)(categorical_features=[0]).fit(X, [2, 0, 1] * 30)
    agree(model, X, tmp_path / "model.onnx")


@pytest.mark.parametrize("name", zoo.NAMES[1:])
@pytest.mark.parametrize("seed", range(8))
def test_small_random_trees_of_categories(name, seed, tmp_path):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, [2 + seed, 3, 70], (90, 3)).astype(float)
    settings = {} if name.startswith("Tree") else {"n_estimators": 6}
    model = getattr(fastml, name)(
        categorical_features=[0, 1], max_depth=1 + seed % 4, min_samples_leaf=2, random_state=0
    )
    model.set_params(**settings).fit(X, rng.integers(0, 2 + seed % 2, 90))
    X[::7, 0] = np.nan
    agree(model, X, tmp_path / "model.onnx")


def test_a_graph_past_the_formats_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("fastml._io.onnx.graph._MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="fewer or smaller trees"):
        zoo.fitted("ForestRegressor").to_onnx(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_gives_the_install_command():
    script = "import sys; sys.modules['onnx'] = None; import fastml._io.onnx.graph"
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert 'pip install ".[onnx]"' in error
