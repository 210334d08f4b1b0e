"""Fitted trees, as the kernels of prediction read them."""

from ..runtime.bundle import Bundle, Bytes, Floats, Int32s, Int64s
from ..splits.records import Nodes, Sums


class Trees(Bundle):
    """The fields of the same names in fastml/_trees/fitted.py."""

    nodes: Nodes
    starts: Int64s
    subsets: Bytes
    sums: Sums
    value_starts: Int64s
    outputs: Int32s
    amounts: Floats
