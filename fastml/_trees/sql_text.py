"""Pieces of SQL that SQLite and DuckDB read alike. `_io/sql/postgres.py` respells some."""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

INFINITY = "9e999"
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


def clipped(value: str, lowest: float, highest: float) -> str:
    """A named value, within bounds that may be infinite."""
    arms = [f"WHEN {value} < {double(lowest)} THEN {double(lowest)}"] if lowest > -math.inf else []
    if highest < math.inf:
        arms.append(f"WHEN {value} > {double(highest)} THEN {double(highest)}")
    return f"CASE {' '.join(arms)} ELSE {value} END" if arms else value


def added(terms: Sequence[str], joint: str = " + ", run: int = _MOST_ADDED) -> str:
    """Their sum, from the left in runs of that many."""
    while len(terms) > run:
        terms = [f"({joint.join(terms[i : i + run])})" for i in range(0, len(terms), run)]
    return joint.join(terms) or "0e0"
