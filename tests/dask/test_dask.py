"""On a real cluster of worker processes."""

import os
import signal

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import fastml
from fastml.dask import _boosting

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 5))
X = X[np.argsort(X[:, 0] - X[:, 1])]  # so that partitions lack classes
Y, WEIGHTS = X[:, 0] - X[:, 1] + RNG.normal(size=3000) / 9, RNG.integers(0, 3, 3000)
LABELS = np.array(["low", "middle", "very high"])[np.digitize(Y, [-1, 1])]
CHUNKS = (700, 0, 1300, 1, 999)
RICH = {"groups": [range(4)], "pair_split": "difference", "windows": [[2, 3]], "random_state": 0}


@pytest.fixture(scope="module", autouse=True)
def client():
    with distributed.Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        yield client


def spread(array):
    return da.from_array(array, (CHUNKS, *[2] * (array.ndim - 1)))


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (fastml.LinearRegressor(l2=3), Y),
        (fastml.LinearRegressor(solver="gd"), Y),
        (fastml.LinearRegressor(interactions=[(0, 1)], offset=2), Y),
        (fastml.LinearRegressor(loss="tweedie", interactions=[(0, 1)], offset=2), Y**2),
        (fastml.LinearClassifier(class_weight="balanced"), LABELS),
        (fastml.BoostingRegressor(4, subsample=0.7, max_features=0.6, **RICH), Y),
        (fastml.BoostingRegressor(3, loss="quantile", quantile=0.3), Y),
        (fastml.BoostingRegressor(3, loss="quantile", quantile=[0.3, 0.8], offset=2), Y),
        (fastml.BoostingRegressor(3, loss="huber", monotonic_cst={0: 1}, **RICH), Y),
        (fastml.BoostingRegressor(3, loss="tweedie", offset=0, interaction_cst=[[0, 1]]), Y**2),
        (fastml.BoostingRegressor(3, loss=lambda y, raw: (raw - y, 0 * y + 1)), Y),
        (fastml.BoostingRegressor(3, groups="auto"), Y),
        (
            fastml.ForestRegressor(
                2, groups="auto", oblique=True, max_leaf_nodes=9, random_state=0
            ),
            Y,
        ),
        (fastml.BoostingClassifier(2, class_weight="balanced", **RICH), LABELS),
        (fastml.ForestClassifier(7, **RICH), LABELS),
        (fastml.ForestRegressor(3, **RICH), Y),
    ],
)
def test_the_same_model_as_a_local_fit(model, y):
    local = clone(model).fit(X, y, WEIGHTS)
    remote = fastml.dask.fit(model, spread(X), da.from_array(y, 1000), spread(WEIGHTS))
    if isinstance(model, fastml.LinearClassifier) or getattr(model, "interactions", None):
        errors = [each.summary(robust=True).standard_errors for each in (remote, local)]
        np.testing.assert_allclose(*errors, rtol=1e-6)
    proba = y is LABELS
    lazy = fastml.dask.predict(remote, spread(X), proba=proba)
    assert isinstance(lazy, da.Array)
    np.testing.assert_allclose(
        lazy.compute(), local.predict_proba(X) if proba else local.predict(X), atol=1e-9
    )


@pytest.mark.parametrize("kind", [fastml.BoostingClassifier, fastml.ForestClassifier])
def test_frames_whose_partitions_lack_categories(kind):
    words = np.where(Y < 0.5, np.where(X[:, 2] > 0, "1", "2"), np.where(X[:, 2] > 0, "a", "b"))
    frame = pd.DataFrame({"x": np.where(Y > 2, np.nan, X[:, 0]), "word": words, "y": LABELS})
    remote = dd.from_pandas(frame, npartitions=6)
    remote, frame = remote[remote.y != "low"], frame[frame.y != "low"]
    local = kind(3, random_state=0).fit(frame[["x", "word"]], frame.y)
    model = fastml.dask.fit(kind(3, random_state=0), remote[["x", "word"]], remote.y)
    assert (model.predict_proba(frame) == local.predict_proba(frame)).all()
    assert (fastml.dask.predict(model, remote).compute() == local.predict(frame)).all()


@pytest.mark.parametrize("shuffled", [False, True])
def test_columns_of_one_parquet_frame_stay_paired(shuffled, tmp_path):
    frame = pd.DataFrame(X, columns=[*"abcde"]).assign(y=3 * X[:, 0], key=WEIGHTS)
    dd.from_pandas(frame, npartitions=8).to_parquet(tmp_path)
    remote = dd.read_parquet(tmp_path)
    if shuffled:
        remote = remote.shuffle("key", shuffle_method="disk")
    model = fastml.dask.fit(fastml.LinearRegressor(), remote[[*"abcde"]], remote.y)
    np.testing.assert_allclose(model.coef_, [3, 0, 0, 0, 0], atol=1e-9)


def test_targets_in_another_order_are_refused():
    remote = dd.from_pandas(pd.DataFrame({"a": Y, "y": Y}), npartitions=2)
    with pytest.raises(ValueError, match="another order"):
        fastml.dask.fit(fastml.LinearRegressor(), remote[["a"]], remote.y.sample(frac=1))


def test_a_large_table_draws_the_same_samples():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60_000, 25))
    values[::1000, 2] = np.nan
    y = values[:, 0] * values[:, 1] + 3 * np.isnan(values[:, 2]) + rng.normal(size=60_000)
    model = fastml.BoostingRegressor(4, max_leaf_nodes=6, monotonic_cst={0: 1})
    local = clone(model).fit(values, y)
    fastml.dask.fit(model, da.from_array(values, (17_001, 25)), da.from_array(y, 17_001))
    assert len(local._rates)
    np.testing.assert_allclose(model.predict(values), local.predict(values), atol=1e-9)


def test_values_that_the_sample_misses_keep_their_bins():
    x = np.r_[np.arange(1.0, 9), np.zeros(200_000), np.arange(9.0, 17)]
    model = fastml.BoostingRegressor(1, learning_rate=1, min_samples_leaf=1, l2=0)
    fastml.dask.fit(model, da.from_array(x[:, None], 70_000), da.from_array(x, 70_000))
    np.testing.assert_allclose(model.predict(x[:, None]), x, atol=1e-9)


def test_an_actor_that_dask_gives_up_says_what_to_do(monkeypatch):
    """As it does when an adaptive cluster retires a worker."""
    ask = _boosting.RemoteBooster._ask

    def lose_and_ask(rows, *arguments):
        if rows._root._n_calls == 4:
            rows._root._actor._future._state.lose()
        return ask(rows, *arguments)

    monkeypatch.setattr(_boosting.RemoteBooster, "_ask", lose_and_ask)
    with pytest.raises(RuntimeError, match=r"cluster\.adapt\(minimum") as raised:
        fastml.dask.fit(fastml.BoostingRegressor(5), spread(X), spread(Y))
    assert "Worker holding Actor was lost" in str(raised.value.__cause__)


def test_a_forest_on_sorted_rows_that_no_tree_sees_all_of():
    forest = fastml.dask.fit(
        fastml.ForestRegressor(7, random_state=0), spread(X), spread(Y), max_tree_rows=600
    )
    assert forest.score(X, Y) > 0.95
    assert len(forest._trees) == 7
    assert np.diff(forest._trees.starts).max() < 2 * 600


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (fastml.TreeRegressor(), (spread(X), spread(Y)), "cannot be fitted on Dask"),
        (fastml.ForestRegressor(oob_score=True), (spread(X), spread(Y)), "oob_score"),
        (fastml.LinearRegressor(), (X, Y), "X must be a Dask"),
        (fastml.LinearRegressor(), (spread(X), da.ones(10, chunks=2)), "Partition them alike"),
        (fastml.BoostingRegressor(), (spread(X), spread(Y * np.nan)), "y is missing"),
    ],
)
def test_refusals(model, data, message):
    with pytest.raises(ValueError, match=message):
        fastml.dask.fit(model, *data)


@pytest.mark.parametrize("place", [0, -1], ids=["child", "root"])
def test_a_worker_killed_during_boosting_is_a_clear_error(client, monkeypatch, place):
    ask, pids = _boosting.RemoteBooster._ask, client.run(os.getpid)

    def ask_and_kill(rows, *arguments):
        if rows._root._n_calls == 4:
            os.kill(pids[list(rows._futures)[place]], signal.SIGKILL)
        return ask(rows, *arguments)

    monkeypatch.setattr(_boosting.RemoteBooster, "_ask", ask_and_kill)
    model = fastml.BoostingRegressor(5)
    with pytest.raises(RuntimeError, match="worker was lost"):
        fastml.dask.fit(model, spread(X), spread(Y))
    assert not hasattr(model, "n_features_in_")
    client.wait_for_workers(2)


@pytest.mark.parametrize(
    "model", [fastml.LinearRegressor(), fastml.ForestRegressor(4, random_state=0)]
)
def test_other_fits_outlive_a_killed_worker(model, tmp_path):
    def die_once(block):
        if len(block) == 999 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    fastml.dask.fit(model, spread(X), spread(Y).map_blocks(die_once, meta=Y[:0]))
    assert (tmp_path / "died").exists()
    np.testing.assert_allclose(model.predict(X), clone(model).fit(X, Y).predict(X), atol=1e-9)


def test_boosting_sums_through_a_tree_of_workers():
    settings = {"threads_per_worker": 2, "processes": False, "dashboard_address": "127.0.0.1:0"}
    rows, y = np.tile(X, (20, 1)), np.tile(Y, 20)
    local = fastml.BoostingRegressor(3, max_features=0.6, random_state=0).fit(rows, y)
    with distributed.Client(n_workers=5, **settings) as client:
        parts = [
            [
                client.scatter(part, workers=[worker])
                for part, worker in zip(np.split(data, 5), client.nthreads(), strict=True)
            ]
            for data in (rows, y)
        ]
        arrays = [
            da.concatenate([da.from_delayed(part, (12_000, *shape), float) for part in own])
            for own, shape in zip(parts, [(5,), ()], strict=True)
        ]
        remote = fastml.dask.fit(clone(local), *arrays)
    np.testing.assert_allclose(remote.predict(X), local.predict(X), atol=1e-9)


@pytest.mark.parametrize(
    "model", [fastml.BoostingRegressor(3), fastml.ForestRegressor(2, random_state=0)]
)
def test_types_are_settled_by_all_the_partitions(model):
    rows = np.arange(3000)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.where(rows < 1000, rows % 12, rows), "D")
    table = pd.DataFrame(
        {
            "day": days.strftime("%d/%m/%Y"),  # which the first partition does not settle
            "cost": np.where(rows < 1000, None, np.char.add("$", rows.astype(str))),
            "shop": np.char.add("s", (rows % 980).astype(str)),  # nearly all new, in a partition
            "land": np.where(rows < 2000, np.where(rows % 2, "NA", "ZA"), ""),
            "id": np.char.add("r", rows.astype(str)),
        }
    )
    y = pd.Series(days.day_of_week + rows % 980 / 100 + rows % 2)
    with pytest.warns(UserWarning, match="'id' has a new value"):
        local = clone(model).fit(table, y)
    with pytest.warns(UserWarning, match="'id' has a new value"):
        fastml.dask.fit(model, dd.from_pandas(table, 3), dd.from_pandas(y, 3))
    assert model._schema == local._schema
    assert model._schema.categories[3] == [None, "NA", "ZA"]
    assert model.predict(table) == pytest.approx(local.predict(table))


def test_a_linear_summary_of_partitions_with_their_own_gaps_and_categories():
    frame = pd.DataFrame({"x": np.where(Y > 2, np.nan, X[:, 0]), "word": LABELS, "y": Y})
    remote = dd.from_pandas(frame, npartitions=11)
    found = fastml.dask.fit(fastml.LinearRegressor(), remote[["x", "word"]], remote.y).summary(True)
    expected = fastml.LinearRegressor().fit(frame[["x", "word"]], Y).summary(True)
    assert found.terms == expected.terms
    np.testing.assert_allclose(found.intervals, expected.intervals)


def test_a_fit_and_then_a_prediction_do_not_clash_over_task_keys(client):
    frame = dd.from_pandas(pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": Y}), npartitions=3)
    rows = frame.assign(c=frame.a * 2).drop(columns="y")
    for model in fastml.BoostingRegressor(2), fastml.ForestRegressor(2):
        fastml.dask.fit(model, rows, frame.y)
        assert fastml.dask.predict(model, rows).compute().shape == (3000,)
    assert [line for _, line in client.get_scheduler_logs() if "run_spec" in line] == []
