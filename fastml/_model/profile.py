"""A small summary of a table's columns, against which later tables are compared."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._io.checks import require
from fastml._io.model_file import Saved

N_EDGES = 11  # the ends and the deciles of numbers, or the codes of the commonest categories
OTHER, MISSING, N_BINS = range(N_EDGES, N_EDGES + 3)
ZERO = OTHER  # among numbers


def _commonest(codes: Array) -> Array:
    """The first code may be that of missing values, so it is always among them."""
    distinct, counts = np.unique(codes[codes == codes], return_counts=True)
    counts[distinct == 0] = len(codes)
    commonest = np.sort(distinct[np.argsort(-counts, kind="stable")[:N_EDGES]])
    return np.append(commonest, np.full(N_EDGES - len(commonest), np.nan))


def _deciles(values: Array) -> Array:
    """Columns x those of their finite cells that are not 0, or NaN."""
    ordered = np.sort(np.where(np.isfinite(values) & (values != 0), values, np.nan).T, axis=1)
    lasts = np.count_nonzero(ordered == ordered, axis=1).clip(1) - 1
    places = np.outer(lasts, np.linspace(0, 1, N_EDGES)).round().astype(np.int64)
    return np.take_along_axis(ordered, places, axis=1)


def without_zeros(scores: Array) -> Array:
    """For a profile of predictions, among which 0 is a number like any other."""
    return np.where(scores == 0, np.finfo(float).tiny, scores)


@dataclass(frozen=True)
class Profile:
    """Each column's rows are counted in bins. 0 has its own, as has a value that spans deciles."""

    edges: Array  # columns x `N_EDGES`
    counts: Array  # columns x `N_BINS`
    categorical: tuple[int, ...] = ()

    @classmethod
    def of(cls, values: Array, categorical: tuple[int, ...] = ()) -> "Profile":
        """That of some rows."""
        edges = _deciles(values)
        for column in categorical:
            edges[column] = _commonest(values[:, column])
        blank = cls(edges, np.empty(0), categorical)
        return cls(edges, blank.count(values), categorical)

    def count(self, values: Array) -> Array:
        """Columns x bins, for other rows."""
        bins = np.zeros(values.shape, np.int8)
        for index in range(1, N_EDGES - 1):
            edges = self.edges[:, index]
            is_shared = edges == self.edges[:, index + 1]
            bins += np.where(is_shared, values >= edges, values > edges)
        bins[values == 0] = ZERO
        for column in self.categorical:
            matches = values[:, column, None] == self.edges[column]
            bins[:, column] = np.where(matches.any(axis=1), matches.argmax(axis=1), OTHER)
        bins[np.isnan(values)] = MISSING
        places = bins + N_BINS * np.arange(len(self.edges))
        return (
            np.bincount(places.ravel(), minlength=N_BINS * len(self.edges)).reshape(-1, N_BINS)
            * 1.0
        )

    @cached_property
    def shares(self) -> Array:
        """Columns x bins."""
        return self.counts / self.counts.sum(axis=1, keepdims=True)

    def stability(self, counts: Array) -> Array:
        """Each column's population stability index. Half a row of the smaller table is added to
        each bin, so that an empty one gives a finite figure."""
        both = np.array([self.counts, counts])
        totals = both.sum(axis=2, keepdims=True)
        before, after = both / totals + 0.5 / totals.min(axis=0)
        return ((after - before) * np.log(after / before)).sum(axis=1)

    @cached_property
    def ranges(self) -> Array:
        """Columns x the lowest and the highest number."""
        zeros = np.where(self.counts[:, ZERO] > 0, 0, np.nan)
        return np.column_stack(
            [np.fmin(self.edges[:, 0], zeros), np.fmax(self.edges[:, -1], zeros)]
        )

    def outside(self, values: Array) -> Array:
        """Which cells of numbers are beyond its range."""
        return (values < self.ranges[:, 0]) | (values > self.ranges[:, 1])

    def write(self, saved: Saved, folder: str) -> None:
        """Add itself to a model file."""
        saved.vectors[f"{folder}/edges"] = self.edges.ravel()
        saved.vectors[f"{folder}/counts"] = self.counts.ravel()

    @classmethod
    def read(
        cls, saved: Saved, folder: str, n_columns: int, schema: Schema | None
    ) -> "Profile | None":
        """The inverse of `write`, for a file that may hold anything."""
        if f"{folder}/edges" not in saved.vectors:
            return None
        edges = saved.vectors[f"{folder}/edges"].reshape(n_columns, N_EDGES)
        counts = saved.vector(f"{folder}/counts", n_columns * N_BINS).reshape(n_columns, N_BINS)
        require(
            (counts >= 0).all() and (counts.sum(axis=1) > 0).all() and counts.max() < 1e15,
            "summaries",
        )
        for column, categories in schema.categories.items() if schema else ():
            require(~((edges[column] < 0) | (edges[column] >= len(categories))), "summaries")
        return cls(edges, counts, tuple(schema.categories) if schema else ())
