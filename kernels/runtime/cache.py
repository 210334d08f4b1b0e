"""Keeps compiled kernels on disk, each signature in a file of its own.

Numba's cache shares an index between signatures, which two processes can cross; it raises on a
damaged file or a full disk; and it will not read a folder that it cannot write.
"""

import hashlib
import os
import pickle
import secrets
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.misc.appdirs import AppDirs

_VERSIONS = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
_CHECKSUM = hashlib.sha256().digest_size

unsaved: list[str] = []  # the kernels that this process compiled, and no folder took


def folders() -> list[Path]:
    """Where kernels are looked for. They are saved in the first that takes them."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "fastml")]
    users = AppDirs(appname="numba", appauthor=False).user_cache_dir
    return [Path(__file__).parents[1] / "__pycache__", Path(users, "fastml")]


def _write(path: Path, data: bytes) -> bool:
    partial = path.with_suffix(f".{secrets.token_hex(6)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(hashlib.sha256(data).digest() + data)
        os.replace(partial, path)
    except OSError:
        with suppress(OSError):
            partial.unlink()
        return False
    return True


def _read(path: Path) -> bytes | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    data = content[_CHECKSUM:]
    return data if hashlib.sha256(data).digest() == content[:_CHECKSUM] else None


@cache
def _say_compiling() -> None:
    message = "compiling kernels, which takes some seconds. `fastml compile` does it ahead of time."
    print(f"fastml: {message}", file=sys.stderr, flush=True)


class KernelCache(NullCache):
    """The files of one kernel. `stamp` stands for its source, and that of all it may call."""

    def __init__(self, name: str, stamp: str, announce: bool) -> None:
        self._announce = announce
        self._name = name
        self._stamp = stamp

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        key = repr((self._stamp, _VERSIONS, codegen.magic_tuple(), list(map(str, signature))))
        digest = hashlib.sha256(key.encode()).hexdigest()[:24]
        return [folder / f"{self._name}-{digest}.nbc" for folder in folders()]

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled kernel, or None if no folder holds it whole."""
        context.refresh()
        for path in self._paths(signature, context.codegen()):
            if data := _read(path):
                return CompileResult._rebuild(context, *pickle.loads(data))
        if self._announce and sys.stderr and sys.stderr.isatty():
            _say_compiling()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        """Save a compiled kernel, if any folder has room."""
        if result.library.has_dynamic_globals:
            return
        data = serialize.dumps(result._reduce())
        for path in self._paths(signature, result.codegen):
            if _write(path, data):
                return
        unsaved.append(self._name)
