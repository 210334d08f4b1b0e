"""The columns that say how to use each row, and the rows that are held out."""

from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold

from fastml._boosting.search.trials import Fold
from fastml._core.phrases import at_row
from fastml._core.types import Array
from fastml._data.files import Table, select, take
from fastml._data.frames import only_column
from fastml._data.quantities import read_numbers
from fastml._data.targets import read_groups, read_weights

_FOLDS = 5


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


def hold_out(groups: Array, share: float, takes_last: bool, seed: int) -> Array:
    """Which rows are held out: whole groups, with about that share of the rows."""
    if not share:
        return np.zeros(len(groups), np.bool_)
    _, firsts, indices, counts = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    if len(counts) < 2:
        raise ValueError("--split-by needs at least two groups, to hold one out.")
    order = (
        np.argsort(firsts) if takes_last else np.random.default_rng(seed).permutation(len(counts))
    )
    order = order[:0:-1]  # from the last, and never all
    n_held = 1 + np.abs(np.cumsum(counts[order]) - int(share * len(groups))).argmin()
    return np.isin(indices, order[:n_held])


def make_folds(rows: Array, groups: Array | None, seed: int) -> list[Fold]:
    """Of some rows, with each group whole."""
    if groups is None:
        splits = KFold(_FOLDS, shuffle=True, random_state=seed).split(rows)
    elif (count := len(np.unique(groups[rows]))) < 2:
        raise ValueError("--split-by leaves only one group to train on, and folds need two.")
    else:
        splitter = GroupKFold(min(_FOLDS, count), shuffle=True, random_state=seed)
        splits = splitter.split(rows, groups=groups[rows])
    return [(rows[train], rows[held]) for train, held in splits]
