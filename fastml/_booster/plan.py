"""All that is settled before boosting's first tree, the same wherever the rows are."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastml._booster.encoding import Encoding
from fastml._booster.parameters import Parameters
from fastml._core.scales import tame_scale
from fastml._core.settings import how_many, real_number
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._model.line import Line
from fastml._model.losses import Loss
from fastml._trees.kinds import Reads
from fastml._trees.node_tests import reading
from fastml.kernels.binning.records import BINS, FEATURE_BLOCK, Binning
from fastml.kernels.boosting.records import STRIDE

MAX_ROWS = 2**28  # beyond which a row's hessian would keep under 6 bits, on average
# Rows x blocks of features, counting up to four. A narrow table gains less from a small sample, and
# its trees cut each column more finely.
_SMALLEST_SAMPLE = 100_000
_SPARE = 4 / 3  # the leaves that grow on a sample, over those that are kept
_SAMPLED_LEAVES = 20  # a sample has at least so many times the rows that a tree's leaves need
_MIN_HESSIAN = 1e-3  # of a leaf, in the hessians of a usual row
_OVERWHELMING = 1e100  # an l2, in that unit, that stops all learning and overflows nothing


@dataclass(frozen=True)
class RowSummary:
    """How many rows there are, and the size of their numbers."""

    n_rows: int
    mean_weight: float
    equal_weights: bool
    largest_target: float

    @classmethod
    def of(cls, rows: Labelled) -> "RowSummary":
        """That of some rows."""
        unit = tame_scale(rows.weights)
        mean_weight = max(float((rows.weights / unit).mean()) * unit, 5e-324)
        equal_weights = bool(rows.weights.min() == rows.weights.max())
        largest = float(np.abs(rows.targets).max())
        return cls(len(rows), mean_weight, equal_weights, largest)

    def __add__(self, other: "RowSummary") -> "RowSummary":
        n_rows = self.n_rows + other.n_rows
        difference = other.mean_weight - self.mean_weight
        return RowSummary(
            n_rows,
            self.mean_weight + difference * (other.n_rows / n_rows),
            self.equal_weights and other.equal_weights and difference == 0,
            max(self.largest_target, other.largest_target),
        )


@dataclass(frozen=True)
class Penalty:
    """What holds back a leaf whose hessian is small."""

    l2: float
    min_hessian: float


@dataclass(frozen=True)
class BoostingPlan:
    """The rows' targets and scores are in `target_unit`, and their weights in `weight_unit`."""

    binning: Binning
    parameters: Parameters
    summary: RowSummary
    encoding: Encoding
    is_sparse: bool
    blank_codes: Array  # as in the schema
    n_tests: int  # that were offered
    tame_share: float  # of the target's variance, which is all that counts as noise
    relatedness: Array  # of each feature, as in `Tree`
    line: Line | None = None

    @cached_property
    def target_unit(self) -> float:
        """A power of two that keeps the targets' squares within a float's range."""
        return self.parameters.target_unit(self.summary.largest_target)

    @cached_property
    def weight_unit(self) -> float:
        """Likewise for the weights."""
        return tame_scale(self.summary.mean_weight)

    @cached_property
    def max_leaves(self) -> int:
        """Of a tree."""
        return self.parameters.most_leaves(self.summary.n_rows)

    @cached_property
    def n_features(self) -> int:
        """How many each tree draws."""
        return how_many("max_features", self.parameters.max_features, len(self.binning.candidates))

    @cached_property
    def loss(self) -> Loss:
        """What is minimised."""
        return self.parameters.loss.in_unit(self.target_unit)

    @cached_property
    def chance_gain(self) -> float:
        """About what the best of a node's cuts gains by chance, in dispersions. On a tiny table
        that would refuse every split, so one that explains a fifth of the variance is enough."""
        return min(6 + 2 * math.log(max(self.n_tests, 1)), self.summary.n_rows / 5)

    @property
    def usable_relatedness(self) -> Array:
        """However few the groups are, a split that explains half of the variance is enough."""
        return np.minimum(self.relatedness, max(self.summary.n_rows / 2 / self.chance_gain, 1))

    @property
    def n_blocks(self) -> int:
        """The number of blocks of features."""
        return -(-len(self.binning.candidates) // FEATURE_BLOCK)

    @cached_property
    def packed_starts(self) -> Array:
        """Where each feature's sums start in a node's histograms, and where they all end."""
        n_bins = self.binning.n_bins.copy()
        n_bins[self.encoding.features(self.binning)] = BINS - 1  # which are yet to be found
        return np.append(0, np.cumsum((2 * n_bins + 2 + 7) & -8))

    @cached_property
    def starts(self) -> Array:
        """Likewise in a part of them, which dense rows fill at fixed distances."""
        if self.is_sparse:
            return self.packed_starts
        return np.arange(self.n_blocks * FEATURE_BLOCK + 1) * STRIDE

    @cached_property
    def least_rate(self) -> float:
        """The smallest sample, as a share of the rows in the bag."""
        n_rows = self.summary.n_rows
        filling = _SAMPLED_LEAVES * self.parameters.min_leaf(n_rows) * self.max_leaves
        smallest = _SMALLEST_SAMPLE / min(self.n_blocks, 4)
        return max(smallest, filling) / (n_rows * self.parameters.subsample)

    @cached_property
    def samples(self) -> bool:
        """Whether the trees take their shape from samples, which must be able to halve the work."""
        return self.parameters.samples and not self.is_sparse and self.least_rate < 0.5

    @cached_property
    def most_grown(self) -> int:
        """A tree grows spare leaves on a sample, and keeps those that gain most on all the rows."""
        return math.ceil(_SPARE * self.max_leaves) if self.samples else self.max_leaves

    @property
    def whole_weight(self) -> float:
        """The small weight in whose multiples the nodes' weights are summed, and so exactly."""
        total = self.summary.mean_weight / self.weight_unit * self.summary.n_rows
        return math.ldexp(1.0, math.frexp(total)[1] - 61)

    def penalty(self, hessian_unit: float) -> Penalty:
        """Given the loss's `hessian_unit`."""
        parameters = self.parameters
        row_hessian = self.summary.mean_weight / self.weight_unit * hessian_unit
        if isinstance(parameters.l2, str) and parameters.l2 == "auto":
            # Hessians shrink as classes multiply, and a whole weight would hold their fit back.
            shrinkage = math.sqrt(2 / max(parameters.loss.n_classes, 2))
            l2 = parameters.l2_factor * row_hessian * shrinkage
        else:
            l2 = real_number("l2", parameters.l2, 0) / self.weight_unit
        return Penalty(min(l2, _OVERWHELMING * row_hessian), _MIN_HESSIAN * row_hessian)


def check_size(candidates: Array, parameters: Parameters, n_rows: int, is_sparse: bool) -> None:
    """Refuse a fit that is past a limit, before its bins take any time or memory."""
    if n_rows > MAX_ROWS:
        raise ValueError(f"X has {n_rows:,} rows, and boosting's limit is {MAX_ROWS:,}.")
    n_leaves = parameters.most_leaves(n_rows)
    n_histograms = 1 + n_leaves // 16 if is_sparse else n_leaves + 2  # sparse ones are packed
    n_derived = np.count_nonzero(~reading(candidates, Reads.COLUMN))
    gigabytes = (n_derived * n_rows + len(candidates) * n_histograms * STRIDE * 8) / 1e9
    if gigabytes > parameters.max_memory:
        raise ValueError(
            f"{n_derived:,} pairs and windows, and the histograms of {n_leaves:,} leaves, need "
            f"{gigabytes:,.1f} GB, but max_memory is {parameters.max_memory:g}. Raise it, lower "
            "max_leaf_nodes, or keep fewer pairs with fastml.groups.neighbours."
        )
