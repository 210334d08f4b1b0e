"""How boosting learns from columns of categories, each as far as its evidence goes.

Any such column is cut by subsets, whose gain is discounted by the column's *doubt*: the share of
the differences between its categories that is noise. A column with many categories also has a
target encoding, and a count of each category's rows, which are cut by thresholds.

The encoding is the Newton step that a category's rows ask for at the baseline, so it follows the
loss, the weights and any offset. No row may see its own target there, so in training it gets the
encoding of the other folds' rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastml._booster.parameters import Parameters
from fastml._core.types import Array
from fastml._data.folds import partition
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._trees.binning import edges_between
from fastml._trees.candidates import join_candidates
from fastml._trees.trees import join_sums
from fastml.kernels.binning.records import BINS, Binning
from fastml.kernels.splits.kinds import CATEGORY, ENCODING
from fastml.kernels.splits.records import SUBSET, THRESHOLD, Sums

FOLDS = 8
_PRIOR_ROWS = 1 / 16, 1 / 4, 1, 2, 4, 16, 64, 256  # average rows that an encoding may be shrunk by
_FEW_CATEGORIES = 12  # which are always cut by subsets alone
# Rows from which a category also has a bin of its own. A number says more than a class or a count.
_ROWS_OF_NUMBERS = 10
_ROWS_OF_EVENTS = 100
_RARE_SHARE = 0.02  # of the rows: if more are in rare categories, their column is encoded
_MOST_SUBSET_FEATURES = 16  # of one column, which hold its commonest categories
_MOST_ENCODINGS = 2**22  # categories x outputs of one column; the later outputs get none


def folds_of(rows: Labelled, row_numbers: Array) -> Array:
    """Each row's fold: its stretch of time, or else one that follows from its group or its number
    and from no pattern that a table may have. So any part of the rows finds its own."""
    if rows.in_time_order:
        return partition(rows, FOLDS, 0)
    numbers = row_numbers if rows.groups is None else rows.groups
    bits = (numbers.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
    bits = (bits ^ bits >> 29) * 0xBF58476D1CE4E5B9
    return (bits >> 32).astype(np.int64) % FOLDS


def slots_of(codes: Array) -> Array:
    """Each row's index in a table by category, which starts with the missing values."""
    return np.fmax(codes, -1.0).astype(np.int64) + 1


def _count_categories(rows: Labelled, schema: Schema) -> list[Array]:
    """For each column of unordered categories, its rows by slot."""
    return [
        np.bincount(slots_of(rows.values[:, column]), minlength=len(categories) + 1)
        for column, categories in sorted(schema.unordered.items())
    ]


def _count_nonzero(rows: Labelled) -> list[int]:
    return [int(np.count_nonzero(rows.targets)), rows.targets.size]


def _well_filled(rows: Labelled, parameters: Parameters) -> float:
    """Under a log link, only the targets above zero say much."""
    if parameters.loss.n_classes:
        return _ROWS_OF_EVENTS
    if not parameters.loss.has_log_link:
        return _ROWS_OF_NUMBERS
    n_nonzero, n_targets = rows.add_up(_count_nonzero)
    return float(min(_ROWS_OF_NUMBERS * n_targets / max(n_nonzero, 1), _ROWS_OF_EVENTS))


def _needs_encoding(counts: Array, well_filled: float, parameters: Parameters) -> bool:
    sizes = counts[1:][counts[1:] > 0]
    if len(sizes) > parameters.most_categories:
        return True
    n_rare_rows = sizes[sizes < well_filled].sum()
    return len(sizes) > _FEW_CATEGORIES and n_rare_rows > _RARE_SHARE * counts.sum()


def _steps(tally: Array, counts: Array) -> Array:
    """One encoding, as (folds + 1) x slots, whose last row is for prediction. `tally` has the sums
    of the gradients and of the hessians, each as folds x slots."""
    others = [np.delete(tally, fold, axis=1).sum(axis=1) for fold in range(FOLDS)]
    gradients, hessians = np.stack([*others, tally.sum(axis=1)], axis=1)
    row_hessian = max(hessians[-1].sum() / counts.sum(), 1e-300)

    def held_out_loss(table: Array) -> float:
        return float((table[:-1] * (tally[0] + tally[1] * table[:-1] / 2)).sum())

    tables = (-gradients / (hessians + rows * row_hessian) for rows in _PRIOR_ROWS)
    return min(tables, key=held_out_loss)


def _signal(tally: Array) -> Array:
    """How much of what a column's categories would gain is more than noise, and all of it. Noise
    does not agree from one fold to the next."""
    gradients, hessians = tally[:, :, tally[1].sum(axis=0) > 0]
    totals = hessians.sum(axis=0)
    whole = (np.square(gradients.sum(axis=0)) / totals).sum()
    within = np.square(gradients).sum(axis=0) / totals
    between = 1 - (np.square(hessians / totals).sum(axis=0) * totals).sum() / totals.sum()
    agreement = whole - within.sum() - np.sqrt(np.square(within).sum())
    return np.array([np.clip(agreement / max(between, 1e-9), 0, whole), whole])


def _edges(values: Array, counts: Array, max_bins: int) -> Array:
    """Bins of equal rows would lump the few largest effects together. These leave about the least
    variance within them: their density is the cube root of the rows'."""
    distinct, indices = np.unique(values[counts > 0], return_inverse=True)
    if len(distinct) < 2:
        return distinct[:0]
    rows = np.bincount(indices, counts[counts > 0])
    room = np.gradient(distinct) / np.ptp(distinct)
    return edges_between(distinct, np.cbrt(rows * room**2), max_bins)


def _write_edges(binning: Binning, feature: int, edges: Array) -> None:
    binning.edges[feature, : len(edges)] = edges
    binning.n_bins[feature] = len(edges) + (binning.candidates["cut"][feature] != SUBSET)


@dataclass(frozen=True)
class Encoding:
    """The columns of categories, the same wherever the rows are.

    The features of those that are `encoded` are the last of a binning: the subsets, the counts,
    and the target encodings.
    """

    counts: dict[int, Array]  # each column's rows by slot
    encoded: tuple[int, ...]
    n_outputs: int
    max_bins: int
    well_filled: float
    cuts_subsets: bool

    @classmethod
    def of(cls, rows: Labelled, schema: Schema, parameters: Parameters) -> "Encoding":
        """That of all the training rows."""
        counts = rows.add_up(_count_categories, schema)
        well_filled = _well_filled(rows, parameters) if counts else 0
        by_column = dict(zip(sorted(schema.unordered), counts, strict=True))
        encoded = tuple(
            i for i, own in by_column.items() if _needs_encoding(own, well_filled, parameters)
        )
        sizes = parameters.loss.n_outputs, parameters.max_bins, well_filled
        return cls(by_column, encoded, *sizes, parameters.cuts_subsets)

    @cached_property
    def _tallied(self) -> list[tuple[int, int]]:
        return [
            (column, output)
            for column, counts in self.counts.items()
            for output in range(min(self.n_outputs, _MOST_ENCODINGS // len(counts)))
        ]

    @cached_property
    def targets(self) -> list[tuple[int, int]]:
        """The column and the output of each target encoding."""
        return [(column, output) for column, output in self._tallied if column in self.encoded]

    def replaces(self, candidates: Array) -> Array:
        """Which of the candidates are of an encoded column."""
        return np.isin(candidates["first"], self.encoded) & (candidates["kind"] == CATEGORY)

    def _subsets(self) -> list[tuple[int, Array]]:
        """The column and the codes of each feature of categories that have bins of their own."""
        features = []
        for column in self.encoded:
            counts = self.counts[column]
            commonest = np.argsort(-counts[1:], kind="stable")[: _MOST_SUBSET_FEATURES * (BINS - 1)]
            codes = commonest[counts[1:][commonest] >= self.well_filled]
            if len(codes) and self.cuts_subsets:
                parts = np.array_split(codes, -(-len(codes) // (BINS - 1)))
                features += [(column, np.sort(part)) for part in parts]
        return features

    def added_to(self, binning: Binning) -> Binning:
        """With the encoded columns' features. The target encodings are blank until `write`."""
        if not self.encoded:
            return binning
        subsets = self._subsets()
        columns = [*self.encoded, *(column for column, _ in self.targets)]
        tables = [self.counts[column].astype(np.float64) for column in columns]
        lengths = list(map(len, tables))
        weights = np.concatenate(tables)
        sums = Sums(
            starts=np.cumsum([0, *lengths]),
            columns=np.repeat(columns, lengths),
            weights=weights,
            divisors=np.ones(len(tables)),
            spans=np.ones(len(weights)),
        )
        numbered = enumerate(columns, len(binning.sums.divisors))
        added = [(CATEGORY, column, 0, SUBSET) for column, _ in subsets]
        added += [(ENCODING, column, number, THRESHOLD) for number, column in numbered]
        wider = Binning(
            join_candidates(binning.candidates, added),
            join_sums([binning.sums, sums]),
            np.vstack([binning.edges, np.full((len(added), BINS), np.inf)]),
            np.append(binning.n_bins, np.ones(len(added), np.int64)),
        )
        edges = [codes for _, codes in subsets]
        edges += [_edges(self.counts[i], self.counts[i], self.max_bins) for i in self.encoded]
        for feature, own in enumerate(edges, len(binning.candidates)):
            _write_edges(wider, feature, own)
        return wider

    def tally(self, values: Array, folds: Array, gradients: Array, hessians: Array) -> Array:
        """Those two as sums, for each fold and for the slots of every column and output."""
        tallies = []
        for column, output in self._tallied:
            size = len(self.counts[column])
            cells = folds * size + slots_of(values[:, column])
            derivatives = gradients[output], hessians[output]
            sums = [np.bincount(cells, each, FOLDS * size) for each in derivatives]
            tallies.append(np.reshape(sums, (2, FOLDS, size)))
        return np.concatenate(tallies, axis=2)

    def _parts(self, tally: Array) -> dict[tuple[int, int], Array]:
        ends = np.cumsum([len(self.counts[column]) for column, _ in self._tallied])
        return dict(zip(self._tallied, np.split(tally, ends[:-1], axis=2), strict=True))

    def tables(self, tally: Array) -> list[Array]:
        """Each target encoding, from the tally of all the training rows."""
        parts = self._parts(tally)
        return [
            _steps(parts[column, output], self.counts[column]) for column, output in self.targets
        ]

    def doubts(self, tally: Array, candidates: Array) -> Array:
        """That of each candidate's column if it reads categories, and otherwise 0."""
        sums = np.zeros((max(self.counts) + 1, 2))
        for (column, _), part in self._parts(tally).items():
            sums[column] += _signal(part)
        by_column = 1 - sums[:, 0] / np.where(sums[:, 1] > 0, sums[:, 1], 1)
        reads_categories = np.isin(candidates["kind"], [CATEGORY, ENCODING])
        doubts = np.zeros(len(candidates))
        doubts[reads_categories] = by_column[candidates["first"][reads_categories]]
        return doubts

    def features(self, binning: Binning) -> range:
        """Those of the target encodings."""
        return range(len(binning.candidates) - len(self.targets), len(binning.candidates))

    def write(self, tables: list[Array], binning: Binning) -> None:
        """Fill in the target encodings' values and edges."""
        binning.sums.weights[:] = with_fold(binning.sums, tables, FOLDS).weights
        for feature, (column, _), table in zip(
            self.features(binning), self.targets, tables, strict=True
        ):
            counts = np.broadcast_to(self.counts[column], table.shape)
            _write_edges(binning, feature, _edges(table, counts, self.max_bins))


def with_fold(sums: Sums, tables: list[Array], fold: int) -> Sums:
    """A binning's sums, with the target encodings that one fold's rows are trained on."""
    own = np.concatenate([table[fold] for table in tables])
    return replace(sums, weights=np.append(sums.weights[: -len(own)], own))
