"""Compares a table with the training rows: in full on request, and always for plain faults."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import bdtr

from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.categories import FEW_KNOWN, with_blank, words_of
from fastml._data.dates import DAY
from fastml._data.inputs import dense
from fastml._data.schema import Schema
from fastml._model.profile import MISSING, N_EDGES, OTHER, ZERO, Profile, without_zeros

FEWEST_CHECKED = 30  # rows
_MOST_CHECKED, _CHECKED_CELLS = 256, 2**15
_BLOCK_CELLS = 2**20
_BY_CHANCE = 1e-4  # that a sound batch looks so
_NEARLY_ALL = 0.99
_FAR_FACTOR, _NEAR_FACTOR = 8.0, 1.5  # by which a column's size and its spread both change
_MANY_OUTSIDE = 0.1  # of the cells
_COMMON = 0.05  # of the rows, for a category
_FEW_UNKNOWN = 0.03
_FEW_ZEROS = 0.1  # of the rows
_FEWEST_AMOUNTS = 15  # cells that are not 0
_YEARS_BEFORE, _YEARS_AFTER = 5, 50  # the dates of training, from which one day is a mark


def with_blanks(schema: Schema) -> Schema:
    """One that reads a missing category as code 0, and so tells it from an unknown one."""
    categories = {i: with_blank(words_of(own), True) for i, own in schema.categories.items()}
    return replace(schema, categories=categories)


def _blank_share(profile: Profile, column: int, schema: Schema) -> float:
    """Of a column of categories in training."""
    is_blank = profile.edges[column] == schema.blank_codes[column]
    return float(profile.shares[column, :N_EDGES] @ is_blank)


def _counted(table: Any, profile: Profile) -> tuple[Array, Array]:
    """Each column's rows by bin, and those beyond its range."""
    counts, n_outside = np.zeros(profile.counts.shape), np.zeros(len(profile.edges))
    height = 1 + _BLOCK_CELLS // len(profile.edges)
    for top in range(0, len(table), height):
        values = dense(table[top : top + height]).astype(np.float64)
        counts += profile.count(values)
        n_outside += profile.outside(values).sum(axis=0)
    return counts, n_outside


def _report(
    names: list[str], table: Any, profile: Profile, n_unknown: Array | int = 0
) -> list[dict[str, Any]]:
    """Each column's unknown categories count among its rare ones, since new rows bring some."""
    counts, n_outside = _counted(table, profile)
    counts[:, MISSING] -= n_unknown
    counts[:, OTHER] += n_unknown
    figures = {
        "psi": profile.stability(counts),
        "missing": counts[:, MISSING] / len(table),
        "missing_in_training": profile.shares[:, MISSING],
        "unknown": np.zeros(len(counts)),
        "out_of_range": n_outside / len(table),
    }
    return [
        {"column": name} | {key: float(own[index]) for key, own in figures.items()}
        for index, name in enumerate(names)
    ]


def drift_table(
    table: Any,
    with_missing: Any,
    schema: Schema,
    columns: Profile,
    scores: tuple[list[str], Array, Profile] | None,
) -> pa.Table:
    """`with_missing` is the same table as `with_blanks` reads it. `scores` are the names of the
    predictions, the rows' scores and those of training."""
    n_unknown = np.zeros(schema.n_columns)
    for column in schema.categories:
        n_unknown[column] = np.isnan(with_missing[:, column]).sum()
    rows = _report(list(map(schema.input_name, range(schema.n_inputs))), table, columns, n_unknown)
    for column in schema.categories:
        codes, own = with_missing[:, column], rows[column]
        own |= {"out_of_range": 0.0, "unknown": float(n_unknown[column] / len(codes))}
        own["missing"] = float(np.mean(codes == 0))
        own["missing_in_training"] += _blank_share(columns, column, schema)
    for column in schema.texts:  # whose score is 0 if it has no known word
        rows[column]["unknown"] = float(np.mean(table[:, column] == 0))
    kept = [rows[column] for column in schema.kept]
    if scores:
        names, found, before = scores
        kept += _report(names, without_zeros(found), before)
    return pa.Table.from_pylist(kept)


def _are_unlike(values: Array, profile: Profile, columns: Array) -> Array:
    """Whether each column's cells could be neither a sample nor a subgroup of those of training:
    many are beyond its range, most are far larger than it was, or all are far smaller."""
    sizes, edges = np.abs(values[:, columns]), np.abs(profile.edges[columns])
    n_present = np.count_nonzero(sizes == sizes, axis=0)
    n_outside = profile.outside(values)[:, columns].sum(axis=0)
    n_larger = np.sum(sizes > _FAR_FACTOR * edges[:, 1:-1].max(axis=1), axis=0)
    is_above = edges > _FAR_FACTOR * np.fmax.reduce(sizes, axis=0)[:, None]
    share_above = np.mean(is_above[:, 1:] & is_above[:, :-1], axis=1)
    are_smaller = (1 - share_above) ** n_present < _BY_CHANCE**2
    return (n_outside > _MANY_OUTSIDE * n_present) | (n_larger > n_present / 2) | are_smaller


def _filled(values: Array, profile: Profile, columns: Array) -> list[tuple[int, str]]:
    """A column of many values has just one: a 0 that was rare, or a mark such as -999. Other
    constants are usual, as the size of one shop is."""
    cells, edges = values[0, columns], profile.edges[columns]
    is_constant = (values[:, columns] == cells).all(axis=0)
    were_zeros_rare = profile.shares[columns, ZERO] < _FEW_ZEROS
    was_varied = (np.diff(edges[:, 1:-1]) > 0).all(axis=1) & were_zeros_rare
    widths = edges[:, -1] - edges[:, 0]
    is_far = (cells < edges[:, 0] - widths) | (cells > edges[:, -1] + widths)
    message = "is {:.4g} in every row, and in training was mostly from {:.4g} to {:.4g}"
    odd = np.flatnonzero(is_constant & was_varied & ((cells == 0) | is_far))
    return [(int(columns[i]), message.format(cells[i], *edges[i, [1, -2]])) for i in odd]


def _lost_dates(values: Array, schema: Schema) -> list[tuple[int, str]]:
    """All fall on one day that is far from those of training, as numbers read as nanoseconds do."""
    faults = []
    for column, calendar in schema.dates.items():
        first, last = np.fmin.reduce(values[:, column]), np.fmax.reduce(values[:, column])
        years = np.array([calendar.first - last, first - calendar.last]) / (365 * DAY)
        if last - first < DAY and (years > (_YEARS_BEFORE, _YEARS_AFTER)).any():
            span = f"{calendar.write(calendar.first)} to {calendar.write(calendar.last)}"
            faults.append((column, f"is {calendar.write(first)} in every row, and was from {span}"))
    return faults


def _other_units(values: Array, profile: Profile, columns: Array) -> list[tuple[int, str]]:
    """A new unit changes the size and the spread alike, which a trend or a subgroup seldom does."""
    values = np.where(values == 0, np.nan, values)
    ends = profile.edges[columns][:, [1, -2]]
    found = np.sort(values[:, columns].T, axis=1)
    n_present = np.count_nonzero(found == found, axis=1)
    places = (n_present[:, None] * np.array([0.1, 0.9])).astype(np.int64)
    now = np.take_along_axis(found, places, axis=1)
    sizes = np.log(np.abs(now).max(axis=1) / np.abs(ends).max(axis=1))
    spreads = np.log((now[:, 1] - now[:, 0]) / (ends[:, 1] - ends[:, 0]))
    change = np.minimum(np.abs(sizes), np.abs(spreads)) * (sizes * spreads > 0)
    is_outside = profile.outside(values)[:, columns].sum(axis=0) > n_present / 2
    is_far = (change > np.log(_FAR_FACTOR)) & (np.abs(sizes - spreads) < 1)
    is_near = is_outside & (change > np.log(_NEAR_FACTOR))
    is_odd = (is_far | is_near) & np.isfinite(sizes) & np.isfinite(spreads)
    if is_odd.any():
        is_odd &= _are_unlike(values, profile, columns)
    message = "is mostly from {:.4g} to {:.4g}, and in training was from {:.4g} to {:.4g}. "
    message += "It may be in other units"
    odd = np.flatnonzero(is_odd & (n_present >= _FEWEST_AMOUNTS))
    return [(int(columns[index]), message.format(*now[index], *ends[index])) for index in odd]


def _renamed(codes: Array, profile: Profile, column: int, schema: Schema) -> str:
    """A common category has lost its share of the known cells, and unknown ones have come."""
    known = codes[codes == codes]
    if not FEW_KNOWN * len(codes) < len(known) <= (1 - _FEW_UNKNOWN) * len(codes):
        return ""  # where hardly any are known, the reader has said so
    shares = profile.shares[column, :N_EDGES]
    counts = np.count_nonzero(known[:, None] == profile.edges[column], axis=0)
    chances = np.where(shares >= _COMMON, bdtr(counts, len(known), shares), 1)
    if chances.min() > _BY_CHANCE:
        return ""
    lost = chances.argmin()
    if len(codes) - len(known) < (shares[lost] * len(codes) - counts[lost]) / 2:
        return ""  # its rows have gone to other categories, as in a subgroup
    name = schema.categories[column][int(profile.edges[column, lost])]
    return (
        f"holds no known category in {1 - len(known) / len(codes):.0%} of the rows, while "
        f"{name!r:.80} has fallen from {shares[lost]:.0%} to {counts[lost] / len(codes):.0%}. It "
        "may have been renamed"
    )


def warn_if_broken(table: Any, profile: Profile, schema: Schema) -> None:
    """It reads rows from all over the table."""
    n_rows = min(max(_CHECKED_CELLS // schema.n_columns, FEWEST_CHECKED), _MOST_CHECKED)
    drawn = np.linspace(0, len(table) - 1, min(len(table), n_rows)).astype(np.int64)
    values = table[drawn].astype(np.float64)
    is_missing = np.isnan(values)
    before = profile.shares[:, MISSING].copy()
    for column in schema.categories:
        is_missing[:, column] = values[:, column] == schema.blank_codes[column]
        before[column] += _blank_share(profile, column, schema)
        if schema.blank_codes[column] < 0 and np.isnan(values[:, column]).all():
            is_missing[:, column] = True
    for column in schema.texts:
        is_missing[:, column] = values[:, column] == 0
    is_empty = (is_missing.mean(axis=0) >= _NEARLY_ALL) & (before < 0.5)
    faults = [
        (int(i), "is missing or unknown in nearly all the rows, unlike in training")
        for i in np.flatnonzero(is_empty)
    ]
    numbers = np.setdiff1d(schema.numbers[schema.numbers < schema.n_inputs], list(schema.texts))
    with np.errstate(all="ignore"):
        faults += _other_units(values, profile, numbers) + _filled(values, profile, numbers)
    faults += _lost_dates(values, schema)
    faults += [(i, _renamed(values[:, i], profile, i, schema)) for i in schema.categories]
    faults = sorted(fault for fault in faults if fault[1])
    if faults:
        names = ", ".join(schema.input_name(column) for column, _ in faults[1:])
        others = f" These look wrong too: {names:.200}." if names else ""
        warn(f"{schema.label(faults[0][0])} {faults[0][1]}.{others} Run drift to see more.")
