"""Input validation for X: anything table-like goes in, and checked arrays come out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array

from fastml._core import threads
from fastml._core.names import find_columns
from fastml._core.phrases import ARGUMENT, at_row
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.by_column import KERNEL_DTYPES, ByColumn, by_row
from fastml._data.categories import Vocabulary, with_blank, with_more, words_of
from fastml._data.columns import Column, Numbers, Words, from_cells
from fastml._data.dates import EXCEL, date_part
from fastml._data.frames import Frame, as_dicts, from_lists, unmasked
from fastml._data.numerals import Style
from fastml._data.placeholders import without_placeholders
from fastml._data.quantities import read_dates, read_numbers
from fastml._data.schema import Schema
from fastml._data.sparse import Sparse
from fastml._data.survey import Survey, settle, survey
from fastml._data.text import cells_of, is_free_text
from fastml.kernels.linalg.transpose import mark_missing

MAX_ROWS = 2**31 - 1
_PLAIN = Style()
_FEW_ROWS = 32  # up to which looking each category up is faster than sorting the column
_MOST_COPIED = 2**25  # cells of a frame, for a linear fit


@dataclass(frozen=True)
class Checked:
    """Rows that have been through input validation. Given as X, they go through it unchanged."""

    values: Any  # an array, or Sparse
    schema: Schema


def _open(table: Any) -> Array | Sparse | Frame:
    """An array that comes out may hold anything."""
    if isinstance(table, np.ma.MaskedArray):
        table = unmasked(table)
    if type(table) is np.ndarray and table.ndim == 2 and table.size and table.dtype.kind in "biuf":
        return table
    if (frame := Frame.of(table)) is not None:
        if not frame.header:
            raise ValueError("X has no columns.")
        return frame
    if issparse(table):
        return Sparse.of(table)
    if isinstance(table, list | tuple):
        table = from_lists(table)
    return check_array(table, dtype=None, ensure_all_finite=False, input_name="X")


def _column(table: Array | Frame, index: int, as_text: bool) -> Column:
    if isinstance(table, Frame):
        return table.column(index, as_text)
    return from_cells(table[:, index], f"column {index}")


def _for_kernels(array: Array) -> Array:
    if array.dtype not in KERNEL_DTYPES:
        array = array.astype(np.uint8 if array.dtype == np.bool_ else np.float64)
    return np.require(array, requirements=["C", "A", "W", "E"])


def _may_lose_digits(dtype: np.dtype[Any]) -> bool:
    return dtype.itemsize >= 8 and dtype != np.float64


def _refuse_lost_digits(values: Array, label: str) -> None:
    """Refuse 64-bit integers or long doubles that float64 cannot tell apart."""
    if values.dtype.kind in "iu" and max(int(values.max()), -int(values.min())) <= 2**53:
        return
    distinct = np.unique(values)
    if len(np.unique(distinct.astype(np.float64))) < len(distinct):
        raise ValueError(
            f"X: {label} holds values that differ only beyond float64's 53 bits. "
            "Subtract a common offset from it first."
        )


def _listed_columns(argument: str, wanted: Any, schema: Schema) -> set[int]:
    if isinstance(wanted, str) and wanted == "from_dtype":  # as scikit-learn says what we do anyway
        return set()
    if isinstance(wanted, str) or not (wanted is None or isinstance(wanted, Iterable)):
        raise ValueError(
            f"{getattr(ARGUMENT, argument)} must be a list of columns, not {wanted!r}."
        )
    listed = [] if wanted is None else list(wanted)
    labelled: Any = wanted if hasattr(wanted, "keys") else {}  # a dict or a pandas series
    marks = dict(labelled)
    if marks and all(isinstance(mark, bool | np.bool_) for mark in marks.values()):
        listed = [label for label, mark in marks.items() if mark]
        if schema.tags and set(map(str, marks)) <= set(schema.tags):
            listed = [schema.tags.index(str(label)) for label in listed]
    if len(listed) == schema.n_columns and all(isinstance(i, bool | np.bool_) for i in listed):
        listed = np.flatnonzero(listed).tolist()
    return set(schema.find(listed, argument))


def _date_formats(wanted: Any, schema: Schema) -> dict[int | None, str]:
    """The spelling that is asked for in each of some columns; or under None, in any."""
    if wanted is None:
        return {}
    formats = list(wanted.values()) if isinstance(wanted, Mapping) else [wanted]
    is_by_column = isinstance(wanted, Mapping)
    if not is_by_column and wanted == EXCEL:
        raise ValueError(
            "Serial days look like any other numbers, so name their columns, as in "
            f"{ARGUMENT.date_format}={{'sold': {EXCEL!r}}}."
        )
    if not all(isinstance(each, str) and ("%" in each or each == EXCEL) for each in formats):
        raise ValueError(
            "date_format must be a format such as '%d/%m/%Y', or a dict of them by column, not "
            f"{wanted!r}."
        )
    indices: Any = schema.find(list(wanted), "date_format") if is_by_column else [None]
    return dict(zip(indices, map(date_part, formats), strict=True))


def _marked(cells: Column, schema: Schema, column: int) -> Column:
    return cells.with_marks(schema.strays[column]) if column in schema.strays else cells


def _as_numbers(
    columns: dict[int, Column], n_rows: int, schema: Schema, date_format: Any
) -> list[Array]:
    """Each column's numbers, codes or seconds, and then any further numbers of texts."""
    formats = _date_formats(date_format, schema) if schema.dates else {}
    arrays, further = [], []
    for i in range(schema.n_inputs):
        if i in schema.left_out:
            arrays.append(np.zeros(n_rows, np.uint8))
        elif i in schema.corpora:
            arrays.append(columns[i].cells.astype(np.float64))
        elif i in schema.texts:
            words = columns[i].as_words()
            score, *others = schema.texts[i].numbers(cells_of(words), words.cells)
            arrays.append(score)
            further += others
        elif i in schema.categories:
            arrays.append(schema.codes[i].codes(columns[i]))
        elif i in schema.dates:
            asked = formats.get(i) or formats.get(None)
            seconds = read_dates(_marked(columns[i], schema, i), schema.dates[i], asked)
            is_marked = np.isin(seconds, schema.missing_dates.get(i, ()))
            arrays.append(np.where(is_marked, np.nan, seconds))
        else:
            arrays.append(
                read_numbers(_marked(columns[i], schema, i), schema.styles.get(i, _PLAIN))
            )
    return arrays + further


def incomplete_columns(values: Array | Sparse | ByColumn) -> frozenset[int]:
    """The columns that hold a NaN."""
    if isinstance(values, Sparse):
        return frozenset(values.matrix.indices[np.isnan(values.matrix.data)].tolist())
    if isinstance(values, ByColumn):
        return frozenset(i for i, column in enumerate(values.columns) if np.isnan(column.min()))
    if values.dtype.kind != "f":
        return frozenset()
    has_missing = np.zeros(values.shape[1], np.bool_)
    threads.run(mark_missing, threads.count(None), values.size / 8, values, has_missing)
    return frozenset(np.flatnonzero(has_missing).tolist())


class RawTable:
    """A training table, or a part of one, whose columns' types are yet to be settled."""

    def __init__(
        self,
        X: Any,
        categorical_features: Any,
        date_format: Any,
        max_rows: int = MAX_ROWS,
        is_linear: bool = False,
        text_features: Any = (),
    ) -> None:
        """With `text_features=None`, it finds the columns of free text itself."""
        table = _open(X)
        self._is_linear = is_linear
        if not 0 < len(table) <= max_rows:
            raise ValueError(f"X has {len(table):,} rows, but needs from 1 to {max_rows:,}.")
        self.plain = self._plain_schema(table)
        self.named = _listed_columns("categorical_features", categorical_features, self.plain)
        self._finds_texts = text_features is None
        self._texts = _listed_columns("text_features", text_features, self.plain)
        if both := self.named & self._texts:
            raise ValueError(f"{self.plain.label(min(both))} is named as both categories and text.")
        self.formats = _date_formats(date_format, self.plain)
        self._date_format = date_format
        if isinstance(table, Sparse) and (self.named or self._texts):
            table = table.dense()
        self._table: Any = table
        self._columns: dict[int, Column] = {}

    @staticmethod
    def _plain_schema(table: Array | Sparse | Frame) -> Schema:
        if not isinstance(table, Frame):
            return Schema(table.shape[1], None, {})
        if not table.is_named:
            is_unique = len(set(table.labels)) == len(table.labels)
            return Schema(len(table.header), None, {}, tags=table.labels if is_unique else None)
        find_columns(table.labels, table.labels, "X")  # refuses a name that stands twice
        schema = Schema(len(table.header), table.labels, {})
        return replace(schema, left_out=frozenset(table.index), missing_marks=table.missing_marks)

    def _column(self, index: int) -> Column:
        if index not in self._columns:
            as_text = index in self.named or index in self.formats or index in self._texts
            self._columns[index] = _column(self._table, index, as_text)
        return self._columns[index]

    @property
    def _is_plain(self) -> bool:
        """Whether it is just a matrix of numbers."""
        is_named = self.named or self._texts or self.formats.keys() - {None}
        if isinstance(self._table, Frame) or is_named:
            return False
        if isinstance(self._table, Sparse):
            return True
        return self._table.dtype.kind in "biuf" and not self._needs_care(self._table.dtype)

    @property
    def _is_float32(self) -> bool:
        return isinstance(self._table, np.ndarray) and self._table.dtype == np.float32

    def _needs_care(self, dtype: np.dtype[Any]) -> bool:
        return not self._is_linear and _may_lose_digits(dtype)

    def _survey(self, index: int) -> Survey:
        if index in self.named:
            return Survey()
        if index in self._texts:
            return Survey(is_text=True)
        if index in self.plain.left_out:
            return Survey(_PLAIN)
        if self._is_plain:
            return Survey(_PLAIN, is_float32=self._is_float32)
        column = self._column(index)
        if isinstance(column, Numbers) and self._needs_care(column.cells.dtype):
            _refuse_lost_digits(column.cells, column.label)
        asked = self.formats.get(index) or self.formats.get(None)
        found = survey(column, asked, index in self.formats)
        if self._finds_texts and found == Survey() and isinstance(column, Words):
            return Survey(is_text=not column.declared and is_free_text(column.in_use()))
        return found

    def surveys(self) -> list[Survey]:
        """The first look at each column."""
        return list(map(self._survey, range(self.plain.n_columns)))

    def vocabularies(self, indices: list[int]) -> list[Vocabulary]:
        """The second look, at some."""
        return list(map(self._vocabulary, indices))

    def _vocabulary(self, index: int) -> Vocabulary:
        self._columns[index] = self._column(index).as_words()
        vocabulary = Vocabulary.of(self._columns[index])
        if index in self.named:
            vocabulary = replace(vocabulary, is_ordered=False)
        if vocabulary.is_ordered or self._is_linear:  # whose reference is the first level
            return vocabulary
        return replace(vocabulary, levels=())

    def read(self) -> tuple[Any, Schema]:
        """All the rows, as an array or Sparse, and what they show of their columns."""
        schema = self.plain
        values: Any
        if self._is_plain:
            values = self._table if isinstance(self._table, Sparse) else _for_kernels(self._table)
            if self._is_linear and self._is_float32:
                schema = replace(schema, float32s=frozenset(range(schema.n_columns)))
        else:
            formats = self.formats.values()
            surveys = self.surveys()
            schema = settle(schema, surveys, self.named, formats, self.vocabularies)
            for index in (index for index, found in enumerate(surveys) if found.is_text):
                words = self._columns[index] = self._column(index).as_words()
                schema = replace(schema, corpora=schema.corpora | {index: cells_of(words)})
            n_rows = len(self._table)
            arrays = _as_numbers(self._columns, n_rows, schema, self._date_format)
            arrays, schema = without_placeholders(arrays, schema)
            is_large = self._is_linear and n_rows * len(arrays) > _MOST_COPIED
            values = ByColumn(arrays) if is_large else by_row(arrays, n_rows)
        return values, schema


def dense(values: Array | Sparse) -> Array:
    """For the models that need every cell."""
    return values.dense() if isinstance(values, Sparse) else values


def read_training(
    X: Any,
    categorical_features: Any = None,
    date_format: Any = None,
    max_rows: int = MAX_ROWS,
    text_features: Any = (),
) -> tuple[Any, Schema]:
    """The table as an array or Sparse, with NaN for missing values, codes for categories and
    seconds for dates; and what was learnt of its columns."""
    if isinstance(X, Checked):
        return X.values, X.schema
    values, schema = RawTable(
        X, categorical_features, date_format, max_rows, False, text_features
    ).read()
    return values, replace(schema, incomplete=incomplete_columns(values))


def read_floats(
    X: Any, categorical_features: Any = None, date_format: Any = None, text_features: Any = ()
) -> tuple[Any, Schema]:
    """As `read_training`, for a linear model: in float64, rounded if need be, with no search for
    missing values. A large frame stays `ByColumn`."""
    if isinstance(X, Checked):
        values, schema = X.values, X.schema
    else:
        values, schema = RawTable(
            X, categorical_features, date_format, MAX_ROWS, True, text_features
        ).read()
    if isinstance(values, ByColumn):
        return values, schema
    return dense(values).astype(np.float64, copy=False), schema


def with_new_categories(X: Any, schema: Schema) -> Schema:
    """The schema, with the further categories that another table holds."""
    if not schema.categories or isinstance(X, Checked):
        return schema
    table = _open(X)
    indices = _positions(table, schema) if isinstance(table, Frame) else None
    index_of = dict(zip(schema.kept, indices or schema.kept, strict=True))
    categories = {}
    for column, known in schema.categories.items():
        cells = _column(table if isinstance(table, Frame) else dense(table), index_of[column], True)
        vocabulary = Vocabulary.of(cells.with_marks(schema.missing_marks))
        strangers = schema.codes[column].strangers(vocabulary.categories(schema.label(column)))
        categories[column] = with_more(words_of(known), strangers, vocabulary.levels)
        if column not in schema.ordered:
            has_missing = vocabulary.has_missing or schema.blank_codes[column] >= 0
            categories[column] = with_blank(categories[column], has_missing)
    return replace(schema, categories=categories)


def require_finite(values: Array, schema: Schema) -> None:
    """Refuse a table with a missing value or an infinity."""
    if (bad := ~np.isfinite(values)).any():
        row, column = divmod(int(bad.argmax()), values.shape[1])
        raise ValueError(
            f"{schema.label(column)} is missing (NaN) or infinite {at_row(row)}, and a finite "
            "number is needed here. Fill the cell in, or leave it out."
        )


def _positions(frame: Frame, schema: Schema) -> list[int] | None:
    """Where each column that the model reads is in a frame; or None, to go by position."""
    known = schema.names or schema.tags
    if known is None or known == frame.labels:
        return None
    wanted = [known[column] for column in schema.kept]
    if (schema.names and frame.is_named) or set(wanted) <= set(frame.labels):
        return find_columns(frame.labels, wanted, "X")
    if schema.tags and not frame.is_named and not set(wanted).isdisjoint(frame.labels):
        warn("X has other column labels than in training, so its columns are taken in order.")
    return None


def _few_rows(table: Array, schema: Schema) -> Array | None:
    """A short cut for some rows of floats whose categories are all known small integers. It is
    None for any other table, which is then read a column at a time."""
    if len(table) > _FEW_ROWS or table.dtype not in (np.float32, np.float64):
        return None
    if schema.dates or schema.left_out or schema.missing_marks or schema.texts:
        return None
    values = np.array(table, order="C")
    for column, book in schema.codes.items():
        for row in range(len(values)):
            code = book.code_of_integer(values.item(row, column))
            if code is None:
                return None
            values[row, column] = code
    return values


def _with_texts_read(checked: Checked, schema: Schema) -> Array:
    """For rows that were checked before the model had learnt to read their texts."""
    arrays = list(np.asarray(checked.values).T)
    for column, cells in checked.schema.corpora.items():
        indices, arrays[column] = arrays[column].astype(np.int64), np.zeros(len(checked.values))
        if column in schema.texts:
            arrays[column], *others = schema.texts[column].numbers(cells, indices)
            arrays += others
    return by_row(arrays, len(checked.values))


def strongest_terms(X: Any, schema: Schema, count: int) -> dict[int, list[list[str]]]:
    """For each column of text and each row, those that do most for its score."""
    if not schema.texts or isinstance(X, Checked):
        return {}
    table = _open(as_dicts(X, schema.names) if schema.names else X)
    indices = _positions(table, schema) if isinstance(table, Frame) else None
    index_of = dict(zip(schema.kept, indices or schema.kept, strict=True))
    cells = table if isinstance(table, Frame) else dense(table)
    found = {column: _column(cells, index_of[column], True).as_words() for column in schema.texts}
    return {i: schema.texts[i].strongest(own.text, own.cells, count) for i, own in found.items()}


def read_like(X: Any, schema: Schema, model: str, date_format: Any = None) -> Any:
    """The table as a model fitted on `schema` reads it. Labelled columns are matched by label."""
    if isinstance(X, Checked):
        return _with_texts_read(X, schema) if X.schema.corpora else X.values
    table = _open(as_dicts(X, schema.names) if schema.names else X)
    indices = _positions(table, schema) if isinstance(table, Frame) else None
    width = len(table.header) if isinstance(table, Frame) else table.shape[1]
    if indices is None and width != schema.n_inputs:
        raise ValueError(
            f"X has {width} features, but {model} is expecting {schema.n_inputs} features as input."
        )
    is_plain = not (schema.categories or schema.dates or schema.left_out or schema.missing_marks)
    is_plain = is_plain and not schema.texts
    if isinstance(table, Sparse):
        if is_plain:
            return table
        table = table.dense()
    if is_plain and isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
        return _for_kernels(table)
    if isinstance(table, np.ndarray) and (values := _few_rows(table, schema)) is not None:
        return values
    sources = zip(schema.kept, schema.kept if indices is None else indices, strict=True)
    columns = {column: _column(table, i, column in schema.as_text) for column, i in sources}
    if schema.missing_marks:
        columns = {i: cells.with_marks(schema.missing_marks) for i, cells in columns.items()}
    return by_row(_as_numbers(columns, len(table), schema, date_format), len(table))
