"""Reads a scorecard's `bins`: the cuts, special codes and sets of categories that a user fixes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastml._core.settings import real_number
from fastml._core.types import Array
from fastml._data.schema import Schema

_MOST_GIVEN = 1000  # cuts or special codes of one column


@dataclass(frozen=True)
class Given:
    """What is fixed for one column."""

    cuts: Array | None = None
    specials: Array = field(default_factory=lambda: np.empty(0))
    bins_by_code: Array | None = None  # and then the last bin, for the other categories

    @property
    def is_whole(self) -> bool:
        """Whether the fit has no bin left to choose."""
        return self.cuts is not None or self.bins_by_code is not None


def _listed(name: str, values: Any) -> list[Any]:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise ValueError(f"{name} must be a list, not {values!r}.")
    return list(values)


def _code(name: str, word: Any, column: int, schema: Schema) -> int:
    code = schema.codes[column].code_of(word, schema.missing_marks)
    if np.isnan(code):
        raise ValueError(f"{name} lists {word!r}, which is no category of {schema.label(column)}.")
    return int(code)


def _number(name: str, value: Any, column: int, schema: Schema) -> float:
    if column in schema.ordered:
        return _code(name, value, column, schema)
    if column not in schema.dates:
        return real_number(f"Each number in {name}", value, -np.inf)
    try:
        return float(np.datetime64(str(value), "s").astype(np.int64))
    except ValueError:
        raise ValueError(f"{name} must list dates such as '2024-12-31', not {value!r}.") from None


def _numbers(name: str, values: Any, column: int, schema: Schema) -> Array:
    values = _listed(name, values)
    if len(values) > _MOST_GIVEN:
        raise ValueError(f"{name} lists {len(values):,} values, and the limit is {_MOST_GIVEN:,}.")
    numbers = np.sort([float(_number(name, value, column, schema)) for value in values])
    if (np.diff(numbers) == 0).any():
        raise ValueError(f"{name} lists a value twice: {values}.")
    return numbers


def _sets(name: str, sets: Any, column: int, schema: Schema) -> Array:
    sets = _listed(f"{name}, for a column of categories,", sets)
    bins = np.full(len(schema.categories[column]) + 1, len(sets))
    for number, words in enumerate(sets):
        if not (words := _listed(f"Each bin in {name}, for a column of categories,", words)):
            raise ValueError(f"{name} has a bin with no category.")
        for word in words:
            code = _code(name, word, column, schema)
            if bins[code] not in (number, len(sets)):
                raise ValueError(f"{name} puts {word!r} in two bins.")
            bins[code] = number
    return bins


def _given_for(name: str, entry: Any, column: int, schema: Schema) -> Given:
    if column in schema.left_out:
        raise ValueError(f"bins names {schema.label(column)}, which is left out.")
    if column in schema.unordered:
        return Given(bins_by_code=_sets(name, entry, column, schema))
    if not isinstance(entry, Mapping):
        entry = {"cuts": entry}
    if strangers := entry.keys() - {"cuts", "special"}:
        raise ValueError(f'{name} may hold "cuts" and "special", and not {strangers.pop()!r}.')
    cuts = None if entry.get("cuts") is None else _numbers(name, entry["cuts"], column, schema)
    specials = _numbers(name, entry.get("special", ()), column, schema)
    return Given(cuts, specials)


def read_given(setting: Any, schema: Schema) -> dict[int, Given]:
    """By column."""
    if setting is None:
        return {}
    if not isinstance(setting, Mapping):
        raise ValueError(
            f"bins must be a dict by column, such as {{'age': [30]}}, not {setting!r}."
        )
    columns = schema.find(list(setting), "bins")
    return {
        column: _given_for(f"bins[{key!r}]", entry, column, schema)
        for column, (key, entry) in zip(columns, setting.items(), strict=True)
    }
