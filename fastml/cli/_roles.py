"""The columns that say how to use each row, and the rows that are held out."""

from typing import Any

import numpy as np

from fastml._core.phrases import at_row
from fastml._core.types import Array
from fastml._data.files import Table, select, take
from fastml._data.folds import hold_out, with_copies_grouped
from fastml._data.frames import only_column
from fastml._data.labelled import Labelled
from fastml._data.quantities import read_numbers
from fastml._data.schema import Schema
from fastml._data.target_columns import read_groups, read_weights


def read_weight_column(table: Table, name: str | None, rows: Array) -> Array:
    """The weights of some rows, which are 1 if no column is named."""
    if name is None:
        return np.ones(len(rows))
    column: Any = only_column(take(select(table, [name], "--weight"), rows), f"--weight {name!r}")
    weights = read_numbers(column).astype(np.float64)
    if (is_bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise ValueError(
            f"{column.label} is {weights[is_bad.argmax()]:g} {at_row(is_bad.argmax())}, and every "
            "weight must be a number that is not negative."
        )
    return read_weights(weights, len(rows))


def read_group_column(table: Table, name: str | None, rows: Array, option: str) -> Array | None:
    """A number for the label of each of some rows."""
    if name is None:
        return None
    return read_groups(take(select(table, [name], option), rows), len(rows), f"{option} {name!r}")


def rows_to_score(rows: Labelled, schema: Schema, share: float, seed: int) -> Array:
    """Which rows `--test` holds out."""
    if not share:
        return np.zeros(len(rows), np.bool_)
    return hold_out(with_copies_grouped(rows, schema.corpora), share, seed)
