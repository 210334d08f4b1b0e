"""Scorecards."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import fastml
from fastml import Scorecard


def applicants(size=8000, seed=0):
    """A table, whether each defaulted, and the true chance of that."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.integers(18, 80, size), "debt": rng.lognormal(8, 1, size)})
    X["late"] = np.where(rng.random(size) < 0.1, -1, rng.poisson(1, size))
    X["home"] = rng.choice(["own", "rent", "other", None], size, p=[0.4, 0.4, 0.1, 0.1])
    X["noise"] = rng.normal(size=size)
    X["branch"] = [f"b{number}" for number in rng.integers(300, size=size)]
    raw = -2.5 - (X.age - 45) / 25 + 0.6 * (np.log(X.debt) - 8) + 0.8 * (X.home == "rent")
    raw += np.where(X.late < 0, 1.5, 0.4 * X.late)
    X.loc[is_missing := rng.random(size) < 0.08, "debt"] = np.nan
    chances = expit(raw + is_missing).to_numpy()
    return X, (rng.random(size) < chances).astype(int), chances


@cache
def card():
    return Scorecard(bins={"late": {"special": [-1]}}).fit(*applicants()[:2])


def bins_of(model, column, *rows):
    return model.table(*rows).to_pandas().query("column == @column").set_index("bin")


def test_it_is_nearly_as_good_as_the_truth_and_calibrated():
    X, y, chances = applicants(20_000, 1)
    found = card().predict_proba(X)[:, 1]
    assert roc_auc_score(y, found) > roc_auc_score(y, chances) - 0.01
    fifths = pd.qcut(found, 5)
    assert pd.Series(found - chances).groupby(fifths).mean().abs().max() < 0.025


def test_whole_points_are_exactly_the_model():
    X, y, _ = applicants(2000)
    model = Scorecard(points=500, odds=10, double_every=40).fit(X[["age", "debt"]], y)
    totals = np.zeros(len(X), int)
    for own in model.table().to_pandas().itertuples():
        cells = X[own.column]
        totals += own.points * (
            cells.isna() if own.bin == "missing" else cells.between(own.low, own.high, "right")
        )
    assert model.points(X).tolist() == totals.tolist()
    good, bad = model.predict_proba(X).T
    np.testing.assert_allclose(good / bad, 10 * 2 ** ((totals - 500) / 40))
    assert clone(model).get_params()["points"] == 500


@pytest.mark.parametrize(("column", "sign"), [("age", 1), ("debt", -1), ("late", -1)])
def test_bins_are_few_monotone_and_well_filled(column, sign):
    ranges = bins_of(card(), column).dropna(subset="low")
    assert 3 <= len(ranges) <= 10
    assert (sign * np.diff(ranges.points) > 0).all()
    assert (sign * np.diff(ranges.bad_rate) < 0).all()
    assert ranges.rows.min() >= 200


def test_missing_values_and_special_codes_have_their_own_points():
    late, debt = bins_of(card(), "late").points, bins_of(card(), "debt").points
    assert late["= -1"] - late["<= 0"] == pytest.approx(-1.5 * 20 / np.log(2), abs=9)
    assert debt["missing"] < debt.median() - 15


def test_noise_earns_next_to_nothing_whatever_its_information_value():
    assert bins_of(card(), "branch").information_value.sum() > 0.2
    assert np.ptp(bins_of(card(), "branch").points) < 10
    assert np.ptp(bins_of(card(), "noise").points) < 10


def test_the_table_has_the_textbook_figures_of_any_rows():
    X, y, _ = applicants(3000, 2)
    found = bins_of(card(), "home", X, y)
    is_rent = (X.home == "rent").to_numpy()
    goods, bads = is_rent[y == 0].mean(), is_rent[y == 1].mean()
    expected = (
        is_rent.sum(),
        y[is_rent].mean(),
        np.log(goods / bads),
        (goods - bads) * np.log(goods / bads),
    )
    np.testing.assert_allclose(found.loc["rent", "rows":].to_numpy(float), expected)
    assert bins_of(card(), "home", X).rows.equals(found.rows)
    assert card().table(*applicants()[:2]) == card().table()


def test_the_reasons_are_what_a_better_bin_would_give():
    X = applicants(40, 3)[0]
    choices = {"age": [79], "debt": [1], "late": [0], "home": ["own", "rent", "other"]}
    gains = pd.DataFrame()
    for name, values in choices.items():
        gains[name] = np.max([card().points(X.assign(**{name: v})) for v in values], axis=0)
    gains = gains.sub(card().points(X), axis=0)
    reasons = card().reasons(X, 9).to_pandas()
    is_clear = gains.max(axis=1) > 10  # and so beyond what the columns of noise can cost
    assert reasons.points_lost_1[is_clear].tolist() == gains.max(axis=1)[is_clear].tolist()
    assert reasons.reason_1[is_clear].tolist() == gains.idxmax(axis=1)[is_clear].tolist()
    assert reasons.reason_9.isna().all()


def test_given_bins_are_kept_and_a_direction_holds():
    X, y, _ = applicants(3000)
    bins = {"age": [50, 30], "home": [["own", "Other"], ["rent"]], "late": [-1, 0, 2]}
    model = Scorecard(bins=bins, monotonic_cst={"late": 1, "debt": -1}).fit(X, y)
    assert list(bins_of(model, "age").index) == ["<= 30", "(30, 50]", "> 50", "missing"]
    assert bins_of(model, "home").rows.tolist()[:2] == [
        X.home.isin(["own", "other"]).sum(),
        (X.home == "rent").sum(),
    ]
    assert (np.diff(bins_of(model, "late").points[:-1]) <= 0).all()
    assert (np.diff(bins_of(model, "debt").points[:-1]) >= 0).all()


@pytest.mark.parametrize(
    ("labels", "settings"), [(["good", "bad"], {}), (["no", "yes"], {}), ([1, 0], {"bad_class": 0})]
)
def test_the_bad_class_costs_points_however_it_is_spelt(labels, settings):
    X, y, _ = applicants()
    model = (
        clone(card()).set_params(monotonic_cst={"debt": 1}, **settings).fit(X, np.array(labels)[y])
    )
    assert model.bad_class_ == labels[1]
    assert np.corrcoef(model.points(X), card().points(X))[0, 1] > 0.99
    assert model.predict_proba(X)[:, list(model.classes_).index(labels[1])].mean() == pytest.approx(
        y.mean(), abs=0.005
    )


def test_the_bad_class_need_not_be_the_rarer():
    X, y, _ = applicants(500)
    assert Scorecard().fit(X, np.where(y, "Repaid", "Default")).bad_class_ == "Default"
    with pytest.warns(UserWarning, match="Check bad_class"):
        Scorecard().fit(X, np.where(X.noise > 0, "left", "stayed"))


def test_a_rare_flag_that_tells_much_gets_a_bin():
    X, y, _ = applicants()
    X["bankrupt"] = np.arange(len(X)) < 50
    y[:45] = 1
    assert Scorecard().fit(X, y).predict_proba(X[:50])[:, 1].mean() > 0.7


def test_weights_restore_the_odds_of_a_sample():
    X, y, chances = applicants(16_000)
    is_kept = (y == 1) | (np.arange(len(y)) % 4 == 0)
    model = Scorecard().fit(X[is_kept], y[is_kept], np.where(y, 1, 4)[is_kept])
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(chances.mean(), abs=0.01)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bins": [1]}, "dict by column"),
        ({"bins": {"age": [3, 3]}}, "twice"),
        ({"bins": {"age": {"specials": [3]}}}, "specials"),
        ({"bins": {"home": ["own"]}}, "must be a list"),
        ({"bins": {"home": [["boat"]]}}, "no category"),
        ({"bins": {"home": [["own"], ["own"]]}}, "two bins"),
        ({"bad_class": 2}, "the classes are"),
        ({"double_every": 0}, "double_every"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        Scorecard(**settings).fit(*applicants(200)[:2])


def test_a_saved_card_is_whole(tmp_path):
    card().save(tmp_path / "card")
    loaded, X = fastml.load(tmp_path / "card"), applicants(100, 4)[0]
    assert (loaded.table(), loaded.reasons(X)) == (card().table(), card().reasons(X))
    assert loaded.get_params() == card().get_params()
