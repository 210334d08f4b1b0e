"""Finds the columns whose trend is worth following beyond the training range.

Random folds cannot tell, since their rows all lie within it. So the rows at both ends of a column
are held out, and a short run of boosting is tried with that column's slope and without.
"""

from dataclasses import replace

import numpy as np

from fastml._booster.lines import MOST_COLUMNS, fit_line
from fastml._booster.parameters import Parameters
from fastml._booster.training import Training
from fastml._booster.trials import Budget
from fastml._core.scales import tame_weights
from fastml._core.types import Array
from fastml._data.folds import group_numbers, hold_out
from fastml._data.labelled import Labelled
from fastml._data.outliers import fences
from fastml._data.schema import Schema
from fastml._trees.candidates import Tests

_SAMPLE_CELLS, _SAMPLED = 200_000, (2000, 5000)
_FEWEST_ROWS = 60
_MOST_TRIED = 4  # columns, besides dates
_FEWEST_VALUES = 5
_LEAST_SHARE = 0.02  # of what the line gains, for a column of numbers to be tried
_END = 0.15  # of the rows, at each end
_N_ROUNDS = 30
_LEAST_GAIN = 0.1  # of the loss at the ends
_SURE = 3.0  # standard errors
_MOST_HARM = 0.02  # to the loss within the range


def _losses(
    rows: Labelled, is_held: Array, schema: Schema, tests: Tests, parameters: Parameters
) -> Array:
    """Of the held-out rows, times their weights."""
    run = Training(rows[~is_held], schema, tests, parameters, 0, held_out=rows[is_held])
    for _ in range(_N_ROUNDS):
        run.add_round()
    assert run.validation
    return (
        run.validation.losses_of(run.validation.scores * run.validation.unit)
        * run.validation.weights
    )


def _can_hold_out(rows: Labelled, is_held: Array, parameters: Parameters) -> bool:
    has_baseline = not parameters.loss.has_log_link or rows.targets[~is_held].any()
    return bool(is_held.any() and np.count_nonzero(~is_held) > _FEWEST_ROWS / 3 and has_baseline)


def _holds_at_ends(
    rows: Labelled, column: int, schema: Schema, tests: Tests, plain: Parameters
) -> bool:
    """At each of them, since a curve that bends may follow a line at one. A glitch is no evidence,
    so no row's gain counts for more than all but a few do."""
    cells = rows.values[:, column]
    present = np.sort(cells[cells == cells])
    distinct = np.unique(present)
    if len(distinct) < _FEWEST_VALUES:
        return False
    low, high = np.quantile(present, [_END, 1 - _END], method="nearest")
    is_low = cells < max(low, distinct[1])
    is_held = is_low | (cells > min(high, distinct[-2]))
    if not _can_hold_out(rows, is_held, plain):
        return False
    before = _losses(rows, is_held, schema, tests, plain)
    after = _losses(rows, is_held, schema, tests, replace(plain, lined=(column,)))
    most = np.quantile(np.maximum(before, after), 0.99, method="lower")
    before, after = np.minimum(before, most), np.minimum(after, most)
    gains = np.bincount(
        group_numbers(rows[is_held].groups, len(before)), (before - after) / (most or 1)
    )
    is_sure = gains.sum() > _SURE * np.sqrt(len(gains)) * gains.std()
    before, after = (np.bincount(is_low[is_held], each) for each in (before, after))
    return bool(is_sure and (after < (1 - _LEAST_GAIN) * before).all())


def find_trends(
    rows: Labelled, schema: Schema, tests: Tests, objective: Parameters, budget: Budget
) -> tuple[int, ...]:
    """Together, their slopes must also do no harm within the range. New rows have later dates, so
    a date loses its slope only for a harm that is sure."""
    quantities = schema.quantities
    is_fit = len(rows) >= _FEWEST_ROWS and objective.loss.n_classes <= 2 and not rows.sparse
    if not is_fit or len(quantities) > MOST_COLUMNS:
        return ()
    size = int(np.clip(_SAMPLE_CELLS // schema.n_columns, *_SAMPLED))
    rows = rows[np.sort(np.random.default_rng(0).permutation(len(rows))[:size])]
    rows = replace(rows, weights=tame_weights(rows.weights))
    if not objective.loss.n_classes:  # the trials' trees would spread a wild target about
        rows = replace(rows, targets=rows.targets.clip(*fences(rows.targets)))
    plain = replace(
        objective, rate=0.3, max_leaves=12, min_samples_leaf=5, max_bins=63, prunes=True
    )
    plain = replace(plain, largest_target=float(np.abs(rows.targets).max()))
    line = fit_line(rows, schema, replace(plain, lined=tuple(quantities.tolist())))
    if line is None:
        return ()
    gains = line.gains.sum(axis=1)
    is_tried = (gains >= np.sort(gains)[-_MOST_TRIED:][0]) & (gains > _LEAST_SHARE * gains.sum())
    tried = line.columns[
        is_tried | np.isin(line.columns, list(schema.dates)[:_MOST_TRIED])
    ].tolist()

    def holds(column: int, own: Budget) -> bool:
        return not own.is_spent and _holds_at_ends(rows, column, schema, tests, plain)

    verdicts = budget.each(holds, tried, rows, plain.loss) if tried else []
    lined = tuple(column for column, verdict in zip(tried, verdicts, strict=True) if verdict)
    if not lined or (rows.groups is not None and np.ptp(rows.groups) == 0):
        return lined
    is_held = hold_out(rows, 0.25, 0)
    if not _can_hold_out(rows, is_held, plain):
        return ()
    before = _losses(rows, is_held, schema, tests, plain)
    after = _losses(rows, is_held, schema, tests, replace(plain, lined=lined))
    most = np.quantile(np.maximum(before, after), 0.995, method="lower")
    harms = np.minimum(after, most) - np.minimum(before, most)
    excess = harms.sum() - _MOST_HARM * np.minimum(before, most).sum()
    if excess <= 0:
        return lined
    if excess > _SURE * np.sqrt(len(harms)) * harms.std():
        return ()
    return tuple(column for column in lined if column in schema.dates)
