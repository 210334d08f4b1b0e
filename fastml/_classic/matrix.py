"""An immutable matrix, whose errors flow on instead of being raised."""

from collections.abc import Callable
from functools import wraps
from numbers import Real
from typing import Any

import numpy as np
from numba.extending import is_jitted

from fastml._core import threads
from fastml._core.docstrings import documented
from fastml._core.types import Array
from fastml._data.dataset import Dataset
from fastml._linear.product import product
from fastml.kernels.linalg import matrix
from fastml.kernels.linalg.transpose import transpose


def _run(kernel: Callable[..., None], work: float, *arguments: Any) -> None:
    threads.run(kernel, threads.count(None), work, *arguments)


def _read(source: Any) -> Array:
    if isinstance(source, Dataset):
        return source._numbers()
    if source is None:
        raise ValueError("There is no data: the matrix was made from None.")
    if isinstance(source, list | tuple):
        widths = [len(row) if hasattr(row, "__len__") else None for row in source]
        if not widths:
            return np.empty((0, 0))
        if (odd := next((i for i, w in enumerate(widths) if w != widths[0]), None)) is not None:
            raise ValueError(
                f"The rows are ragged: row 1 has {widths[0]} cell(s), and row "
                f"{odd + 1} has {widths[odd]}."
            )
    cells = np.asarray(source)
    if np.ma.is_masked(source):
        cells = np.where(source.mask, np.array(None), cells)
    if cells.ndim != 2:
        raise ValueError(f"A matrix needs rows and columns, but the data has shape {cells.shape}.")
    if cells.dtype.kind not in "biuf":
        for (row, column), cell in np.ndenumerate(cells.astype(object)):
            try:
                float(cell)
            except (TypeError, ValueError, OverflowError):
                raise ValueError(
                    f"Row {row + 1}, column {column + 1}: {cell!r} is not a number."
                ) from None
    return np.array(cells, np.float64, order="C")


def _flowing(operation: Callable[..., Array]) -> Callable[..., "Matrix"]:
    """Make a method return its operands' first error, or the one it raises, as a Matrix."""

    @wraps(operation)
    def method(*operands: Any, **keywords: Any) -> "Matrix":
        for operand in operands:
            if isinstance(operand, Matrix) and operand.error is not None:
                return operand
        result = Matrix.__new__(Matrix)
        result._hold(lambda: operation(*operands, **keywords))
        return result

    return method


@documented
class Matrix:
    """An immutable matrix of float64, whose errors flow on instead of being raised.

    `a * b` and `a @ b` are the matrix product, and `a - b` subtracts. A bad cell or a wrong shape
    gives a matrix in the error state, which every later operation passes on.

    Parameters
    ----------
    x : Dataset, list of lists, or array
        The cells.

    Attributes
    ----------
    height : int
        The number of rows, or None in the error state.
    width : int
        The number of columns, or None in the error state.
    data : array
        The cells as a read-only array, or None in the error state.
    error : str
        The first cause of the error state, or None.

    Examples
    --------
    >>> from fastml import Matrix
    >>> row = Matrix([[1, 2]])
    >>> (row * row.transpose()).data
    array([[5.]])
    >>> print((row * row).transpose().error)
    Cannot multiply 1 x 2 by 1 x 2: the first must be as wide as the second is high.
    """

    __slots__ = ("_error", "_values")
    __array_ufunc__ = None  # or `array - matrix` would broadcast, and raise on the error state

    def __init__(self, x: Any) -> None:
        self._hold(lambda: x._array() if isinstance(x, Matrix) else _read(x))

    def _hold(self, make: Callable[[], Array]) -> None:
        self._values: Array | None = None
        self._error: str | None = None
        try:
            self._values = make()
        except ValueError as error:
            self._error = str(error)

    def _array(self) -> Array:
        if self._values is None:
            raise ValueError(self._error)
        return self._values

    @property
    def error(self) -> str | None:
        """None, or a sentence with the first cause."""
        return self._error

    @property
    def height(self) -> int | None:
        """The number of rows; None in the error state."""
        return None if self._values is None else self._values.shape[0]

    @property
    def width(self) -> int | None:
        """The number of columns; None in the error state."""
        return None if self._values is None else self._values.shape[1]

    @property
    def data(self) -> Array | None:
        """A read-only array; None in the error state."""
        return None if self._values is None else self.unwrap()

    def unwrap(self) -> Array:
        """Get the cells, or raise a ValueError in the error state.

        Returns
        -------
        array
            A read-only array.
        """
        return np.asarray(self._array().data.toreadonly())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.unwrap(), dtype, copy=copy)

    def __repr__(self) -> str:
        if self._values is None:
            return f"Matrix(error={self._error!r})"
        return f"Matrix({np.array2string(self._values, separator=', ', prefix='Matrix(')})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Matrix):
            return NotImplemented
        if self._values is None or other._values is None:
            return self._error == other._error
        return np.array_equal(self._values, other._values, equal_nan=True)

    def __hash__(self) -> int:
        return hash((self._error, self.height, self.width))

    def _with(self, other: Any) -> tuple[Array, Array, str, str]:
        """Both operands' arrays, and their shapes in words."""
        left, right = self._array(), Matrix(other)._array()
        return left, right, "{} x {}".format(*left.shape), "{} x {}".format(*right.shape)

    @_flowing
    def __matmul__(self, other: "Matrix") -> Array:
        left, right, shape, other_shape = self._with(other)
        if left.shape[1] != len(right):
            raise ValueError(
                f"Cannot multiply {shape} by {other_shape}: the first must be as wide as the "
                "second is high."
            )
        return product(left, right, threads.count(None))

    __mul__ = __matmul__

    @_flowing
    def __sub__(self, other: "Matrix") -> Array:
        left, right, shape, other_shape = self._with(other)
        if left.shape != right.shape:
            raise ValueError(f"Cannot subtract {other_shape} from {shape}: the shapes must match.")
        result = np.empty(left.shape)
        _run(matrix.subtract, left.size / 4, left.ravel(), right.ravel(), result.ravel())
        return result

    @_flowing
    def transpose(self) -> Array:
        """Turn the rows into columns.

        Returns
        -------
        Matrix
            The transpose.
        """
        result = np.empty(self._array().shape[::-1])
        _run(transpose, result.size, self._array(), result)
        return result

    @_flowing
    def append_column(self, x: float) -> Array:
        """Add a constant column.

        Parameters
        ----------
        x : float
            The value of each of its cells.

        Returns
        -------
        Matrix
            The matrix with that as its last column.
        """
        if not isinstance(x, Real):
            raise ValueError(f"append_column needs a number, not {x!r}.")
        height, width = self._array().shape
        result = np.empty((height, width + 1))
        _run(matrix.append_column, result.size / 4, self._array(), float(x), result)
        return result

    @_flowing
    def map(self, f: Callable[[float], float]) -> Array:
        """Apply a function to each cell.

        Parameters
        ----------
        f : function
            It takes and returns a number. A NumPy ufunc or a Numba function runs at native speed.

        Returns
        -------
        Matrix
            The results.
        """
        values = self._array()
        result = np.empty(self._array().shape)
        if isinstance(f, np.ufunc):
            return f(values, out=result)
        if is_jitted(f):
            try:
                matrix.apply(f, values.ravel(), result.ravel())
                return result
            except (ArithmeticError, ValueError):
                pass  # the loop below finds the cell
        cells = result.ravel().data
        for i, cell in enumerate(values.ravel().data):
            try:
                cells[i] = f(cell)  # type: ignore[call-overload]
            except (ArithmeticError, LookupError, TypeError, ValueError) as error:
                row, column = divmod(i, values.shape[1])
                raise ValueError(
                    f"map failed at row {row + 1}, column {column + 1}, on {cell!r}: {error}."
                ) from error
        return result
