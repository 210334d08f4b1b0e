"""One side of a term: what it reads from a row, and the bins that it sorts that into."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._trees.candidates import means_of
from fastml._trees.kinds import Kind, Reads, kind_of
from fastml._trees.wording import subject
from fastml.kernels.additive.scores import BLOCK, Features, find_positions
from fastml.kernels.splits.records import CANDIDATE, SUBSET

Test = tuple[int, int, int]  # its kind, `first` and `second`

NO_SUMS = means_of(np.zeros(1, np.int64), np.empty(0, np.int64))


_NONE = np.empty(0)


@dataclass(frozen=True, eq=False)
class Axis:
    """A number's bins are the ranges that end at the `cuts`, the range above them, a bin for each
    of the `specials`, and one for a missing value. Categories have their `code_bins` instead, whose
    last is the last bin, and is for an unknown category."""

    test: Test
    cuts: Array
    specials: Array
    code_bins: Array

    @classmethod
    def of_ranges(cls, test: Test, cuts: Array, specials: Array = _NONE) -> "Axis":
        """Both are in order."""
        return cls(test, cuts, specials, np.empty(0, np.int64))

    @classmethod
    def of_categories(cls, test: Test, code_bins: Array) -> "Axis":
        """Given the bin of each code, and then that of an unknown one."""
        return cls(test, _NONE, _NONE, code_bins)

    @property
    def kind(self) -> Kind:
        """Of its test."""
        return kind_of(self.test[0])

    @property
    def has_categories(self) -> bool:
        """Whether it reads codes, and not numbers."""
        return self.kind.cut == SUBSET

    @property
    def columns(self) -> list[int]:
        """Those that it reads."""
        return list(self.test[1:]) if self.kind.reads is Reads.PAIR else [self.test[1]]

    @property
    def n_bins(self) -> int:
        """With that of the missing values."""
        return int(self.bins[-1]) + 1

    @property
    def n_ordered(self) -> int:
        """The ranges."""
        return 0 if self.has_categories else len(self.cuts) + 1

    @cached_property
    def edges(self) -> Array:
        """The cuts, and an edge on either side of each special code. They give the *positions* of
        kernels/additive/scores.py."""
        if not len(self.specials):
            return self.cuts
        return np.unique(np.r_[self.cuts, self.specials, np.nextafter(self.specials, -np.inf)])

    @cached_property
    def bins(self) -> Array:
        """That of each position."""
        if self.has_categories:
            return self.code_bins
        bins = np.searchsorted(self.cuts, np.append(self.edges, np.inf))
        others = self.n_ordered + np.arange(len(self.specials) + 1)
        bins[np.searchsorted(self.edges, self.specials)] = others[:-1]
        return np.append(bins, others[-1])

    def name(self, schema: Schema) -> str:
        """As in a tree's rules."""
        return subject(*self.test, schema, NO_SUMS)

    def merged(self, new_bins: Array) -> "Axis":
        """Given each bin's new one. A special code keeps a bin of its own."""
        if self.has_categories:
            return replace(self, code_bins=new_bins[self.code_bins])
        return replace(self, cuts=self.cuts[np.diff(new_bins[: self.n_ordered]) > 0])


def candidates_of(tests: Sequence[Test]) -> Array:
    """As kernels read them."""
    return np.array([(*test, kind_of(test[0]).cut) for test in tests], CANDIDATE)


def features_of(axes: Sequence[Axis]) -> Features:
    """As kernels read them."""
    return Features(
        candidates=candidates_of([axis.test for axis in axes]),
        sums=NO_SUMS,
        edge_starts=np.cumsum([0, *(len(axis.edges) for axis in axes)]),
        edges=np.concatenate([np.empty(0), *(axis.edges for axis in axes)]),
        n_positions=np.array([len(axis.bins) for axis in axes], np.int64),
    )


def positions_of(axes: Sequence[Axis], table: Array, n_threads: int) -> Array:
    """Axes x rows."""
    features = features_of(axes)
    positions = np.empty((len(axes), len(table)), np.int32)

    def job(counter: Array, _: int) -> None:
        find_positions(counter, np.empty(BLOCK), table, features, positions)

    threads.share(job, n_threads, 4 * positions.size)
    return positions


def bins_of(axes: Sequence[Axis], table: Array, n_threads: int) -> Array:
    """Axes x rows."""
    found = positions_of(axes, table, n_threads)
    for axis, own in zip(axes, found, strict=True):
        own[:] = axis.bins[own]
    return found
