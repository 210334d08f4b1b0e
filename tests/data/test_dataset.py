import numpy as np
import pytest

from fastml import Dataset, Matrix, TreeClassifier, TreeRegressor


def numbered(n):
    return Dataset([["id", "twice"], *([str(i), str(2 * i)] for i in range(1, n + 1))])


def test_selection():
    data = numbered(2)
    assert (data.header, len(data), data.rows[-1]) == (["id", "twice"], 2, ["2", "4"])
    assert data.select_columns(["twice", " ID"]) == Dataset(
        [["twice", "id"], ["2", "1"], ["4", "2"]]
    )
    data.header.clear()
    data.rows[0].clear()
    assert data == numbered(2) != numbered(3)
    with pytest.raises(ValueError, match=r"no column 'twize'. Near matches: 'twice'"):
        data.select_column("twize")
    with pytest.raises(ValueError, match="2 columns are named 'a'"):
        Dataset([["a", "a"]]).select_column("a")


@pytest.mark.parametrize(
    ("share", "k"), [(0.1, 10), (0.25, 4), (1 / 49, 49), (0.5, 2), (1e-320, 999)]
)
def test_every_kth_row_is_set_aside(share, k):
    train, validation = numbered(100).split(share, order="numeric")
    assert [int(row[0]) for row in validation.rows] == list(range(k, 101, k))
    assert [int(row[0]) for row in train.rows] == [i for i in range(1, 101) if i % k]


def test_the_split_sorts_as_text_and_stably():
    train, validation = Dataset(
        [["k", "n"], ["2", "a"], ["10", "c"], ["10", "b"], ["1", "d"]]
    ).split(0.5)
    assert (train.rows, validation.rows) == ([["1", "d"], ["10", "b"]], [["10", "c"], ["2", "a"]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: numbered(4).split(0), "percentage"),
        (lambda: numbered(4).split(0.6), "percentage"),
        (lambda: numbered(4).split(0.5, order="up"), "order"),
        (lambda: Dataset([]), "header"),
        (lambda: Dataset([["a"], ["1", "2"]]), r"rows\[1\] has 2"),
        (lambda: Dataset([["a"], [1]]), "strings"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(150))
def test_any_text_reads_back_equal(seed, tmp_path):
    rng = np.random.default_rng(seed)
    pieces = [*"a1,;\t|\"' \n\r=-é", "\ufeff", "NA", ""]
    shape = rng.integers(1, 5), rng.integers(1, 4), 2
    data = Dataset([["".join(cell) for cell in row] for row in rng.choice(pieces, shape).tolist()])
    path = tmp_path / ("table.csv.GZ" if seed % 2 else "table.csv")
    data.to_csv(path)
    assert Dataset.from_csv(path) == data


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("rows", [[["t", "", ""], [*"abc"], [*"123"]], [["a", ""], ["1", ""]]])
def test_empty_names_read_back_equal(rows, tmp_path):
    Dataset(rows).to_csv(tmp_path / "out.csv")
    assert Dataset.from_csv(tmp_path / "out.csv") == Dataset(rows)


def test_formulas_are_written_as_text(tmp_path):
    Dataset([["=1+1"], ["-2.5"], ["@SUM(A1)"]]).to_csv(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == '"\'=1+1"\n"-2.5"\n"\'@SUM(A1)"\n'


def test_decimal_commas_survive_a_round_trip(saved, tmp_path):
    Dataset.from_csv(saved("a;b\n1.234;2,5\n")).to_csv(tmp_path / "out.csv")
    assert Matrix(Dataset.from_csv(tmp_path / "out.csv")).data.tolist() == [[1234, 2.5]]


def test_the_houses_fit_a_tree_with_no_preparation(houses):
    train, validation = Dataset.from_csv(houses).split(0.2)
    tree = TreeRegressor(max_depth=5).fit(
        train.select_columns(train.header[:-1]), train.select_column("SalePrice")
    )
    assert tree.score(validation, validation.select_column("SalePrice")) > 0.6
    assert "None" in tree._schema.categories[train.header.index("MasVnrType")]
    assert "NA" not in tree._schema.categories[train.header.index("Alley")]


def test_categories_that_look_like_numbers_stay_apart():
    tree = TreeClassifier().fit(
        Dataset([["k"], ["01"], ["1"], ["x"], ["y"], ["z"]]), [0, 1, 2, 2, 2]
    )
    assert tree.predict(Dataset([["k"], [" 1"], ["01"]])).tolist() == [1, 0]


def test_a_mistyped_number_is_named():
    with pytest.warns(UserWarning, match="'3,O' at index 2"):
        TreeRegressor().fit(Dataset([["x"], ["1,5"], ["2,5"], ["3,O"]]), range(3))
