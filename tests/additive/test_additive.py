"""Additive models find planted truths, and ignore noise."""

from functools import partial

import mixed
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from damage import damage_an_array, damage_the_document, rewrite, table_of
from scipy.special import expit
from sklearn.model_selection import TimeSeriesSplit

import fastml
from fastml import AdditiveClassifier, AdditiveRegressor

SHOPS = dict(zip("uvwxyz", [-1, -0.5, 0, 0, 0.5, 1], strict=True))


def planted(size=6000, seed=0):
    """A table, and what each of its columns truly adds."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-2, 2, (size, 4)), columns=[*"abcd"])
    X["b"] = (0.5 * X.a + X.b).mask(rng.random(size) < 0.1)
    X["shop"] = rng.choice(list(SHOPS), size)
    parts = {"a": np.sin(2 * X.a), "b": (X.b > 0.3).astype(float).mask(X.b.isna(), -1)}
    parts |= {"c": X.c**2 / 2, "d": 0 * X.d, "shop": X.shop.map(SHOPS)}
    parts = pd.DataFrame(parts)
    return X, parts - parts.mean(), rng


def pairs_of(model):
    return [name for name in model.term_importances_ if name not in model._schema.all_names]


def rms(errors):
    return np.sqrt(np.mean(np.square(errors), axis=0))


@pytest.mark.parametrize(
    "loss", ["squared_error", "huber", "absolute_error", "poisson", "gamma", None]
)
def test_a_planted_truth_is_recovered(loss):
    X, parts, rng = planted()
    raw = parts.sum(axis=1)
    draws = {"poisson": rng.poisson(np.exp(raw)), "gamma": rng.gamma(4, np.exp(raw) / 4)}
    if loss is None:
        model = AdditiveClassifier(random_state=0).fit(X, rng.random(len(X)) < expit(raw))
    else:
        y = draws.get(loss, raw + rng.normal(0, 0.5, len(X)))
        model = AdditiveRegressor(loss=loss, random_state=0).fit(X, y)
    assert rms(model.explain(X).values - parts).max() < (0.08 if loss else 0.17)
    assert abs(model.intercept_) < 0.1
    assert pairs_of(model) == []


@pytest.mark.parametrize("seed", range(6))
def test_pure_noise_gives_flat_curves_and_no_pairs(seed):
    X, _, rng = planted(2000, seed)
    X["id"] = rng.integers(700, size=len(X)).astype(str).astype(object) + "x"
    noise = rng.normal(size=len(X))
    model = AdditiveClassifier() if seed % 2 else AdditiveRegressor()
    model.set_params(random_state=0).fit(X, noise > 0 if seed % 2 else noise)
    assert model.explain(X).values.sum(axis=1).std() < 0.1
    assert pairs_of(model) == []


def test_a_pair_is_found_and_leaves_the_columns_their_own_effects():
    X, parts, rng = planted()
    product = X.c * X.shop.isin(["u", "x", "y"]).map({True: 1, False: -1})
    model = AdditiveRegressor(random_state=0)
    model.fit(X, parts.sum(axis=1) + product + rng.normal(0, 0.5, len(X)))
    assert pairs_of(model) == ["c & shop"]
    explained = model.explain(X, by="pair")
    assert rms(explained.values - np.c_[parts, product]).max() < 0.12
    grid = model.terms().to_pandas().query("term == 'c & shop'")
    for side in "bin", "bin_2":
        assert (grid.effect * grid.rows).groupby(grid[side]).sum().abs().max() < 0.01


def test_a_difference_of_like_columns_is_found():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(0, 10, (4000, 1)) + rng.normal(size=(4000, 5)), columns=[*"abcde"])
    y = np.abs(X.b - X.d) + rng.normal(0, 0.1, 4000)
    model = AdditiveRegressor(random_state=0).fit(X[:3000], y[:3000])
    assert next(iter(model.term_importances_)) == "b - d"
    assert model.score(X[3000:], y[3000:]) > 0.95
    assert pairs_of(AdditiveRegressor(pairs=0).fit(X, y)) == []
    assert pairs_of(AdditiveRegressor(pairs=1).fit(X, y)) == ["b - d"]


def test_the_table_of_terms_is_the_whole_model():
    X, parts, _ = planted(1500)
    X = X[["a", "b"]]
    model = AdditiveRegressor(pairs=[["a", "b"]], random_state=0).fit(X, parts.a * parts.b + X.a)

    def holds(numbers, low, high):
        return np.isnan(numbers) if np.isnan(low) else (numbers > low) & (numbers <= high)

    scores = np.full(len(X), model.intercept_)
    for cell in model.terms().to_pandas().itertuples():
        first, _, second = cell.term.partition(" & ")
        inside = holds(X[first].to_numpy(), cell.low, cell.high)
        if second:
            inside &= holds(X[second].to_numpy(), cell.low_2, cell.high_2)
        assert inside.sum() == cell.rows
        scores += cell.effect * inside
    np.testing.assert_allclose(scores, model.predict(X), atol=1e-12)


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_monotone_curve_is_the_best_monotone_one(sign):
    X, parts, rng = planted(4000)
    y = parts.c + X.c * X.d + rng.normal(0, 0.3, len(X))
    model = AdditiveRegressor(monotonic_cst={"c": sign}, groups=None, random_state=0).fit(X, y)
    probe = X.loc[np.repeat(range(20), 50)].assign(c=np.tile(np.linspace(-3, 3, 50), 20))
    curves = sign * model.predict(probe).reshape(20, 50)
    assert (np.diff(curves) >= 0).all()
    assert 1 < np.ptp(curves[0]) < 2


def test_quantiles_and_intervals_hold_their_shares():
    X, parts, rng = planted(9000)
    y = (parts.sum(axis=1) + rng.normal(size=9000) * (1.2 + X.d / 2)).to_numpy()
    model = AdditiveRegressor(loss="quantile", quantile=[0.1, 0.9], random_state=0)
    is_below = y[4000:, None] < model.fit(X[:4000], y[:4000]).predict(X[4000:])
    model = AdditiveRegressor(intervals=True, random_state=0).fit(X[:4000], y[:4000])
    is_below_bound = y[4000:, None] < np.transpose(model.predict_interval(X[4000:], 0.8))
    for half in X.d[4000:] < 0, X.d[4000:] > 0:
        np.testing.assert_allclose(is_below[half].mean(axis=0), [0.1, 0.9], atol=0.035)
        np.testing.assert_allclose(is_below_bound[half].mean(axis=0), [0.1, 0.9], atol=0.035)


def test_claims_follow_their_exposure_and_add_up():
    X, parts, rng = planted()
    X["years"] = rng.uniform(0.1, 1, len(X))
    y = rng.poisson(0.1 * X.years * np.exp(parts.shop)) * rng.gamma(2, 500, len(X))
    model = AdditiveRegressor(loss="tweedie", exposure="years", random_state=0).fit(X, y)
    assert model.predict(X).sum() == pytest.approx(y.sum())
    np.testing.assert_allclose(model.predict(X.assign(years=2 * X.years)), 2 * model.predict(X))
    assert next(iter(model.term_importances_)) == "shop"


@pytest.mark.parametrize("glitch", [1e3, 1e9, -1e200])
def test_one_wild_target_spoils_little(glitch):
    X, parts, rng = planted(3000)
    y = parts.sum(axis=1) + rng.normal(0, 0.5, len(X))
    y[7] = glitch
    with pytest.warns(UserWarning, match="1 target.s. lie far beyond"):
        model = AdditiveRegressor(random_state=0).fit(X, y)
    assert rms(model.predict(X) - parts.sum(axis=1)) < 0.25


def test_a_rare_group_far_from_the_rest_is_learnt():
    X, parts, _ = planted(4000)
    X["rare"] = np.arange(4000) < 25
    y = parts.sum(axis=1) + 500 * X.rare
    errors = AdditiveRegressor(random_state=0).fit(X, y).predict(X) - y
    assert abs(errors[:25].mean()) < 10
    assert rms(errors[25:]) < 0.3


@pytest.mark.parametrize(("scale", "shift"), [(1e-150, 0), (1e150, 0), (1, 1e9)])
def test_units_do_not_matter(scale, shift):
    X, parts, rng = planted(1000)
    y = parts.sum(axis=1) + rng.normal(0, 0.5, len(X))
    plain = AdditiveRegressor(random_state=0).fit(X, y).predict(X)
    other = AdditiveRegressor(random_state=0).fit(X, y * scale + shift, np.full(1000, scale))
    assert rms((other.predict(X) - shift) / scale - plain) < 0.01


@pytest.mark.parametrize("labelled", [False, True])
def test_copies_and_groups_are_no_evidence(labelled):
    X, _, rng = planted(300)
    groups = np.repeat(np.arange(300), 8)
    y = rng.normal(size=300)[groups] + labelled * rng.normal(0, 0.1, 2400)
    model = AdditiveRegressor(random_state=0).fit(
        X.iloc[groups], y, groups=groups if labelled else None
    )
    assert model.predict(X).std() < 0.15


@pytest.mark.parametrize("gap", [1, 30])
@pytest.mark.parametrize("by", ["3 sites", "5 sites", "time"])
def test_levels_that_differ_between_folds_do_not_hide_an_effect(by, gap):
    X, parts, rng = planted(3000)
    X["when"] = np.arange(3000) // {"3 sites": 1000, "5 sites": 600, "time": 1}[by]
    y = parts.a + gap * X.when / X.when.std() + rng.normal(0, 0.3, 3000)
    model = AdditiveRegressor(random_state=0, cv=TimeSeriesSplit() if by == "time" else None)
    model.fit(X, y, groups=None if by == "time" else X.when)
    assert rms(model.explain(X).values[:, 0] - parts.a) < 0.25


@pytest.mark.parametrize("settings", [{"loss": "huber"}, {"loss": "quantile", "quantile": 0.25}])
def test_mostly_zero_targets_are_learnt(settings):
    X, _, rng = planted(3000)
    y = np.where(rng.random(3000) < expit(4 * X.a - 2), 100 + 10 * X.c, 0)
    errors = AdditiveRegressor(random_state=0, **settings).fit(X, y).predict(X) - y
    assert np.median(np.abs(errors[X.a > 1.3])) < 6
    assert np.median(np.abs(errors[X.a < -0.5])) < 2


def test_folds_in_time_order_still_learn_from_the_last_rows():
    X, parts, _ = planted(3000)
    X.loc[2800:, "shop"] = "new"
    y = parts.a + parts.shop.mask(X.shop == "new", 3)
    model = AdditiveRegressor(cv=TimeSeriesSplit()).fit(X, y)
    assert rms((model.predict(X) - y)[2800:]) < 0.2


@pytest.mark.parametrize(("size", "n_classes"), [(17_000, 2), (1500, 5)])
def test_threads_do_not_change_the_model(size, n_classes):
    X, parts, rng = planted(size)
    y = pd.qcut(parts.a + X.c * X.d + rng.normal(size=size), n_classes, labels=False)
    one, three = (AdditiveClassifier(random_state=0, n_jobs=n).fit(X, y) for n in (1, 3))
    assert "c & d" in pairs_of(one)
    assert one.terms() == three.terms()


def test_a_date_has_terms_for_its_parts():
    rng = np.random.default_rng(0)
    times = pd.Series(
        pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(2000, size=4000), "h")
    )
    y = (times.dt.day_of_week > 4) * np.where(times.dt.hour > 12, 2, 0) + rng.normal(0, 0.3, 4000)
    model = AdditiveRegressor(random_state=0).fit(times.to_frame("t"), y)
    assert set(list(model.term_importances_)[:3]) == {
        "weekday(t)",
        "hour(t)",
        "hour(t) & weekday(t)",
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pairs": "all"}, "a number or a list"),
        ({"pairs": -1}, "whole number"),
        ({"pairs": [["a", "b", "c"]]}, "two different columns"),
        ({"pairs": [["a", "b"]], "monotonic_cst": {"a": 1}}, "could undo"),
        ({"loss": np.subtract}, "cannot take a function"),
        ({"exposure": "c"}, "exposure needs"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    X, parts, _ = planted(50)
    with pytest.raises(ValueError, match=message):
        AdditiveRegressor(**settings).fit(X, parts.a)


@pytest.mark.parametrize("name", mixed.WITH_TERMS)
def test_onnx_agrees(name, tmp_path):
    model, X = mixed.fitted(name), mixed.rows(name, 1)
    model.to_onnx(tmp_path / "model.onnx")
    seconds = (X[["start", "end"]] - pd.Timestamp(0)) / pd.Timedelta(1, "s")
    cells = X.assign(**seconds, word=X.word.fillna(""))
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    found = session.run(None, {column: cells[column].to_numpy() for column in cells})[-1]
    np.testing.assert_allclose(found, getattr(model, "predict_proba", model.predict)(X), rtol=1e-10)


@pytest.mark.kernels
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", mixed.WITH_TERMS)
def test_an_edited_file_is_refused_or_works(name, tmp_path, request):
    rng = np.random.default_rng(request.config.getoption("--first-case"))
    path, X = tmp_path / "model", mixed.rows(name, 1, 20)
    mixed.fitted(name).save(path)
    whole, expected = path.read_bytes(), table_of(fastml.load(path))
    outcomes = set()
    for attempt in range(request.config.getoption("--cases")):
        path.write_bytes(whole)
        rewrite(path, partial(damage_an_array if attempt % 2 else damage_the_document, rng))
        try:
            model = fastml.load(path).set_params(n_jobs=None, date_format=None)
        except ValueError:
            outcomes.add("refused")
            continue
        if table_of(model) == expected:
            outcomes.add("worked")
            assert len(model.predict(X)) == len(model.explain(X, by="pair").values) == 20
            assert len(model.table() if name == "card" else model.terms())
    assert outcomes == {"refused", "worked"}


@pytest.mark.parametrize("name", mixed.WITH_TERMS)
def test_every_term_can_be_drawn(name):
    model = mixed.fitted(name)
    names = [term.name(model._schema) for term in model._model.part.terms]
    figure = fastml.plot.terms(model, names=names)
    assert [axes.get_title() for axes in figure.axes if axes.get_title()] == names
