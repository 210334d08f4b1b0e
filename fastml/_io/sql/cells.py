"""Reads a column as numbers, whichever type the engine has given it.

DuckDB guesses a CSV file's types, and SQLite leaves every cell as text. A cell that the query
cannot read as `predict` would ends it with an error.
"""

from dataclasses import dataclass

from fastml._data.numerals import MISSING_WORDS, Style, numbers_among
from fastml._trees.sql_text import case, double, identifier, listed, literal

_PUNCTUATION = " -?.*#"
_LONGEST = 500  # times training's longest duration, past which a number is in a finer unit


@dataclass(frozen=True)
class Cell:
    """A column of the source, and the user's `marks` for a missing value."""

    name: str
    marks: tuple[str, ...]

    @property
    def source(self) -> str:
        """With its table: alone, SQLite takes an unknown name for text."""
        return f"t.{identifier(self.name)}"

    @property
    def type(self) -> str:
        """As the engine names it."""
        return f"typeof({self.source})"

    @property
    def text(self) -> str:
        """As the engine shows it."""
        return f"CAST({self.source} AS TEXT)"

    @property
    def number(self) -> str:
        """SQLite casts any text to a number, if only to 0."""
        return f"CAST({self.source} AS DOUBLE)"

    @property
    def date_text(self) -> str:
        """Likewise, with a date in ISO 8601."""
        return self.text

    @property
    def is_number(self) -> str:
        """Whether `number` is all that it holds."""
        return f"{self.number} = {self.source}"

    @property
    def is_typed(self) -> str:
        """Whether it is anything but text."""
        return f"{self.type} NOT IN ('text', 'VARCHAR')"

    @property
    def is_missing(self) -> str:
        """Whether it is a word or a mark for a missing value, or NaN."""
        test = f"LOWER(TRIM({self.text}, {literal(_PUNCTUATION)})) IN {listed(MISSING_WORDS)}"
        if self.marks:
            capitals = [mark.upper().encode().lower().decode() for mark in self.marks]  # in SQLite
            test += f" OR LOWER(TRIM({self.text})) IN {listed(sorted({*self.marks, *capitals}))}"
        return test

    @staticmethod
    def matches(text: str, pattern: str) -> str:
        """Whether some text fits a pattern, in which only * and [...] are special."""
        return f"{text} GLOB {literal(pattern)}"

    @staticmethod
    def failure(message: str, value: str, result_type: str = "DOUBLE") -> str:
        """An expression that ends the query with a message and a value, unless that is NULL. The
        engines share no function that raises an error, but both quote a JSON path that they refuse.
        """
        path = f"{literal(f'$ {message} It holds: ')} || CAST({value} AS TEXT)"
        return f"CAST(json_extract('{{}}', {path}) AS {result_type})"

    def refusal(self, need: str, result_type: str = "DOUBLE") -> str:
        """An error that names the column."""
        return self.failure(f"Column {self.name} {need}.", self.source, result_type)


def number_of(cell: Cell, style: Style) -> str:
    """A number, or NULL."""
    arms = []
    if style.is_dotted:
        need = "has points between thousands, so pass it as integers"
        is_misread = f"{cell.text} LIKE '%.%' AND ABS({cell.number}) < 1000"
        arms = [(cell.is_missing, "NULL"), (is_misread, cell.refusal(need))]
    if style.longest:
        is_fine = f"ABS({cell.number}) > {double(_LONGEST * style.longest)}"
        arms = [(cell.is_missing, "NULL"), (is_fine, cell.refusal("must be in seconds"))]
    arms += [
        (f"{cell.is_typed} AND {cell.number} < 1e308", cell.number),  # DuckDB sorts NaN last
        (cell.is_missing, "NULL"),
        (cell.is_number, cell.number),
    ]
    number = case(arms, cell.refusal("must hold plain numbers"))
    for mark in numbers_among(cell.marks):
        number = f"NULLIF({number}, {double(mark)})"
    return number
