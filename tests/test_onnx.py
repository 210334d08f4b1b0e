import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import zoo

import fastml


def agree(model, X, path, by_column=False):
    model.to_onnx(path)
    onnx.checker.check_model(path, full_check=True)
    inputs = {name: X[name].to_numpy() for name in X} if by_column else {"X": np.asarray(X, float)}
    found = onnxruntime.InferenceSession(path).run(None, inputs)
    for theirs, ours in zip(found, zoo.outputs(model, X).values(), strict=True):
        zoo.assert_close(theirs, ours)


@pytest.mark.parametrize(("text", "n_classes"), [(True, 3), (False, 2)])
@pytest.mark.parametrize("name", zoo.NAMES)
def test_onnxruntime_agrees_on_hard_rows(name, text, n_classes, tmp_path):
    model, X = zoo.fitted(name, text, n_classes), zoo.rows(name, 1, 4000, text)
    if name != "LinearRegressor":
        assert len(set(model._fitted.tests["kind"])) == 4
        thresholds = np.resize(model._fitted.tests["threshold"], (500, 4))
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


def test_a_missing_extra_gives_the_install_command():
    script = "import sys; sys.modules['onnx'] = None; import fastml._io.onnx_graph"
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert 'pip install ".[onnx]"' in error
