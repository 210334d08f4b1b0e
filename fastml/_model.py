"""What every estimator shares."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from fastml._inputs import Schema, read_like
from fastml.kernels.records import Array


def whole_number(name: str, value: Any, least: int) -> int:
    """An argument that must be an integer."""
    if not isinstance(value, Integral) or isinstance(value, bool) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def real_number(
    name: str, value: Any, low: float, high: float = np.inf, above: bool = False
) -> float:
    """An argument that must be a finite number from `low`, or from `above` it, to `high`."""
    finite = isinstance(value, Real) and np.isfinite(float(value))
    if not finite or not low <= value <= high or (above and value == low):
        bounds = f"{'above' if above else 'of at least'} {low:g}"
        bounds += f" and at most {high:g}" if high < np.inf else ""
        raise ValueError(f"{name} must be a number {bounds}, not {value!r}.")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    """An argument that must be one of some words."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


class Model(BaseEstimator):
    """An estimator that remembers its training columns, and reads later tables by them."""

    _schema: Schema

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _remember(self, schema: Schema) -> None:
        self._schema, self.n_features_in_ = schema, schema.n_columns
        self.__dict__.pop("feature_names_in_", None)
        if schema.names:
            self.feature_names_in_ = np.array(schema.names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_schema")

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _read(self, table: Any) -> Array:
        self._require_fit()
        return read_like(table, self._schema, type(self).__name__)
