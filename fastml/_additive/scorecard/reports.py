"""A scorecard's table of bins, and the reasons for each row's points."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fastml._additive.scorecard.card import Card
from fastml._additive.term import Term
from fastml._additive.wording import bounds_of, labels_of
from fastml._core.types import Array
from fastml._data.schema import Schema


def _figures(tally: Array) -> dict[str, pa.Array]:
    """As the textbooks have them. A bin with only good or only bad rows gets half a row of each,
    and an empty one has no evidence."""
    goods, bads, rows = tally
    is_empty = goods + bads == 0
    extra = 0.5 * ((goods == 0) | (bads == 0)) * (goods + bads) / np.maximum(rows, 1)
    with np.errstate(all="ignore"):
        good_shares, bad_shares = (goods + extra) / goods.sum(), (bads + extra) / bads.sum()
        evidence = np.log(good_shares / bad_shares)
        values = np.where(is_empty, 0, (good_shares - bad_shares) * evidence)
        rates = bads / (goods + bads)
    return {
        "rows": pa.array(rows.astype(np.int64)),
        "bad_rate": pa.array(rates, mask=is_empty),
        "weight_of_evidence": pa.array(evidence, mask=~np.isfinite(evidence)),
        "information_value": pa.array(values, mask=~np.isfinite(values)),
    }


def card_table(card: Card, tallies: Sequence[Array], schema: Schema) -> pa.Table:
    """A row for each bin of each column."""
    tables = []
    for term, points, tally in zip(card.terms, card.points, tallies, strict=True):
        (axis,) = term.axes
        lows, highs = (pa.array(ends, from_pandas=True) for ends in bounds_of(axis))
        names = {
            "column": pa.repeat(term.name(schema), len(points)),
            "bin": labels_of(axis, schema),
        }
        bins = {"low": lows, "high": highs, "points": points}
        tables.append(pa.table(names | bins | _figures(tally)))
    return pa.concat_tables(tables).combine_chunks()


def _best_points(term: Term, points: Array, schema: Schema) -> int:
    """A missing value, a special code or a rare category is nothing that a row could aim for."""
    (axis,) = term.axes
    is_ordinary = np.arange(axis.n_bins) < (axis.n_ordered or axis.n_bins - 1)
    if axis.has_categories and schema.blank_codes[axis.test[1]] >= 0:
        is_ordinary[axis.bins[0]] &= np.count_nonzero(axis.bins == axis.bins[0]) > 1
    is_filled = term.rows > 0
    is_ordinary &= is_filled
    if np.count_nonzero(is_ordinary) < 2:  # so the column tells only whether it has a value
        return int(points[is_filled].max())
    return int(points[is_ordinary].max())


def reasons_table(card: Card, table: Array, count: int, schema: Schema, n_threads: int) -> pa.Table:
    """A column costs a row the points by which its bin falls short of the best one."""
    costs = np.zeros((len(table), max(len(card.terms), count)), np.int32)
    cells = np.zeros(costs.shape, np.int32)
    names: list[str] = []
    labels: list[str] = []
    for index, (term, points) in enumerate(zip(card.terms, card.points, strict=True)):
        bins = term.cells_of(table, n_threads)
        costs[:, index] = _best_points(term, points, schema) - points[bins]
        cells[:, index] = len(labels) + bins
        labels += labels_of(term.axes[0], schema)
        names += [term.name(schema)] * len(points)
    columns = {}
    rows = np.arange(len(table))
    for rank, worst in enumerate(np.argsort(-costs, axis=1, kind="stable").T[:count], 1):
        is_none = costs[rows, worst] <= 0
        chosen = pa.array(cells[rows, worst], mask=is_none)
        columns[f"reason_{rank}"] = pa.array(names).take(chosen)
        columns[f"bin_{rank}"] = pa.array(labels).take(chosen)
        columns[f"points_lost_{rank}"] = pa.array(costs[rows, worst].astype(np.int64), mask=is_none)
    return pa.table(columns)
