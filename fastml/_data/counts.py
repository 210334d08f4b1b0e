"""Recognises a table of counts: a row for each set of values and class, weighted by its cases.

The rows of one set of values then disagree by construction, so each would mislead about the others.
Their weights are the evidence.
"""

from dataclasses import replace

import numpy as np

from fastml._core.scales import tame_scale
from fastml._data.copies import hashes_of
from fastml._data.labelled import Labelled

_FEW_TWINS = 8  # rows with another's values, whose classes may all differ by chance
_MOST_ROWS = 200_000  # that stand for more cases


def are_counts(rows: Labelled) -> bool:
    """Whether weighted rows of classes often share their values, and never their class too."""
    if not isinstance(rows, Labelled) or rows.sparse or rows.targets.ndim > 1:
        return False
    if rows.weights.max() < 2 or len(rows) > _MOST_ROWS:
        return False
    rows = rows.with_weight()
    hashes = hashes_of(rows.values)
    n_twins = len(rows) - len(np.unique(hashes))
    is_each_once = len(np.unique(hashes + rows.targets)) == len(rows)
    return is_each_once and n_twins >= max(_FEW_TWINS, len(rows) / 20)


def as_cases(rows: Labelled) -> Labelled:
    """A row for each case, or for each few of very many. They are independent."""
    rows = rows.with_weight()
    scale = tame_scale(rows.weights)
    tame = rows.weights / scale
    pieces = np.ceil(tame * min(scale, _MOST_ROWS / tame.sum())).astype(np.int64)
    cases = rows[np.repeat(np.arange(len(rows)), pieces)]
    return replace(cases, weights=np.repeat(rows.weights / pieces, pieces))
