"""What a model file says of the model's columns."""

from dataclasses import astuple
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from fastml._core.phrases import ARGUMENT
from fastml._core.types import Array
from fastml._data.categories import MAX_CATEGORIES, words_of
from fastml._data.dates import Calendar, on_clock_of
from fastml._data.numerals import Style
from fastml._data.schema import Schema
from fastml._data.text import Terms, TextReader
from fastml._io.archive import RefusedError
from fastml._io.checks import require

_COLUMN_BYTES = 64  # that using a model may take for each column, which costs a file nothing


def _plain(category: Any) -> Any:
    if isinstance(category, np.generic):
        return category.item()
    if isinstance(category, Real) and not isinstance(category, int):
        return float(category)
    return category


def schema_entries(schema: Schema) -> dict[str, Any]:
    """The schema, as JSON can hold it."""
    return {
        "n_columns": schema.n_columns,
        "names": schema.names,
        "tags": schema.tags,
        "categories": [[i, list(map(_plain, words))] for i, words in schema.categories.items()],
        "styles": [[i, astuple(style)] for i, style in schema.styles.items()],
        "dates": [[i, astuple(calendar)] for i, calendar in schema.dates.items()],
        "left_out": sorted(schema.left_out),
        "gaps": sorted(schema.incomplete),
        "missing_marks": schema.missing_marks,
        "ordered": sorted(schema.ordered),
        "strays": list(schema.strays.items()),
        "placeholders": list(schema.placeholders.items()),
        "variants": list(schema.variants.items()),
        "texts": [
            [column, text.n_scores, text.terms.words.to_pylist(), text.tested.tolist()]
            for column, text in schema.texts.items()
        ],
    }


def schema_arrays(schema: Schema) -> dict[str, Array]:
    """The rest of it."""
    arrays = {}
    for column, text in schema.texts.items():
        arrays[f"text{column}/pairs"] = text.terms.pairs.astype(np.float64)
        arrays[f"text{column}/weights"] = text.weights.ravel()
    return arrays


def _take_text(entry: list[Any], arrays: dict[str, Array]) -> TextReader:
    column, n_scores, words, tested = entry
    pairs, weights = arrays.pop(f"text{column}/pairs"), arrays.pop(f"text{column}/weights")
    require(all(type(word) is str for word in words) and type(n_scores) is int, "texts")
    require((pairs >= 0) & (pairs < len(words) ** 2), "texts")
    terms = Terms(pa.array(words, pa.large_string()), pairs.astype(np.int64))
    require(0 < len(weights) == len(terms) * n_scores and np.isfinite(weights).all(), "texts")
    require(all(type(term) is int and 0 <= term < len(terms) for term in tested), "texts")
    return TextReader(terms, weights.reshape(-1, n_scores), np.array(tested, np.int64))


def _labels(labels: Any, n_columns: int) -> tuple[str, ...] | None:
    if labels is None:
        return None
    require(type(labels) is list and len(labels) == n_columns, "names")
    require(all(type(label) is str for label in labels), "names")
    return tuple(labels)


def _words_by_column(pairs: Any, n_columns: int) -> dict[int, tuple[str, ...]]:
    for column, words in pairs:
        require(type(column) is int and 0 <= column < n_columns, "columns")
        require(type(words) is list and all(type(word) is str for word in words), "words")
    return {column: tuple(words) for column, words in pairs}


def _style(fields: Any) -> Style:
    require(list(map(type, fields)) == [str, str, bool, float], "styles")
    style = Style(*fields)
    require(style.mark in ("", ".", ",") and 0 <= style.longest < np.inf, "styles")
    return style


def _calendar(fields: Any) -> Calendar:
    require(list(map(type, fields)) == [str, str, float, float, bool, bool], "dates")
    calendar = Calendar(*fields)
    require(np.isfinite([calendar.first, calendar.last]), "dates")
    if calendar.zone:
        on_clock_of(calendar.zone, np.zeros(1))  # which refuses an unknown zone
    return calendar


def read_schema(document: dict[str, Any], arrays: dict[str, Array], max_bytes: int) -> Schema:
    """The inverse of `schema_entries`, for a file that may hold anything. It takes its own arrays
    out of the others."""
    n_columns = document["n_columns"]
    require(type(n_columns) is int and 0 < n_columns < 2**31, "columns")
    limit = max_bytes // _COLUMN_BYTES
    if n_columns > limit:
        raise RefusedError(
            f"The model has {n_columns:,} columns, and the limit is {limit:,}. "
            f"If you trust it, raise {ARGUMENT.max_bytes}=."
        )
    texts = {entry[0]: _take_text(entry, arrays) for entry in document.get("texts", [])}
    n_inputs = n_columns - sum(text.n_scores + len(text.tested) - 1 for text in texts.values())
    require(list(texts) == sorted(texts), "texts")
    schema = Schema(
        n_columns=n_columns,
        names=_labels(document["names"], n_inputs),
        tags=_labels(document["tags"], n_inputs),
        categories=dict(document["categories"]),
        styles={column: _style(fields) for column, fields in document["styles"]},
        dates={column: _calendar(fields) for column, fields in document["dates"]},
        left_out=frozenset(document["left_out"]),
        incomplete=frozenset(document["gaps"]),
        missing_marks=tuple(document["missing_marks"]),
        ordered=frozenset(document["ordered"]),
        strays=_words_by_column(document.get("strays", []), n_columns),
        variants=_words_by_column(document.get("variants", []), n_columns),
        placeholders={i: tuple(own) for i, own in document.get("placeholders", [])},
        texts=texts,
    )
    require(all(type(mark) is str for mark in schema.missing_marks), "marks of missing values")
    require(all(schema.categories.get(column) for column in schema.ordered), "ordered columns")
    for column, seconds in schema.placeholders.items():
        require(type(column) is int and column in schema.dates, "placeholders")
        require(all(type(each) is float and np.isfinite(each) for each in seconds), "placeholders")
    typed = [*schema.categories, *schema.styles, *schema.dates, *schema.left_out, *texts]
    require(len(set(typed)) == len(typed), "columns")
    for column in [*typed, *schema.incomplete, *schema.ordered]:
        require(type(column) is int and 0 <= column < n_inputs, "columns")
    for words in schema.categories.values():
        require(type(words) is list and len(words) <= MAX_CATEGORIES, "categories")
        require(all(isinstance(word, str | int | float) for word in words_of(words)), "categories")
    require(schema.blank_codes[list(schema.ordered)] < 0, "ordered columns")
    return schema
