"""Columns of dates: their spellings, their parts, and what a model remembers of them."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import zoo
from fastml.kernels.splits.records import CANDIDATE

import fastml
from fastml import Dataset, TreeRegressor
from fastml._trees.binning import kernels
from fastml._trees.candidates import means_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

DAYS = pd.Series(pd.date_range("2019-01-01", periods=1800))
FORMS = {
    "datetime": lambda days: pd.DataFrame({"day": days}),
    "zoned": lambda days: pd.DataFrame({"day": days.dt.tz_localize("Asia/Tokyo")}),
    "periods": lambda days: pd.DataFrame({"day": days.dt.to_period("D")}),
    "objects": lambda days: [[day] for day in days.dt.date],
    "numpy": lambda days: days.to_numpy("datetime64[D]")[:, None],
    "arrow": lambda days: pa.table({"day": pa.array(days.dt.date)}),
    "polars": lambda days: pl.DataFrame({"day": days.dt.date.tolist()}),
}
SPELLINGS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y"]
SPELLINGS += ["%Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%d %H:%M:%S+02:00", "%m/%d/%Y %I:%M %p"]
FORMS |= {
    spelling: lambda days, spelling=spelling: text(*days.dt.strftime(spelling))
    for spelling in SPELLINGS
}


def text(*cells):
    return Dataset([["day"], *([cell] for cell in cells)])


def riders(days):
    weekly = np.array([3, 4, 4, 5, 6, -5, -8])[days.dt.day_of_week]
    noise = np.random.default_rng(0).normal(size=len(days))
    return weekly + 6 * np.sin(days.dt.day_of_year.to_numpy() / 58.1) + noise


def seconds(model, X):
    return model._read(X)[:, 0].tolist()


@pytest.mark.parametrize("form", FORMS)
def test_a_daily_series_is_learnt_from_its_dates(form):
    y = riders(DAYS)
    parts = pd.DataFrame({"weekday": DAYS.dt.day_of_week, "day": DAYS.dt.day_of_year})
    by_hand = fastml.BoostingRegressor(60).fit(parts[:1400], y[:1400]).score(parts[1400:], y[1400:])
    model = fastml.BoostingRegressor(60).fit(FORMS[form](DAYS[:1400]), y[:1400])
    assert model.score(FORMS[form](DAYS[1400:]), y[1400:]) > by_hand - 0.01 > 0.95
    assert seconds(model, text("1970-01-02")) == [86_400]


def test_dates_keep_their_order():
    days = DAYS[:900].dt.strftime("%Y-%m-%d")
    model = fastml.BoostingRegressor().fit(text(*days), np.arange(900))
    assert model.predict(text(days[9], days[881])) == pytest.approx([9.5, 881.5], abs=9)


@pytest.mark.kernels
def test_the_parts_are_pythons():
    instants = np.random.default_rng(0).integers(-(6 * 10**10), 2 * 10**11, 5000)
    instants[:1500] = 951_000_000 + 86_400 * np.arange(1500)  # across the leap day of 2000
    found = np.empty((5, len(instants) + 1))
    parts = np.array([(kind, 0, 0, 0) for kind in range(7, 12)], CANDIDATE)
    no_sums = means_of(np.zeros(1, np.int64), np.zeros(0, np.int64))
    kernels.read_features(np.append(instants + 0.5, np.nan)[:, None], parts, no_sums, found)
    stamps = instants.astype("datetime64[s]").tolist()
    expected = [[s.weekday(), s.month - 1, s.day, s.timetuple().tm_yday, s.hour] for s in stamps]
    assert found.T[:-1].tolist() == expected
    assert np.isnan(found[:, -1]).all()


def test_rules_speak_of_dates():
    X = pd.DataFrame({"opened": DAYS})
    assert (
        TreeRegressor().fit(X, DAYS > "2023-03-01").rules().startswith("if opened <= 2023-03-01:")
    )
    weekend = TreeRegressor().fit(X, DAYS.dt.day_of_week > 4).rules()
    assert weekend.startswith("if weekday(opened) in {Sat, Sun}:")
    hours = pd.Series(pd.date_range("2024-01-01", periods=9000, freq="h"))
    night = TreeRegressor().fit(text(*hours.astype(str)), hours.dt.hour < 6).rules()
    assert night.startswith("if hour(day) <= 5.5:")
    waits = np.arange(len(DAYS)) * 5 % 9
    X = pd.DataFrame({"shipped": DAYS + pd.to_timedelta(waits, "D"), "ordered": DAYS})
    late = TreeRegressor(groups=[["shipped", "ordered"]]).fit(X, waits > 3).rules()
    assert late.startswith("if shipped - ordered <= 3 days:")
    with pytest.raises(ValueError, match="only with other dates"):
        TreeRegressor(groups=[["shipped", "wait"]]).fit(X.assign(wait=waits), waits)


@pytest.mark.parametrize(("first", "day"), [("31/01/1970", 31), ("01/31/1970", 1)])
def test_one_row_is_read_as_the_whole_column_was(first, day, tmp_path):
    TreeRegressor().fit(text(first, "02/02/1970"), [0, 1]).save(tmp_path / "model")
    model = fastml.load(tmp_path / "model")
    assert seconds(model, text("01/02/1970")) == [day * 86_400]
    with pytest.raises(ValueError, match="not a date like those of training"):
        model.predict(text(f"{first[3:5]}/{first[:2]}/1970"))


def test_an_unsettled_order_is_named():
    X = text("01/02/1970", "01/03/1970")
    with pytest.raises(ValueError, match="date_format='%d/%m/%Y' or date_format='%m/%d/%Y'"):
        TreeRegressor().fit(X, [0, 1])
    assert seconds(TreeRegressor(date_format="%m/%d/%Y").fit(X, [0, 1]), X) == [86_400, 172_800]
    with pytest.raises(ValueError, match="whether the day or the month"):
        TreeRegressor().fit(text("1970-01-02", "1970-01-03"), [0, 1]).predict(X)


def test_a_format_for_one_column_reads_numbers():
    X = pd.DataFrame({"day": [19700102, 19700201]})
    assert seconds(TreeRegressor(date_format={"day": "%Y%m%d"}).fit(X, [0, 1]), X) == [
        86_400,
        31 * 86_400,
    ]
    with pytest.raises(ValueError, match="19700230 at index 0, which does not fit"):
        TreeRegressor(date_format={"day": "%Y%m%d"}).fit(X + 128, [0, 1])


@pytest.mark.parametrize("stray", ["30/02/2024", "31/01/2024 25:00"])
def test_a_cell_that_is_no_date_is_named(stray):
    good = ["31/01/2024", "13/02/2024", "14/02/2024"]
    with pytest.warns(UserWarning, match=f"{stray}' at index 3, which is not a date"):
        TreeRegressor().fit(text(*good, stray), range(4))
    with pytest.raises(ValueError, match="at index 1, which is not a date"):
        TreeRegressor().fit(text(*good), range(3)).predict(text(good[0], stray))


def test_numbers_are_not_taken_for_dates():
    model = TreeRegressor().fit(text("2024-01-31", "2024-02-01"), [0, 1])
    with pytest.raises(ValueError, match="45322 at index 0, which is not a date"):
        model.predict([[45322]])
    assert np.isnan(seconds(model, [[np.nan]])).all()


def test_short_years_are_read():
    model = TreeRegressor().fit(text("1/31/70", "2/1/70"), [0, 1])
    assert seconds(model, text("1/2/70")) == [86_400]


def test_other_zones_are_brought_to_trainings_clock():
    noon = pd.Series(pd.to_datetime(["1970-01-01 12:00", "2024-07-01 12:00"]))
    berlin = noon.dt.tz_localize("Europe/Berlin")
    model = TreeRegressor().fit(pd.DataFrame({"day": berlin}), [0, 1])
    expected = [43_200, 1_719_835_200]
    for days in berlin, noon, berlin.dt.tz_convert("UTC"), berlin.dt.tz_convert("UTC").astype(str):
        assert seconds(model, pd.DataFrame({"day": days})) == expected
    as_written = TreeRegressor().fit(text(*berlin.astype(str)), [0, 1])
    assert seconds(as_written, text(*berlin.astype(str))) == expected


def test_times_and_durations():
    times = [[datetime.time(8, 30)], [datetime.time(9, 30)], [None]]
    model = TreeRegressor().fit(times, [0, 1, 1])
    assert model.rules().startswith("if x[0] <= 09:00:00:")
    assert model.predict([["8:59"], ["9:01 AM"]]).tolist() == [0, 1]
    waits = pd.DataFrame({"wait": pd.to_timedelta([1, 3], "min")})
    assert TreeRegressor().fit(waits, [0, 1]).rules().startswith("if wait <= 120:")


@pytest.mark.parametrize("name", zoo.NAMES[1:])
def test_dates_go_through_files_and_onnx(name, tmp_path):
    rng = np.random.default_rng(0)
    instants = np.where(rng.random(3000) < 0.05, np.nan, rng.integers(-(10**9), 10**9, 3000))
    X = pd.DataFrame({"at": pd.to_datetime(instants, unit="s")})
    at = X["at"].dt
    y = (
        (at.day_of_week % 3 == 0) * 1
        + (at.month % 2)
        + (at.day > 9)
        + (at.hour > 7)
        + (at.day_of_year > 50)
    )
    settings = {} if name.startswith("Tree") else {"n_estimators": 8}
    model = getattr(fastml, name)(**settings).fit(X[:2000], y.fillna(0)[:2000])
    assert len(model.test_importances_) >= 5
    model.save(tmp_path / "model")
    assert zoo.outputs(fastml.load(tmp_path / "model"), X) == zoo.outputs(model, X)
    model.to_onnx(tmp_path / "model.onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "model.onnx")
    zoo.assert_close(session.run(None, {"X": instants[:, None]})[0], model.predict(X).tolist())


TREND_MODELS = {
    "tree": TreeRegressor(min_samples_leaf=5),
    "forest": fastml.ForestRegressor(20, max_features=1),
    "extra trees": fastml.ForestRegressor(20, splitter="random"),
    "boosting": fastml.BoostingRegressor(),
    "drawn boosting": fastml.BoostingRegressor(max_features=0.4),
    "auto": fastml.AutoRegressor(),
}


@pytest.mark.parametrize("name", TREND_MODELS)
@pytest.mark.parametrize(
    ("first", "last", "step"),
    [
        ("2021-01-01", "2024-01-01", "D"),
        ("2024-01-01", "2024-04-01", "2h"),
        ("2024-01-01", "2024-01-05", "5min"),
    ],
)
def test_a_trend_does_not_fall_back_when_a_cycle_starts_again(first, last, step, name):
    times = pd.DataFrame({"at": pd.date_range(first, last, freq=step)})
    y = 0.1 * np.arange(len(times)) + np.random.default_rng(0).normal(size=len(times))
    model = TREND_MODELS[name].set_params(random_state=0).fit(times[:-1], y[:-1])
    assert model.predict(times[-1:]) == pytest.approx(0.1 * len(times), abs=5)
