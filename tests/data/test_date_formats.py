"""Dates in any format that `strptime` takes, in zones, and as mixed objects."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import fastml

MOMENTS = [datetime(2023, 12, 25, 0, 5, 7) + timedelta(hours=31, minutes=7) * i for i in range(40)]


def seconds_read(cells, **settings):
    X = pd.DataFrame({"at": cells})
    tree = fastml.TreeRegressor(**settings).fit(X, np.arange(len(X)))
    return tree.explain(X).data[:, 0].tolist()


def since_1970(moments):
    return [(each.replace(tzinfo=None) - datetime(1970, 1, 1)).total_seconds() for each in moments]


@pytest.mark.parametrize("by_column", [False, True])
@pytest.mark.parametrize(
    "spelling",
    [
        "%Y%m%dT%H%M%S",
        "%Y%m%d %H%M",
        "%a %b %d %H:%M:%S %Y",
        "%H:%M %d/%m/%Y",
        "%G-W%V-%u",
        "%Y-%j",
        "%d/%b/%Y:%H:%M:%S",
        "%d.%m.%Y %Hh%M",
        "%A, %d %B %Y %I:%M %p",
        "%b %y",
    ],
)
def test_a_format_gives_what_strptime_does(spelling, by_column):
    cells = [moment.strftime(spelling) for moment in MOMENTS]
    expected = since_1970(datetime.strptime(cell, spelling) for cell in cells)
    assert seconds_read(cells, date_format={"at": spelling} if by_column else spelling) == expected


@pytest.mark.parametrize("spelling", ["%I:%M %p", "%Hh%M"])
def test_a_time_alone_counts_from_midnight(spelling):
    cells = [moment.strftime(spelling) for moment in MOMENTS]
    expected = [3600 * moment.hour + 60 * moment.minute for moment in MOMENTS]
    assert seconds_read(cells, date_format=spelling) == expected


def test_an_offset_in_a_format_is_brought_to_the_clock_of_training():
    X = pd.DataFrame({"at": ["20240101T1000+0200", "20240101T1200+0200"]})
    tree = fastml.TreeRegressor(date_format="%Y%m%dT%H%M%z").fit(X, [0, 1])
    assert tree.predict(pd.DataFrame({"at": ["20240101T1000+0000"]})) == [1]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe", "America/St_Johns"])
def test_summer_time_goes_on_after_2037(zone):
    hours = pd.date_range("2036-06-01", "2041-01-01", freq="173h", tz="UTC")
    expected = since_1970(each.astimezone(ZoneInfo(zone)) for each in hours.to_pydatetime())
    assert seconds_read(hours.tz_convert(zone)) == expected


@pytest.mark.parametrize("zone", [None, ZoneInfo("Asia/Tokyo")])
def test_a_date_among_datetimes_leaves_them_their_times(zone):
    moments = [moment.replace(tzinfo=zone) for moment in MOMENTS[:3]]
    cells = pd.Series([date(2023, 1, 1), *moments], dtype=object)
    assert seconds_read(cells) == since_1970([datetime(2023, 1, 1), *moments])


def test_mapie_takes_a_model_with_a_date_column():
    from mapie.regression import SplitConformalRegressor

    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=900)}).sample(
        frac=1, random_state=0
    )
    y = X.index / 100 + np.random.default_rng(0).normal(size=900)
    model = fastml.BoostingRegressor().fit(X[:300], y[:300])
    conformal = SplitConformalRegressor(model).conformalize(X[300:600], y[300:600])
    lower, upper = conformal.predict_interval(X[600:])[1][:, :, 0].T
    assert 0.85 < np.mean((lower <= y[600:]) & (y[600:] <= upper)) < 0.95


@pytest.mark.parametrize(("spelling", "first"), [("%G-W%V", 8), ("%Y-W%W", 8), ("%Y-W%U", 14)])
def test_a_week_alone_is_its_first_day(spelling, first):
    expected = since_1970([datetime(2024, 1, first), datetime(2024, 1, first + 7)])
    assert seconds_read(["2024-W02", "2024-W03"], date_format=spelling) == expected
