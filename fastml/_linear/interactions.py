"""The terms that are products of two others."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._linear.terms import MAX_CATEGORIES, MISSING, Terms


def _read_columns(setting: Any, schema: Schema) -> list[tuple[int, ...]]:
    def is_pair(each: Any) -> bool:
        return isinstance(each, list | tuple | np.ndarray) and len(each) == 2

    is_list = isinstance(setting, Iterable) and not isinstance(setting, str)
    if not is_list or not all(map(is_pair, setting)):
        raise ValueError(
            f'interactions must be a list of pairs of columns, such as [("a", "b")], not '
            f"{setting!r}."
        )
    pairs = (tuple(schema.find(list(pair), "interactions")) for pair in setting)
    return list({frozenset(pair): pair for pair in pairs}.values())


def read_interactions(setting: Any, terms: Terms, schema: Schema, has_intercept: bool) -> Array:
    """Pairs of terms: each of one column's with each of the other's. The marks of missing values
    and the reference categories take no part."""
    is_factor = (terms.codes != MISSING) & ~np.isin(terms.columns, list(schema.left_out))
    is_factor &= terms.codes != schema.blank_codes[terms.columns]
    is_word = is_factor & (terms.codes >= 0)
    usable = set(terms.columns[is_factor].tolist()) | schema.categories.keys()
    if not has_intercept and is_word.any():  # that column has kept its reference
        is_factor[np.argmax(is_word)] = False
    pairs: list[tuple[int, ...]] = []
    for columns in _read_columns(() if setting is None else setting, schema):
        for column in columns:
            if column not in usable or (column in schema.categories and len(set(columns)) == 1):
                raise ValueError(
                    f"interactions cannot use {schema.label(column)} there. It is left out, or is "
                    "the offset or the exposure, or holds categories and is paired with itself."
                )
        sides = [np.flatnonzero(is_factor & (terms.columns == column)) for column in columns]
        if len(pairs) + len(sides[0]) * len(sides[1]) > MAX_CATEGORIES:
            raise ValueError(
                f"interactions would add over {MAX_CATEGORIES:,} terms, which is the limit. Merge "
                f"the rare categories of {' or '.join(map(schema.label, columns))}."
            )
        pairs += product(*sides)
    return np.array(pairs, np.int64).reshape(-1, 2)


def shapley_values(design: Array, pairs: Array, coefficients: Array, means: Array) -> Array:
    """Rows x pairs x their two sides: what each product adds beyond its mean, shared out."""
    first, second = design[:, pairs[:, 0]], design[:, pairs[:, 1]]
    products = slice(design.shape[1] - len(pairs), None)
    excess = design[:, products] - means[products]
    lead = first * means[pairs[:, 1]] - means[pairs[:, 0]] * second
    return np.stack([excess + lead, excess - lead], axis=-1) * (coefficients[products, None] / 2)
