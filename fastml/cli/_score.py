"""`fastml score`."""

import copy
from typing import Any, NamedTuple

import numpy as np
from click import echo

from fastml._base.predictor import model_of, read_rows
from fastml._core.names import printable
from fastml._core.phrases import counting_rows
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.categories import CodeBook
from fastml._data.files import Table, header_of, read_table, select, take
from fastml._data.frames import Frame
from fastml._data.inputs import Checked, dense
from fastml.cli import _words
from fastml.cli._roles import read_weight_column
from fastml.cli._scores import describe_scores, score_rows
from fastml.cli._target import read_targets


def _as_classes(table: Table, classes: Array) -> Array:
    """The labels of a table of one column, matched to the model's as categories are."""
    column = Frame(table, header_of(table)).column(0, as_text=True)
    codes = CodeBook(classes.tolist()).codes(column)
    if np.isnan(codes).any():
        words = column.as_words()
        is_stranger = np.isin(np.arange(len(words.text)), words.cells[np.isnan(codes)])
        raise ValueError(
            f"{words.first_of(is_stranger)}, which is not among the model's classes: "
            f"{classes.tolist()!r:.200}. Correct it, or leave the row out."
        )
    return classes[codes.astype(np.int64)]


class WithTargets(NamedTuple):
    """The rows of a file that have a target, as a model reads them."""

    names: list[str]
    rows: Checked
    truths: list[Array]  # of each target
    weights: Array


def read_with_targets(
    model: Any,
    file: str,
    target: tuple[str, ...],
    weight: str | None,
    date_format: str | None,
    reading: dict[str, Any],
) -> WithTargets:
    """By default, the targets are the columns of training."""
    fitted = model_of(model)
    known = fitted.target
    names = list(target or known.names or filter(None, [fitted.target_name]))
    if sorted(names) == sorted(known.names):
        names = list(known.names)
    if len(names) != known.n_columns:
        raise ValueError(
            f"The model predicts {known.n_columns} column(s). Name each, in order, with --target."
        )
    table = read_table(file, **reading)
    columns = select(table, names, file)
    goal = read_targets(columns, "classification" if known.has_classes else "regression")
    if not len(goal.rows):
        raise ValueError(f"No row of {file} has a target.")
    if len(goal.rows) < len(table):
        warn(f"{len(table) - len(goal.rows):,} row(s) with no target are left out.")
    if not fitted.schema.names:  # a model that was fitted on an array takes the others in order
        roles = header_of(select(table, [*names, *filter(None, [weight])], file))
        features = select(table, [name for name in header_of(table) if name not in roles], file)
    else:
        features = select(table, [fitted.schema.names[i] for i in fitted.schema.kept], file)
    with counting_rows(goal.rows.item):
        truths = list(goal.values.values()) if known.is_several else [goal.values]
        if known.has_classes:
            parts = (select(take(columns, goal.rows), [name], file) for name in names)
            truths = list(map(_as_classes, parts, known.labels))
        reader = copy.copy(model)  # since the model may be saved again
        reader.date_format = date_format or model.date_format
        values = dense(read_rows(reader, take(features, goal.rows)))
        weights = read_weight_column(table, weight, goal.rows)
    return WithTargets(names, Checked(values, fitted.schema), truths, weights)


def score(
    model: Any,
    file: str,
    target: tuple[str, ...],
    weight: str | None,
    date_format: str | None,
    reading: dict[str, Any],
    as_json: bool,
) -> None:
    """Score a saved model on the rows of a file that have a target."""
    names, rows, truths, weights = read_with_targets(
        model, file, target, weight, date_format, reading
    )
    everything = np.ones(len(weights), np.bool_)
    scores = score_rows(model, rows, truths, weights, everything, everything)
    report, lines = describe_scores(scores, names, f"{len(weights):,} rows")
    if as_json:
        echo(_words.as_json({"rows": len(weights), **report}))
    else:
        echo("\n".join(map(printable, lines)))
