"""A saved forecaster forecasts from a newer file, and is shown and scored."""

import json

import numpy as np
import pandas as pd
import pytest

import fastml
from fastml.cli import main

FIT = "forecast old.csv --time at --series shop,item --target units --horizon 7 --every 1d"
FIT += " --hierarchy --holidays US --holidays events.csv --windows 0 --out first.csv --save model"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path, rng = tmp_path_factory.mktemp("routine"), np.random.default_rng(0)
    days = pd.date_range("2024-01-01", "2024-06-10")
    fairs = pd.to_datetime(["2024-02-06", "2024-03-21", "2024-05-03", "2024-06-13"])
    times = days.repeat(rng.poisson(np.where(days.isin(fairs), 300, 100)))
    log = pd.DataFrame({"at": times + pd.to_timedelta(rng.integers(9, 18, len(times)), "h")})
    log = log.assign(shop=rng.choice(["a", "=b"], len(log)), item=rng.integers(2, size=len(log)))
    log = log.assign(units=1)
    log[log["at"] < "2024-06-01"].to_csv(path / "old.csv", index=False)
    log.to_csv(path / "new.csv", index=False)
    pd.DataFrame({"Date": fairs, "Name": "fair"}).to_csv(path / "events.csv", index=False, sep=";")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(path)
        main(FIT.split())
        yield path


def run(command, capsys):
    capsys.readouterr()
    main(command.split())
    return capsys.readouterr()


def test_the_saved_model_forecasts_as_the_fit_did_and_from_a_newer_file(folder, capsys):
    assert run("predict model old.csv", capsys).out == (folder / "first.csv").read_text()
    run("predict model new.csv --cumulative --quantiles 0.95 --out next.csv --plot a.png", capsys)
    found = pd.read_csv("next.csv")
    expected = fastml.load("model").predict(
        pd.read_csv("new.csv"), level=0.8, quantiles=[0.95], cumulative=True
    )
    np.testing.assert_allclose(found.iloc[:, 3:], expected.iloc[:, 3:])
    assert found["at"][0] == "2024-06-11" and found.prediction[6] == pytest.approx(900, rel=0.08)
    assert set(found.shop.dropna()) == {"a", "'=b"} and (folder / "a.png").exists()


def test_it_explains_and_flags(folder, capsys):
    lines = run("predict model new.csv --explain --json --plot b.png", capsys).out.splitlines()
    assert json.loads(lines[2])["calendar"] == pytest.approx(200, rel=0.2)
    lines = run("predict model new.csv --fitted --last 2 --plot c.png", capsys).out.splitlines()
    assert len(lines) == 1 + 7 * 2 and lines[0].endswith('"units","outlier"')


def test_it_is_scored_on_the_times_after_its_fit(folder, capsys):
    report = json.loads(run("score model new.csv --json", capsys).out)
    assert (report["n_windows"], report["forecasts"]) == (2, 7 * 10)
    assert report["mae"] < report["naive_mae"]
    assert "has seen the times" in run("score model old.csv", capsys).err


def test_it_is_shown(folder, capsys):
    report = json.loads(run("show model --json", capsys).out)
    assert report["holiday_factors"]["fair"] == pytest.approx(3, rel=0.15)
    text = run("show model", capsys).out
    assert "4 series, up to 2024-05-31" in text and "shop > item" in text and "%  fair" in text


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict model new.csv --proba", "--proba is not for a Forecaster"),
        ("predict tree new.csv --cumulative", "--cumulative is not for a TreeRegressor"),
        ("predict model new.csv --explain --cumulative", "single steps"),
        ("predict model new.csv --last 3", "--last goes with --fitted"),
        (f"{FIT} --out events.csv", "would overwrite events.csv"),
        (FIT.replace("--every 1d", ""), "set --every"),
    ],
)
def test_a_mistake_is_named(folder, command, message, capsys):
    fastml.TreeRegressor().fit([[1], [2]], [1, 2]).save("tree")
    with pytest.raises(SystemExit):
        run(command, capsys)
    assert message in capsys.readouterr().err
