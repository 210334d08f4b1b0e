"""Literals, and a query that is built in layers."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

INFINITY = "9e999"
MOST_COLUMNS = 2000  # in SQLite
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
        self._layers: list[list[str]] = [["ROW_NUMBER() OVER () AS place"]]
        self._names: dict[str, str] = {}  # by expression
        self._levels: dict[str, int] = {}  # by name

    def _put(self, expression: str, level: int) -> str:
        if expression not in self._names:
            name = self._names[expression] = f"v{len(self._names)}"
            self._levels[name] = level
            if level == len(self._layers):
                self._layers.append([])
            self._layers[level].append(f"{expression} AS {name}")
            refuse_wide(len(self._names) + 1)
        return self._names[expression]

    def read(self, expression: str) -> str:
        """Name an expression of the source's columns, whose table is called `t`."""
        return self._put(expression, 0)

    def after(self, operands: Sequence[str], expression: str) -> str:
        """Name an expression of the named `operands`."""
        return self._put(expression, 1 + max((self._levels[name] for name in operands), default=0))

    def after_all(self, expressions: Sequence[str]) -> list[str]:
        """Name some expressions of any values so far."""
        level = len(self._layers)
        return [self._put(expression, level) for expression in expressions]

    def select(self, results: dict[str, str]) -> str:
        """The whole text. A layer is materialised, or SQLite would copy it into each of its uses.
        DuckDB may then reorder its rows, so they are numbered."""
        steps = []
        source = f"{self._source} AS t"
        for level, layer in enumerate(self._layers):
            columns = ",\n    ".join(["*", *layer] if level else layer)
            steps.append(
                f"fastml_{level} AS MATERIALIZED (\n  SELECT\n    {columns}\n  FROM {source}\n)"
            )
            source = f"fastml_{level}"
        columns = ",\n  ".join(f"{text} AS {identifier(name)}" for name, text in results.items())
        return f"WITH {', '.join(steps)}\nSELECT\n  {columns}\nFROM {source}\nORDER BY place"
