"""Reads a column as numbers or as categories, whichever type the engine has given it.

DuckDB guesses a CSV file's types, and SQLite leaves every cell as text. A cell that the query
cannot read as `predict` would ends it with an error.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from fastml._data.categories import TRUTHS, as_number
from fastml._data.numerals import MISSING_WORDS, Style, numbers_among
from fastml._model.sql_text import case, double, failure, identifier, listed, literal

_SPACES = " \t\u00a0"
_PUNCTUATION = " -?.*#"
_DUCKDB_TRUTHS = {"true": ("true", "t", "yes", "y"), "false": ("false", "f", "no", "n")}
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

    def refusal(self, need: str, result_type: str = "DOUBLE") -> str:
        """An error that names the column."""
        return failure(f"Column {self.name} {need}.", self.source, result_type)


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
        (f"{cell.number} = {cell.source}", cell.number),
    ]
    number = case(arms, cell.refusal("must hold plain numbers"))
    for mark in numbers_among(cell.marks):
        number = f"NULLIF({number}, {double(mark)})"
    return number


def _as_shown(word: str) -> set[str]:
    """How the engines show a category that they have loaded as a number or a truth value."""
    bare = word.strip().lower()
    spellings = {shown for shown, words in _DUCKDB_TRUTHS.items() if bare in words}
    number = TRUTHS.get(bare, as_number(bare))
    if isinstance(number, int):
        spellings.add(str(number))
    elif number is not None:
        spellings |= {repr(number).removesuffix(".0"), f"{number:.15g}"}
    return spellings


def _in_own_case(text: str, words: list[str]) -> str:
    """The one category, if any, that some text spells in another letter case."""
    meanings = defaultdict(set)
    for word in words:
        for spelling in word.lower(), word.upper(), word.title():
            meanings[spelling.encode().lower().decode()].add(word)  # SQLite lowers only A to Z
    arms = [(literal(key), literal(*own)) for key, own in meanings.items() if len(own) == 1]
    return case([(f"{text} IN {listed(words)}", text)], case(arms, text, f"LOWER({text})"))


def word_of(cell: Cell, categories: list[Any]) -> str:
    """A category's own spelling, or any other text."""
    words = list(map(str, categories))
    around = [char for char in _SPACES + '"' if not any(char in (w[:1], w[-1:]) for w in words)]
    text = f"TRIM({cell.text}, {literal(''.join(around))})" if around else cell.text
    if any(word.lower() != word.upper() for word in words):
        text = _in_own_case(text, words)
    is_text = f"{cell.type} IN ('text', 'VARCHAR', 'UUID') OR {cell.type} LIKE 'ENUM%'"
    refusal = cell.refusal("holds categories, so load it as text", "TEXT")
    meanings = defaultdict(list)
    for word in words:
        for spelling in _as_shown(word):
            meanings[spelling].append(word)
    if not meanings:
        return case([(is_text, text)], refusal)
    aliases = [
        (literal(spelling), literal(meant[0]) if len(meant) == 1 else refusal)
        for spelling, meant in sorted(meanings.items())
        if meant != [spelling]
    ]
    shown = f"RTRIM(REPLACE({cell.text} || ' ', '.0 ', ''))"
    has_exponent = f"{cell.text} LIKE '%e+%' OR {cell.text} LIKE '%e-%'"
    return case([(is_text, text), (has_exponent, refusal)], case(aliases, shown, subject=shown))
