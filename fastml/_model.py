"""What every estimator shares."""

import inspect
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score

from fastml._inputs import Schema, read_labels, read_like, read_numbers, read_weights
from fastml._io.atomic import FilePath
from fastml.kernels.records import Array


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
        bounds = f"{'above' if above else 'of at least'} {low:g}"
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


@cache
def _parameters(constructor: Callable[..., None]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(constructor).parameters


class Model(BaseEstimator):
    """An estimator that remembers its training columns, and reads later tables by them."""

    _schema: Schema
    _target_name: str | None  # which the command line notes

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` unchanged, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _idle_settings(self) -> dict[str, str]:
        """The settings that can have no effect as things stand, each with what it needs."""
        return {}

    def _warn_of_idle(self, settings: dict[str, str]) -> None:
        for name, need in settings.items():
            parameter = _parameters(type(self).__init__).get(name)
            value = getattr(self, name)
            if parameter and not np.array_equal(value, parameter.default):
                warnings.warn(f"{name}={value!r} has no effect without {need}.", stacklevel=5)

    @contextmanager
    def _draft(self) -> Iterator[Self]:
        """A copy to fit, so that a refused or interrupted fit leaves this model as it was."""
        draft = type(self).__new__(type(self))
        draft.__dict__.update(self.__dict__)
        self._warn_of_idle(self._idle_settings())
        yield draft
        self.__dict__ = draft.__dict__

    def _remember(self, schema: Schema) -> None:
        self._schema, self.n_features_in_ = schema, schema.n_columns
        self._target_name = None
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

    def save(self, path: FilePath) -> None:
        """Write the model to a file, atomically, that `fastml.load` opens in any later release."""
        from fastml._io.model_file import save

        self._require_fit()
        save(self, path)

    def to_onnx(self, path: FilePath) -> None:
        """Write the model as an ONNX graph. This needs the `onnx` extra."""
        from fastml._io.onnx_graph import export

        self._require_fit()
        export(self, path)


class _Scored:
    predict: Callable[..., Array]
    _scorer: Callable[..., Callable[[Array], float]]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """A classifier's share of rows predicted right, or a regressor's R²."""
        predictions = self.predict(X)
        return self._scorer(y, read_weights(sample_weight, len(predictions)))(predictions)


class Classifier(_Scored, ClassifierMixin):
    """Scores predicted labels against any target that `fit` takes."""

    classes_: Array

    def _scorer(self, y: Any, weights: Array) -> Callable[[Array], float]:
        labels = read_labels(y, len(weights))
        if (labels.dtype.kind in "biuf") != (self.classes_.dtype.kind in "biuf"):
            raise ValueError(
                f"y holds labels like {labels[0]!r}, but the classes are {self.classes_}."
            )
        return lambda predictions: float(np.average(predictions == labels, weights=weights))


class Regressor(_Scored, RegressorMixin):
    """Scores predicted numbers against any target that `fit` takes."""

    def _scorer(self, y: Any, weights: Array) -> Callable[[Array], float]:
        targets = read_numbers(y, len(weights))
        return lambda predictions: float(r2_score(targets, predictions, sample_weight=weights))
