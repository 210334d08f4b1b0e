"""What every estimator shares."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from numbers import Integral
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from fastml._core import registry
from fastml._core.atomic import FilePath
from fastml._core.peers import hint_for
from fastml._core.settings import one_of, read_level
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.inputs import dense, read_like
from fastml._data.schema import Schema
from fastml._data.source import InputRules
from fastml._data.target import Target
from fastml._data.target_columns import read_weights
from fastml._io import model_file
from fastml._io.model_file import Saved
from fastml._model.explanation import Explanation
from fastml._model.model import Model
from fastml._trees.players import SHOWN_BY


@cache
def _parameters(constructor: Callable[..., None]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(constructor).parameters


def _is_public(model: type) -> bool:
    return registry.HOMES.get(model.__name__) == model.__module__


class Estimator(BaseEstimator):
    """An estimator that remembers its training columns, and reads later tables by them.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns in training.
    feature_names_in_ : array of str
        Their names, if the training table had any.
    """

    _takes_sparse = False  # as it is, with no dense copy
    _takes_several = True  # targets

    categorical_features: Any = None
    date_format: Any = None

    _fit: Callable[..., None]  # given a `Source`, on a draft
    _schema: Schema
    _target: Target
    _target_name: str | None  # which the command line notes

    def _idle_settings(self) -> dict[str, str]:
        """The settings that can have no effect as things stand, each with what it needs."""
        return {}

    def _warn_of_idle(self, settings: dict[str, str]) -> None:
        for name, need in settings.items():
            parameter = _parameters(type(self).__init__).get(name)
            value: Any = getattr(self, name, None)
            if parameter and not np.array_equal(value, parameter.default):
                warn(f"{name}={value!r} has no effect without {need}.")

    @contextmanager
    def _draft(self) -> Iterator[Self]:
        """A copy to fit, so that a refused or interrupted fit leaves this model as it was."""
        draft = type(self).__new__(type(self))
        draft.__dict__.update(self.__dict__)
        self._warn_of_idle(self._idle_settings())
        yield draft
        self.__dict__ = draft.__dict__

    def set_params(self, **params: Any) -> Self:
        """Change some parameters.

        Parameters
        ----------
        **params : values by name
            Any of the constructor's.

        Returns
        -------
        self
            The same model.
        """
        known = self.get_params(deep=False)
        for name in params:
            if name.partition("__")[0] not in known:
                owner = type(self).__name__
                raise ValueError(f"Invalid parameter {name!r} for {owner}. {hint_for(name, known)}")
        return super().set_params(**params)

    def _input_rules(self, **fields: Any) -> InputRules:
        rules = InputRules(type(self).__name__, self.categorical_features, self.date_format)
        return replace(rules, keeps_sparse=self._takes_sparse, **fields)

    def _remember(self, schema: Schema) -> None:
        self._schema = schema
        self.n_features_in_ = schema.n_columns
        self._target_name = None
        self.__dict__.pop("feature_names_in_", None)
        if schema.names:
            self.feature_names_in_ = np.array(schema.names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_schema")

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _usable(self, values: Any) -> Any:
        return values if self._takes_sparse else dense(values)

    def _read(self, X: Any) -> Any:
        self._require_fit()
        return self._usable(read_like(X, self._schema, type(self).__name__, self.date_format))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = self._takes_several
        return tags

    def _keep_target(self, target: Target) -> None:
        if target.is_several and not self._takes_several:
            raise ValueError(
                f"{type(self).__name__} predicts one target, and y has {target.n_columns} columns. "
                "Use a tree or a forest (--model forest on the command line)."
            )
        self._target = target
        if target.classes is not None:
            self.classes_: Any = target.classes
            self.n_classes_: Any = len(target.classes)
        elif target.has_classes:
            self.classes_ = list(target.labels)
            self.n_classes_ = np.array(list(map(len, target.labels)))

    def _add_state(self, saved: Saved) -> None:
        """Add to a model file what this class has learnt."""
        raise NotImplementedError

    def _take_state(self, saved: Saved) -> None:
        """The inverse of `_add_state`, for a file that may hold anything."""
        raise NotImplementedError

    def _model(self) -> Model:
        """The fitted model, as plain data."""
        raise NotImplementedError

    @classmethod
    def _from_saved(cls, saved: Saved) -> Self:
        model = cls(**saved.settings)
        if isinstance(model, Classifier) != saved.target.has_classes:
            raise ValueError("its classes are not valid")
        model._keep_target(saved.target)
        model._take_state(saved)
        model._remember(saved.schema)
        model._target_name = saved.target_name
        return model

    @on_fitted
    def save(self, path: FilePath) -> None:
        """Write the model to a file that `fastml.load` opens, in this release and every later one.

        The file holds no code and no training rows. An instance of a subclass is saved as its
        fastml base class.

        Parameters
        ----------
        path : str or path
            The file to write. It appears whole or not at all.
        """
        base: Any = next(filter(_is_public, type(self).__mro__))
        names = _parameters(base.__init__).keys() & vars(self).keys()
        settings = {name: getattr(self, name) for name in sorted(names)}
        if not isinstance(settings.get("cv"), Integral | None):
            settings["cv"] = None  # whose folds are of the training rows
        saved = Saved(base.__name__, settings, self._schema, self._target, self._target_name)
        self._add_state(saved)
        model_file.write(path, saved, base._from_saved)

    def _explain(
        self, table: Array, by: str, background: Array | None, verbose: Any
    ) -> Explanation:
        raise NotImplementedError

    @on_fitted
    def explain(
        self, X: Any, by: str = "column", background: Any = None, *, verbose: bool = False
    ) -> Explanation:
        """Say how much each column adds to each row's prediction, as Shapley values.

        The values add up to the raw output: a regressor's prediction before any link, boosting's
        `decision_function`, or the probabilities of a tree or a forest.

        Parameters
        ----------
        by : {"column", "pair", "test"}
            What gets a value of its own. With "test", each pair, window and sum does. With
            "column", their values are shared among their columns. With "pair", only the pairs keep
            theirs.
        background : table
            The rows that each row is compared with. None means the training rows.
        verbose : bool
            Whether to show a progress bar.

        Returns
        -------
        Explanation
            Its `values` are rows x features, and x outputs if there are several. It also has
            `base_values` and `feature_names`. `fastml.plot.explanation` draws it.
        """
        one_of("by", by, SHOWN_BY)
        table = dense(self._read(X))
        if background is not None:
            background = dense(self._read(background))
            if not len(background):
                raise ValueError("background has no rows.")
        return self._explain(table, by, background, verbose)

    @on_fitted
    def to_sql(
        self,
        table: str | Sequence[str] = "data",
        *,
        keep: Sequence[str] = (),
        level: float | None = None,
    ) -> str:
        """Write the model as one SELECT, for SQLite and DuckDB.

        The query reads the training columns by name. It fails on a cell that it cannot read as
        `predict` would, such as a number with a currency sign, a `%` or a decimal comma.

        Parameters
        ----------
        table : str, or (schema, name)
            The table that the query reads.
        keep : list of str
            Columns, such as an ID, that the query passes on.
        level : float
            For a calibrated model, add the columns `lower` and `upper`, as `predict_interval` gives
            them at this level.

        Returns
        -------
        str
            The query. Its columns are those in `keep`, `prediction`, and for a classifier
            `probability_` with each class. With several targets, each name also holds its target's.
        """
        from fastml._io.sql.model import write_sql

        return write_sql(self._model(), table, keep, self._exported_level(level))

    @on_fitted
    def to_onnx(self, path: FilePath, *, level: float | None = None) -> None:
        """Write the model as an ONNX graph, for onnxruntime 1.23 or later.

        This needs the `onnx` extra. The graph's input is one float64 matrix, "X". If the model has
        text categories, each column is instead an input of one dimension under its own name:
        strings for those, and float64 for the rest. The graph parses no text. Spell categories
        exactly as in training, pass `$1,200` as 1200 and `12%` as 12, and pass a date as its
        seconds since 1970 on the local clock, not in UTC. A column that training left out takes any
        number. Pass a missing value as NaN, or as an empty string: onnxruntime reads None as the
        word "None". The outputs are "prediction" and, for a classifier, "probabilities". Several
        targets of classes each have their own two, whose names end in `_` and the target's.

        Parameters
        ----------
        path : str or path
            The file to write.
        level : float
            For a calibrated model, add the outputs "lower" and "upper", as `predict_interval` gives
            them at this level.
        """
        from fastml._io.onnx.model import export

        export(path, type(self).__name__, self._model(), self._exported_level(level))

    def _exported_level(self, level: Any) -> float | None:
        if level is not None and not hasattr(self, "calibrate"):
            raise ValueError(
                f"The exports of a {type(self).__name__} have no intervals. Those of a calibrated "
                "forest, boosting or Auto regressor do."
            )
        return None if level is None else read_level(level)


Fitted = TypeVar("Fitted", bound=Estimator)

# The command line, the plots and Dask reach an estimator's insides only through these functions.


def fit_to(estimator: Fitted, source: Any, **options: Any) -> Fitted:
    """Fit an estimator to the rows of a `Source`, or of Dask's stand-in for one."""
    with estimator._draft() as draft:
        draft._fit(source, **options)
    return estimator


def model_of(estimator: Estimator) -> Model:
    """What a fitted estimator has learnt."""
    estimator._require_fit()
    return replace(estimator._model(), target=estimator._target_name)


def target_of(estimator: Estimator) -> Target:
    """What a fitted estimator predicts."""
    estimator._require_fit()
    return estimator._target


def read_rows(estimator: Estimator, X: Any) -> Any:
    """The table as a fitted estimator reads it."""
    return estimator._read(X)


def name_target(estimator: Estimator, name: str) -> None:
    """Note the name of a fitted estimator's target, which is saved with it."""
    estimator._target_name = name


class _Scored:
    predict: Callable[..., Array]
    _target: Target

    def _scorer(self, y: Any, weights: Array) -> Callable[[Array], float]:
        return self._target.scorer(y, weights)

    @on_fitted
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the model on some rows.

        Returns
        -------
        float
            A classifier's accuracy, or a regressor's R². With several targets, a row is right if
            all its classes are, and R² is the mean of the columns'. A linear model with a log link
            gives the share of the deviance that it explains, as scikit-learn's do.
        """
        predictions = self.predict(X)
        return self._scorer(y, read_weights(sample_weight, len(predictions)))(predictions)


class Classifier(_Scored, ClassifierMixin):
    """An estimator that predicts classes.

    Attributes
    ----------
    classes_ : array
        The class labels, sorted. With several targets, a list of them for each.
    n_classes_ : int
        Their number.
    """

    classes_: Any
    predict_proba: Callable[..., Any]

    def predict_log_proba(self, X: Any) -> Any:
        """Predict the logarithm of each class's probability.

        Returns
        -------
        array of shape (n_rows, n_classes)
            The columns are in the order of `classes_`.
        """
        chances = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return list(map(np.log, chances)) if isinstance(chances, list) else np.log(chances)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output
        return tags


class Regressor(_Scored, RegressorMixin):
    """An estimator that predicts numbers."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        objective = getattr(self, "loss", None) or getattr(self, "criterion", None)
        tags.target_tags.positive_only = objective in ("poisson", "gamma", "tweedie")
        if tags.target_tags.positive_only:  # scikit-learn's check of several targets ignores that
            tags.target_tags.multi_output = False
        return tags
