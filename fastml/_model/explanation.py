"""What `explain` returns."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._data.categories import name_of
from fastml._data.schema import Schema


@dataclass(frozen=True, eq=False)
class Explanation:
    """What `explain` returns: each row's raw output, as a base and a value for each feature.

    Attributes
    ----------
    values : array of shape (n_rows, n_features)
        What each feature adds. There is a third axis if the model has several outputs.
    base_values : array of shape (n_rows,)
        The mean raw output, with the row's offset if the model has one. The values add up from
        here. There is a second axis if the model has several outputs.
    feature_names : list of str
        The columns, and then any pairs, windows and sums that have values of their own.
    data : array of shape (n_rows, n_features)
        Each feature's number: its value, a category's code, a date's seconds, or 1 where a
        comparison holds. A grid of an additive model has none, and so has NaN.
    output_names : list
        The classes or quantiles, or None if the model has one output.
    words : dict
        For each column of free text, by its name: each row's most telling words. Its `data` are
        the text's score.

    Examples
    --------
    >>> import fastml
    >>> tree = fastml.TreeRegressor().fit([[0, 5], [1, 5]], [10, 20])
    >>> explained = tree.explain([[1, 5]])
    >>> explained.base_values.tolist(), explained.values.tolist()
    ([15.0], [[5.0, 0.0]])
    """

    values: Array = field(repr=False)
    base_values: Array = field(repr=False)
    feature_names: list[str]
    data: Array = field(repr=False)
    output_names: list[Any] | None
    _schema: Schema = field(repr=False)
    _truths: frozenset[int] = field(default=frozenset(), repr=False)  # the comparisons
    _grids: dict[int, tuple[int, ...]] = field(default_factory=dict, repr=False)  # their columns
    words: dict[str, list[list[str]]] = field(default_factory=dict, repr=False)

    def to_shap(self) -> Any:
        """Convert it for the plots of the `shap` library, which must be installed.

        Returns
        -------
        shap.Explanation
            The same values.
        """
        import shap

        shown = None
        if worded := [*self._schema.categories, *self._schema.dates]:
            shown = self.data.astype(object)
            for feature in worded:
                numbers, indices = np.unique(self.data[:, feature], return_inverse=True)
                words = np.array([word_for(self, feature, number) for number in numbers], object)
                shown[:, feature] = words[indices]
        return shap.Explanation(
            self.values,
            self.base_values,
            self.data,
            display_data=shown,
            feature_names=self.feature_names,
            output_names=self.output_names and list(map(str, self.output_names)),
        )


def with_words(
    explained: Explanation, keeps_tests: bool, words: dict[int, list[list[str]]]
) -> Explanation:
    """What comes from a text counts for its column, unless it is a tested term that is kept."""
    schema = explained._schema
    if not schema.texts:
        return explained
    tests = schema.word_tests if keeps_tests else frozenset()
    folded = [i for i in range(schema.n_inputs, schema.n_columns) if i not in tests]
    for feature in folded:
        explained.values[:, schema.owners[feature]] += explained.values[:, feature]
    kept = np.delete(np.arange(len(explained.feature_names)), folded).tolist()
    names = [
        schema.input_name(i) if i in schema.texts else explained.feature_names[i] for i in kept
    ]
    truths = frozenset(new for new, old in enumerate(kept) if old in explained._truths | tests)
    values, data = explained.values[:, kept], explained.data[:, kept]
    by_name = {names[column]: own for column, own in words.items()}
    return replace(
        explained, values=values, data=data, feature_names=names, _truths=truths, words=by_name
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
        return (
            "unknown"
            if feature in schema.unordered and schema.blank_codes[feature] >= 0
            else "missing"
        )
    if feature in schema.categories:
        return name_of(schema.categories[feature][int(number)])
    if feature in schema.dates:
        return schema.dates[feature].write(number)
    if feature in explanation._truths:
        return "true" if number else "false"
    return f"{number:.6g}"


def reason_for(explanation: Explanation, row: int, feature: int) -> str:
    """A feature's name, with what one row holds there."""
    if feature in explanation._grids:
        return " and ".join(reason_for(explanation, row, i) for i in explanation._grids[feature])
    if feature in explanation._schema.texts and explanation.words:
        name = explanation.feature_names[feature]
        quoted = ", ".join(f'"{word}"' for word in explanation.words[name][row])
        return f"{name} has {quoted or 'no known word'}"
    joint = " is " if feature in explanation._truths else " = "
    word = word_for(explanation, feature, explanation.data[row, feature])
    return explanation.feature_names[feature] + joint + word
