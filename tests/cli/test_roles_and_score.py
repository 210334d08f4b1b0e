"""Weights, groups, logistic regression and `fastml score`."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, mean_poisson_deviance

import fastml
from fastml.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(line):
        main(line.split())
        text = capsys.readouterr().out
        return json.loads(text) if "--json" in line else text

    return command


def loans(name="loans.csv"):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(size=600), "w": rng.integers(4, size=600)})
    table["bank"] = rng.integers(40, size=600)
    table["bad"] = np.where(table.age + rng.logistic(size=600) > 0, "yes", "no")
    table["claims"] = rng.poisson(np.exp(table.age / 2))
    table.to_csv(name, index=False)
    return table


def test_a_linear_model_of_labels_prints_odds_ratios(run):
    table = loans()
    line = "fit loans.csv --target bad --model linear --ignore claims --out m"
    model = fastml.LinearClassifier().fit(table[["age"]], table.bad, table.w, table.bank)
    assert str(model.summary(robust=True)) in run(f"{line} --weight w --cluster bank")
    assert "odds ratio" in run("show m")
    assert run("show m --json")["summary"]["odds_ratios"] == list(model.summary().odds_ratios)

    table.assign(bad=table.bad.str.upper()).to_csv("new.csv", sep=";", index=False)
    scores = run("score m new.csv --weight w --json")["scores"]
    chances = model.predict_proba(table)
    assert scores["log_loss"]["score"] == pytest.approx(
        log_loss(table.bad, chances, sample_weight=table.w)
    )
    assert scores["accuracy"]["score"] == pytest.approx(model.score(table, table.bad, table.w))


def test_a_poisson_model_is_scored_by_its_deviance(run):
    table = loans()
    run("fit loans.csv --target claims --model linear --loss poisson --columns age --out m")
    deviance = run("score m loans.csv --json")["scores"]["deviance"]
    guesses = fastml.load("m").predict(table), np.full(600, table.claims.mean())
    expected = [mean_poisson_deviance(table.claims, each) for each in guesses]
    assert [deviance["score"], deviance["baseline"]] == pytest.approx(expected)


@pytest.mark.parametrize("model", ["tree", "forest", "auto"])
def test_split_by_shows_that_a_model_only_knows_its_groups(run, model):
    rng = np.random.default_rng(0)
    groups = pd.DataFrame({"who": range(60), "mark": rng.random(60), "y": rng.normal(size=60)})
    rows = groups.sample(900, replace=True, random_state=0)
    rows.assign(y=rows.y + rng.normal(0, 0.1, 900)).to_csv("rows.csv", index=False)
    line = f"fit rows.csv --target y --model {model} --out m --json"
    leaky, honest = run(f"{line} --ignore who"), run(f"{line} --split-by who")
    assert leaky["score"] < 0.3 * leaky["baseline"]
    assert honest["score"] > 0.9 * honest["baseline"]
    assert honest["columns"] == 1 and abs(honest["held_out_rows"] - 180) < 30


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "fit loans.csv --target bad --out n --weight age",
            "--weight 'age' is -0.132105 in data row 2",
        ),
        ("fit loans.csv --target bad --out n --split-by nobody", "no column 'nobody'"),
        ("fit loans.csv --target bad --out n --cluster bank", "standard errors"),
        ("score m loans.csv --target claims", "not among the model's classes"),
        ("score m loans.csv --target bad --target w", "predicts 1 column"),
    ],
)
def test_mistakes_are_named(run, capsys, line, message):
    loans()
    run("fit loans.csv --target bad --columns age --test 0 --out m")
    with pytest.raises(SystemExit):
        run(line)
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("labels", [(0, 1), ("grade 1", "grade 2")])
def test_a_linear_model_takes_its_task_as_the_others_do(run, labels):
    table = loans()
    table.assign(bad=np.where(table.bad == "yes", *labels)).to_csv("loans.csv", index=False)
    run("fit loans.csv --target bad --model linear --out m")
    assert list(fastml.load("m").classes_) == list(labels)


@pytest.mark.parametrize("family", ["linear", "boosting"])
def test_an_exposure_makes_a_model_of_counts(run, family):
    loans().eval("w = w + 1").to_csv("loans.csv", index=False)
    run(f"fit loans.csv --target claims --model {family} --exposure w --out m")
    assert fastml.load("m").loss == "poisson"


def test_a_scorecard_gives_its_card_points_and_reasons(run):
    table = loans()
    run("fit loans.csv --target bad --model scorecard --columns age --set bad_class=yes --out m")
    card = fastml.load("m")
    assert "lower chance of yes" in run("show m")
    assert [each["points"] for each in run("show m --json")["card"]] == card.table()[
        "points"
    ].to_pylist()
    run("predict m loans.csv --reasons 1 --out scored.csv")
    scored = pd.read_csv("scored.csv")
    assert list(scored) == ["prediction", "points", "reason_1", "bin_1", "points_lost_1"]
    assert scored.points.tolist() == card.points(table).tolist()


def test_an_additive_model_shows_its_terms(run):
    loans()
    run("fit loans.csv --target claims --model additive --loss poisson --ignore bad --out m")
    assert run("show m").split("terms)")[1].split()[1] == "age"
    assert len(run("show m --json")["terms"]) == len(fastml.load("m").terms())
    assert "age = " in run("predict m loans.csv --reasons 1")
