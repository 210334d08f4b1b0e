"""Turns rows of a table into rows of a linear model's terms."""

from ..runtime.atomics import claim_tasks
from ..runtime.bundle import Counter, Floats, Floats2D, Int64s, Int64s2D
from ..runtime.jit import kernel
from ..runtime.scalars import unsigned

# A term's code, unless it is a category's: the column's own number, and a mark for its missing
# values.
NUMBER = -2
MISSING = -1
_HEIGHT = 256  # rows to a task


@kernel
def write_design(
    counter: Counter,
    table: Floats2D,
    columns: Int64s,
    codes: Int64s,
    units: Floats,
    fills: Floats,
    pairs: Int64s2D,
    design: Floats2D,
) -> None:
    """A term is its fill where its column is missing. The products of the pairs of terms follow."""
    for task in claim_tasks(counter, (len(table) + _HEIGHT - 1) // _HEIGHT):
        for row in range(task * _HEIGHT, min((task + 1) * _HEIGHT, len(table))):
            cells, terms = table[row], design[row]
            for term in range(len(columns)):
                cell = cells[unsigned(columns[term])]
                if cell != cell:
                    terms[term] = fills[term]
                elif codes[term] == NUMBER:
                    terms[term] = cell / units[term]
                else:
                    terms[term] = codes[term] != MISSING and cell == codes[term]
            for pair in range(len(pairs)):
                terms[len(columns) + pair] = terms[pairs[pair, 0]] * terms[pairs[pair, 1]]
