"""Random numbers that depend on a counter alone, and so never on threads."""

import numpy as np

from .jit import inline
from .scalars import int64


@inline
def random_below(state: int, bound: int) -> int:
    """SplitMix64's output for a counter, scaled to a bound under 2**32."""
    bits = np.uint64(state) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return int64(bits >> np.uint64(32)) * bound >> 32
