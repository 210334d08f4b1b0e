"""Files as people save them."""

import gzip

import pytest

from fastml import Dataset, Matrix
from fastml._data.csv import reader as csv_reader

pytestmark = pytest.mark.filterwarnings("error")
CLEAN = "area,price\n1.5,2500\n3.5,4500.5\n"


def numbers(path, **options):
    return (
        Matrix(Dataset.from_csv(path, **options).select_columns(["area", "price"]))
        .unwrap()
        .tolist()
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.strip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n  \n,\n"),
        CLEAN.replace("area,price", " Area ,PRICE"),
        "\n\n" + CLEAN + ",,,\n",
        "House sales\n" + CLEAN,
        "House sales,\n,\n" + CLEAN,
        "Sales, by area\n\n" + CLEAN.replace(",", ";"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "area;price\n1,5;2500\n3,5;4500,5\n",
        "area;price\n1,5;2.500\n3,5;4.500,5\n",
        "area;price\n1,5;2\u00a0500\n3,5;4\u00a0500,5\n",
        'area,price\n1.5,"2,500"\n3.5,"4,500.5"\n',
        'area,price\n"1,5",2500\n"3,5","4500,5"\n',
        '"area", "price"\n"1.5", "2.5E3"\n"+3.5", "4500.5"\n',
        'note, price, area\n"", "2,500", 1.5\n"x, ""y""", 4500.5, 3.5\n',
        "2020,2021,price,area\n1,2,2500,1.5\n3,4,4500.5,3.5\n",
        'note,price,area\n"two\nlines, ""quoted""",2500,1.5\n5" pipe,4500.5,3.5\n',
    ],
)
def test_as_the_clean_file(saved, text):
    assert numbers(saved(text)) == [[1.5, 2500], [3.5, 4500.5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4: 3 cell"),
        ("a,b\n1,2\n\n3\n5,6\n", "line 4: 1 cell"),
        ("a,b\n1,2,3\n4,5,6\n7,8,9\n", "line 2: 3 cell"),
        ("a,b\nx,y,z\nu,v,w\n", "line 2: 3 cell"),
        ("a;b\n1;2;3\n4;5;6\n", "line 2: 3 cell"),
        ("name\nSmith, John\nDoe, Jane\n", "line 2: 2 cell"),
        ('a,b\n1,"2\n3,4\n5,6\n', "line 2: a quote"),
        ('a,b\n1,"x\n3,"y"\n', "line 2: a quote"),
        ('a,b\n"x\ny",2\n3,"4', "line 4: a quote"),
        ('a,"b\n1,2\n', "line 1: a quote"),
        ("", "no header"),
        ("a,b\n1," + "x" * 100_001, "line 2: a cell is over the limit"),
        ("a," * 100_000 + "a\n", "100,001 columns"),
        ("a" * 16_000_001, "line over the limit"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_faults_are_named(saved, text, message):
    with pytest.raises(ValueError, match=message):
        Dataset.from_csv(saved(text))


@pytest.mark.parametrize(
    ("text", "with_point", "with_comma"),
    [('x\n"1,234"\n', 1234, 1.234), ("x\n1,234\n", 1234, 1.234), ("x;y\n1.234;7\n", 1.234, 1234)],
)
def test_a_number_with_two_readings(saved, text, with_point, with_comma):
    assert "decimal=" in Matrix(Dataset.from_csv(saved(text))).error
    assert Matrix(Dataset.from_csv(saved(text), decimal=".")).data[0, 0] == with_point
    assert Matrix(Dataset.from_csv(saved(text), decimal=",")).data[0, 0] == with_comma


@pytest.mark.parametrize("cell", ["12O0", "1,5", "1_000", "0x10", "#DIV/0!"])
def test_a_cell_that_is_no_number_is_named(saved, cell):
    error = Matrix(Dataset.from_csv(saved(f'a,b\n1,2.5\n2,"{cell}"\n3,4.5\n'))).error
    assert error.startswith(f"Data row 2, column 'b': {cell!r} is not a number")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_encodings_are_never_guessed(saved, encoding):
    path = saved("größe\n1\n", encoding=encoding)
    with pytest.raises(ValueError, match="encoding="):
        Dataset.from_csv(path)
    assert Dataset.from_csv(path, encoding=encoding) == Dataset([["größe"], ["1"]])


@pytest.mark.parametrize(
    ("text", "message", "n_rows"),
    [
        ("k,v\na,1\nb,2\nTotal,7\n", "totals", 2),
        ("k,v,w\n1,10,5\n2,20,5\n3,15,5\n4,45,15\n", "totals", 3),
        ("k,v\na,1\nb,2\n,3\n", "totals", 2),
        ("a,b\nm,kg\n1,2\n3,4\n", "row of units", 2),
        ("Pets,\nname,kind\nrex,dog\n", "If it is a title", 2),
        ("a b\n1 200\n3 400\n", "If spaces separate", 2),
        ("day;area\n1.10;1.200\n2.10;950\n", "'1.200' in column 'area'", 2),
        ("k,v\na,1\nb,2\nTotal,3\nMean,1.5\n", "totals", 2),
        ("Exported,today\nBy,me\n\na,b,c\n1,2,3\n4,5,6\n", "took line 4", 2),
    ],
)
def test_doubts_are_voiced(saved, text, message, n_rows):
    with pytest.warns(UserWarning, match=message):
        assert len(Dataset.from_csv(saved(text))) == n_rows


def test_one_column_and_no_rows(saved):
    assert Dataset.from_csv(saved("Title\n\nprice\n1\n \n2\n")) == Dataset(
        [["price"], ["1"], ["2"]]
    )
    assert Dataset.from_csv(saved("tags\na;b\nc\n")).rows == [["a;b"], ["c"]]
    assert Dataset.from_csv(saved("a,b")) == Dataset([["a", "b"]])


def test_explicit_arguments(saved):
    path = saved('one "title\ntwo\n' + CLEAN.replace(",", ":"))
    assert numbers(path, delimiter=":", skip_rows=2) == numbers(saved(CLEAN))
    for options in ({"delimiter": ",,"}, {"decimal": ";"}, {"skip_rows": -1}, {"encoding": "no"}):
        with pytest.raises(ValueError, match=next(iter(options))):
            Dataset.from_csv(path, **options)


def test_gzip(tmp_path):
    path, packed = tmp_path / "table.csv.gz", gzip.compress(CLEAN.encode())
    path.write_bytes(packed)
    assert numbers(path)[1] == [3.5, 4500.5]
    path.write_bytes(packed[:-9])
    with pytest.raises(ValueError, match="not a whole gzip file"):
        Dataset.from_csv(path)


@pytest.mark.parametrize("chunk", [7, 50, 333])
def test_chunks_end_anywhere(saved, monkeypatch, chunk):
    monkeypatch.setattr(csv_reader, "_CHUNK", chunk)
    text = "n,note\r\n" + "".join(f'{i},"a\r\nb"\r\n' for i in range(200))
    assert Dataset.from_csv(saved(text)).rows == [[str(i), "a\r\nb"] for i in range(200)]
    with pytest.raises(ValueError, match="line 402: 1 cell"):
        Dataset.from_csv(saved(text + "7\r\n"))
