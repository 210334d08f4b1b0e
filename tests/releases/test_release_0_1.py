"""A program against every public name, parameter and flag of release 0.1.0.

It passes on that release too. Never change a call here: a later release gets a file of its own.
"""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastml
from fastml.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X = pd.DataFrame(np.random.default_rng(0).random((300, 4)), columns=[*"abcd"]).assign(
    k=[0, 1, 2] * 100
)
NUMBERS = 3 * X.a - 2 * X.b
LABELS = np.where(X.a > X.b, "yes", "no")
WEIGHTS = np.arange(300) % 3 + 1.0

TESTS = {
    "groups": [["a", "b"]],
    "pair_split": "compare",
    "windows": [[2, 3]],
    "categorical_features": ["k"],
    "max_depth": 6,
    "min_samples_leaf": 2,
    "max_features": 0.9,
    "random_state": 0,
    "n_jobs": 2,
}
EXACT = TESTS | {
    "min_samples_split": 4,
    "min_weight_fraction_leaf": 0.001,
    "min_impurity_decrease": 0.0,
}
ENSEMBLE = {"warm_start": True, "verbose": False}
FOREST = (
    EXACT
    | ENSEMBLE
    | {
        "max_pairs": "log2",
        "max_windows": None,
        "bootstrap": True,
        "max_samples": 200,
        "oob_score": True,
    }
)
BOOSTING = (
    TESTS
    | ENSEMBLE
    | {
        "learning_rate": 0.3,
        "max_leaf_nodes": 8,
        "l2": 0.5,
        "max_bins": 63,
        "subsample": 0.9,
        "early_stopping": True,
        "validation_fraction": 0.2,
        "n_iter_no_change": 5,
        "tol": 1e-5,
        "max_memory": 1.0,
    }
)
BALANCED = {"class_weight": "balanced"}
DIFFERENCES = {"pair_split": "difference"}
MODELS = {
    "TreeClassifier": ((), EXACT | BALANCED | {"criterion": "log_loss"}),
    "TreeRegressor": ((), EXACT | DIFFERENCES | {"criterion": "squared_error"}),
    "ForestClassifier": ((20,), FOREST | {"criterion": "entropy", "class_weight": {"no": 2}}),
    "ForestRegressor": ((20,), FOREST | DIFFERENCES | {"criterion": "squared_error"}),
    "BoostingClassifier": ((20,), BOOSTING | BALANCED | {"loss": "log_loss"}),
    "BoostingRegressor": ((20,), BOOSTING | DIFFERENCES | {"loss": "quantile", "quantile": 0.6}),
    "LinearRegressor": (("gd", 0.1, True, True, 0.1, 5000, 1e-6, 1), {}),
}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fitted(name):
    arguments, settings = MODELS[name]
    y = LABELS if name.endswith("Classifier") else NUMBERS
    return getattr(fastml, name)(*arguments, **settings).fit(X=X, y=y, sample_weight=WEIGHTS), y


@pytest.mark.parametrize("name", MODELS)
def test_what_all_models_do(name):
    model, y = fitted(name)
    assert model.score(X=X, y=y, sample_weight=WEIGHTS) > 0.85
    assert (model.n_features_in_, list(model.feature_names_in_)) == (5, list(X))
    model.save(path="model")
    assert (fastml.load(path="model", max_bytes=10**7).predict(X=X) == model.predict(X)).all()
    model.to_onnx(path="model.onnx")
    assert Path("model.onnx").stat().st_size > 100
    assert type(model)(**model.get_params()).set_params(n_jobs=-1).n_jobs == -1
    if y is LABELS:
        assert (list(model.classes_), model.n_classes_) == (["no", "yes"], 2)
        assert model.predict_proba(X=X).shape == (300, 2)
    if name != "LinearRegressor":
        assert model.feature_importances_.sum() == pytest.approx(1)
        assert next(iter(model.test_importances_)) in ("a <= b", "a - b")


@pytest.mark.parametrize("name", ["TreeClassifier", "TreeRegressor"])
def test_trees(name):
    tree, y = fitted(name)
    top = tree.truncate(depth=1)
    assert (top.get_depth(), top.get_n_leaves()) == (1, 2)
    assert (tree.apply(X=X, depth=1) == top.apply(X)).all()
    assert (tree.predict(X, depth=1) == top.predict(X, 1)).all()
    assert tree.score_by_depth(X=X, y=y, sample_weight=WEIGHTS)[1] == top.score(X, y, WEIGHTS)
    assert tree.prune(ccp_alpha=1e6).get_depth() == 0
    top.release_training_data().add_depth(levels=5, X=X, y=y, sample_weight=WEIGHTS)
    assert top.rules() == tree.rules()
    choice = fastml.choose_depth(tree=tree, X=X, y=y, cv=3, sample_weight=WEIGHTS)
    assert len(choice.scores) == 3
    assert choice.depth >= 1
    if y is LABELS:
        assert tree.predict_proba(X, depth=0)[0] == pytest.approx([0.5, 0.5], abs=0.05)


def test_the_original_tree():
    tree = fastml.FeatureComparisonTree(
        samples=X, targets=LABELS, impurity=0.5, max_depth=1, groups=[[0, 1]]
    )
    assert (tree.split_node().add_depth().predict(samples=X) == LABELS).all()
    assert tree.predict_one(sample=X.iloc[0]) == LABELS[0]
    assert (tree.impurity, tree.max_depth) == (0.5, 1)


def test_ensembles():
    assert fitted("ForestClassifier")[0].oob_decision_function_.shape == (300, 2)
    forest = fitted("ForestRegressor")[0]
    assert forest.oob_score_ > 0.8
    assert forest.oob_prediction_.shape == (300,)
    model = fastml.BoostingClassifier(n_estimators=3)
    model.fit(X, LABELS, WEIGHTS, X_val=X, y_val=LABELS, sample_weight_val=WEIGHTS)
    assert (model.n_iter_, len(-model.validation_score_)) == (3, 3)
    assert (list(model.staged_predict(X=X))[-1] == model.predict(X)).all()
    assert (list(model.staged_predict_proba(X=X))[-1] == model.predict_proba(X)).all()
    assert ((model.decision_function(X=X) > 0) == (model.predict(X) == "yes")).all()
    for loss in "squared_error", "absolute_error":
        assert fastml.BoostingRegressor(loss=loss).fit(X, NUMBERS).score(X, NUMBERS) > 0.9
    assert (
        fastml.ForestClassifier(n_estimators=5, criterion="gini").fit(X, LABELS).score(X, LABELS)
        > 0.9
    )


def test_linear_models():
    assert fitted("LinearRegressor")[0].loss_curve_[-1] < 0.01
    model = fastml.LinearRegressor(
        solver="exact",
        l2=0,
        fit_intercept=True,
        standardize=False,
        learning_rate=None,
        max_iter=1,
        tol=0,
        n_jobs=1,
    ).partial_fit(X=X, y=NUMBERS, sample_weight=WEIGHTS)
    assert [*model.coef_, model.intercept_, model.n_iter_] == pytest.approx([3, -2, 0, 0, 0, 0, 1])
    X.assign(y=NUMBERS).to_csv("table.csv", index=False)
    W, error = fastml.regression(
        dataset_file="table.csv",
        attribute_columns=["a", "b"],
        value_column="y",
        test_percentage=0.1,
        alpha=0.5,
        gradient_descent_steps=2000,
    )
    assert [*W.data[:, 0], error] == pytest.approx([3, -2, 0, 0], abs=1e-9)


def test_datasets_and_matrices():
    fastml.Dataset(rows=[["a", "b"], ["10", "1"], ["2", "3"]]).to_csv(path="table.csv")
    table = fastml.Dataset.from_csv(
        path="table.csv", delimiter=",", decimal=".", encoding="ascii", skip_rows=0
    )
    assert (table.header, len(table)) == (["a", "b"], 2)
    assert table.select_column(name="B") == table.select_columns(names=["b"])
    assert table.split(percentage=0.5, order="numeric")[1].rows == [["10", "1"]]
    matrix = fastml.Matrix(x=table)
    assert (matrix.height, matrix.width, matrix.error) == (2, 2, None)
    assert matrix * matrix == matrix @ matrix
    result = (matrix - matrix.transpose()).map(f=abs).append_column(x=7)
    assert result.unwrap().tolist() == np.asarray(result).tolist() == [[0, 1, 7], [1, 0, 7]]


def test_groups():
    groups = fastml.groups
    assert groups.grid(shape=(2, 3), rows=[1], columns=[0, 2], along="rows") == [[3, 5]]
    assert groups.neighbours(columns="ab", reach=2) == groups.matching("abc", "[ab]") == [[*"ab"]]
    assert groups.runs(columns=range(4), lengths=2, step=2) == [[0, 1], [2, 3]]
    assert groups.boxes(shape=(2, 2), sizes=[(2, 1)], step=2) == [[0, 2]]


def test_plots():
    tree = fitted("TreeRegressor")[0]
    line = fastml.LinearRegressor(solver="gd").fit(X[["a"]], NUMBERS)
    fastml.plot.regression(model=line, X=X, y=NUMBERS, path="0.html", names=["a", "y"])
    fastml.plot.loss_curve(model=line, path="1.png")
    fastml.plot.coefficients(model=line, path="2.svg", top=1)
    fastml.plot.tree(model=tree, path="3.pdf", depth=1)
    fastml.plot.depth_scores(scores=[0.5, 0.7], path="4.jpg")
    assert fastml.plot.importances(model=tree, path="5.png", shape=(1, 5), top=2).axes
    assert len(list(Path().iterdir())) == 6


def test_dask():
    import dask.array as da
    import distributed

    rows, y, weights = (da.from_array(np.asarray(part), 150) for part in (X, LABELS, WEIGHTS))
    with distributed.Client(n_workers=1, host="127.0.0.1", dashboard_address=None):
        forest = fastml.ForestClassifier(4, groups=[[0, 1]], max_features=None)
        fastml.dask.fit(estimator=forest, X=rows, y=y, sample_weight=weights, max_tree_rows=200)
        chances = fastml.dask.predict(model=forest, X=rows, proba=True).compute()
    assert (chances[:, 1] == (LABELS == "yes")).all()


def test_the_command_line(capsys):
    def run(command):
        main(shlex.split(command))
        return capsys.readouterr().out

    X.assign(y=NUMBERS).to_csv("t.csv", index=False)
    reading = "--delimiter , --decimal . --encoding ascii --skip-rows 0"
    report = run(
        "fit t.csv --target y --model tree --out m --task regression --columns a,b,c,d,k "
        "--ignore d --categorical k --group a,b --pair-split difference --window b,c "
        f"--set max_depth=5 --test 0.1 --test-last --seed 1 --json {reading}"
    )
    keys = "task model target rows columns held_out_rows out metric score baseline"
    assert json.loads(report).keys() >= set(keys.split())
    shown = run("show m --plot m.png --depth 2 --importances --top 3 --json --max-bytes 99999")
    assert json.loads(shown).keys() >= {"model", "target", "columns", "importances"}
    run("export m --out m.onnx --max-bytes 99999")
    assert Path("m.onnx").exists()
    for model in "linear", "forest", "boosting":
        assert "Saved" in run(f"fit t.csv --target k --model {model} --out m")
    run(f"predict m t.csv --out p --keep a --proba --json --max-bytes 9999999 {reading}")
    row = json.loads(Path("p").read_text().splitlines()[0])
    assert list(row) == ["a", "prediction", "probability_0", "probability_1", "probability_2"]
    options = f"--target y --columns a,b --test 0.2 --alpha 0.5 --steps 3000 --plot r.gp {reading}"
    assert run(f"regress t.csv {options}").startswith("y = 3 * a - 2 * b")
    assert "SalePrice" in run("demo")
    assert fastml.__version__ in run("--version")
    assert run("-h") == run("--help") != ""
