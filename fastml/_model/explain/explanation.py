"""What `explain` returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._data.schema import Schema


@dataclass(frozen=True, eq=False)
class Explanation:
    """Each row's raw output, as a base and a value for each feature that add up to it.

    Attributes
    ----------
    values : rows x features, and x outputs where the raw output has several
    base_values : one for each row, and output
        The mean raw output, and the row's offset if the model has one.
    feature_names : list of str
        The columns, and with `by="test"` then the pairs, windows and sums.
    data : rows x features
        Each feature's number: a category's code, a date's seconds, 1 where a comparison holds.
    output_names : list or None
        The classes or quantiles, where there are several outputs.
    """

    values: Array = field(repr=False)
    base_values: Array = field(repr=False)
    feature_names: list[str]
    data: Array = field(repr=False)
    output_names: list[Any] | None
    _schema: Schema = field(repr=False)
    _truths: frozenset[int] = field(
        default=frozenset(), repr=False
    )  # features that are comparisons

    def to_shap(self) -> Any:
        """The same as a `shap.Explanation`, for that library's plots."""
        import shap

        shown = None
        if worded := [*self._schema.categories, *self._schema.dates]:
            shown = self.data.astype(object)
            for feature in worded:
                numbers, indices = np.unique(self.data[:, feature], return_inverse=True)
                shown[:, feature] = np.array([word_for(self, feature, n) for n in numbers], object)[
                    indices
                ]
        return shap.Explanation(
            self.values,
            self.base_values,
            self.data,
            display_data=shown,
            feature_names=self.feature_names,
            output_names=self.output_names and list(map(str, self.output_names)),
        )


def type_of(explanation: Explanation, feature: int) -> str:
    """What a feature holds: "ordered", "category", "date", "truth" or "number"."""
    schema = explanation._schema
    types: dict[str, Any] = {
        "ordered": schema.ordered,
        "category": schema.categories,
        "date": schema.dates,
        "truth": explanation._truths,
    }
    return next((name for name, features in types.items() if feature in features), "number")


def word_for(explanation: Explanation, feature: int, number: float) -> str:
    """A feature's number, as a reader would have it."""
    schema = explanation._schema
    if np.isnan(number):
        return "missing"
    if feature in schema.categories:
        return str(schema.categories[feature][int(number)])
    if feature in schema.dates:
        return schema.dates[feature].write(number)
    if feature in explanation._truths:
        return "true" if number else "false"
    return f"{number:.6g}"


def reason_for(explanation: Explanation, row: int, feature: int) -> str:
    """A feature's name, with what one row holds there."""
    joint = " is " if feature in explanation._truths else " = "
    word = word_for(explanation, feature, explanation.data[row, feature])
    return explanation.feature_names[feature] + joint + word
