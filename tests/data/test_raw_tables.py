"""Money, codes, identifiers and frames of every make, as people pass them."""

import json
import uuid
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

import fastml
from fastml import Dataset, TreeClassifier, TreeRegressor
from fastml.cli import main


@pytest.fixture(autouse=True)
def _no_other_warnings(request):
    with warnings.catch_warnings():
        warnings.simplefilter("default" if request.cls else "error", UserWarning)
        yield


CONTAINERS = pytest.mark.parametrize(
    "column",
    [
        lambda cells: Dataset([["x"], *([cell] for cell in cells)]),
        lambda cells: pd.DataFrame({"x": cells}),
        lambda cells: pa.table({"x": cells}),
        lambda cells: [[cell] for cell in cells],
    ],
)


def read(X, **settings):
    model = TreeRegressor(**settings).fit(X, np.arange(len(X)))
    return model, model._read(X)[:, 0].tolist()


@CONTAINERS
@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$1,200", "-$10.00", "($10.00)", "$-3", "$ -"], [1200, -10, -10, -3, 0]),
        (["$1,200", "$3,400"], [1200, 3400]),
        (["12,5 %", "-3%", "0"], [12.5, -3, 0]),
        (["1.234,50\u00a0€", "7 €", "2,00- €"], [1234.5, 7, -2]),
        (["£5", "7.25"], [5, 7.25]),
    ],
)
def test_money_and_percentages(column, cells, numbers):
    assert read(column(cells))[1] == numbers
    rows = np.arange(len(cells))[:, None]
    assert TreeRegressor().fit(rows, cells).predict(rows).tolist() == numbers
    assert fastml.LinearRegressor().fit(column(cells), numbers).coef_ == pytest.approx([1])


def test_mixed_units_are_named():
    with pytest.warns(UserWarning, match="'€3' at index 2, which is not a number"):
        read(pd.DataFrame({"x": ["$1", "$2", "€3"]}))
    with pytest.raises(ValueError, match=r"'0.14' at index 2, and its numbers have several units"):
        read(pd.DataFrame({"x": ["12%", "13%", "0.14"]}))


@CONTAINERS
def test_one_row_is_read_as_training_was(column, tmp_path):
    read(column(["1,5 €", "1.234,5 €"]))[0].save(tmp_path / "model")
    model = fastml.load(tmp_path / "model")
    for cell, number in ("1,234 €", 1.234), ("1.234", 1234), ("2.5", 2.5):
        assert model._read(column([cell])).tolist() == [[number]]
    with pytest.raises(ValueError, match=r"is in \$, but in training it was in €"):
        model.predict(column(["$5"]))


@CONTAINERS
def test_a_spreadsheets_errors_are_missing(column):
    cells = ["1", "#N/A", "2.5", "#DIV/0!", "-"]
    with pytest.warns(UserWarning, match="'#N/A' at index 1. It counts as missing, in 3") as seen:
        model = TreeRegressor().fit(column(cells), range(5))
    assert len(seen) == 1
    with pytest.warns(UserWarning, match="counts as missing"):
        assert np.isnan(model._read(column(["-"]))).all()


@CONTAINERS
def test_named_codes_keep_their_spelling(column):
    model, codes = read(column(["007", "07", "7"]), categorical_features=[0])
    assert codes == [0, 1, 2]
    assert model._schema.categories[0] == ["007", "07", "7"]
    assert read(column(["00501", "02134"]), categorical_features=[0])[0].predict([[2134]]) == [1]


@CONTAINERS
@pytest.mark.parametrize("twin", ["SÃO PAULO", "São  Paulo", "Sa\u0303o Paulo"])
def test_one_word_typed_in_two_ways_is_one_category(column, twin):
    cells = ["São Paulo", "Rio", twin]
    assert read(column(cells))[1] == [1, 0, 1]
    assert sorted(read(column(cells), categorical_features=[0])[1]) == [0, 1, 2]


@CONTAINERS
@pytest.mark.parametrize("twin", ["São Paulo.", "\uff33ão Paulo"])
def test_words_that_only_look_alike_get_a_warning(column, twin):
    cells = ["São Paulo", "Rio", twin]
    with pytest.warns(UserWarning, match="count as two categories") as seen:
        _, codes = read(column(cells))
    assert len(seen) == 1
    assert repr(twin) in str(seen[0].message)
    assert sorted(codes) == [0, 1, 2]
    assert read(column(cells), categorical_features=[0])[1] == codes


def test_a_files_plain_codes_stay_numbers():
    model = read(Dataset([["x"], ["10"], ["9"], ["2.5"]]), categorical_features=[0])[0]
    assert model._schema.categories[0] == [2.5, 9, 10]


@CONTAINERS
def test_na_is_a_word_beside_empty_cells(column):
    cells = ["NA", "ZA", ""]
    assert read(column(cells))[0].predict(column(cells)).tolist() == [0, 1, 2]
    assert read(column(cells[:2]))[0]._schema.categories[0] == [None, "ZA"]
    labels = column(cells[:2])
    labels = [row[0] for row in labels] if isinstance(labels, list) else labels
    assert TreeClassifier().fit([[0], [1]], labels).classes_.tolist() == ["NA", "ZA"]


@CONTAINERS
def test_categories_match_but_for_case_and_spaces(column):
    model = read(column(["New York", "Oslo", "Rom\u00e9"]))[0]
    assert model.predict(column(["NEW  YORK", " rome\u0301", "oslo"])).tolist() == [0, 2, 1]
    with pytest.warns(UserWarning, match="none of the categories.*'NYC'") as seen:
        model.predict(column(["NYC", "OSL"]))
    assert len(seen) == 1


def test_identifiers_are_left_out(tmp_path):
    X = pd.DataFrame({"id": [f"id{row}" for row in range(200)], "x": np.arange(200) % 2})
    with pytest.warns(UserWarning, match="'id' has a new value in nearly every row"):
        TreeRegressor().fit(X, np.arange(200)).save(tmp_path / "model")
    model = fastml.load(tmp_path / "model")
    assert model.predict(X[["x"]])[:3].tolist() == model.predict(X)[:3].tolist() == [99, 100, 99]
    assert TreeRegressor(categorical_features=["id"]).fit(X, np.arange(200)).get_n_leaves() == 200


class Subclass(pl.DataFrame):
    pass


@pytest.mark.parametrize(
    ("make", "labels"),
    [
        (pa.RecordBatch.from_pydict, "ab"),
        (Subclass, "ab"),
        (pd.DataFrame, [("t", "a"), ("t", "b")]),
        (pd.DataFrame, [2020, 2021]),
        (pd.DataFrame, [0, 1]),
    ],
)
def test_swapped_columns_are_matched_by_label(make, labels, tmp_path):
    columns = dict(zip(labels, [[0, 1, 2], [2, 1, 0]], strict=True))
    TreeRegressor().fit(make(columns), [5, 6, 7]).save(tmp_path / "model")
    swapped = make(dict(reversed(columns.items())))
    assert fastml.load(tmp_path / "model").predict(swapped).tolist() == [5, 6, 7]


def test_rarer_types_of_column():
    assert read(pl.DataFrame({"x": pl.Series([1.5, 2.5], dtype=pl.Object)}))[1] == [1.5, 2.5]
    coded = pd.arrays.ArrowExtensionArray(pa.array([30, 10, 30]).dictionary_encode())
    assert read(pd.DataFrame({"x": coded}))[0]._schema.categories[0] == [10, 30]
    chunks = [
        pa.DictionaryArray.from_arrays(
            pa.array(range(100), pa.int8()), [*(f"{n}{i}" for i in range(99)), None]
        )
        for n in "ab"
    ]
    assert len(read(pa.table({"x": pa.chunked_array(chunks)}))[0]._schema.categories[0]) == 1 + 198


def run(capsys, *arguments):
    main(list(map(str, arguments)))
    return capsys.readouterr()


def fit(capsys, path, *options):
    arguments = "--target", "y", "--model", "tree", "--out", path.parent / "model", *options
    return run(capsys, "fit", path, *arguments), fastml.load(path.parent / "model")


class TestCommandLine:
    @pytest.mark.parametrize(
        ("labels", "options"),
        [(["00501", "02134"], []), (["3.1", "3.10"], ["--task", "classification"])],
    )
    def test_labels_come_back_as_spelt(self, labels, options, tmp_path, capsys):
        (tmp_path / "t.csv").write_text("x,y\n" + f"0,{labels[0]}\n1,{labels[1]}\n" * 10)
        assert fit(capsys, tmp_path / "t.csv", *options)[1].predict([[0], [1]]).tolist() == labels

    @pytest.mark.parametrize("filled", ["$1.50", "yes", "1"])
    def test_rows_with_no_target_are_counted(self, filled, tmp_path, capsys):
        (tmp_path / "t.csv").write_text("x,y\n" + f"0,{filled}\n" * 196 + "1,\n" * 4)
        printed, model = fit(capsys, tmp_path / "t.csv")
        assert "4 row(s) with no 'y' are left out" in printed.err
        assert "196 rows" in model.rules()

    def test_it_says_how_it_read_the_columns(self, tmp_path, capsys):
        days = pd.date_range("2024-01-01", periods=60)
        ids = [f"r{row}" for row in range(60)]
        table = pd.DataFrame(
            {"id": ids, "day": days, "shop": [*"ab"] * 30, "cost": "$5", "y": range(60)}
        )
        table.to_csv(tmp_path / "t.csv", index=False)
        line = "1 of numbers (cost); 1 of categories (shop); 1 of dates (day); 1 left out (id)"
        assert line in fit(capsys, tmp_path / "t.csv")[0].out
        assert line in run(capsys, "show", tmp_path / "model").out

    @pytest.mark.parametrize("index", [None, "row", "__null_dask_index__"])
    def test_a_parquet_index_is_not_learnt_from(self, index, tmp_path, capsys):
        table = pd.DataFrame({"x": np.zeros(40), "y": np.arange(40.5, 80)}, np.arange(40) ** 2)
        table.rename_axis(index).to_parquet(tmp_path / "t.parquet")
        assert fit(capsys, tmp_path / "t.parquet")[1].feature_names_in_.tolist() == ["x"]
        stored = pyarrow.parquet.read_table(tmp_path / "t.parquet").drop_columns("y")
        assert TreeRegressor().fit(stored, table.y).get_n_leaves() == 1

    def test_a_folder_of_parts_with_uuids_and_missing_values(self, tmp_path, capsys):
        (tmp_path / "parts").mkdir()
        keys = [uuid.UUID(int=part) for part in range(12)]
        for part, key in enumerate(keys):
            columns = {
                "key": pa.array([key.bytes], pa.uuid()),
                "x": [part],
                "z": [np.nan],
                "y": [part + 0.5],
            }
            pyarrow.parquet.write_table(pa.table(columns), tmp_path / f"parts/part.{part}.parquet")
        fit(capsys, tmp_path / "parts", "--ignore", "key")
        printed = run(
            capsys, "predict", tmp_path / "model", tmp_path / "parts", "--keep", "key,z", "--json"
        )
        expected = [
            {"key": str(key), "z": None, "prediction": i + 0.5} for i, key in enumerate(keys)
        ]
        assert list(map(json.loads, printed.out.splitlines())) == expected

    def test_patterns_are_not_file_names_on_windows(self, tmp_path, capsys, monkeypatch):
        import click

        monkeypatch.setattr(click.Group, "main", lambda *_, **options: print(options))
        assert "'windows_expand_args': False" in run(capsys, "fit").out


def test_a_quoted_line_end_on_the_edge_of_a_block(tmp_path):
    for padding in range(8):
        cells = ["x" * (1 + padding), *["a\r\nb"] * 200_000]
        (tmp_path / "t.csv").write_bytes(
            "".join(f'"{cell}"\n' for cell in ["note", *cells]).encode()
        )
        assert Dataset.from_csv(tmp_path / "t.csv")._table[0].to_pylist() == cells


def test_an_empty_first_cell_of_one_column(tmp_path):
    notes = Dataset([["note"], [""], ["red, green"], ["7"]])
    notes.to_csv(tmp_path / "t.csv")
    assert Dataset.from_csv(tmp_path / "t.csv") == notes


def test_the_advice_on_encodings_is_new(tmp_path):
    (tmp_path / "t.csv").write_bytes(b"a,b\n\x81,1\n")
    with pytest.raises(ValueError, match='such as encoding="latin-1"'):
        Dataset.from_csv(tmp_path / "t.csv", encoding="cp1252")
