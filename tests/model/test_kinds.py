"""The table of the kinds of test."""

import numpy as np
import pytest
import zoo
from fastml.kernels.binning.dense import read_features
from fastml.kernels.splits.records import CANDIDATE

import fastml
from fastml._trees import kinds, node_tests
from fastml._trees.candidates import means_of


@pytest.mark.kernels
@pytest.mark.parametrize("code", [-1, len(kinds.KINDS)])
def test_an_unknown_kind_is_an_error(code):
    tests = np.array([(code, 0, 1, 0)], CANDIDATE)
    no_sums = means_of(np.zeros(1, np.int64), np.zeros(0, np.int64))
    with pytest.raises(ValueError, match="no such kind"):
        read_features(np.ones((1, 2)), tests, no_sums, np.empty((1, 1)))
    with pytest.raises(ValueError, match="no kind of test"):
        node_tests.has_subset(tests)


@pytest.mark.parametrize("name", zoo.NAMES[1:])
@pytest.mark.parametrize(
    ("pair_split", "sign", "combine"), [("ratio", "/", np.divide), ("product", "*", np.multiply)]
)
def test_ratios_and_products(name, pair_split, sign, combine, tmp_path):
    X = np.random.default_rng(0).choice([-2, -0.0, 0, 0.5, 1, 3, 7, np.inf, np.nan], (900, 2))
    with np.errstate(all="ignore"):
        y = combine(X[:, 0], X[:, 1] + 0.0) > 1.2
    settings = {"learning_rate": 1, "l2": 0} if "Boosting" in name else {}
    model = getattr(fastml, name)(groups=[[0, 1]], pair_split=pair_split, max_depth=1, **settings)
    model.fit(X, y).save(tmp_path / "model")
    assert (fastml.load(tmp_path / "model").predict(X).round() == y).all()
    assert next(iter(model.test_importances_)) == f"x[0] {sign} x[1]"
    model.to_onnx(tmp_path / "model.onnx")
    runtime = pytest.importorskip("onnxruntime")
    found = runtime.InferenceSession(tmp_path / "model.onnx").run(None, {"X": X})
    zoo.assert_close(found[0], model.predict(X).tolist())
