"""Literals, and a query that is built in layers."""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

INFINITY = "9e999"
MOST_COLUMNS = 2000  # in SQLite
_PLAIN_CONSTANTS = 1000
_MOST_ADDED = 250  # in a row: both engines refuse an expression over 1,000 deep


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}. Rename it.")
    return mark + text.replace(mark, 2 * mark) + mark


def identifier(name: str) -> str:
    """A name, whatever it holds."""
    return _quoted(name, '"')


def double(value: float) -> str:
    """With an exponent, or DuckDB would read a decimal. SQLite rounds twice as it reads, so a short
    spelling that lies near the edge of its float gets more digits."""
    value = float(value)
    if math.isinf(value):
        return INFINITY if value > 0 else f"-{INFINITY}"
    text = repr(value)
    if abs(Decimal(text) - Decimal(value)) > Decimal(math.ulp(value)) * Decimal("0.4"):
        text = f"{value:.17e}"
    return text if "e" in text else f"{text}e0"


def literal(value: Any) -> str:
    """A label or a category."""
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    if isinstance(value, str):
        return _quoted(value, "'")
    return double(value) if isinstance(value, float) else str(value).upper()


def without_nan(expression: str) -> str:
    """DuckDB has NaN, and sorts it last. In SQLite it is NULL already."""
    return f"NULLIF({expression}, {INFINITY} - {INFINITY})"


def listed(values: Iterable[Any]) -> str:
    """The right side of an IN."""
    return f"({', '.join(map(literal, values))})"


def case(arms: Iterable[tuple[str, str]], otherwise: str, subject: str = "") -> str:
    """A CASE of conditions, or of the values of a `subject`, with their results."""
    lines = [f"WHEN {condition} THEN {result}" for condition, result in arms]
    if not lines:
        return otherwise
    return "\n      ".join([f"CASE {subject}".strip(), *lines, f"ELSE {otherwise} END"])


def failure(message: str, cell: str, result_type: str = "DOUBLE") -> str:
    """An expression that ends the query with a message and a cell, unless the cell is NULL.

    The engines share no function that raises an error, but both quote a JSON path that they refuse.
    """
    path = f"{literal(f'$ {message} It holds: ')} || CAST({cell} AS TEXT)"
    return f"CAST(json_extract('{{}}', {path}) AS {result_type})"


def added(terms: Sequence[str], joint: str = " + ", run: int = _MOST_ADDED) -> str:
    """Their sum, from the left in runs of that many."""
    while len(terms) > run:
        terms = [f"({joint.join(terms[i : i + run])})" for i in range(0, len(terms), run)]
    return joint.join(terms) or "0e0"


def refuse_wide(n_columns: int) -> None:
    """Refuse a step of the query with so many."""
    if n_columns > MOST_COLUMNS:
        raise ValueError(
            f"The query would need {n_columns:,} columns, and SQLite's limit is {MOST_COLUMNS:,}. "
            "Export a model with fewer columns or classes, or use to_onnx."
        )


class Query:
    """Named values, each of which is computed once, in the first layer where that is possible."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._layers: list[list[str]] = [[]]
        self._names: dict[str, str] = {}  # by expression
        self._levels: dict[str, int] = {}  # by name
        self._taken = {"place"}  # names, in lower case
        self._constants: set[str] = set()

    def _new_name(self, wanted: str) -> str:
        name = wanted or f"v{len(self._names)}"
        while name.lower() in self._taken:
            name += "_"
        self._taken.add(name.lower())
        return identifier(name) if wanted else name

    def _put(self, expression: str, level: int, wanted: str = "") -> str:
        if expression not in self._names:
            name = self._names[expression] = self._new_name(wanted)
            self._levels[name] = level
            if level == len(self._layers):
                self._layers.append([])
            self._layers[level].append(f"{expression} AS {name}")
            refuse_wide(len(self._names) + 1)
        return self._names[expression]

    def read(self, expression: str, name: str = "") -> str:
        """Name an expression of the source's columns, whose table is called `t`."""
        return self._put(expression, 0, name)

    def after(self, operands: Sequence[str], expression: str, name: str = "") -> str:
        """Name an expression of the named `operands`."""
        level = 1 + max((self._levels[operand] for operand in operands), default=0)
        return self._put(expression, level, name)

    def after_all(self, expressions: Sequence[str]) -> list[str]:
        """Name some expressions of any values so far."""
        level = len(self._layers)
        return [self._put(expression, level) for expression in expressions]

    def constant(self, text: str, beside: str) -> str:
        """A literal that meets a value of its own type, named `beside`.

        SQLite looks for each constant among all the earlier ones, which takes minutes for a forest.
        So after the first thousand, a literal is written as an expression that it takes to vary.
        """
        if len(self._constants) < _PLAIN_CONSTANTS:
            self._constants.add(text)
        return text if text in self._constants else f"COALESCE({text}, {beside})"

    def select(self, results: dict[str, str]) -> str:
        """The whole text. With several layers, each is materialised, or SQLite would copy it into
        each of its uses. DuckDB may then reorder its rows, so they are numbered."""
        columns = ",\n  ".join(f"{text} AS {identifier(name)}" for name, text in results.items())
        source = f"{self._source} AS t"
        if len(self._layers) == 1:
            inputs = ",\n    ".join(self._layers[0] or ["1"])
            return (
                f"SELECT\n  {columns}\nFROM (\n  SELECT\n    {inputs}\n  FROM {source}\n) AS inputs"
            )
        steps = []
        for level, layer in enumerate(self._layers):
            values = ",\n    ".join(["*" if level else "ROW_NUMBER() OVER () AS place", *layer])
            step = f"fastml_{level}"
            steps.append(f"{step} AS MATERIALIZED (\n  SELECT\n    {values}\n  FROM {source}\n)")
            source = step
        return (
            f"WITH {', '.join(steps)}\nSELECT\n  {columns}\nFROM {source}\nORDER BY {source}.place"
        )
