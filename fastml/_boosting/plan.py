"""All that is settled before boosting's first tree, the same wherever the rows are."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastml._boosting.encoding import Encoding
from fastml._boosting.parameters import Parameters
from fastml._boosting.sparse import splittable
from fastml._core.scales import tame_scale
from fastml._core.settings import how_many, real_number, rows_wanted
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._data.sparse import Sparse
from fastml._model.kinds import Reads
from fastml._model.node_tests import reading
from fastml.kernels.binning.records import FEATURE_BLOCK, Binning
from fastml.kernels.boosting.losses import Loss
from fastml.kernels.boosting.records import STRIDE
from fastml.kernels.splits.records import CANDIDATE, Sums

MAX_ROWS = 2**28  # beyond which a row's hessian would keep under 6 bits, on average
_MIN_HESSIAN = 1e-3  # of a leaf, in the hessians of a usual row
_OVERWHELMING = 1e100  # an l2, in that unit, that stops all learning and overflows nothing


@dataclass(frozen=True)
class Extent:
    """How many rows there are, and the size of their numbers."""

    n_rows: int
    mean_weight: float
    equal_weights: bool
    largest_target: float
    n_nonzero: int  # of the targets

    @classmethod
    def of(cls, rows: Labelled) -> "Extent":
        """That of some rows."""
        unit = tame_scale(rows.weights)
        mean_weight = max(float((rows.weights / unit).mean()) * unit, 5e-324)
        equal_weights = bool(rows.weights.min() == rows.weights.max())
        largest = float(np.abs(rows.targets).max())
        return cls(
            len(rows), mean_weight, equal_weights, largest, int(np.count_nonzero(rows.targets))
        )

    @property
    def nonzero_share(self) -> float:
        """Of the targets."""
        return self.n_nonzero / self.n_rows

    def __add__(self, other: "Extent") -> "Extent":
        n_rows = self.n_rows + other.n_rows
        difference = other.mean_weight - self.mean_weight
        return Extent(
            n_rows,
            self.mean_weight + difference * (other.n_rows / n_rows),
            self.equal_weights and other.equal_weights and difference == 0,
            max(self.largest_target, other.largest_target),
            self.n_nonzero + other.n_nonzero,
        )


@dataclass(frozen=True)
class Penalty:
    """What holds back a leaf whose hessian is small."""

    l2: float
    min_hessian: float
    min_gain: float = 0.0  # of a split


@dataclass(frozen=True)
class Plan:
    """The rows' targets and scores are in `target_unit`, and their weights in `weight_unit`."""

    binning: Binning
    parameters: Parameters
    extent: Extent
    target_unit: float
    weight_unit: float
    max_leaves: int
    min_leaf: int
    encoding: Encoding
    n_features: int  # that each tree draws
    is_sparse: bool

    @cached_property
    def loss(self) -> Loss:
        """What is minimised."""
        return self.parameters.loss.in_unit(self.target_unit)

    @property
    def n_blocks(self) -> int:
        """The number of blocks of features."""
        return -(-len(self.binning.candidates) // FEATURE_BLOCK)

    @cached_property
    def starts(self) -> Array:
        """Where each feature's sums start in a node's histograms, and where they all end."""
        if self.is_sparse:
            return np.append(0, np.cumsum((2 * self.binning.n_bins + 2 + 7) & -8))
        return np.arange(self.n_blocks * FEATURE_BLOCK + 1) * STRIDE

    @property
    def whole_weight(self) -> float:
        """The small weight in whose multiples the nodes' weights are summed, and so exactly."""
        total = self.extent.mean_weight / self.weight_unit * self.extent.n_rows
        return math.ldexp(1.0, math.frexp(total)[1] - 61)

    def penalty(self, hessian_unit: float) -> Penalty:
        """Given the loss's `hessian_unit`."""
        parameters = self.parameters
        row_hessian = self.extent.mean_weight / self.weight_unit * hessian_unit
        if isinstance(parameters.l2, str) and parameters.l2 == "auto":
            # Hessians shrink as classes multiply, and a whole weight would hold their fit back.
            l2 = (
                parameters.l2_factor
                * row_hessian
                * math.sqrt(2 / max(parameters.loss.n_classes, 2))
            )
        else:
            l2 = real_number("l2", parameters.l2, 0) / self.weight_unit
        return Penalty(min(l2, _OVERWHELMING * row_hessian), _MIN_HESSIAN * row_hessian)


def _check_memory(
    max_memory: float, candidates: Array, n_rows: int, n_histograms: int, n_leaves: int
) -> None:
    n_derived = np.count_nonzero(~reading(candidates, Reads.COLUMN))
    gigabytes = (n_derived * n_rows + len(candidates) * n_histograms * STRIDE * 8) / 1e9
    if gigabytes > max_memory:
        raise ValueError(
            f"{n_derived:,} pairs and windows, and the histograms of {n_leaves:,} leaves, need "
            f"{gigabytes:,.1f} GB, but max_memory is {max_memory:g}. Raise it, lower "
            "max_leaf_nodes, or keep fewer pairs with fastml.groups.neighbours."
        )


def make_plan(
    parameters: Parameters,
    candidates: Array,
    sums: Sums,
    extent: Extent,
    find_bins: Callable[[Array, Sums, int], Binning],
    encoding: Encoding,
    sparse: Sparse | None = None,
) -> Plan:
    """Fit the parameters to some rows, and then find the bins. `sparse` is the table, if it is
    so."""
    if extent.n_rows > MAX_ROWS:
        raise ValueError(f"X has {extent.n_rows:,} rows, and boosting's limit is {MAX_ROWS:,}.")
    candidates = parameters.permitted(candidates[~encoding.replaces(candidates)], sums)
    if not len(candidates) and not encoding.counts:  # X is only the exposure
        candidates = np.zeros(1, CANDIDATE)
        parameters = replace(parameters, max_depth=0)
    min_leaf = rows_wanted("min_samples_leaf", parameters.min_samples_leaf, 1, extent.n_rows)
    leaves = min(parameters.max_leaves, 2**parameters.max_depth, max(extent.n_rows // min_leaf, 1))
    if sparse is not None:
        candidates = splittable(sparse, candidates, min_leaf)
    n_histograms = leaves + 2 if sparse is None else 1 + leaves // 16  # sparse ones are packed
    _check_memory(parameters.max_memory, candidates, extent.n_rows, n_histograms, leaves)
    binning = encoding.added_to(find_bins(candidates, sums, parameters.max_bins))
    return Plan(
        parameters=parameters,
        extent=extent,
        target_unit=parameters.target_unit(extent.largest_target),
        weight_unit=tame_scale(extent.mean_weight),
        max_leaves=leaves,
        min_leaf=min_leaf,
        encoding=encoding,
        n_features=how_many("max_features", parameters.max_features, len(binning.candidates)),
        is_sparse=sparse is not None,
        binning=binning,
    )
