"""The weights and limits of classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastml._core.names import folded
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.schema import Schema
from fastml._data.target import Target

MAX_CLASSES = 10_000
_FEW_ROWS_PER_CLASS = 20
_MAX_CLASS_CELLS = 2**25  # leaves x classes, where the classes have few rows
_MAX_CATEGORY_CELLS = 2**21  # categories x classes, where there are over 100 classes
_BAD_WORDS = "bad", "default", "defaulted", "charged off", "churn", "churned", "fraud"
_POSITIVE_WORDS = *_BAD_WORDS, "yes", "true", "1", "positive", "pos"
_EVEN = 0.2  # from a half, within which a class is not plainly the rarer


def find_positive(classes: list[Any], given: Any, second_share: float, argument: str) -> int:
    """The index of the one of two classes that is looked for, such as fraud. Unless it is `given`,
    it is the higher number, a word such as "yes", or else the rarer class."""
    spelt = [str(label) for label in classes]
    if given is not None:
        if given not in classes and str(given) not in spelt:
            raise ValueError(f"{argument} is {given!r}, but the classes are {classes}.")
        return classes.index(given) if given in classes else spelt.index(str(given))
    if not isinstance(classes[0], str | bytes):
        return 1
    is_positive = [folded(label) in _POSITIVE_WORDS for label in spelt]
    if sum(is_positive) == 1:
        return is_positive.index(True)
    rarer = int(second_share <= 0.5)
    if abs(second_share - 0.5) < _EVEN:
        warn(
            f"The rarer class, {classes[rarer]!r}, is the one that is looked for. Check {argument}."
        )
    return rarer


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


def class_weight_of(setting: Any, target: Target, column: int) -> Any:
    """The part of `class_weight` that is for one column of the target."""
    if not target.is_several or setting is None or isinstance(setting, str):
        return setting
    if not isinstance(setting, list | tuple) or len(setting) != target.n_columns:
        raise ValueError(
            f'For {target.n_columns} targets, class_weight must be "balanced" or a list with a '
            f"dict for each, not {setting!r}."
        )
    return setting[column]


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
