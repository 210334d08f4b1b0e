"""Forests and boosting, beside scikit-learn, its Intel extension, LightGBM and XGBoost."""

import contextlib
import pickle

import numpy as np
import pytest
import workloads
from conftest import ALL, best_time
from peers import Compiled, extreme, hess, light
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import log_loss
from workloads import by_hand

import fastml
from fastml import BoostingClassifier, ForestClassifier, ForestRegressor

FORESTS = {"scikit-learn": lambda n: RandomForestClassifier(n_jobs=n, random_state=0)}
with contextlib.suppress(ImportError):
    from sklearnex.ensemble import RandomForestClassifier as IntelForest

    FORESTS["scikit-learn-intelex"] = lambda n: IntelForest(n_jobs=n, random_state=0)
BOOSTERS = {
    "LightGBM": lambda n: light(True, n),
    "XGBoost": lambda n: extreme(True, n),
    "hessboost": lambda n: hess(True, n),
}


def race_fits(race, title, data, ours, peers, threads=(ALL,)):
    """Returns the fitted models, by name."""
    fitted = {}

    def fitting(name, make):
        def fit(n):
            fitted[name] = make(n).fit(data.X, data.y)
            return fitted[name]

        return fit

    score, peer_score = race(
        f"{title}, fit",
        fitting("fastml", ours),
        {name: fitting(name, make) for name, make in peers.items()},
        lambda model: np.mean(model.predict(data.X_test) == data.y_test),
        threads=threads,
    )
    assert score > peer_score - 2 / np.sqrt(len(data.y_test))
    return fitted


def race_predictions(race, title, data, fitted):
    """On the test rows, and on one row."""
    for what, rows, count in ("predict", slice(None), ALL), ("predict one row", slice(1), 1):
        X, y = data.X_test[rows], data.y_test[rows]
        for model in fitted.values():
            if hasattr(model, "set_params"):
                model.set_params(n_jobs=count)
        jobs = {name: lambda _, m=model, X=X: m.predict(X) for name, model in fitted.items()}
        judge = (lambda predictions, y=y: np.mean(predictions == y)) if len(y) > 1 else None
        race(f"{title}, {what}", jobs.pop("fastml"), jobs, judge, threads=[count])


@pytest.mark.parametrize("name", ["MNIST", "Fashion-MNIST", "FLOATS"])
def test_forest(race, load, name):
    title, data, peers = f"Forest: {name}", load(name), dict(FORESTS)
    if name == "FLOATS":
        with contextlib.suppress(ImportError):
            from fastforest import FastForestClassifier

            peers["fastforest"] = lambda _: FastForestClassifier(seed=0)
    fitted = race_fits(
        race, title, data, lambda n: ForestClassifier(n_jobs=n, random_state=0), peers
    )
    race_predictions(race, title, data, fitted)


def test_binned_forest(race):
    def ours(n):
        return ForestClassifier(max_bins=255, n_jobs=n, random_state=0)

    race_fits(race, "Forest: FLOATS with 255 bins", workloads.floats(), ours, FORESTS)


def test_regression_forest(race):
    """Of 20 trees, since scikit-learn's take seconds each."""
    X, y, X_test, y_test = workloads.friedman()
    score, peer_score = race(
        "Forest: regression, 200,000 x 28, 20 trees",
        lambda n: ForestRegressor(20, n_jobs=n, random_state=0).fit(X, y),
        {"scikit-learn": lambda n: RandomForestRegressor(20, n_jobs=n, random_state=0).fit(X, y)},
        lambda model: model.score(X_test, y_test),
        threads=[ALL],
    )
    assert score > peer_score - 0.005


@pytest.mark.parametrize(
    ("name", "n_trees"), [("1% missing", 30), ("ten classes", 30), ("ten times the rows", 10)]
)
def test_forest_on_other_floats(race, name, n_trees):
    def ours(n):
        return ForestClassifier(n_trees, n_jobs=n, random_state=0)

    peers = {"scikit-learn": lambda n: RandomForestClassifier(n_trees, n_jobs=n, random_state=0)}
    data = workloads.OTHER_FLOATS[name]()
    race_fits(race, f"Forest: FLOATS with {name}, {n_trees} trees", data, ours, peers)


@pytest.mark.parametrize(("task", "data"), [("Classifier", "floats"), ("Regressor", "friedman")])
def test_forest_memory(figure, apart, task, data):
    fit = f"fastml.Forest{task}(20, random_state=0).fit"
    setup = f"X, y, *_ = workloads.{data}(); {fit}(X[:2000], y[:2000])"
    peak = apart(setup, f"{fit}(X, y)")[1] * 1e6
    X, y, *_ = getattr(workloads, data)()
    model = len(pickle.dumps(getattr(fastml, f"Forest{task}")(20, random_state=0).fit(X, y)))
    title = f"Peak memory beyond the table and the model, over the table: Forest{task}"
    figure(title, f"{(peak - model) / X.nbytes:.1f}x")


def test_forest_with_windows(figure):
    X, y, X_test, y_test = workloads.images()
    forests = (
        ForestClassifier(windows=windows, random_state=0) for windows in (None, workloads.BOXES)
    )
    scores = (forest.fit(X, y).score(X_test, y_test) for forest in forests)
    figure("Forest's MNIST accuracy: plain, with windows", "{:.2%}, {:.2%}".format(*scores))


@pytest.mark.parametrize("name", ["FLOATS", "adult"])
def test_boosting(race, request, name, tmp_path):
    data = workloads.floats()
    if name != "FLOATS":
        data = workloads.table(request.getfixturevalue("tables"), name)[0]
    title = f"Boosting: {name}"
    fitted = race_fits(
        race, title, data, lambda n: BoostingClassifier(n_jobs=n), BOOSTERS, [1, ALL]
    )
    if name == "FLOATS":
        with contextlib.suppress(ImportError):
            fitted["TL2cgen"] = Compiled(fitted["XGBoost"], tmp_path / "model.so", ALL)
    race_predictions(race, title, data, fitted)


def test_boosting_letter(race, request):
    suite = request.config.getoption("--suite") or pytest.skip("needs --suite")
    data = workloads.table(suite, "letter")[0]
    race_fits(race, "Boosting: letter", data, lambda n: BoostingClassifier(n_jobs=n), BOOSTERS)


@pytest.mark.parametrize("name", ["flights", "2,000,000 x 28"])
def test_boosting_on_large_tables(race, figure, request, name):
    if name == "flights":
        path = request.config.getoption("--flights") or pytest.skip("needs --flights")
        data, threads = workloads.flights(path), [1, ALL]
    else:
        data, threads = workloads.tall_floats(), [ALL]
    losses = {}

    def judge(model):
        losses[type(model)] = log_loss(data.y_test, model.predict_proba(data.X_test))
        return losses[type(model)]

    def fitting(make):
        return lambda n: make(n).fit(data.X, data.y)

    ours = fitting(lambda n: BoostingClassifier(n_jobs=n))
    peers = {peer: fitting(make) for peer, make in BOOSTERS.items()}
    race(f"Boosting: {name} (log loss), fit", ours, peers, judge, threads=threads)
    assert losses.pop(BoostingClassifier) < 1.002 * np.mean(list(losses.values()))

    whole = fitting(lambda n: BoostingClassifier(adaptive_sampling=False, n_jobs=n))
    (seconds, _), (longer, model) = (best_time(lambda job=job: job(ALL)) for job in (ours, whole))
    title = f"Boosting on {name} with `adaptive_sampling=False`: time over plain, log loss"
    figure(title, f"{longer / seconds:.1f}x, {judge(model):.4f}")


def test_boosting_at_scale(figure, apart):
    X, y, *_ = workloads.tall_floats(10_000_000)
    fit = BoostingClassifier().fit
    small, large = (best_time(lambda n=n: fit(X[:n], y[:n]))[0] for n in (2_000_000, len(y)))
    figure("Boosting on 10,000,000 x 28, over 2,000,000 of those rows", f"{large / small:.1f}x")
    setup = "import peers; X, y, *_ = workloads.tall_floats(); {0}.fit(X[:99_000], y[:99_000])"
    models = "fastml.BoostingClassifier()", "peers.light(True)"
    peaks = (apart(setup.format(model), f"{model}.fit(X, y)")[1] for model in models)
    title = "Peak memory added by boosting on 2,000,000 x 28: ours, LightGBM's"
    figure(title, "{:.0f} MB, {:.0f} MB".format(*peaks))


def test_one_row_with_categories(race):
    X, y, *_ = workloads.floats()
    X, y = X[:50_000].astype(float), y[:50_000]
    X[:, :3] = np.abs(3 * X[:, :3]).round()
    ours = BoostingClassifier(categorical_features=[0, 1, 2]).fit(X, y)
    booster = light(True, 1).fit(X, y, categorical_feature=[0, 1, 2]).booster_
    peers = {"LightGBM's Booster": lambda n: booster.predict(X[:1], num_threads=n)}
    title = "Boosting: three categorical columns, predict one row"
    race(title, lambda _: ours.predict(X[:1]), peers, None, threads=[1])


def test_boosting_with_differences(race, figure, apart):
    X, y, X_test, y_test = workloads.lags()
    tests = {"groups": [list(range(24))], "pair_split": "difference"}
    peers = {
        name: (
            lambda n, name=name: BOOSTERS[name](n).fit(by_hand(X, **tests), y),
            lambda model: model.score(by_hand(X_test, **tests), y_test),
        )
        for name in ("LightGBM", "hessboost")
    }
    race(
        "Boosting: 24 lags with 276 differences, fit",
        lambda n: BoostingClassifier(n_jobs=n, **tests).fit(X, y),
        peers,
        lambda model: model.score(X_test, y_test),
        threads=[ALL],
    )
    setup = "import peers; X, y, *_ = workloads.lags(); "
    setup += "fit = lambda X, y: {}.fit({}, y); fit(X[:99], y[:99])"
    models = (
        (f"fastml.BoostingClassifier(**{tests})", "X"),
        ("peers.light(True)", f"workloads.by_hand(X, **{tests})"),
    )
    peaks = (apart(setup.format(*model), "fit(X, y)")[1] for model in models)
    figure(
        "Peak memory added by boosting on those lags: ours, LightGBM's",
        "{:.0f} MB, {:.0f} MB".format(*peaks),
    )
