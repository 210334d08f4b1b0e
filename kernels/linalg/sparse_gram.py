"""Products with a sparse matrix of ones, for eight regressions at once in the lanes of a vector."""

from ..runtime.bundle import Bundle, Floats, Int32s, Int64s
from ..runtime.jit import kernel
from ..runtime.simd import load, splat, store

LANES = 8


class Ones(Bundle):
    """Each row lists the columns in which it has a 1."""

    starts: Int64s  # of each row in the next, then the end
    columns: Int32s


@kernel
def add_gram_products(matrix: Ones, weights: Floats, vectors: Floats, out: Floats) -> None:
    """Add the matrix's transpose times the `weights` times the matrix times the `vectors`. Each of
    those three is flat, with `LANES` numbers for a row or a column."""
    for row in range(len(matrix.starts) - 1):
        total = splat(0.0, LANES)
        for entry in range(matrix.starts[row], matrix.starts[row + 1]):
            total = total + load(vectors, LANES * matrix.columns[entry], LANES)
        total = total * load(weights, LANES * row, LANES)
        for entry in range(matrix.starts[row], matrix.starts[row + 1]):
            place = LANES * matrix.columns[entry]
            store(out, place, load(out, place, LANES) + total)
