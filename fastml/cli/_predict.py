"""`fastml predict`."""

import sys
from contextlib import closing
from functools import partial
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from fastml._base.capabilities import can, must
from fastml._base.predictor import model_of
from fastml._core.phrases import counting_rows
from fastml._core.types import Array
from fastml._data.files import Table, cells_of, header_of, read_batches, select
from fastml._model.explanation import Explanation, reason_for
from fastml._model.links import Link, Several, Shares
from fastml.cli import _words
from fastml.cli._output import opened, refuse_other_formats, write


def _writable(cells: Any) -> Any:
    """Numbers, truth values or text."""
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean
    if any(test(cells.type) for test in tests):
        return cells
    if isinstance(cells.type, pa.BaseExtensionType) or pa.types.is_fixed_size_binary(cells.type):
        listed = (cell.hex() if isinstance(cell, bytes) else cell for cell in cells.to_pylist())
        return pa.array([None if cell is None else str(cell) for cell in listed], pa.string())
    return cells.cast(pa.string())


def _effects(link: Link, values: Array, predictions: Array) -> Array:
    """Rows x features, for one target. A classifier's are for the predicted class."""
    if isinstance(link, Shares):
        chosen = np.searchsorted(link.classes, predictions.astype(link.classes.dtype))
        if values.ndim > 2:
            return values[np.arange(len(values)), :, chosen]
        return values * (2 * chosen[:, None] - 1)
    return values[:, :, link.centres[0]] if values.ndim > 2 else values


def _reasons(model: Any, table: Table, predictions: Array, count: int, by: str) -> list[Any]:
    """For each target and rank, the reasons and their effects."""
    explained = model.explain(table, by)
    link = model_of(model).link
    if not isinstance(link, Several):
        return _largest(explained, _effects(link, explained.values, predictions), count)
    columns = []
    for (_, part, own), predicted in zip(link.each(), predictions.T, strict=True):
        columns += _largest(
            explained, _effects(part, explained.values[:, :, own], predicted), count
        )
    return columns


def _largest(explained: Explanation, values: Array, count: int) -> list[Any]:
    rows = np.arange(len(values))
    columns: list[Any] = []
    for features in np.argsort(-np.abs(values), axis=1, kind="stable").T[:count]:
        effects = values[rows, features]
        is_none = effects == 0
        words = [
            reason_for(explained, row, feature) for row, feature in enumerate(features.tolist())
        ]
        columns += pa.array(words, mask=is_none), pa.array(effects, mask=is_none)
    return columns + [pa.nulls(len(rows), pa.string())] * (2 * count - len(columns))


def _results(
    model: Any,
    table: Table,
    keep: list[str],
    proba: bool,
    level: float | None,
    n_reasons: int,
    by: str,
) -> tuple[list[str], list[Any]]:
    """The names and columns of one batch of output."""
    kept = select(table, keep, "--keep") if keep else None
    names, columns = ([], []) if kept is None else (header_of(kept), cells_of(kept))
    link = model_of(model).link
    target = model_of(model).target
    names += link.column_names(proba)
    names += link.bound_names() if level else []
    is_card = can(model, "points")
    names += ["points"] if is_card else []
    words = ("reason", "bin", "points_lost") if is_card else ("reason", "effect")
    for suffix in [f"_{name}" for name in target.names] or [""]:
        names += [f"{word}{suffix}_{rank}" for rank in range(1, n_reasons + 1) for word in words]
    if len(set(names)) < len(names):
        raise ValueError(f"--keep would give two columns the same name: {names}.")
    for name, cells in zip(names, columns, strict=False):
        if pa.types.is_nested(cells.type):
            raise ValueError(f"--keep cannot write {name!r}, which holds lists or records.")
    if not len(table):
        return names, [pa.array([], pa.string())] * len(names)
    predictions = model.predict(table)
    columns += list(predictions.reshape(len(table), -1).T)
    if proba:
        chances = model.predict_proba(table)
        columns += list((np.hstack(chances) if target.is_several else chances).T)
    if level:
        bounds = np.stack(model.predict_interval(table, level), axis=-1)
        columns += list(bounds.reshape(len(table), -1).T)
    if is_card:
        columns.append(model.points(table))
        columns += model.reasons(table, n_reasons).columns if n_reasons else []
    elif n_reasons:
        columns += _reasons(model, table, predictions, n_reasons, by)
    columns = [
        cells if isinstance(cells, pa.ChunkedArray | pa.Array) else pa.array(cells)
        for cells in columns
    ]
    return names, list(map(_writable, columns))


def predict(
    model: Any,
    file: str,
    out: str | None,
    keep: str | None,
    proba: bool,
    interval: float | None,
    reasons: int,
    reasons_by: str,
    date_format: str | None,
    as_json: bool,
    reading: dict[str, Any],
) -> None:
    """Write a prediction for each row, a batch at a time."""
    model.date_format = date_format or model.date_format
    schema = model_of(model).schema
    kept = _words.names_in(keep or "")
    done = 0
    if proba:
        must(model, "probabilities")
    if interval:
        must(model, "intervals")
    refuse_other_formats(out)
    bar = tqdm(unit=" rows", leave=False, disable=not (out and sys.stderr.isatty()))
    with opened(out) as output, closing(bar):
        for number, table in enumerate(read_batches(file, **reading)):
            if schema.names:
                select(table, [schema.names[i] for i in schema.kept], file)
            with counting_rows(partial(add, done)):
                names, columns = _results(model, table, kept, proba, interval, reasons, reasons_by)
            write(output, names, columns, not number, as_json)
            done += len(table)
            bar.update(len(table))
        output.flush()
