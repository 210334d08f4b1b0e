"""Guesses which pairs of columns may be worth a test, in time that is linear in the columns."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml.kernels.splits.kinds import DIFFERENCE, PRODUCT, RATIO
from fastml.kernels.splits.records import CANDIDATE, THRESHOLD, Sums

Pair = tuple[int, int, int]  # a kind of test, and two indices among the ranked columns

_ROWS = 1000  # that the columns are compared on
_ANCHORS = 256  # columns whose correlations with all the others are found
_NEAREST = 4
_LIKE = 4  # two columns whose spreads are within this factor may be subtracted
_SUMMED = 6  # columns whose pairs are also offered in units of their spreads


class Columns:
    """Some columns of numbers, from the most important down, as a sample shows them."""

    def __init__(self, values: Array, ranked: Array) -> None:
        sample = values[:: -(-len(values) // _ROWS), ranked].astype(np.float64)
        is_finite = np.isfinite(sample)
        sample[~is_finite] = 0
        size = np.maximum(np.abs(sample).max(axis=0), 1e-300)
        sample /= size
        counts = np.maximum(is_finite.sum(axis=0), 1)
        centred = (sample - sample.sum(axis=0) / counts) * is_finite
        spreads = np.sqrt((centred**2).sum(axis=0) / counts)
        varies = spreads > 1e-14
        self.indices = ranked[varies]
        self.spreads = (spreads * size)[varies]
        self._standard = centred[:, varies] / spreads[varies]
        self._is_signed = ((sample.min(axis=0) < 0) & (sample.max(axis=0) > 0))[varies]
        self._is_flag = np.array([len(np.unique(cells)) <= 2 for cells in self._standard.T], bool)

    def _are_like(self, one: int, other: int) -> bool:
        spreads = self.spreads[one], self.spreads[other]
        return max(spreads) / _LIKE <= min(spreads)

    def _differences(self, one: int, other: int) -> Iterator[Pair]:
        if one != other and self._are_like(one, other):
            earlier, later = sorted((one, other), key=self.indices.__getitem__)
            yield DIFFERENCE, earlier, later

    def _ratios(self, one: int, other: int) -> Iterator[Pair]:
        """A divisor of one sign keeps the order whichever way up the ratio is."""
        if self._is_signed[other]:
            yield RATIO, other, one
        if self._is_signed[one] or not self._is_signed[other]:
            yield RATIO, one, other

    def _among_the_best(self) -> Iterator[Pair]:
        """Every kind of pair of the first two columns, then of the first three, and so on."""
        graded = np.flatnonzero(~self._is_flag).tolist()
        for count, other in enumerate(graded):
            for one in graded[:count]:
                yield from self._differences(one, other)
                yield from self._ratios(one, other)
                yield PRODUCT, one, other

    def _correlated(self) -> Iterator[Pair]:
        """Each column with its nearest, as its neighbours in a series or an image would be."""
        anchors = self._standard[:, :_ANCHORS]
        with threads.blas_on_one_thread():
            closeness = np.round(anchors.T @ self._standard / len(anchors), 12)
        nearest = np.argsort(-closeness, axis=1, kind="stable")[:, : _NEAREST + 1]
        for others in nearest.T:
            for one, other in enumerate(others.tolist()):
                if self._are_like(one, other):
                    yield from self._differences(one, other)
                elif not (self._is_flag[one] or self._is_flag[other]):
                    yield from self._ratios(*sorted((one, other)))

    def _adjacent(self) -> Iterator[Pair]:
        rank_of = {index: rank for rank, index in enumerate(self.indices.tolist())}
        for index, one in rank_of.items():
            for neighbour in index - 1, index + 1:
                yield from self._differences(one, rank_of.get(neighbour, one))

    def _best_against_all(self) -> Iterator[Pair]:
        for one in range(min(len(self.indices), _ANCHORS)):
            for other in range(one + 1, len(self.indices)):
                yield from self._differences(one, other)

    def pairs(self, count: int) -> Array:
        """Up to so many candidates, from each source of guesses in turn."""
        sources = (
            self._among_the_best(),
            self._correlated(),
            self._adjacent(),
            self._best_against_all(),
        )
        mixed = filter(None, chain.from_iterable(zip_longest(*sources)))
        chosen = list(dict.fromkeys(islice(mixed, 3 * count)))[:count]
        indices = self.indices
        rows = [(kind, indices[one], indices[other], THRESHOLD) for kind, one, other in chosen]
        return np.array(rows, CANDIDATE)

    def sums(self) -> Sums:
        """The best columns in twos, added and subtracted in units of their spreads."""
        is_tame = (self.spreads > 1e-100) & (self.spreads < 1e100)
        best = np.flatnonzero(~self._is_flag & is_tame)[:_SUMMED].tolist()
        columns = []
        weights = []
        for count, other in enumerate(best):
            for one in best[:count]:
                factor = float(f"{self.spreads[one] / self.spreads[other]:.2g}")
                columns += [self.indices[one], self.indices[other]] * 2
                weights += [1, factor, 1, -factor]
        starts = np.arange(0, len(columns) + 1, 2)
        ones = np.ones(len(columns))
        divisors = ones[::2].copy()
        return Sums(starts, np.array(columns, np.int64), np.array(weights, float), divisors, ones)
