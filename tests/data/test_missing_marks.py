"""`missing=` and `--missing`."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from engines import in_duckdb

import fastml
from fastml.cli import main

ROWS = [
    ["size", "town", "day", "y"],
    ["?1", "?2", "?1", "10"],
    ["?2", "?1", "?2", "20"],
    *([f"{i}.5", "ab"[i % 2], f"2024-01-{i + 1:02}", str(i)] for i in range(20)),
]
MARKS = ["-999", "k.A."]


def text_of(first, second, delimiter=","):
    text = "".join(delimiter.join(row) + "\n" for row in ROWS)
    text = text.replace(".5", ",5") if delimiter == ";" else text
    return text.replace("?1", first).replace("?2", second)


def fitted(table, kind="Tree"):
    X = table.select_columns(["size", "town", "day"])
    return getattr(fastml, kind + "Regressor")().fit(X, table.select_column("y"))


@pytest.mark.filterwarnings("error", "ignore:These terms")
@pytest.mark.parametrize("kind", ["Tree", "Linear"])
@pytest.mark.parametrize("delimiter", ",;")
def test_marks_are_as_empty_cells_and_are_remembered(delimiter, kind, saved, tmp_path):
    clean = fastml.Dataset.from_csv(saved(text_of("", ""), "clean.csv"))
    expected = fitted(clean, kind).predict(clean).tolist()
    path = saved(text_of("-999", " K.A.", delimiter))
    marked = fastml.Dataset.from_csv(path, missing=MARKS)
    fitted(marked, kind).save(tmp_path / "model")
    model = fastml.load(tmp_path / "model")
    assert marked.rows[0][0] == "-999"
    assert model.predict(marked).tolist() == expected
    assert model.predict(fastml.Dataset.from_csv(path, skip_rows=0)).tolist() == expected
    assert model.predict(pd.read_csv(path, sep=delimiter)).tolist() == expected


@pytest.mark.parametrize("dtype", [np.int16, np.float32, np.float64])
def test_a_number_matches_by_value_in_arrays_and_onnx(dtype, saved, tmp_path):
    table = fastml.Dataset.from_csv(saved("x\n-999.0\n-5\n3\n"), missing=[-999])
    tree = fastml.TreeRegressor().fit(table, [1, 2, 3])
    rows = np.array([[-999], [-998], [3]], dtype)
    assert tree.predict(rows).tolist() == [1, 2, 3]
    tree.to_onnx(tmp_path / "onnx")
    session = onnxruntime.InferenceSession(tmp_path / "onnx")
    assert session.run(None, {"X": rows.astype(float)})[0].tolist() == [1, 2, 3]


def test_a_mark_is_missing_in_a_target_and_a_matrix(saved):
    table = fastml.Dataset.from_csv(saved("x\n-999\n1\n"), missing="-999")
    assert "missing" in fastml.Matrix(table).error
    for kind in fastml.TreeRegressor, fastml.TreeClassifier:
        with pytest.raises(ValueError, match="y is missing"):
            kind().fit([[0], [1]], table)


def test_the_command_takes_marks(saved, tmp_path, capsys):
    path = saved(text_of("", "k.A."))
    command = ["fit", str(path), "--target", "y", "--out", str(tmp_path / "model")]
    main([*command, "--missing", "-999,k.A."])
    assert "1 of numbers (size)" in capsys.readouterr().out


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%Y-%m-%dT%H:%M"])
def test_a_date_matches_by_value(spelling, saved, tmp_path):
    days = pd.DataFrame({"day": pd.to_datetime(["2024-01-21", "2024-02-21", "1900-01-01"])})
    cells = days.day.dt.strftime(spelling).tolist()
    path = saved("\n".join(["day", *cells]))
    line = fastml.LinearRegressor(l2=1e-9).fit(
        fastml.Dataset.from_csv(path, missing=cells[2]), [1, 2, 7]
    )
    assert line.predict(days) == pytest.approx([1, 2, 7])
    assert np.ravel(in_duckdb(days, line.to_sql())) == pytest.approx([1, 2, 7])
    line.to_onnx(tmp_path / "onnx")
    seconds = (days - pd.Timestamp("1970")).to_numpy() / np.timedelta64(1, "s")
    found = onnxruntime.InferenceSession(tmp_path / "onnx").run(None, {"X": seconds})
    assert found[0] == pytest.approx([1, 2, 7])
