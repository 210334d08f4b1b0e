"""What the estimators that predict each row share. Their `Model` does the work."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pyarrow as pa
from sklearn.utils import Tags

from fastml._base.capabilities import can, must
from fastml._base.classes import class_factors, class_weight_of
from fastml._base.drift import FEWEST_CHECKED, drift_table, warn_if_broken, with_blanks
from fastml._base.estimator import Estimator
from fastml._base.reference import MOST_COLUMNS, Sample, Summary
from fastml._core.atomic import FilePath
from fastml._core.peers import with_hints
from fastml._core.settings import one_of, read_level
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._core.warn import quietly, warn
from fastml._data.inputs import Checked, dense, read_like, strongest_terms
from fastml._data.schema import Schema
from fastml._data.source import InputRules, Source, TrainingData
from fastml._data.sparse import Sparse
from fastml._data.target import Target
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._model.explanation import Explanation, with_words
from fastml._model.model import Model
from fastml._model.part import Part, Question
from fastml._trees.players import SHOWN_BY

_N_TERMS = 3  # that a reason names
_FEW_SEEN = 0.2  # of some rows that should be new


class Predictor(Estimator):
    """An estimator that remembers its training columns, and reads later tables by them.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns in training.
    feature_names_in_ : array of str
        Their names, if the training table had any.
    """

    categorical_features: Any = None
    date_format: Any = None
    text_features: Any = ()
    class_weight: Any

    _part_class: ClassVar[type[Part]]
    _reads_floats: ClassVar[bool] = False
    _fit: Callable[..., None]  # given a `Source`, on a draft
    _fitted: Model
    _target: Target
    _reference: Sample | Summary | None = None
    _calibrate: Callable[..., None]  # these two are of a model that `_wants_intervals`
    _calibrate_on_folds: Callable[..., None]

    @with_hints
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Learn from the rows of a table.

        Returns
        -------
        self
            The fitted model.
        """
        return fit_to(self, Source(X, y, sample_weight, groups))

    @property
    def _model(self) -> Model:
        return self._fitted

    @property
    def _schema(self) -> Schema:
        return self._fitted.schema

    @property
    def _wants_intervals(self) -> bool:
        return False

    def _class_factors(self, target: Target, column: int, totals: Array, *_: Any) -> Array:
        """What `class_weight` comes to for one column, given each class's weight."""
        setting = class_weight_of(self.class_weight, target, column)
        factors = class_factors(setting, target.labels[column], totals)
        if not factors[totals > 0].any():
            raise ValueError("class_weight is zero for every class that has any weight.")
        return factors

    def _input_rules(self, **fields: Any) -> InputRules:
        rules = InputRules(type(self).__name__, self.categorical_features, self.date_format)
        if can(self, "class_weight"):
            fields["class_factors"] = self._class_factors
        fields = {"text_features": self.text_features} | fields
        fields |= {"keeps_sparse": can(self, "sparse"), "is_linear": self._reads_floats}
        return replace(rules, **fields)

    def _read_training(self, source: Source, **rules: Any) -> TrainingData:
        return self._remember(source.read(self._input_rules(**rules)))

    def _remember(self, data: TrainingData) -> TrainingData:
        """Set some of the rows aside, once any texts in them are read."""
        is_kept = data.schema.n_columns <= MOST_COLUMNS and not data.schema.corpora
        self._reference = Sample(data.rows, data.schema) if is_kept else None
        return data

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if self._reference and self.__sklearn_is_fitted__():
            return state | {"_reference": Summary.of(self._reference, self._model)}
        return state

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__.copy()
        return twin

    def _keep_target(self, target: Target) -> None:
        if target.is_several:
            must(self, "several_targets")
        self._target = target
        if target.classes is not None:
            self.classes_: Any = target.classes
            self.n_classes_: Any = len(target.classes)
        elif target.has_classes:
            self.classes_ = list(target.labels)
            self.n_classes_ = np.array(list(map(len, target.labels)))

    def _keep(self, model: Model) -> None:
        self._fitted = model
        self.n_features_in_ = model.schema.n_inputs
        self.__dict__.pop("feature_names_in_", None)
        if model.schema.names:
            self.feature_names_in_ = np.array(model.schema.names, dtype=object)

    def _read(self, X: Any) -> Any:
        values = read_like(X, self._schema, type(self).__name__, self.date_format)
        is_batch = isinstance(values, np.ndarray) and len(values) >= FEWEST_CHECKED
        if is_batch and self._reference and not isinstance(X, Checked):
            warn_if_broken(values, self._reference.columns, self._schema)
        if self._reads_floats:
            return dense(values).astype(np.float64, copy=False)
        return dense(values) if isinstance(values, Sparse) and not can(self, "sparse") else values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = can(self, "several_targets")
        return tags

    def _write_extras(self, saved: Saved) -> None:
        """Add to a model file what this class knows beyond its `Model`."""

    def _read_extras(self, saved: Saved) -> None:
        """The inverse of `_write_extras`, for a file that may hold anything."""

    def _read_unseen(self, X: Any) -> Any:
        """Rows that are to show how the model does on new ones."""
        table = self._read(X)
        if not self._reference or not len(table):
            return table
        if self._reference.checksums.share_seen(table, self._schema) > _FEW_SEEN:
            warn(
                "The model trained on many of these rows, so it does better on them than it will "
                "on new ones. Give rows that it has not seen."
            )
        return table

    def _as_saved(self, name: str, settings: dict[str, Any]) -> Saved:
        saved = self._model.as_saved(name, settings)
        self._write_extras(saved)
        if self._reference:
            Summary.of(self._reference, self._model).write(saved)
        return saved

    def _take_saved(self, saved: Saved) -> None:
        require(can(self, "probabilities") == saved.target.has_classes, "classes")
        self._keep_target(saved.target)
        self._keep(Model.read(saved, self._part_class))
        self._read_extras(saved)
        self._reference = Summary.read(saved, self._model)

    @on_fitted
    def predict(self, X: Any) -> Array:
        """Predict each row.

        Returns
        -------
        array of shape (n_rows,)
            A class label or a number for each row. Several quantiles or targets give a column for
            each.
        """
        return self._model.predict(self._read(X), self._n_threads)

    @on_fitted
    def explain(
        self, X: Any, by: str = "column", background: Any = None, *, verbose: bool = False
    ) -> Explanation:
        """Say how much each column adds to each row's prediction, as Shapley values.

        The values add up to the raw output: a regressor's prediction before any link, any
        `decision_function`, or the probabilities of a tree or a forest. A model of series says how
        much each time adds.

        Parameters
        ----------
        by : {"column", "pair", "test"}
            What gets a value of its own. With "test", each pair, window and sum does. With
            "column", their values are shared among their columns. With "pair", only the pairs keep
            theirs. A term that is tested in a text counts as a pair does.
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
        question = Question(table, self._schema, by, background, verbose, self._n_threads)
        explained = self._model.explain(question)
        return with_words(explained, by != "column", strongest_terms(X, self._schema, _N_TERMS))

    @on_fitted
    def drift(self, X: Any) -> pa.Table:
        """Compare a table with the training rows, through a small summary that the model keeps.

        Returns
        -------
        pyarrow.Table
            A row for each `column`, and then for the prediction. `psi` is the population stability
            index, of which under 0.1 is usually taken as little change, and over 0.25 as much. The
            others are shares of the cells: `missing`, with `missing_in_training`; `unknown`, for
            categories and texts; and `out_of_range`, for numbers and dates.
        """
        must(self, "drift")
        if self._reference is None:
            raise ValueError(
                "This model has no summary of its training rows. There is none in a file from "
                f"fastml 0.3 or before, after partial_fit, or for over {MOST_COLUMNS:,} columns."
            )
        model, schema = self._model, self._schema
        with quietly():
            table = with_missing = self._read(X)
            if schema.categories:
                with_missing = read_like(X, with_blanks(schema), "", self.date_format)
        if not len(table):
            raise ValueError("X has no rows.")
        scores = None
        if before := self._reference.scores(model):
            outputs = model.link.outputs
            names = [f"prediction_{each}" for each in outputs] if outputs else ["prediction"]
            scores = names, model.scores(table, self._n_threads), before
        return drift_table(table, with_missing, schema, self._reference.columns, scores)

    def _check_export(self, level: Any) -> float | None:
        must(self, "export")
        for column in self._schema.texts:
            raise ValueError(
                f"{self._schema.label(column)} is free text, which neither SQL nor ONNX can read "
                f"as the model does. Save the model and predict with fastml, or leave the column "
                "out."
            )
        if level is None:
            return None
        must(self, "intervals")
        return read_level(level)

    @on_fitted
    def to_sql(
        self,
        table: str | Sequence[str] = "data",
        *,
        keep: Sequence[str] = (),
        level: float | None = None,
        dialect: str = "sqlite",
    ) -> str:
        """Write the model as one SELECT, for SQLite, DuckDB or PostgreSQL.

        The query reads the training columns by name. It fails on a cell that it cannot read as
        `predict` would, such as a number with a currency sign, a `%` or a decimal comma.

        Parameters
        ----------
        table : str, or (schema, name)
            The table that the query reads.
        keep : list of str
            Columns, such as an ID, that the query passes on.
        level : float
            Add the columns `lower` and `upper`, as `predict_interval` gives
            them at this level.
        dialect : {"sqlite", "duckdb", "postgres"}
            The database. The first two get the same query.

        Returns
        -------
        str
            The query. Its columns are those in `keep`, `prediction`, and for a classifier
            `probability_` with each class. With several targets, each name also holds its target's.
        """
        one_of("dialect", dialect, ("sqlite", "duckdb", "postgres"))
        return self._model.to_sql(table, keep, self._check_export(level), dialect)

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
            Add the outputs "lower" and "upper", as `predict_interval` gives
            them at this level.
        """
        self._model.to_onnx(path, type(self).__name__, self._check_export(level))


Fitted = TypeVar("Fitted", bound=Predictor)

# The command line, the plots and Dask reach an estimator's insides only through these functions.


def fit_to(estimator: Fitted, source: Any, **options: Any) -> Fitted:
    """Fit an estimator to the rows of a `Source`, or of Dask's stand-in for one."""
    with estimator._draft() as draft:
        draft._fit(source, **options)
    return estimator


def model_of(estimator: Predictor) -> Model:
    """What a fitted estimator has learnt."""
    must(estimator, "rows")
    estimator._require_fit()
    return estimator._model


def check_rows(estimator: Predictor, X: Any) -> Checked:
    """A training table as an estimator reads it, for several fits."""
    return Checked(*Source(X, None, None).read_table(estimator._input_rules()))


def read_rows(estimator: Predictor, X: Any) -> Any:
    """The table as a fitted estimator reads it."""
    estimator._require_fit()
    return estimator._read(X)


def name_target(estimator: Predictor, name: str) -> None:
    """Note the name of a fitted estimator's target, which is saved with it."""
    estimator._fitted = replace(estimator._fitted, target_name=name)
