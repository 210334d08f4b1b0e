"""Checks the values of arguments."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def whole_number(name: str, value: Any, least: int, most: float = np.inf) -> int:
    """An argument that must be an integer."""
    if (
        not isinstance(value, Integral)
        or isinstance(value, bool)
        or not least <= int(value) <= most
    ):
        bounds = f"from {least} to {most:,}" if most < np.inf else f"of at least {least}"
        raise ValueError(f"{name} must be a whole number {bounds}, not {value!r}.")
    return int(value)


def real_number(
    name: str, value: Any, low: float, high: float = np.inf, above: bool = False
) -> float:
    """An argument that must be a finite number from `low`, or from `above` it, to `high`."""
    finite = isinstance(value, Real) and np.isfinite(float(value))
    if not finite or not low <= value <= high or (above and value == low):
        relation = "above" if above else "of at least"
        bounds = f"{relation} {low:g}" if low > -np.inf else "that is finite"
        bounds += f" and at most {high:g}" if high < np.inf else ""
        raise ValueError(f"{name} must be a number {bounds}, not {value!r}.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    """An argument that must be True or False: any word, "no" too, would count as true."""
    if not isinstance(value, Integral | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    """An argument that must be one of some words."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def rows_wanted(name: str, value: Any, least: int, n_rows: int) -> int:
    """What a setting that is a number of rows, or a share of them, comes to."""
    if isinstance(value, float | np.floating):
        return max(least, math.ceil(real_number(name, value, 0, 1, above=True) * n_rows))
    return min(whole_number(name, value, least), n_rows + least)


def how_many(name: str, value: Any, available: int) -> int:
    """What a `max_features`-like setting comes to: None, "sqrt", "log2", a share or a count."""
    if value is None:
        return available
    if isinstance(value, Integral):
        return min(whole_number(name, value, 1), available)
    if value in ("sqrt", "log2"):
        count = math.sqrt(available) if value == "sqrt" else math.log2(available or 1)
    elif isinstance(value, str):
        raise ValueError(f'{name} must be None, "sqrt", "log2", a share or a count, not {value!r}.')
    else:
        count = real_number(name, value, 0, 1, above=True) * available
    return min(max(1, int(count)), available)


def read_level(level: Any) -> float:
    """An argument that must be the chance with which an interval holds its target."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)
