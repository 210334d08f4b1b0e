"""Levels of the instruction set. Kernels are compiled for a level, and not for one processor."""

import os
import platform
from dataclasses import dataclass

import numba
from llvmlite import binding


@dataclass(frozen=True)
class Level:
    """A processor and further features, as LLVM names them, and all that its code may use."""

    name: str
    cpu: str
    needs: tuple[str, ...] = ()
    features: str = ""

    def runs_on(self, features: dict[str, bool]) -> bool:
        """Whether a processor with those features can run this level's code."""
        return all(features.get(feature) for feature in self.needs)


_V2 = "cx16", "popcnt", "sahf", "sse3", "ssse3", "sse4.1", "sse4.2"
_V3 = *_V2, "avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"
_V4 = *_V3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"
_BITS = "avx512vbmi", "avx512vbmi2", "avx512vpopcntdq", "avx512bitalg"  # from Ice Lake and Zen 4
# These processors keep their speed with 512-bit vectors, so plain loops may use those too.
_WIDE_BITS = ",".join([*(f"+{each}" for each in _BITS), "-prefer-256-bit"])

# From the lowest up.
X86_LEVELS = (
    Level("x86-64", "x86-64"),
    Level("x86-64-v3", "x86-64-v3", _V3),
    Level("x86-64-v4", "x86-64-v4", _V4),
    Level("x86-64-v4-vbmi2", "x86-64-v4", _V4 + _BITS, _WIDE_BITS),
)
_MACHINE = platform.machine().lower()
LEVELS = X86_LEVELS if _MACHINE in ("x86_64", "amd64") else (Level(_MACHINE, "generic"),)


def host_features() -> dict[str, bool]:
    """Those of this processor that the operating system supports and Numba's settings allow."""
    try:
        features = dict(binding.get_host_cpu_features())
    except RuntimeError:  # LLVM cannot ask on this platform
        return {}
    return features if numba.config.ENABLE_AVX else features | {"avx": False}


def _choose() -> Level:
    if name := os.environ.get("FASTML_LEVEL"):
        named = {level.name: level for level in LEVELS}
        if name not in named:
            raise ValueError(f"FASTML_LEVEL must be one of {', '.join(named)}, not {name!r}.")
        return named[name]
    if numba.config.CPU_NAME == "generic":  # which is how Numba's users ask for portable code
        return LEVELS[0]
    features = host_features()
    return [level for level in LEVELS if level.runs_on(features)][-1]


LEVEL = _choose()

# The float64s to a register. FASTML_VECTOR lets tests run the other processors' code.
_NATIVE = 8 if "avx512f" in LEVEL.needs else 4
VECTOR = {"4": 4, "8": 8}.get(os.environ.get("FASTML_VECTOR", ""), _NATIVE)
