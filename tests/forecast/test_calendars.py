"""The times of forecasts, for tables as users have them."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastml
from fastml.cli import main


def forecast(table, horizon=3, **settings):
    return fastml.Forecaster(horizon, random_state=0, **settings).fit(table).predict(table)


def with_targets(times):
    return pd.DataFrame({"ds": times, "y": 10.0 + np.arange(len(times)) % 3})


SEASONS = {"15min": 96, "h": 24, "6h": 4, "D": 7, "B": 5, "W-SUN": 52, "2W-MON": 26, "28D": 13}
SEASONS |= {"MS": 12, "ME": 12, "BME": 12, "BMS": 12, "QE": 4, "QS-FEB": 4, "YE": 1, "YS-JUL": 1}


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("frequency", SEASONS)
def test_times_go_on_as_in_pandas(frequency, zone):
    rng = np.random.default_rng(0)
    for end in "2024-03-31 05:00", "2024-10-27 05:00":  # just after the clocks change
        end = end if frequency[-1] in "hn" else pd.Timestamp(end[:10]) + pd.Timedelta(days=3)
        times = pd.date_range(end=end, periods=230, freq=frequency, tz=zone)
        kept = np.append(0, rng.choice(np.arange(1, 199), 180, replace=False))
        table = with_targets(times[:200]).iloc[[199, *kept]]
        model = fastml.Forecaster(30, random_state=0).fit(table)
        assert (model.seasons_ or [1])[0] == SEASONS[frequency]
        pd.testing.assert_series_equal(model.predict(table).ds, pd.Series(times[200:], name="ds"))


@pytest.mark.parametrize("end", ["2024-03-31 12:00", "2024-10-27 12:00", "2024-10-28 12:00"])
@pytest.mark.parametrize("as_text", [False, True])
def test_a_day_keeps_to_the_local_clock(end, as_text):
    times = pd.date_range(end=end, periods=300, freq="h", tz="Europe/Berlin")
    table = pd.DataFrame({"ds": times, "y": 1.0 + (times.hour == 8)})
    if as_text:
        table = table.assign(ds=table.ds.astype(str))
    horizon = 8 if as_text else 24  # offsets do not tell of the next change
    forecasts = forecast(table[:-horizon], horizon)
    assert list(forecasts.ds) == list(times[-horizon:])
    np.testing.assert_allclose(forecasts.prediction, table.y[-horizon:], atol=0.01)


def test_series_keep_their_own_days():
    weeks = [pd.date_range(start, periods=12, freq="7D") for start in ("2024-01-01", "2023-06-04")]
    months = [
        [pd.Timestamp(2023, m, min(d, 28 if m == 2 else d)) for m in range(1, 13)] for d in (15, 30)
    ]
    for calendars in weeks, months:
        table = pd.concat(with_targets(times[:-2]).assign(s=i) for i, times in enumerate(calendars))
        assert list(forecast(table, 2, series="s").ds) == [*calendars[0][-2:], *calendars[1][-2:]]


def test_a_shop_that_shuts_on_sundays_has_a_week_of_six_days():
    days = pd.date_range("2024-01-01", "2024-03-02")
    table = with_targets(days[days.day_of_week < 6])
    model = fastml.Forecaster(2).fit(table)
    assert model.seasons_ == [6]
    assert list(model.predict(table).ds.dt.day) == [4, 5]


DAYS = pd.date_range("2024-01-01", periods=40)
SHOPS = pd.concat(
    with_targets(DAYS).assign(shop=s, item=i) for s, i in [("b", 10), ("b", 9), ("a", 9)]
)


@pytest.mark.parametrize(
    "convert",
    [
        lambda t: t.assign(shop=t.shop.astype("category"), ds=t.ds.dt.as_unit("ms")),
        lambda t: t.assign(ds=t.ds.dt.date),
        lambda t: t.assign(ds=t.ds.dt.to_period("D")),
        lambda t: pl.from_pandas(t).cast({"ds": pl.Date, "item": pl.Int8}),
        lambda t: pa.table(t.reset_index(drop=True)),
    ],
)
def test_the_result_is_of_the_users_own_kind(convert):
    result = forecast(convert(SHOPS), series=["shop", "item"])
    days = pd.date_range("2024-02-10", periods=3)
    expected = pd.DataFrame({"shop": np.repeat(list("abb"), 3), "item": np.repeat([9, 9, 10], 3)})
    expected = convert(
        expected.assign(ds=np.tile(days, 3), prediction=np.array(result["prediction"]))
    )
    assert type(result) is type(expected)
    if isinstance(result, pd.DataFrame):
        pd.testing.assert_frame_equal(result, expected)
    else:
        assert result.equals(expected)


@pytest.mark.parametrize(
    ("spelling", "options"),
    [("%Y-%m-%d", {}), ("%d.%m.%Y", {"sep": ";", "decimal": ","}), ("%m/%d/%Y", {"sep": "\t"})],
)
def test_a_file_gives_what_a_frame_gives(spelling, options, tmp_path, capsys):
    table = SHOPS.assign(y=SHOPS.y + np.random.default_rng(0).normal(size=120).round(2))
    table.to_csv(tmp_path / "in.csv", index=False, date_format=spelling, **options)
    out, plot = tmp_path / "out.csv", tmp_path / "out.png"
    flags = f"--series shop,item --horizon 14 --out {out} --plot {plot}".split()
    main(["forecast", str(tmp_path / "in.csv"), *flags, "--save", str(tmp_path / "model")])
    assert "in 2 window(s)" in capsys.readouterr().out
    assert plot.stat().st_size > 1000
    written = pd.read_csv(out, parse_dates=["ds"])
    expected = forecast(table, 14, series=["shop", "item"])
    pd.testing.assert_frame_equal(written[list(expected)], expected, check_dtype=False)
    again = fastml.load(tmp_path / "model").predict(table)
    assert again.prediction.to_numpy() == pytest.approx(written.prediction.to_numpy())


def test_whole_numbers_go_on():
    assert forecast({"ds": [1990, 1995, 2000, 2010], "y": [1, 1, 1, 1]})["ds"].to_pylist() == [
        2015,
        2020,
        2025,
    ]
    months = {"ds": [202310, 202311, 202312, 202401], "y": [1, 2, 3, 4]}
    assert forecast(months, date_format="%Y%m")["ds"][0].as_py() == datetime.date(2024, 2, 1)


QUARTERS = pd.period_range("2021Q1", "2024Q3", freq="Q")
MONTHS = pd.date_range("2022-01-01", "2024-12-01", freq="MS")
WEEKS = pd.date_range("2019-11-04", "2020-12-28", freq="7D")  # to a week 53


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (QUARTERS.strftime("%YQ%q"), "2024-10-01"),
        (QUARTERS.strftime("q%q %Y"), "2024-10-01"),
        (QUARTERS.strftime("%Y%q").astype(int), "2024-10-01"),
        (MONTHS.strftime("%b %Y"), "2025-01-01"),
        (MONTHS.strftime("%Y%m").astype(int), "2025-01-01"),
        (MONTHS.strftime("%y%m").astype(int), "2025-01-01"),
        (MONTHS.strftime("%Y0%m").astype(int), "2025-01-01"),
        (WEEKS.strftime("%G-W%V"), "2021-01-04"),
        (WEEKS.strftime("%G%V").astype(int), "2021-01-04"),
        (DAYS[:31].strftime("%Y%m%d").astype(int), "2024-02-01"),
        (DAYS.strftime("%d%m%Y").astype(int), "2024-02-10"),
        ([*DAYS[:20].strftime("%d/%m/%Y"), *DAYS[20:].strftime("%Y-%m-%d")], "2024-02-10"),
        (pd.date_range("1960", "1975", freq="ME").strftime("%d/%m/%y"), "1975-01-31"),
        (WEEKS + pd.to_timedelta(1 * (np.arange(len(WEEKS)) % 30 == 0), "D"), "2021-01-04"),
        (MONTHS + pd.offsets.MonthEnd() + pd.Timedelta(days=1, nanoseconds=-1), "2025-01-31"),
    ],
)
def test_each_way_to_write_times_goes_on(times, expected):
    assert str(forecast(with_targets(times)).ds[0])[:10] == expected


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (MONTHS.strftime("%m%Y").astype(int), "dates in more than one way"),
        ([f"{year}/{year % 100 + 1:02}" for year in range(2000, 2012)], "the first year of each"),
        ([100 * year + n for year in (2020, 2021) for n in range(1, 14)], "202013, which is not"),
    ],
)
def test_periods_that_would_be_misread_are_refused(times, message):
    with pytest.raises(ValueError, match=message):
        forecast(with_targets(times))


def test_serial_days_are_days():
    table = with_targets(np.arange(45292, 45332))
    assert fastml.Forecaster(3).fit(table).seasons_ == [7]
    assert forecast(table).ds[0] == 45332
    assert str(forecast(table, date_format="excel").ds[0])[:10] == "2024-02-10"


def test_local_days_that_are_written_in_utc_are_days():
    days = pd.date_range("2024-03-01", "2024-04-10", tz="Europe/Berlin").tz_convert("UTC")
    assert list(forecast(with_targets(days[:-3])).ds) == list(days[-3:])


def test_a_midnight_that_the_clocks_skip_is_not_returned():
    days = pd.date_range("2024-08-01", "2024-09-06", tz="America/Santiago")
    found = forecast(with_targets(days)).ds.dt.strftime("%d %H:%M")
    assert list(found) == ["07 00:00", "08 01:00", "09 00:00"]


def test_a_name_that_is_typed_in_two_ways_is_one_series():
    table = with_targets(DAYS).assign(s=["North"] * 30 + ["NORTH "] * 10)
    assert list(forecast(table, series="s").s) == ["North"] * 3
    both = pd.concat([table.assign(s="a"), table.assign(s="A")])
    assert len(forecast(both, series="s")) == 6


def test_notes_below_a_file_are_left_out_and_formulas_stay_text(saved, tmp_path):
    text = with_targets(DAYS).assign(s="=1+1").to_csv(index=False) + "\nSource: the tills,,\n"
    out = tmp_path / "out.csv"
    flags = f"--series s --horizon 2 --windows 0 --quantiles 0.5,0.9 --out {out}".split()
    main(["forecast", str(saved(text)), *flags])
    written = pd.read_csv(out)
    assert list(written.s) == ["'=1+1"] * 2 and list(written.ds) == ["2024-02-10", "2024-02-11"]
    assert (written["0.5"] <= written["0.9"]).all()


def changed(row, **cells):
    table = SHOPS.reset_index(drop=True).astype({"y": object})
    table.loc[row, list(cells)] = list(cells.values())
    return table


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (changed(45, ds=DAYS[4]), "two rows for series 'b', 9 at 2024-01-05"),
        (
            changed(45, ds=DAYS[5] + pd.Timedelta(hours=5)),
            "series 'b', 9 goes from .* 2024-01-06 05:00",
        ),
        (changed(39, ds=pd.Timestamp("2042-02-09")), "series 'b', 10 at 2042-02-09.*mistyped"),
        (changed(45, ds=pd.NaT), "'ds' has no time at index 45"),
        (changed(45, shop=None), "'shop' is empty at index 45"),
        (changed(45, y=np.inf), "inf for series 'b', 9 at 2024-01-06"),
        (changed(45, y="many"), "'many' at index 45, which is not a number"),
        (changed(slice(80, None), y=np.nan), "series 'a', 9 has no target"),
        (SHOPS.groupby(["shop", "item"]).head(1), "no series has two rows"),
        (SHOPS.assign(ds=np.arange(120) ** 2), "no gap between rows is common"),
        (SHOPS.assign(ds=np.arange(120) / 2), "dates or whole numbers"),
        (SHOPS.assign(ds=np.r_[-(10**9), 0:119]), "mistyped time"),
        (SHOPS[:3].assign(ds=["01/01/2024", "01/02/2024", "01/03/2024"]), "the day or the month"),
        (SHOPS.drop(columns="y"), "no column 'y'"),
        (np.zeros((5, 4)), "a table with named columns"),
    ],
)
def test_bad_tables_are_named(table, message):
    with pytest.raises(ValueError, match=message):
        forecast(table, series=["shop", "item"])


def test_a_later_table_must_be_spaced_as_in_training():
    model = fastml.Forecaster(3).fit(with_targets(DAYS))
    for times in pd.date_range("2024", periods=9, freq="h"), DAYS[::7], range(9):
        with pytest.raises(ValueError, match="in training"):
            model.predict(with_targets(times))
