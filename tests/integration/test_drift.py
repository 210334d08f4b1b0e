"""`drift` measures how a table differs from training, and `predict` warns of a broken one."""

import json
import pickle
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import fastml
from fastml.cli import main

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def draw(seed, n_rows=3000):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "x": rng.normal(size=n_rows),
            "kg": rng.normal(75, 10, n_rows),
            "pay": rng.lognormal(8, 1, n_rows),
            "claims": rng.poisson(0.3, n_rows),
            "plan": rng.choice(["monthly", "yearly", "free"], n_rows, p=[0.3, 0.2, 0.5]),
            "town": rng.choice([None, *(f"town{n}" for n in range(19))], n_rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=n_rows), "D"),
        }
    )
    return X, X.x + (X.plan == "monthly") + rng.normal(size=n_rows) > 0.5


@pytest.fixture(scope="module")
def model():
    return fastml.BoostingClassifier(20).fit(*draw(0))


def drift_of(model, X):
    return model.drift(X).to_pandas().set_index("column")


@pytest.mark.parametrize(
    "model",
    [
        fastml.BoostingClassifier(),
        fastml.ForestClassifier(50, random_state=0),
        fastml.TreeClassifier(),
        fastml.LinearClassifier(),
    ],
)
def test_fresh_rows_have_not_drifted_in_any_copy_of_a_model(model, tmp_path):
    X = draw(1)[0]
    found = drift_of(model.fit(*draw(0)), X)
    assert list(found.index[:7]) == list(X) and found.index[-1].startswith("prediction")
    assert found.psi[:7].max() < 0.02 and found.psi[7:].max() < 0.1
    assert drift_of(model, X.assign(x=X.x + 1)).psi[7:].min() > 0.2
    model.save(tmp_path / "model")
    for twin in fastml.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        pd.testing.assert_frame_equal(drift_of(twin, X), found)


def test_the_figures_are_those_that_were_planted(model):
    X = draw(1)[0]
    X["x"] += 0.5
    X.loc[:299, ["kg", "plan", "town"]] = None
    X.loc[300:899, ["pay", "plan", "town"]] = 1e9, "new", "elsewhere"
    X["claims"] = np.minimum(X.claims + (X.index < 900), 3)
    found = drift_of(model, X)
    shares = np.diff(stats.norm.cdf(stats.norm.ppf(np.linspace(0, 1, 11)) - 0.5))
    assert found.psi["x"] == pytest.approx((shares - 0.1) @ np.log(shares / 0.1), abs=0.04)
    assert found.psi["claims"] > 0.2 and found.psi["day"] < 0.02
    np.testing.assert_allclose(found.missing[["kg", "plan", "town"]], [0.1, 0.1, 0.135], atol=0.01)
    np.testing.assert_allclose(found.missing_in_training[["kg", "town"]], [0, 0.05], atol=0.01)
    np.testing.assert_allclose(found.unknown[["plan", "town", "pay"]], [0.2, 0.2, 0])
    assert found.out_of_range["pay"] == pytest.approx(0.2, abs=0.005)


@pytest.mark.parametrize("n_rows", [100, 3000])
@pytest.mark.parametrize(
    ("column", "change", "message"),
    [
        ("kg", lambda cells: 2.2 * cells, "other units"),
        ("pay", lambda cells: 100 * cells, "other units"),
        ("pay", lambda cells: cells / 1000, "other units"),
        ("kg", lambda cells: 0 * cells, "is 0 in every row"),
        ("x", lambda cells: -999, "is -999 in every row"),
        (
            "day",
            lambda cells: pd.to_datetime(cells.astype("int64") // 10**6),
            "1970-01-01 in every",
        ),
        ("x", lambda cells: np.nan * cells, "missing"),
        ("town", lambda cells: None, "missing"),
        ("plan", lambda cells: None, "missing"),
        ("plan", lambda cells: cells.replace("monthly", "by the month"), "'monthly' has fallen"),
    ],
)
def test_a_broken_batch_is_named(model, n_rows, column, change, message):
    X = draw(1, n_rows)[0]
    with pytest.warns(UserWarning, match=f"'{column}'.*{message}"):
        model.predict_proba(X.assign(**{column: change(X[column])}))


def test_a_sound_batch_is_not(model):
    X = draw(1)[0]
    batches = [X[top : top + 30] for top in range(0, 3000, 30)]
    batches += [X[X.plan == "free"], X[X.kg > 90], X[X.claims > 0], X[X.town == "town3"]]
    batches += [X.assign(day=X.day + pd.Timedelta(days=400), x=X.x + 10)]
    batches += [X.assign(plan=X.plan.mask(X.x > 0.5)), X.assign(town=X.town.mask(X.kg > 85, "new"))]
    batches += [X.assign(kg=80), X[X.plan != "free"].assign(town="town3")]
    for batch in batches:
        assert len(model.predict(batch)) == len(batch)


def test_small_batches_of_columns_that_are_mostly_zero_are_sound():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 2, (6000, 20)) * (rng.random((6000, 20)) < 0.15)
    model = fastml.LinearRegressor().fit(X[:3000], X[:3000].sum(axis=1))
    assert len(np.concatenate([model.predict(part) for part in np.split(X[3000:], 100)])) == 3000


@pytest.mark.parametrize("factor", [1 / 1000, 100])
def test_other_units_show_in_a_column_that_is_mostly_zero(factor):
    rng = np.random.default_rng(0)
    X = rng.lognormal(8, 1, (6000, 2)) * (rng.random((6000, 2)) < 0.09)
    model = fastml.LinearRegressor().fit(X[:3000], X[:3000].sum(axis=1))
    with pytest.warns(UserWarning, match="other units"):
        model.predict(X[3000:] * [factor, 1])
    psi = drift_of(model, X[3000:] * [factor, 1]).psi
    assert psi.iloc[0] > 0.25 and psi.iloc[1] < 0.02


def test_the_usual_new_categories_are_no_drift():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"user": [f"u{n}" for n in rng.zipf(1.3, 6000)]})
    model = fastml.BoostingRegressor(2).fit(X[:3000], rng.normal(size=3000))
    found = drift_of(model, X[3000:])
    assert found.psi["user"] < 0.03 and found.unknown["user"] > 0.08


def test_neither_a_file_nor_a_pickle_holds_a_row(tmp_path):
    X, y = draw(0, 400)
    notes = [
        f"the {'good' if each else 'bad'} visit of Smith{n} in may" for n, each in enumerate(y)
    ]
    model = fastml.BoostingClassifier(2).fit(X.assign(note=notes), y)
    model.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        stored = b"".join(map(archive.read, archive.namelist()))
    for contents in stored, pickle.dumps(model):
        assert b"smith" not in contents.lower()
        assert sum(cell.tobytes() in contents for cell in X.pay.to_numpy()) < 20
    assert drift_of(model, X.assign(note="tout autre chose")).unknown["note"] == 1


def test_a_tree_that_is_cut_is_compared_with_itself(tmp_path):
    tree = fastml.TreeRegressor(max_depth=5).fit(*draw(0))
    assert drift_of(tree.truncate(1), draw(1)[0]).psi["prediction"] < 0.02
    tree.save(tmp_path / "model")
    assert (
        "prediction" not in drift_of(fastml.load(tmp_path / "model").truncate(1), draw(1)[0]).index
    )


def test_a_sparse_table():
    X = sparse.random_array((500, 4), density=0.3, rng=0).tocsr()
    found = drift_of(fastml.BoostingRegressor(2).fit(X, X.sum(axis=1)), X * [[1, 1, 5, 1]])
    assert found.psi[:4].idxmax() == "x[2]"


def test_the_command_line(model, tmp_path, capsys):
    X = draw(1)[0]
    X.assign(kg=2 * X.kg).to_csv(tmp_path / "new.csv", index=False)
    model.save(tmp_path / "model")
    command = ["drift", str(tmp_path / "model"), str(tmp_path / "new.csv")]
    main(command)
    assert capsys.readouterr().out.splitlines()[2].endswith("  kg")
    main([*command, "--json"])
    assert json.loads(capsys.readouterr().out)["columns"][1]["out_of_range"] > 0.9


@pytest.mark.parametrize("command", [["predict"], ["score"], ["calibrate", "--out", "new"]])
def test_each_command_warns_of_a_broken_file(model, command, tmp_path, capsys, monkeypatch):
    X, y = draw(1)
    monkeypatch.chdir(tmp_path)
    X.assign(kg=1000 * X.kg, y=y).to_csv("new.csv", index=False)
    model.save("model")
    target = [] if command == ["predict"] else ["--target", "y"]
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        main([*command, "model", "new.csv", *target])
    assert "It may be in other units" in capsys.readouterr().err
