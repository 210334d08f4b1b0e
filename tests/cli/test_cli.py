import json
import subprocess
import sys

import pandas as pd
import pytest
from engines import in_sqlite

import fastml
from fastml._data.csv import reader as csv_reader
from fastml.cli import main


@pytest.fixture
def run(capsys):
    """The exit code, output and error output of a command."""

    def command(*arguments):
        try:
            main(list(map(str, arguments)))
        except SystemExit as stop:
            return stop.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return command


def test_demo(run):
    code, output, _ = run("demo")
    assert code == 0
    assert "SalePrice = 13.6062 * YearBuilt + 101.466 * GrLivArea - 0.465627" in output
    assert (
        "34,959.077\n  on 146 rows, spread evenly in the order of 'Id'\nDescent stopped far"
        in output
    )
    assert "29,420.967" in output
    assert "if width <= height:" in output


def test_regress_that_converges(run, saved, tmp_path):
    path = saved("x\x1b;y\n" + "".join(f"{i};{5 - 2 * i},5\n" for i in range(-5, 3)))
    options = "--target", "Y", "--columns", "x\x1b", "--test", 0.25, "--alpha", 0.05
    code, output, _ = run("regress", path, *options, "--plot", tmp_path / "fit.png")
    assert (code, output.splitlines()[0]) == (0, "y = -2 * x\\x1b + 5.5")
    assert "far from" not in output
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--columns YearBilt", "Near matches: 'YearBuilt'"),
        ("--columns LotFrontage", "Data row 8, column 'LotFrontage': 'NA' is missing"),
        ("--columns GrLivArea --alpha 1", "largest stable alpha"),
        ("--columns GrLivArea --test 2", "--test"),
        ("--columns GrLivArea --encoding utf-16", "--encoding="),
        ("--columns GrLivArea --plot no/such/folder.png", "no/such/folder.png"),
        ("--columns saleprice", "holds the target"),
        ("", "Missing option '--columns'"),
    ],
)
def test_a_mistake_is_one_line(run, houses, options, message):
    code, _, error = run("regress", houses, "--target", "SalePrice", *options.split())
    assert (code > 0, error.count("\n")) == (True, 1)
    assert message in error


def test_help_loads_nothing_heavy():
    script = "import sys, fastml.cli; fastml.cli.main(['--help']); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("False\n")


@pytest.mark.parametrize("model", ["linear", "tree", "forest", "boosting", "auto"])
def test_from_a_raw_file_to_predictions(run, houses, tmp_path, model):
    saved, shuffled, out = (tmp_path / name for name in ("model", "shuffled.parquet", "out.csv"))
    columns = ["--columns", "overall*,GrLivArea"] if model == "linear" else ["--group", "*FlrSF"]
    code, output, error = run(
        "fit", houses, "--target", "saleprice", "--model", model, *columns, "--out", saved, "--json"
    )
    report = json.loads(output)
    assert (code, error, report["task"]) == (0, "", "regression")
    assert report["score"] < 0.65 * report["baseline"]

    frame = pd.read_csv(houses, keep_default_na=False, na_values=["NA"])
    frame.sample(frac=1, axis=1, random_state=0).to_parquet(shuffled)
    assert run("predict", saved, shuffled, "--out", out, "--keep", "id") == (0, "", "")
    assert out.read_text().startswith('"Id","prediction"\n1,')
    expected = fastml.load(saved).predict(frame).tolist()
    assert pd.read_csv(out, converters={"prediction": float})["prediction"].tolist() == expected
    assert [
        json.loads(line)["prediction"]
        for line in run("predict", saved, houses, "--json")[1].splitlines()
    ] == expected

    assert "OverallQual" in run("show", saved)[1]
    assert (
        json.loads(run("show", saved, "--json", "--plot", tmp_path / "p.svg")[1])["target"]
        == "SalePrice"
    )
    assert "OverallQual" in (tmp_path / "p.svg").read_text()
    assert run("export", saved, "--out", tmp_path / "model.onnx")[1].startswith("Wrote ONNX")
    assert run("export", saved, "--out", tmp_path / "q.SQL", "--keep", "Id")[1].startswith(
        "Wrote SQL"
    )
    query = (tmp_path / "q.SQL").read_text()
    assert [row[1] for row in in_sqlite(frame, query)] == pytest.approx(expected, rel=1e-12)
    reasons = json.loads(run("predict", saved, houses, "--reasons", 2, "--json")[1].splitlines()[0])
    explained = fastml.load(saved).explain(frame[:1], by="test")
    largest = abs(explained.values[0]).argmax()
    assert reasons["reason_1"].startswith(explained.feature_names[largest])
    assert reasons["effect_1"] == pytest.approx(explained.values[0, largest])


@pytest.mark.parametrize(
    ("cells", "options", "said"),
    [
        ("a b", [], "classification of y, as it holds text"),
        ("0 1.0", [], "classification of y, as it holds 2 distinct whole numbers"),
        ("0 1", ["--task", "regression"], "regression of y\n"),
        ("0.5 1", [], "regression of y, as"),
        ("1 2 3 12O0", [], "holds '12O0' in data row 4"),
        ("a b", ["--model", "linear"], "odds ratio"),
        ("a b", ["--group", "x"], "two columns or more"),
        ("a b", ["--group", "z*"], "--group: there is no column 'z*'"),
        ("a b", ["--set", "depth=2"], "no setting depth. Did you mean max_depth?"),
        ("a b", ["--set", "num_leaves=2"], "Did you mean max_leaf_nodes?"),
        ("a b", ["--set", "max_depth=-1"], "max_depth must be"),
    ],
)
def test_the_task_or_the_mistake_is_said_aloud(run, saved, tmp_path, cells, options, said):
    path = saved("x,y\n" + "".join(f"{i},{cell}\n" for i, cell in enumerate(cells.split() * 5)))
    code, output, error = run("fit", path, "--target", "y", "--out", tmp_path / "model", *options)
    assert said in (error if code else output)
    assert (tmp_path / "model").exists() == (code == 0) == (error == "")


def test_predictions_stay_text_and_are_never_half_written(run, saved, tmp_path, monkeypatch):
    monkeypatch.setattr(csv_reader, "_CHUNK", 100)
    model, out = tmp_path / "model", tmp_path / "out.csv"
    fastml.TreeClassifier().fit(pd.DataFrame({"=1+1": [0, 1]}), ["@a", "b"]).save(model)
    assert (
        run(
            "predict",
            model,
            saved("=1+1\n" + "0\n" * 900),
            "--out",
            out,
            "--proba",
            "--keep",
            "=1+1",
        )[0]
        == 0
    )
    whole = '"\'=1+1","prediction","probability_@a","probability_b"\n' + '"0","\'@a",1,0\n' * 900
    assert out.read_text() == whole
    code, _, error = run(
        "predict", model, saved("=1+1\n" + "0\n" * 900 + "x\n" * 900), "--out", out
    )
    assert (code, out.read_text()) == (1, whole)
    assert "'x' in data row 901" in error
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "out.csv", "table.csv"]


def test_no_command_overwrites_what_it_reads(run, saved):
    path = saved("x,y\n1,2\n3,4\n")
    for command in ("fit", path, "--target", "y"), ("predict", path, path), ("export", path):
        assert "would overwrite" in run(*command, "--out", path)[2]
    assert path.read_text() == "x,y\n1,2\n3,4\n"


def test_a_linear_fit_leaves_out_row_numbers_and_takes_a_raw_file(run, saved, houses, tmp_path):
    options = "--model", "linear", "--out", tmp_path / "model"
    assert (
        "no name" in run("fit", saved(",x,y\n0,1,2\n1,3,4\n2,4,5\n"), "--target", "y", *options)[2]
    )
    assert fastml.load(tmp_path / "model").feature_names_in_ == ["x"]
    report = json.loads(run("fit", houses, "--target", "SalePrice", *options, "--json")[1])
    assert report["score"] < 0.7 * report["baseline"]
    assert "LotFrontage is missing" in run("show", tmp_path / "model")[1]
    assert (
        json.loads(run("show", tmp_path / "model", "--json", "--robust")[1])["summary"]["r_squared"]
        > 0.9
    )


@pytest.mark.parametrize("options", [["--scale"], ["--solver", "exact"]])
def test_regress_names_the_options_that_reach_the_optimum(run, houses, options):
    command = "regress", houses, "--target", "SalePrice", "--columns", "YearBuilt,GrLivArea"
    assert " ".join(options) in run(*command)[1]
    assert " ".join(options) in run(*command, "--alpha", 1)[2]
    assert "(mean absolute): 29,420.967" in run(*command, *options)[1]


def test_found_pairs_and_weighted_windows(run, houses, tmp_path):
    options = "--group", "auto", "--window", "*FlrSF=1, LotArea=-0.5", "--out", tmp_path / "model"
    assert run("fit", houses, "--target", "SalePrice", "--test", 0, *options)[0] == 0
    model = fastml.load(tmp_path / "model")
    assert model.groups == "auto"
    assert model.windows == [{"1stFlrSF": 1, "2ndFlrSF": 1, "LotArea": -0.5}]


def test_a_label_of_na_is_a_class_with_a_warning(run, saved, tmp_path):
    path = saved("x,y\n" + "1,a\n2,NA\n" * 5)
    assert "read as a class" in run("fit", path, "--target", "y", "--out", tmp_path / "model")[2]
    assert fastml.load(tmp_path / "model").classes_.tolist() == ["NA", "a"]


@pytest.mark.parametrize(
    ("options", "scores"),
    [
        ("--target GarageCars --loss poisson --exposure GrLivArea", ["rmse", "deviance"]),
        (
            "--target SalePrice --quantile 0.1,0.9 --monotonic-cst Overall*=1",
            ["rmse", "pinball_loss", "coverage"],
        ),
        ("--target YearRemodAdd --loss huber --offset YearBuilt", ["rmse", "mae"]),
        (
            "--target CentralAir --scoring roc_auc --interaction-cst Year*",
            ["accuracy", "auc", "log_loss"],
        ),
    ],
)
def test_a_model_is_scored_by_what_it_was_fitted_for(run, houses, tmp_path, options, scores):
    command = "fit", houses, *options.split(), "--out", tmp_path / "model"
    report = json.loads(run(*command, "--json")[1])
    assert list(report["scores"]) == scores
    assert report["scores"][report["metric"]] == {
        name: report[name] for name in ("score", "baseline")
    }
    own, plain = report["scores"][scores[1]].values()
    assert own > plain == 0.5 if "auc" in scores else own < plain
    assert ("the offset alone" in run(*command)[1]) == ("--offset" in options)
    header = run("predict", tmp_path / "model", houses)[1].splitlines()[0]
    assert header == (
        '"prediction_0.1","prediction_0.9"' if "coverage" in scores else '"prediction"'
    )


def test_a_row_is_named_by_its_place_in_the_file(run, saved, tmp_path):
    path = saved("x,y\n1,\n2,1.5\n3,2.5\nNA,3.5\n")
    assert (
        "in data row 4"
        in run("fit", path, "--target", "y", "--offset", "x", "--out", tmp_path / "m")[2]
    )
