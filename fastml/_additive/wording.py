"""Terms as text and as a table."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from fastml._additive.axes import Axis
from fastml._additive.term import Term
from fastml._core.types import Array
from fastml._data.categories import BLANK
from fastml._data.schema import Schema
from fastml._trees.wording import threshold_text
from fastml.kernels.splits.kinds import COLUMN
from fastml.kernels.splits.records import TRUTH

_MOST_WORDS = 20  # of one bin's categories


def _word(category: Any) -> str:
    """The brackets tell a missing value from a category of that name."""
    return "(missing)" if category is BLANK else str(category)


def _joined(words: list[str]) -> str:
    if len(words) > _MOST_WORDS:
        words = [*words[:_MOST_WORDS], f"and {len(words) - _MOST_WORDS:,} more"]
    return ", ".join(words)


def _category_labels(axis: Axis, schema: Schema) -> list[str]:
    """Also of categories that have an order, whose codes are cut as numbers."""
    words = axis.kind.labels or list(map(_word, schema.categories[axis.test[1]]))
    bins = axis.bins
    if not axis.has_categories:
        bins = bins[np.searchsorted(axis.edges, np.arange(len(words)))]
    members: list[list[str]] = [[] for _ in range(axis.n_bins)]
    for word, own in zip(words, bins.tolist(), strict=False):
        members[own].append(word)
    has_blank = not axis.kind.labels and schema.blank_codes[axis.test[1]] >= 0
    rest = "missing" if axis.kind.labels else "(other)" if has_blank else "(other or missing)"
    return [*map(_joined, members[:-1]), rest if axis.n_bins > 1 else "any"]


def labels_of(axis: Axis, schema: Schema) -> list[str]:
    """What each bin holds."""
    if axis.has_categories or (axis.test[0] == COLUMN and axis.test[1] in schema.ordered):
        return _category_labels(axis, schema)
    if axis.kind.cut == TRUTH and axis.n_ordered == 2:
        return ["true", "false", "missing"]
    cuts = [threshold_text(*axis.test, cut, schema) for cut in axis.cuts]
    ranges = ["any"]
    if cuts:
        inner = [f"({low}, {high}]" for low, high in pairwise(cuts)]
        ranges = [f"<= {cuts[0]}", *inner, f"> {cuts[-1]}"]
    specials = [f"= {threshold_text(*axis.test, code, schema)}" for code in axis.specials]
    return [*ranges, *specials, "missing"]


def bounds_of(axis: Axis) -> Array:
    """The number that each bin starts above, and the one that it ends at; or NaN."""
    bounds = np.full((2, axis.n_bins), np.nan)
    if axis.n_ordered:
        bounds[:, : axis.n_ordered] = np.r_[-np.inf, axis.cuts], np.r_[axis.cuts, np.inf]
    return bounds


def _side(axis: Axis | None, bins: Array, schema: Schema, suffix: str) -> dict[str, pa.Array]:
    labels: list[Any] = [None]
    lows, highs = np.full((2, 1), np.nan)
    if axis:
        labels, (lows, highs) = labels_of(axis, schema), bounds_of(axis)
    return {
        f"bin{suffix}": pa.array(labels, pa.string()).take(bins),
        f"low{suffix}": pa.array(lows[bins], from_pandas=True),
        f"high{suffix}": pa.array(highs[bins], from_pandas=True),
    }


def _table_of(term: Term, schema: Schema, outputs: list[Any] | None) -> pa.Table:
    n_outputs = term.effects.shape[-1]
    shape = term.axes[0].n_bins, term.rows.size // term.axes[0].n_bins, n_outputs
    firsts, seconds, indices = np.indices(shape).reshape(3, -1)
    second = term.axes[1] if len(term.axes) == 2 else None
    columns = {"term": pa.repeat(term.name(schema), len(firsts))}
    columns |= _side(term.axes[0], firsts, schema, "") | _side(second, seconds, schema, "_2")
    if outputs:
        columns["output"] = pa.array(outputs).take(indices)
    figures = {"effect": term.effects.ravel(), "spread": term.spreads.ravel()}
    return pa.table(columns | figures | {"rows": np.repeat(term.rows.ravel(), n_outputs)})


def terms_table(terms: Sequence[Term], schema: Schema, outputs: list[Any] | None) -> pa.Table:
    """A row for each cell of each term, and for each of several outputs."""
    if not terms:
        return pa.table({name: [] for name in ("term", "bin", "effect", "spread", "rows")})
    return pa.concat_tables([_table_of(term, schema, outputs) for term in terms]).combine_chunks()
