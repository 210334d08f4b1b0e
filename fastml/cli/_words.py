"""Small pieces of text that several commands read or print."""

import csv
from collections.abc import Iterable, Sequence

from fastml._core.names import printable


def names_in(text: str) -> list[str]:
    """Names with commas between them; one that holds a comma goes in double quotes."""
    return [
        name for row in csv.reader(text.splitlines(), skipinitialspace=True) for name in row if name
    ]


def equation(target: str, names: Sequence[str], coefficients: Iterable[float]) -> str:
    """A linear model as text. The intercept is the last coefficient."""
    factors = [*(f" * {name}" for name in names), ""]
    terms = [
        f"{'-' if value < 0 else '+'} {abs(value):.6g}{factor}"
        for value, factor in zip(coefficients, factors, strict=True)
    ]
    terms[0] = terms[0].replace(" ", "", 1).removeprefix("+")
    return printable(f"{target} = {' '.join(terms)}")


def amount(value: float) -> str:
    """An error or a score."""
    return f"{value:,.3f}" if 1 <= value < 1e15 else f"{value:.4g}"
