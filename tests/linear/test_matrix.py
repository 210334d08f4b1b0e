import math

import numba
import numpy as np
import pytest

from fastml import Dataset, Matrix

pytestmark = pytest.mark.kernels
SIDES = [0, 1, 2, 3, 4, 5, 7, 8, 9, 31, 33, 65, 193, 257, 1030]
ROW = Matrix([[1, -2]])


@pytest.mark.parametrize("seed", range(120))
def test_against_numpy_at_odd_shapes(seed):
    rng = np.random.default_rng(seed)
    height, depth, width = rng.choice(SIDES, 3)
    a, b, c = (
        rng.integers(-9, 9, shape) for shape in [(height, depth), (depth, width), (height, depth)]
    )
    np.testing.assert_array_equal((Matrix(a) * Matrix(b)).data, a.astype(float) @ b, strict=True)
    assert Matrix(a) - Matrix(c) == Matrix(a - c)
    assert Matrix(a).transpose() == Matrix(a.T)
    assert Matrix(a).append_column(7) == Matrix(np.column_stack([a, np.full(height, 7)]))


def test_an_infinity_stays_in_its_row_and_column():
    a = np.ones((7, 9))
    a[3, 0] = np.inf
    assert Matrix(a) @ Matrix(a.T) == Matrix((a[:, None] * a[None]).sum(axis=2))


@pytest.mark.parametrize("f", [abs, np.abs, lambda x: max(x, -x), numba.njit(lambda x: abs(x))])
def test_map_takes_any_callable(f):
    assert ROW.map(f).data.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Matrix(None), "None"),
        (lambda: Matrix([[1, 2], [3]]), "ragged"),
        (lambda: Matrix([1, 2]), "shape (2,)"),
        (lambda: Matrix([[1, None]]), "Row 1, column 2: None"),
        (lambda: Matrix([[1j]]), "not a number"),
        (lambda: Matrix(Dataset([["a"], ["1"], ["NaN"]])), "row 2, column 'a': 'NaN' is missing"),
        (lambda: ROW * ROW, "1 x 2 by 1 x 2"),
        (lambda: ROW - Matrix([[1]]), "1 x 1 from 1 x 2"),
        (lambda: ROW.map(math.sqrt), "column 2, on -2.0"),
    ],
)
def test_the_first_error_flows_through_everything(make, cause):
    bad = make()
    assert cause in bad.error
    assert (bad.height, bad.width, bad.data) == (None, None, None)
    later = [bad.transpose(), bad.map(abs), bad.append_column(1), Matrix(bad), bad - ROW * ROW]
    later += [bad - ROW, ROW - bad, bad * ROW, ROW @ bad]
    assert {result.error for result in later} == {bad.error}
    for leave in (Matrix.unwrap, np.asarray):
        with pytest.raises(ValueError) as caught:
            leave(bad)
        assert str(caught.value) == bad.error


def test_nothing_can_change_a_matrix():
    source = np.ones((1, 1))
    matrix = Matrix(source)
    source[0] = 2
    with pytest.raises(ValueError, match="WRITEABLE"):
        np.asarray(matrix).flags.writeable = True
    with pytest.raises(AttributeError):
        matrix.data = source
    assert matrix.data.tolist() == [[1]]
