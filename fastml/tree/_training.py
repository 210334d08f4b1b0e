"""Checks a tree model's settings and targets, and turns them into what a grower takes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from fastml._inputs import Schema
from fastml._model import real_number, whole_number
from fastml.kernels.records import CATEGORY, COLUMN, WINDOW, Array, Limits

MAX_CLASSES = 10_000
_FEW_ROWS_PER_CLASS = 20
_MAX_CLASS_CELLS = 2**25  # leaves x classes, where the classes have few rows
_MAX_CATEGORY_CELLS = 2**21  # categories x classes, where there are over 100 classes


@dataclass(frozen=True)
class Labelled:
    """Checked rows, with a target or a class's number, and a weight, for each."""

    values: Array
    targets: Array
    weights: Array

    @staticmethod
    def join(parts: list["Labelled"]) -> "Labelled":
        """The rows of all the parts."""
        if len(parts) == 1:
            return parts[0]
        return Labelled(
            *map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True))
        )

    def __len__(self) -> int:
        return len(self.values)

    def __sizeof__(self) -> int:  # which Dask places its tasks by
        return self.values.nbytes + self.targets.nbytes + self.weights.nbytes

    def __getitem__(self, rows: Array) -> "Labelled":
        return Labelled(self.values[rows], self.targets[rows], self.weights[rows])

    def weighty(self) -> "Labelled":
        """Without the rows whose weight is zero."""
        return self if self.weights.all() else self[self.weights > 0]


def class_factors(class_weight: Any, classes: Array, totals: Array) -> Array:
    """What `class_weight` multiplies each class's weights by. "balanced" evens out the `totals`."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        labels = classes.tolist()
        strangers = class_weight.keys() - set(labels)
        if strangers and any(label not in class_weight for label in labels):
            stranger = min(strangers, key=str)
            raise ValueError(f"class_weight holds {stranger!r}, but the classes are {labels}.")
        factors = np.array([class_weight.get(label, 1) for label in labels], float)
    elif isinstance(class_weight, str) and class_weight == "balanced":
        least = totals.sum() * 1e-305  # keeps every factor finite
        divisors = np.where(totals > 0, np.maximum(totals, least), np.inf)
        factors = totals.sum() / np.count_nonzero(totals) / divisors
    else:
        raise ValueError(f'class_weight must be None, "balanced" or a dict, not {class_weight!r}.')
    if not (np.isfinite(factors) & (factors >= 0)).all() or not factors.any():
        raise ValueError(f"class_weight must be finite, not negative and not all zero: {factors}.")
    return factors


def refuse_many_classes(n_classes: int, n_rows: int, n_leaves: int, schema: Schema) -> None:
    """Refuse a target that looks like a quantity or an identifier, if a fit would be huge."""
    advice = "To predict a quantity, use a regressor; otherwise merge the rare classes."
    if n_classes > MAX_CLASSES:
        raise ValueError(f"y has {n_classes:,} classes, and the limit is {MAX_CLASSES:,}. {advice}")
    if n_rows < _FEW_ROWS_PER_CLASS * n_classes and n_leaves * n_classes > _MAX_CLASS_CELLS:
        raise ValueError(
            f"y has {n_classes:,} classes on only {n_rows:,} rows, and the model would take "
            f"gigabytes. {advice}"
        )
    column = int(schema.n_categories.argmax())
    n_categories = schema.n_categories[column]
    if n_classes > 100 and n_categories * n_classes > _MAX_CATEGORY_CELLS:
        raise ValueError(
            f"y has {n_classes:,} classes and {schema.label(column)} has {n_categories:,} "
            f"categories, but their product's limit is {_MAX_CATEGORY_CELLS:,}. Leave the column "
            f"out. {advice}"
        )


def tame_scale(values: Array) -> float:
    """A power of two to divide by, which changes no digit, so that squared sums stay in range."""
    largest = np.abs(values).max()
    return (
        1.0 if largest == 0 or 1e-20 < largest < 1e20 else math.ldexp(0.5, math.frexp(largest)[1])
    )


def tame_weights(weights: Array) -> Array:
    """The weights over their `tame_scale`. None that was above zero becomes zero."""
    return np.maximum(weights / tame_scale(weights), np.minimum(weights, 5e-324))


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


def plan_draws(
    candidates: Array, max_features: Any, max_pairs: Any = None, max_windows: Any = None
) -> tuple[Array, Array]:
    """`Limits.draws` and `Limits.pools`, for the pools of columns, pairs and windows."""
    is_column = (candidates["kind"] == COLUMN) | (candidates["kind"] == CATEGORY)
    is_window = candidates["kind"] == WINDOW
    pools = [np.flatnonzero(pool) for pool in (is_column, ~is_column & ~is_window, is_window)]
    settings = {"max_features": max_features, "max_pairs": max_pairs, "max_windows": max_windows}
    draws = [
        (len(pool), how_many(name, value, len(pool)))
        for pool, (name, value) in zip(pools, settings.items(), strict=True)
    ]
    if all(size == drawn for size, drawn in draws):
        return np.empty((0, 2), np.int64), np.empty(0, np.int64)
    return np.array(draws, np.int64), np.concatenate(pools).astype(np.int64)


def split_limits(model: Any, weights: Array, draws: tuple[Array, Array], seed: int) -> Limits:
    """The limits that a model's settings ask for. A share of the rows counts weightless ones."""
    n_rows = len(weights)
    total = float(weights.sum())
    share = real_number("min_weight_fraction_leaf", model.min_weight_fraction_leaf, 0, 0.5)
    decrease = real_number("min_impurity_decrease", model.min_impurity_decrease, 0)
    return Limits(
        min_split=rows_wanted("min_samples_split", model.min_samples_split, 2, n_rows),
        min_leaf=rows_wanted("min_samples_leaf", model.min_samples_leaf, 1, n_rows),
        min_weight=share * total,
        min_gain=decrease * total,
        split_at_zero_gain=model._splits_at_zero_gain,
        seed=seed,
        draws=draws[0],
        pools=draws[1],
    )
