"""Stray words, units, spellings, totals and missing headers give the result of a clean table."""

import zoneinfo

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import pytest

import fastml
from fastml._data import files
from fastml._data.csv import reader
from fastml._data.dates import on_clock_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
X = np.random.default_rng(0).permutation(200) / 4
DAYS = np.datetime64("2024-01-01") + (4 * X).astype(int)


def with_cells(cells, others):
    cells = np.array(cells, object)
    cells[: len(others)] = others
    return {"x": cells}


@pytest.mark.parametrize("cells", [X.astype(str), DAYS.astype(str)])
@pytest.mark.parametrize("strays", [["unknown"], ["tbd", "Refused"] * 40, [*"abcdefgh"]])
def test_stray_words_are_missing_values(cells, strays, tmp_path):
    rough, clean = with_cells(cells, strays), with_cells(cells, [None] * len(strays))
    expected = fastml.TreeRegressor(max_depth=4).fit(clean, X)
    with pytest.warns(UserWarning, match=f"holds '{strays[0]}'.*counts as missing"):
        fastml.TreeRegressor(max_depth=4).fit(rough, X).save(tmp_path / "model")
    model = fastml.load(tmp_path / "model")
    np.testing.assert_array_equal(expected.predict(rough), expected.predict(clean))
    np.testing.assert_array_equal(model.predict(rough), expected.predict(clean))
    assert model.predict({"x": strays[0]}) == expected.predict(clean)[0]
    connection = duckdb.connect().register("data", pd.DataFrame(rough))
    found = connection.sql(model.to_sql()).df().prediction
    np.testing.assert_allclose(found, expected.predict(clean))
    with pytest.raises(ValueError, match="holds 'Oslo'"):
        model.predict({"x": ["Oslo", "Lima"]})


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "3+"] * 60,
        [f"{'V' * (i % 3 == 0)}{i % 60}" for i in range(180)],
        [*map(str, range(13)), "X", "Y"] * 12,
    ],
)
def test_codes_stay_categories(cells):
    assert fastml.TreeRegressor().fit({"x": cells}, X[:180])._schema.types()["categories"] == ["x"]


def test_numbers_with_one_unit_are_numbers_and_with_two_are_refused():
    weights = [f"{each} kg" for each in X]
    model = fastml.LinearRegressor().fit({"x": weights}, 2 * X)
    assert model.predict({"x": ["100 kg", "7", "3KG"]}) == pytest.approx([200, 14, 6])
    with pytest.raises(ValueError, match="'5 lb'"):
        model.predict({"x": "5 lb"})
    with pytest.raises(ValueError, match="several units"):
        model.fit(with_cells(weights, [f"{each} g" for each in range(50)]), X)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "the day or the month"),
        (["31/01/52", "28/02/85"], "either century"),
        (["2024-01-31", "2024-02-01", "13/02/2024"], "spelt in several ways"),
    ],
)
def test_ambiguous_dates_are_refused(cells, message):
    with pytest.raises(ValueError, match=message):
        fastml.TreeRegressor().fit({"x": cells}, X[: len(cells)])


def test_serial_days_are_dates():
    serial = pd.DataFrame({"x": 45292.25 + 4 * X})
    dates = pd.DataFrame({"x": DAYS + np.timedelta64(6, "h")})
    y = dates.x.dt.day_of_week > 4
    model = fastml.TreeRegressor(date_format={"x": "excel"}).fit(serial, y)
    assert model.rules() == fastml.TreeRegressor().fit(dates, y).rules()
    assert (model.predict(dates) == y).all()
    assert (
        duckdb.connect().register("data", serial).sql(model.to_sql()).df().prediction == y
    ).all()
    with pytest.raises(ValueError, match="name their columns"):
        model.set_params(date_format="excel").fit(serial, y)


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"])
def test_a_zone_follows_its_rule_in_any_year(zone):
    instants = np.random.default_rng(0).integers(-(2**31), 2**32, 3000)
    instants = np.append(instants, 1710054000 + np.arange(-2, 2))
    rules = zoneinfo.ZoneInfo(zone)
    clocks = [pd.Timestamp(each, unit="s", tz="UTC").to_pydatetime() for each in instants]
    offsets = [clock.astimezone(rules).utcoffset().total_seconds() for clock in clocks]
    np.testing.assert_array_equal(on_clock_of(zone, 1.0 * instants), instants + offsets)


def test_a_category_that_is_typed_in_several_ways_is_one(tmp_path):
    cells = np.array(["High"] * 50 + ["HIGH", "high "] + ["low"] * 50 + ["a", "A"] * 20, object)
    y = np.r_[np.ones(52), np.zeros(50), [2, 3] * 20]
    model = fastml.TreeRegressor().fit({"x": cells}, y)
    assert model._schema.categories[0] == ["A", "High", "a", "low"]
    model.to_onnx(tmp_path / "model")
    (exported,) = onnxruntime.InferenceSession(tmp_path / "model").run(None, {"x": cells})
    np.testing.assert_array_equal(exported, y)


def test_a_class_that_is_typed_in_several_ways_is_one():
    y = np.where(X > 20, "yes", "no").astype(object)
    y[X == 30], y[X == 31], y[X == 5] = "YES", " yes", "No"
    model = fastml.BoostingClassifier(5).fit(X[:, None], y, X_val=X[:, None], y_val=y)
    assert list(model.classes_) == ["no", "yes"]
    assert fastml.TreeClassifier().fit(X[:, None], y).score(X[:, None], y) == 1


def sales(n_rows=60):
    rng = np.random.default_rng(0)
    numbers = rng.integers(1, 100, (n_rows, 2))
    return pd.DataFrame({"shop": rng.choice(["Total", "Shell"], n_rows)}).join(
        pd.DataFrame(numbers, columns=["x", "y"])
    )


def read(path, text, **options):
    path.write_text(text)
    return fastml.Dataset.from_csv(path, **options)


@pytest.mark.parametrize(
    "footer",
    ["Grand total,{},{}\n", ",{},{}\n", "All shops,{},{}\n", "Sum,{},{}\nAverage,50,50\n"],
)
@pytest.mark.parametrize("has_firm", [False, True])
def test_totals_are_left_out(footer, has_firm, tmp_path, monkeypatch):
    table = sales(3000)
    if not has_firm:
        table["shop"] = table.shop.replace("Total", "Esso")
    text = table.to_csv(index=False)
    clean = read(tmp_path / "clean.csv", text)
    assert len(clean) == 3000
    assert read(tmp_path / "t.csv", text + footer.format(table.x.sum(), table.y.sum())) == clean
    monkeypatch.setattr(reader, "_CHUNK", 2000)
    assert sum(map(len, files.read_batches(str(tmp_path / "t.csv")))) == 3000


def test_subtotals_and_units_are_left_out(tmp_path):
    table = sales().assign(shop=np.repeat(["a", "b", "c"], 20))
    text = "shop,x,y\n,kg,EUR\n"
    for name, part in table.groupby("shop"):
        text += part.to_csv(index=False, header=False)
        text += f"Total {name},{part.x.sum()},{part.y.sum()}\n"
    text += f"Total,{table.x.sum()},{table.y.sum()}\n"
    assert read(tmp_path / "t.csv", text) == read(tmp_path / "c.csv", table.to_csv(index=False))


def test_a_first_line_of_data_is_kept(tmp_path):
    path = tmp_path / "t.csv"
    text = sales().to_csv(index=False, header=False)
    found = read(path, text)
    assert (found.header, len(found)) == (["x0", "x1", "x2"], 60)
    assert len(read(path, text, header=True)) == 59
    assert len(read(path, "a,b\nc,d\n", header=False)) == 2
    assert len(read(path, "gene,7157,1956\n" + text)) == 60
    with pytest.raises(ValueError, match="could be names or data"):
        read(path, "firm,71,19\n" + text)


@pytest.mark.parametrize("share", [0.01, 0.1, 0.15, 0.3, 1 / 3, 0.49])
def test_a_split_has_its_share(share):
    table = fastml.Dataset([["id"]] + [[f"{i:04}"] for i in range(1000)])
    assert len(table.split(share)[1]) == pytest.approx(1000 * share, abs=1)


@pytest.mark.parametrize(
    "text",
    [
        "site,lead,zinc\nA,ND,<LOD\nB,1.5,50\nA,2.5,51\nB,3,52\n",
        "lead,zinc\nND,ND\n1.5,50\n2.5,51\n3,52\n",
        "firm,staff,sales\nEni,32,94\nOMV,20,39\nGalp,7,21\nTotal SA,102,518\n",
        "kind,age,paid\nDent,3,94\nGlass,2,39\nDent,7,21\nTotal,5,5180\n",
    ],
)
def test_real_rows_are_no_units_or_totals(text, tmp_path):
    assert len(read(tmp_path / "t.csv", text)) == 4


def test_a_first_line_of_words_that_recur_is_data(tmp_path):
    letters = np.random.default_rng(0).choice(list("ACGT"), (40, 6))
    assert len(read(tmp_path / "t.csv", "\n".join(map(",".join, letters)))) == 40


@pytest.mark.parametrize(
    ("words", "n_classes"),
    [(["AABB", "AaBb", "aabb"], 3), (["AAA", "Aaa"], 2), (["Yes", "yes", "No", "no"], 2)],
)
def test_letter_case_tells_codes_apart_and_not_words(words, n_classes):
    y = np.resize(words, 200)
    assert len(fastml.TreeClassifier().fit(X[:, None], y).classes_) == n_classes


def test_a_unit_may_be_singular_or_plural():
    cells = [f"{n} year{'s' * (n > 1)}" for n in range(1, 30)]
    model = fastml.LinearRegressor().fit({"x": cells}, np.arange(1, 30))
    assert model.predict({"x": ["1 year", "40 years"]}) == pytest.approx([1, 40])
