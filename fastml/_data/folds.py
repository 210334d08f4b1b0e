"""The one way to hold rows out.

The rows of a group, and the copies of a row, stay on one side. If the rows are in time order, those
held out come after those trained on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from fastml._core.settings import whole_number
from fastml._core.types import Array
from fastml._data.copies import find_copies, find_text_copies, merge_groups
from fastml._data.dataset import Dataset
from fastml._data.labelled import Labelled
from fastml._data.target_columns import read_groups

Fold = tuple[Array, Array]  # the rows to train on, and those held out

FOLDS = 5


def group_numbers(groups: Array | None, n_rows: int) -> Array:
    """Each row's group, counted from 0 in the order in which they first appear."""
    if groups is None:
        return np.arange(n_rows)
    _, firsts, indices = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[indices]


def places_of(rows: Labelled, seed: int) -> Array:
    """Each row's group's place in a line: by time, or else by target with ties drawn at random."""
    numbers = group_numbers(rows.groups, len(rows))
    if rows.in_time_order:
        return numbers
    targets = rows.by_target()[0].targets
    if rows.groups is not None:
        targets = np.bincount(numbers, targets / np.bincount(numbers)[numbers])
    order = np.random.default_rng(seed).permutation(len(targets))
    order = order[np.argsort(targets[order], kind="stable")]
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order))
    return places[numbers]


def partition(rows: Labelled, n_parts: int, seed: int) -> Array:
    """Each row's part. A part is a stretch of time, or else is spread evenly over the targets."""
    places = places_of(rows, seed)
    if rows.in_time_order:
        return places * min(n_parts, places.max() + 1) // (places.max() + 1)
    return places % n_parts


def leave_parts_out(parts: Array) -> list[Fold]:
    """A fold for each part, which trains on all the others; or none if there are no others."""
    if not parts.any():
        return []
    every = range(parts.max() + 1)
    return [(np.flatnonzero(parts != n), np.flatnonzero(parts == n)) for n in every]


def make_folds(rows: Labelled, n_folds: int, seed: int) -> list[Fold]:
    """Fewer than were asked for if the groups are fewer, and none if there is only one."""
    if rows.in_time_order:
        parts = partition(rows, n_folds + 1, seed)
        later = range(1, parts.max() + 1)
        return [(np.flatnonzero(parts < n), np.flatnonzero(parts == n)) for n in later]
    return leave_parts_out(partition(rows, n_folds, seed))


def hold_out(rows: Labelled, share: float, seed: int) -> Array:
    """Which rows to hold out: whole groups, at least one and never all, with about that share."""
    places = places_of(rows, seed)
    sizes = np.bincount(places)
    if len(sizes) < 2:
        raise ValueError("Rows are to be held out, and X has only one row, or one group of them.")
    if rows.in_time_order:
        n_held = 1 + np.abs(np.cumsum(sizes[:0:-1]) - int(share * len(rows))).argmin()
        return places >= len(sizes) - n_held
    is_held = np.diff(np.floor(np.arange(len(sizes) + 1) * share + 0.5)) > 0
    is_held &= sizes <= 2 * share * len(rows)  # one huge group would leave little to train on
    if not is_held.any() or is_held.all():
        is_held[sizes.argmin()] ^= True
    return is_held[places]


def folds_within(folds: Sequence[Fold], rows: Array) -> list[Fold]:
    """The folds for some of the rows, which are in order; less any that are left with an empty
    side."""
    within = [
        (np.flatnonzero(np.isin(rows, train)), np.flatnonzero(np.isin(rows, held)))
        for train, held in folds
    ]
    return [(train, held) for train, held in within if len(train) and len(held)]


def last_folds(folds: list[Fold], n_rows: int) -> list[Fold]:
    """As few as hold out so many rows. In time order, the last ones train on the most."""
    counts = np.cumsum([len(held) for _, held in reversed(folds)])
    return folds[-1 - int(np.searchsorted(counts, n_rows)) :]


def _with_whole_groups(folds: list[Fold], rows: Labelled) -> list[Fold]:
    """A group goes where its first row does. In time order, its rows first move up to that one."""
    if rows.groups is None:
        return folds
    numbers = group_numbers(rows.groups, len(rows))
    firsts = np.unique(numbers, return_index=True)[1]
    if rows.in_time_order:
        firsts = np.searchsorted(np.sort(numbers), np.arange(len(firsts)))
    leaders = firsts[numbers]
    return [
        (np.flatnonzero(np.isin(leaders, train)), np.flatnonzero(np.isin(leaders, held)))
        for train, held in folds
    ]


def with_copies_grouped(rows: Labelled, corpora: dict[int, Any] | None = None) -> Labelled:
    """The rows, in whose groups copies are together, and so are the copies of a text in those
    columns. A row of no weight is no copy."""
    with_weight = rows.with_weight()
    of_texts = [find_text_copies(with_weight, *each) for each in (corpora or {}).items()]
    for found in find_copies(with_weight), *of_texts:
        if found is None:
            continue
        copies = found
        if len(found) < len(rows):
            copies = len(rows) + np.arange(len(rows))
            copies[rows.weights > 0] = found
        if rows.groups is not None:
            copies = merge_groups(rows.groups, copies)
        rows = rows.with_groups(copies)
    return rows


def _split(cv: Any, rows: Labelled, groups: Any) -> list[Fold]:
    from sklearn.model_selection import check_cv  # which a plain fit need not wait for

    splitter = check_cv(cv)
    is_stock = type(splitter).__module__.startswith("sklearn.")
    if is_stock and not splitter.get_metadata_routing().consumes("split", ["groups"]):
        groups = None  # or it would warn that they are ignored, which they are not
    numbers = np.arange(len(rows))
    splits = splitter.split(numbers[:, None], rows.by_target()[0].targets, groups)
    folds = [(numbers[train], numbers[held]) for train, held in splits]
    return [(train, held) for train, held in folds if len(train) and len(held)]


@dataclass(frozen=True)
class Splitter:
    """What a model's `cv` asks for. Any `given` folds are of the rows that have some weight."""

    n_folds: int = FOLDS
    given: tuple[Fold, ...] = ()

    def folds(self, rows: Labelled, seed: int) -> list[Fold]:
        """Of the rows that have some weight."""
        return list(self.given) or make_folds(rows, self.n_folds, seed)

    def within(self, rows: Array) -> "Splitter":
        """For some of the rows, which are in order."""
        return replace(self, given=tuple(folds_within(self.given, rows)))


def count_folds(cv: Any) -> int:
    """For a `cv` that is no splitter."""
    return FOLDS if cv is None else whole_number("cv", cv, 2)


def read_folds(
    rows: Labelled, groups: Any, cv: Any, corpora: dict[int, Any] | None = None
) -> tuple[Labelled, Splitter]:
    """The rows with their groups and any order in time, and the way to split them."""
    if groups is not None:
        rows = replace(rows, groups=read_groups(groups, len(rows), "groups"))
    if cv is None or isinstance(cv, Integral):
        return with_copies_grouped(rows, corpora), Splitter(count_folds(cv))
    folds = _split(cv, rows, rows.groups if isinstance(groups, Dataset) else groups)
    in_time_order = all(train.max() < held.min() for train, held in folds)
    rows = replace(with_copies_grouped(rows, corpora), in_time_order=in_time_order)
    folds = folds_within(_with_whole_groups(folds, rows), np.flatnonzero(rows.weights))
    if not folds:
        raise ValueError(
            "cv gives no fold with whole groups, of some weight, on both sides. A generator lasts "
            "for only one fit."
        )
    return rows, Splitter(len(folds), tuple(folds))
