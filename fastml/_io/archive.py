"""The container of a model file: a ZIP of one JSON document and some raw arrays."""

import json
import math
import os
import zipfile
from typing import Any

import numpy as np

from fastml._core.atomic import FilePath, replacing
from fastml._core.phrases import ARGUMENT
from fastml._core.types import Array
from fastml._trees.trees import Values
from fastml.kernels.splits.records import NODE, Sums

VERSION = 4
SUM_PARTS = "starts", "columns", "weights", "divisors", "spans"
_DOCUMENT = "model.json"
_MAX_DOCUMENT = 2**26

# The arrays that are not float64, in any version.
_DTYPES: dict[str, Any] = {"nodes": NODE, "subsets": "u1", "subset_words": "<u4", "outputs": "<i4"}
_DTYPES |= dict.fromkeys(["starts", "sizes", "value_starts", "sum_starts", "sum_columns"], "<i8")
_DTYPES |= dict.fromkeys(["term_columns", "term_codes", "absent_columns", "absent_codes"], "<i8")
_DTYPES |= dict.fromkeys(["signals", "lags", "other_signals", "other_lags", "margins"], "<i8")
_DTYPES |= dict.fromkeys(["term_pairs", "window_starts", "window_columns"], "<i8")
_DTYPES |= dict.fromkeys(["code_bins", "cell_rows"], "<i8")


class RefusedError(ValueError):
    """A file that may be sound, but that this call will not open."""


def tree_parts(subsets: Array, values: Values, sums: Sums) -> dict[str, Array]:
    """The arrays of what the trees' nodes point at, by their names in a file."""
    arrays = {"subset_words": subsets, "value_starts": values.starts}
    arrays |= {"outputs": values.outputs, "amounts": values.amounts}
    return arrays | {f"sum_{name}": getattr(sums, name) for name in SUM_PARTS}


def _dtype(name: str) -> np.dtype[Any]:
    return np.dtype(_DTYPES.get(name.rpartition("/")[2], "<f8"))


def write(path: FilePath, document: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Write the file atomically. The same model always gives the same bytes."""
    shapes = {name: array.shape for name, array in arrays.items()}
    text = json.dumps({"format": "fastml", "version": VERSION, **document, "arrays": shapes})
    if len(text) > _MAX_DOCUMENT:
        raise ValueError(
            f"The model's names, categories and settings take over {_MAX_DOCUMENT:,} bytes."
        )
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text, zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            data = np.ascontiguousarray(array, _dtype(name)).tobytes()
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)


def _unpack(archive: zipfile.ZipFile, name: str, most: int) -> bytes:
    member = archive.getinfo(name)
    is_known = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if member.file_size > most or not is_known:
        raise ValueError(f"{name} is too large, or packed in an unknown way")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)  # unpacks no more than that, and checks the CRC


def read(file: Any, max_bytes: int) -> tuple[dict[str, Any], dict[str, Array]]:
    """The document and the arrays of an open file. A damaged one may raise any exception."""
    name = os.fspath(file.name)
    with zipfile.ZipFile(file) as archive:
        if (size := sum(member.file_size for member in archive.infolist())) > max_bytes:
            raise RefusedError(
                f"{name} would unpack to {size:,} bytes, and the limit is {max_bytes:,}. "
                f"If you trust it, raise {ARGUMENT.max_bytes}=."
            )
        document = json.loads(_unpack(archive, _DOCUMENT, _MAX_DOCUMENT))
        if document["format"] != "fastml":
            raise ValueError("it is of another format")
        if document["version"] not in range(1, VERSION + 1):
            raise RefusedError(
                f"{name} has format version {document['version']!r}, and this fastml reads up to "
                f"{VERSION}. Upgrade fastml."
            )
        arrays = {}
        for member, shape in document["arrays"].items():
            if len(shape) > 2 or not all(type(side) is int and side >= 0 for side in shape):
                raise ValueError(f"{member} has no valid shape")
            data = _unpack(archive, member, math.prod(shape) * _dtype(member).itemsize)
            words = np.frombuffer(data, np.uint8).copy()
            arrays[member] = words.view(_dtype(member)).reshape(shape)
        return document, arrays
