"""Packs and unpacks the subsets that kernels/splits/subsets.py describes."""

import numpy as np

from fastml._core.types import Array
from fastml.kernels.splits.subsets import HEAD, LOW_CODES


def indices_in_runs(starts: Array, lengths: Array) -> Array:
    """Every index in some runs, one run after the other."""
    return np.arange(lengths.sum()) + np.repeat(starts + lengths - np.cumsum(lengths), lengths)


def check_size(subsets: Array) -> None:
    """Refuse more than a node's 32 bits can point into."""
    if len(subsets) >= 2**31:
        raise ValueError("The model's tests of categories would take over 8 GB. Make it smaller.")


def pack(owners: Array, codes: Array, n_owners: int) -> tuple[Array, Array]:
    """Each owner's codes as a subset, and where each starts. The pairs are in order."""
    is_low = codes < LOW_CODES
    counts = np.bincount(owners[~is_low], minlength=n_owners)
    starts = np.cumsum(counts + HEAD) - (counts + HEAD)
    subsets = np.empty(HEAD * n_owners + counts.sum(), np.uint32)
    check_size(subsets)
    subsets[starts] = np.bincount(owners[is_low], 2.0 ** codes[is_low], n_owners)
    subsets[starts + 1] = counts
    subsets[indices_in_runs(starts + HEAD, counts)] = codes[~is_low]
    return subsets, starts


def codes_at(subsets: Array, start: int) -> Array:
    """The codes of one subset, in order."""
    low = np.flatnonzero(int(subsets[start]) >> np.arange(LOW_CODES) & 1)
    return np.append(low, subsets[start + HEAD :][: subsets[start + 1]])
