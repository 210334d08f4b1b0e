"""What stands above a header, and a header that comes again."""

import pytest

import fastml

pytestmark = pytest.mark.filterwarnings("ignore:.*took line")

BODY = [[f"a{i}", str(i), str(i * 3 % 17), str(i % 5)] for i in range(30)]
HEADERS = [
    ["area", "x", "y", "z"],
    ["area", "2019", "2020", "2021"],
    ["area", "1990", "2010", "2015"],
    ["area", "1", "2", "3"],
]
ABOVE = [
    '"Origin","Town survey",\n\n"Revised","2023-02-01",\n\n',
    "Town survey\n",
    "# exported 2024-01-01\n",
    "# one, two, three, four\n# it's 5\" long\n#\n",
    "# one, two, three, four\n",
    "# note,,,\n,,,\n# n = 30,,,\n",
    "#key,value\n#other,1\n",
]


def text_of(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows)


@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("above", ABOVE)
def test_notes_and_comments_above_the_header(above, header, delimiter, saved):
    path = saved(above.replace(",", delimiter) + text_of([header, *BODY], delimiter))
    assert fastml.Dataset.from_csv(path) == fastml.Dataset([header, *BODY])


@pytest.mark.parametrize("first", ["#", "# area", "#area"])
@pytest.mark.parametrize("above", ["", "# a note\n"])
def test_a_header_may_itself_start_with_a_hash(above, first, saved):
    rows = [[first, "x", "y", "z"], *BODY]
    assert fastml.Dataset.from_csv(saved(above + text_of(rows))) == fastml.Dataset(rows)


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("header", HEADERS)
def test_a_repeated_header_is_left_out(header, mark, saved):
    path = saved(text_of([header, *BODY[:9]]) + mark + text_of([header, *BODY[9:]]))
    with pytest.warns(UserWarning, match="repeats its header in 1 later"):
        assert fastml.Dataset.from_csv(path) == fastml.Dataset([header, *BODY])


def test_names_that_are_also_values_keep_their_rows(saved):
    rows = [["home", "away"], ["home", "away"], ["away", "away"], ["home", "home"]]
    assert fastml.Dataset.from_csv(saved(text_of(rows))) == fastml.Dataset(rows)
