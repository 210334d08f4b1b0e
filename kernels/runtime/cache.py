"""Keeps compiled code on disk, each signature in a file of its own.

Numba's cache shares an index between signatures, which two processes can cross; it raises on a
damaged file or a full disk; and it will not read a folder that it cannot write.
"""

import hashlib
import os
import platform
import secrets
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import llvmlite
import numba
from numba.misc.appdirs import AppDirs

from .levels import LEVEL, VECTOR

_KERNELS = Path(__file__).parents[1]
PREBUILT = _KERNELS / "prebuilt"  # which a wheel may bring
_CHECKSUM = hashlib.sha256().digest_size
_NUMBA_OPTIONS = "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "OPT"


def _stamp() -> str:
    """All that compiled code depends on. It holds that of all it calls, so any edit counts."""
    sources = b"".join(path.read_bytes() for path in sorted(_KERNELS.rglob("[!.]*.py")))
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    system = sys.platform, getattr(sys, "abiflags", ""), platform.machine(), LEVEL, VECTOR
    options = [getattr(numba.config, name) or 0 for name in _NUMBA_OPTIONS]
    options.append(bool(os.environ.get("FASTML_PLAIN_NJIT")))
    return hashlib.sha256(sources + repr((versions, system, options)).encode()).hexdigest()


_STAMP = _stamp()  # of the source that this process imports


def file_name(function: str, signature: str) -> str:
    """That of a function's code, for this source, these versions and this level."""
    return f"{function}-{hashlib.sha256((_STAMP + signature).encode()).hexdigest()[:24]}.nbc"


def folders() -> list[Path]:
    """Where code is looked for, after `PREBUILT`. It is saved in the first that takes it."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "fastml")]
    users = AppDirs(appname="numba", appauthor=False).user_cache_dir
    return [_KERNELS / "__pycache__", Path(users, "fastml")]


def read(name: str) -> bytes | None:
    """A file's contents, or None if no folder holds it whole."""
    for folder in PREBUILT, *folders():
        with suppress(OSError):
            content = (folder / name).read_bytes()
            if hashlib.sha256(content[_CHECKSUM:]).digest() == content[:_CHECKSUM]:
                return content[_CHECKSUM:]
    return None


def is_writable() -> bool:
    """Whether a file can be made in any of the folders."""
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return True
    return False


def write(name: str, data: bytes) -> None:
    """Save a file, if any folder has room, and if the source is still what was imported."""
    if _stamp() != _STAMP:
        return
    for folder in folders():
        partial = folder / f"{name}.{secrets.token_hex(6)}.partial"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(hashlib.sha256(data).digest() + data)
            os.replace(partial, folder / name)
        except OSError:
            with suppress(OSError):
                partial.unlink()
        else:
            return
