"""Small pieces of text that several commands read or print."""

import csv
import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

from fastml._core.names import printable

_NAMES_SHOWN = 5


def names_in(text: str) -> list[str]:
    """Names with commas between them; one that holds a comma goes in double quotes."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [name for row in rows for name in row if name]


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


def column_types(types: dict[str, list[str]]) -> str:
    """One line on how a model reads its columns."""
    parts = []
    for kind, names in types.items():
        shown = ", ".join(names[:_NAMES_SHOWN]) + ", ..." * (len(names) > _NAMES_SHOWN)
        wording = "left out" if kind == "left_out" else f"of {kind}"
        if names:
            parts.append(f"{len(names):,} {wording} ({shown})")
    return printable(f"Columns: {'; '.join(parts)}")


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(report: dict[str, Any]) -> str:
    """With null for NaN and the infinities, which JSON lacks."""
    return json.dumps(_finite(report), default=str)
