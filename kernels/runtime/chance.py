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


@inline
def random_share(counter: int, seed: int) -> float:
    """A number from 0 to under 1, by MurmurHash3's last step. Its 32 bits suit a vector loop."""
    bits = np.uint32(np.uint32(counter) * np.uint32(0x9E3779B1) + np.uint32(seed))
    bits = np.uint32(np.uint32(bits ^ bits >> np.uint32(16)) * np.uint32(0x85EBCA6B))
    bits = np.uint32(np.uint32(bits ^ bits >> np.uint32(13)) * np.uint32(0xC2B2AE35))
    return float(np.int32(bits)) * 2.0**-32 + 0.5
