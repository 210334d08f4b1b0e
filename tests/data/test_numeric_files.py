"""A file of plain numbers is read without its text, to the same cells as any other."""

import pickle
import warnings

import numpy as np
import pytest
from generate import pick

import fastml
from fastml import Dataset, Matrix
from fastml._data.csv import numeric


@pytest.fixture
def read(monkeypatch):
    """A function that reads a file as a large one is read, or else by its text."""
    monkeypatch.setattr(numeric, "_PIECE", 300)

    def read(path, as_large, **settings):
        monkeypatch.setattr(numeric, "_SMALLEST", 0 if as_large else np.inf)
        return Dataset.from_csv(path, **settings)

    return read


def numerals(rng, count):
    values = rng.normal(size=count) * 10.0 ** rng.integers(-1, 2, count).cumsum().clip(-150, 150)
    forms = "{!r}", "{:.18e}", "{:.15g}", "{:.3E}", "{:.17g}", "{:.1g}"
    cells = [pick(rng, *forms).format(value) for value in values.tolist()]
    return [*cells, "0", "-0", "007", ".5", "5.", "0.000000000000000000012345678901234567", "0e99"]


@pytest.mark.kernels
def test_each_number_is_the_nearest_float(case, saved, read):
    rng = np.random.default_rng([21, case])
    # Whole numbers beside a tie between two floats, which is itself left to the other reader.
    near_ties = [str(2**60 + 256 * int(each) + 128 + pick(rng, -1, 1)) for each in range(20)]
    cells = numerals(rng, 500) + near_ties
    cells = [cell for cell in cells if not 2**53 < abs(float(cell)) < 1e26 or cell in near_ties]
    table = read(saved("x\n" + "\n".join(cells)), as_large=True)
    assert table._numeric
    assert np.asarray(Matrix(table)).tobytes() == np.array(list(map(float, cells))).tobytes()


ODD_CELLS = "", " 1", "+1", "1e", "-", ".", "1.2.3", "NA", "nan", '"1"', "1e999", "1" * 30, "1,2"
ODD_CELLS += "9007199254740993", "1e-320", "1\r", "é", "b"


def outcome(read, path, as_large, **settings):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            table = read(path, as_large, **settings)
            model = fastml.TreeRegressor(max_depth=3).fit(table, np.arange(len(table)))
            part = pickle.loads(pickle.dumps(table.select_columns(table.header[::-2])))
            result = len(table), model.predict(table).tolist(), list(part.rows), list(table.rows)
        except ValueError as error:
            result = str(error)
    return result, [str(each.message) for each in caught]


@pytest.mark.kernels
def test_any_file_reads_as_by_its_text(case, saved, read):
    rng = np.random.default_rng([22, case])
    values = rng.normal(size=(300, 3)).round(3)
    rows = [list(map(str, row)) for row in values]
    if case % 2:
        rows[pick(rng, 0, 250, -1)][pick(rng, 0, 2)] = ODD_CELLS[case // 2 % len(ODD_CELLS)]
    else:
        sums = list(map(str, 1000 + values.sum(axis=0)))
        rows[150] = ["1000"] * 3
        rows += pick(rng, [], [[""]], [["", "", ""]], [["1"]], [sums], [[""], ["1", "2", "3"]])
    header = pick(rng, [*"abc"], [*"abc"], ["", "b", "c"], ["a", "b", ""])
    delimiter = pick(rng, ",", ",", ";", "\t")
    lines = pick(rng, [], ["A title", ""]) + [delimiter.join(row) for row in [header, *rows]]
    end = pick(rng, "\n", "\n", "\r\n", "\r")
    text = pick(rng, "", "\ufeff") + end.join(lines) + pick(rng, "", end)
    settings = pick(rng, {}, {}, {"missing": [rows[5][1]]}, {"header": False})
    path = saved(text)
    assert outcome(read, path, True, **settings) == outcome(read, path, False, **settings)


def test_an_empty_cell_is_named_where_a_number_is_needed(saved, read):
    table = read(saved("a,b\r\n1,2\r\n3,\r\n"), as_large=True)
    assert table._numeric
    assert "Data row 2, column 'b'" in repr(Matrix(table))
