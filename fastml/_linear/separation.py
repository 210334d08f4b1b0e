"""Finds the categories that lack an outcome, whose effects are infinite."""

from dataclasses import replace

import numpy as np

from fastml._core.types import Array
from fastml._data.categories import name_of
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._linear.equation import Equation


def _count_outcomes(rows: Labelled, schema: Schema, n_classes: int) -> list[Array]:
    """For each column of categories, their weights by class; or by whether the target is zero."""
    outcomes = rows.targets if n_classes else rows.targets > 0
    width = n_classes or 2
    counts = []
    for column, words in schema.categories.items():
        codes = np.nan_to_num(rows.values[:, column], nan=len(words)).astype(np.int64)
        sums = np.bincount(codes * width + outcomes, rows.weights, (len(words) + 1) * width)
        counts.append(sums.reshape(-1, width)[:-1])
    return counts


def review_categories(
    rows: Labelled, equation: Equation, n_classes: int
) -> tuple[Equation, list[str]]:
    """The equation, in which an unseen category is a blend of only the others; and the names of
    those categories."""
    if equation.unseen is None:
        return equation, []
    schema, terms = equation.schema, equation.terms
    unseen = equation.unseen.copy()
    names = []
    all_counts = rows.add_up(_count_outcomes, schema, n_classes)
    for (column, words), counts in zip(schema.categories.items(), all_counts, strict=True):
        is_sound = counts.all(axis=1) if n_classes else counts[:, 1] > 0
        lacking = np.flatnonzero(~is_sound & counts.any(axis=1))
        names += [f"{schema.name(column)} = {name_of(words[code])}" for code in lacking]
        is_sound &= np.arange(len(words)) != schema.blank_codes[column]
        if len(lacking) and is_sound.any():
            shares = is_sound / np.where(is_sound, counts.sum(axis=1), 1)
            own = np.flatnonzero((terms.columns == column) & (terms.codes >= 0))
            unseen[own] = shares[terms.codes[own]] / shares.sum()
    return replace(equation, unseen=unseen), names
