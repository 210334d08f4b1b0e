"""Fitted trees, as the kernels of prediction read them."""

from typing import Annotated

import numpy as np
from numba import from_dtype

from ..runtime.bundle import Array, Bundle, Floats, Int32s, Int64s, UInt32s
from ..splits.records import Nodes, Sums


class Trees(Bundle):
    """The fields of the same names in fastml/_model/trees.py."""

    nodes: Nodes
    starts: Int64s
    subsets: UInt32s
    sums: Sums
    value_starts: Int64s
    outputs: Int32s
    amounts: Floats


# What most steps down a tree need of a node, in a third of the room. Its `word` is the column,
# shifted up by `offset_bits`, over how far on its children are; or 0 for a leaf. Rounding keeps
# order, so a value that rounds to either side of the rounded threshold is on that side. Any other
# case, and any node whose threshold here is NaN, is left to the full node.
# Instead of a threshold, a leaf has the number of its only `value`, or SEVERAL if it has not one.
STEP = np.dtype(
    {"names": ["threshold", "value", "word"], "formats": ["f4", "u4", "u4"], "offsets": [0, 0, 4]}
)
SEVERAL = 2**32 - 1


class Steps(Bundle):
    """A step for each node."""

    steps: Annotated[Array, from_dtype(STEP)[::1]]
    offset_bits: int
