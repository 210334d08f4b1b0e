"""Setuptools' build backend, which also compiles the kernels if FASTML_PREBUILD=1.

It imports nothing from fastml, whose dependencies a plain build does not have.
"""

import base64
import hashlib
import os
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path
from typing import Any

from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403 (the hooks that need no change)

_NEEDED = "numba", "numpy", "scipy"  # by the kernels
_FOLDER = "fastml/kernels/prebuilt"


def _prebuilds() -> bool:
    value = os.environ.get("FASTML_PREBUILD", "")
    if value not in ("", "0", "1"):
        raise ValueError(f"FASTML_PREBUILD must be 0 or 1, not {value!r}.")
    return value == "1"


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    """What the build's own environment needs."""
    requirements = build_meta.get_requires_for_build_wheel(config_settings)
    if _prebuilds():
        project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
        requirements += [each for each in project["dependencies"] if each.startswith(_NEEDED)]
    return requirements


def _compile(package: Path, cache: Path) -> None:
    """The kernels of an unpacked wheel, for every level."""
    paths = filter(None, [str(package), os.environ.get("PYTHONPATH")])
    settings = {"PYTHONPATH": os.pathsep.join(paths), "NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-P", "-m", "fastml.kernels.everything"]
    subprocess.run(command, env=os.environ | settings, check=True)


def _record_line(name: str, data: bytes) -> bytes:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n".encode()


def add_files(wheel: Path, files: dict[str, bytes]) -> None:
    """Write the wheel again, with more files in it and in its record."""
    with zipfile.ZipFile(wheel) as old:
        members = [(info, old.read(info)) for info in old.infolist()]
    lines = b"".join(_record_line(name, data) for name, data in files.items())
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as new:
        for name, data in files.items():
            info = zipfile.ZipInfo(name)
            info.external_attr = 0o100644 << 16  # a plain file that anyone may read
            new.writestr(info, data, zipfile.ZIP_DEFLATED)
        for info, data in members:
            new.writestr(info, lines + data if info.filename.endswith("-info/RECORD") else data)


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    """The compiled code goes only into the wheel, so that no later build can pick it up."""
    name = build_meta.build_wheel(wheel_directory, config_settings, metadata_directory)
    if _prebuilds():
        wheel = Path(wheel_directory, name)
        with tempfile.TemporaryDirectory() as folder:
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(Path(folder, "package"))
            _compile(Path(folder, "package"), Path(folder, "cache"))
            paths = sorted(Path(folder, "cache").rglob("*.nbc"))
            add_files(wheel, {f"{_FOLDER}/{path.name}": path.read_bytes() for path in paths})
    return name
