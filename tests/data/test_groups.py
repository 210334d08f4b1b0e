import pytest

from fastml import groups


def test_the_central_grid():
    lines = groups.grid((28, 28), range(7, 21), range(7, 21))
    assert sum(len(line) * (len(line) - 1) // 2 for line in lines) == 2548
    assert (len(lines), lines[0][:2], lines[14][:2]) == (28, [203, 204], [203, 231])
    assert groups.grid((28, 28), range(7, 21), range(7, 21), along="columns") == lines[14:]


def test_reach_and_step():
    assert groups.neighbours(range(4), 2) == [[0, 1], [0, 2], [1, 2], [1, 3], [2, 3]]
    assert groups.boxes((3, 4), [(1, 2)], step=2) == [[0, 1], [2, 3], [8, 9], [10, 11]]
    assert groups.runs("abc", 2) == [["a", "b"], ["b", "c"]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: groups.grid((2, 2), rows=[2]), "rows holds 2"),
        (lambda: groups.grid((2, 2), along="x"), "along"),
        (lambda: groups.neighbours([1, 2], 0), "reach"),
        (lambda: groups.matching(["a"], "b*"), "matches no column"),
        (lambda: groups.runs([1, 2], [3]), "lengths"),
        (lambda: groups.boxes((2, 2), [(3, 1)]), "sizes"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
