"""Writes and reads what a model file says of a model. docs/file-format.md describes the format."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from fastml._core.atomic import FilePath
from fastml._core.types import Array
from fastml._data.offset import Offset
from fastml._data.schema import Schema
from fastml._data.target import Target
from fastml._data.target_columns import label_array
from fastml._io import archive
from fastml._io.archive import SUM_PARTS, tree_parts
from fastml._io.checks import check_found, check_trees, require
from fastml._io.columns import read_schema, schema_arrays, schema_entries
from fastml._trees.trees import Trees, Values
from fastml.kernels.splits.records import CANDIDATE, THRESHOLD, Sums

MAX_BYTES = 2**31
_LABEL_TYPES = {"bool", "str", "bytes", "float16", "float32", "float64"}
_LABEL_TYPES |= {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}

Contents = tuple[dict[str, Any], dict[str, Array]]  # a document and its arrays

_Number = TypeVar("_Number", bool, int, float)
_Model = TypeVar("_Model")


@dataclass
class Saved:
    """A model as plain data. Each class of model adds and reads its own `numbers` and `vectors`."""

    model: str  # the name of its class
    settings: dict[str, Any]
    schema: Schema
    target: Target
    target_name: str | None  # of one column, if the command line fitted the model
    trees: Trees | None = None
    more_trees: dict[str, Trees] = field(default_factory=dict)  # of one output, by their folder
    found: Array = field(default_factory=lambda: np.empty(0, CANDIDATE))  # candidates
    numbers: dict[str, Any] = field(default_factory=dict)
    vectors: dict[str, Array] = field(default_factory=dict)

    def number(self, name: str, kind: type[_Number]) -> _Number:
        """One that must be there, and be finite."""
        value = self.numbers[name]
        require(type(value) is kind and abs(value) < np.inf, "numbers")
        return value

    def vector(self, name: str, length: int) -> Array:
        """One that must be there, and be finite."""
        vector = self.vectors[name]
        require(len(vector) == length and np.isfinite(vector).all(), f"{name} values")
        return vector

    def quantities(self, name: str) -> Array:
        """A list of some columns of numbers or dates, in order."""
        columns = self.numbers[name]
        require(columns and all(type(column) is int for column in columns), "columns")
        require(columns == sorted(columns), "columns")
        require(set(columns) <= set(self.schema.quantities.tolist()), "columns")
        return np.array(columns)

    def offset(self) -> Offset:
        """That of a model with a loss."""
        return Offset.read(self.numbers["offset"], self.numbers["exposure"], self.schema)

    def trees_for(self, n_outputs: int) -> Trees:
        """The trees, which must be there."""
        if self.trees is None or self.trees.n_outputs != n_outputs:
            raise ValueError("its trees are missing, or have the wrong outputs")
        return self.trees


def _plain(value: Any) -> Any:
    """A setting as JSON can hold it."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # the seed that was drawn from it is saved
    if value is None or isinstance(value, str | int | float):
        return value
    if callable(value):
        return "<function>"  # a file holds no code
    if isinstance(value, Mapping):
        return {"items": _plain(value.items())}
    return [_plain(item) for item in value] if isinstance(value, Iterable) else float(value)


def _setting(value: Any) -> Any:
    """The inverse of `_plain`."""
    if isinstance(value, dict):
        return {key: _setting(item) for key, item in value["items"]}
    return list(map(_setting, value)) if isinstance(value, list) else value


def _class_entries(classes: Array) -> dict[str, Any]:
    labels = classes.tolist()
    if isinstance(labels[0], bytes):
        return {"classes": [label.decode("latin-1") for label in labels], "label_type": "bytes"}
    label_type = "str" if isinstance(labels[0], str) else classes.dtype.name
    require(label_type in _LABEL_TYPES, f"labels of type {label_type}")
    return {"classes": labels, "label_type": label_type}


def _tree_arrays(trees: Trees) -> dict[str, Array]:
    plain = "nodes", "starts", "sizes", "weights", "costs"
    parts = tree_parts(trees.subsets, trees.values, trees.sums)
    return {name: getattr(trees, name) for name in plain} | parts


def _contents(saved: Saved) -> Contents:
    document = {
        "model": saved.model,
        "settings": {name: _plain(value) for name, value in saved.settings.items()},
        **schema_entries(saved.schema),
        "target": saved.target_name,
        "numbers": saved.numbers,
    }
    labels = list(map(_class_entries, saved.target.labels))
    if saved.target.is_several:
        document |= {"target_columns": list(saved.target.names), "target_classes": labels}
    elif labels:
        document |= labels[0]
    arrays = saved.vectors | schema_arrays(saved.schema)
    if saved.trees is not None:
        document["found"] = saved.found[["kind", "first", "second"]].tolist()
        document["n_outputs"] = saved.trees.n_outputs
        arrays |= _tree_arrays(saved.trees)
    for folder, trees in saved.more_trees.items():
        arrays |= {f"{folder}/{name}": array for name, array in _tree_arrays(trees).items()}
    return document, arrays


def _classes(labels: list[Any], label_type: str) -> Array:
    require(label_type in _LABEL_TYPES and type(labels) is list and len(labels) > 0, "classes")
    require(all(isinstance(label, str | int | float) for label in labels), "classes")
    if label_type == "bytes":
        classes = label_array([label.encode("latin-1") for label in labels])
    elif label_type == "str":
        classes = label_array(list(map(str, labels)))
    else:
        classes = np.array(labels, label_type)
    require(classes[:-1] < classes[1:], "classes")
    return classes


def _read_target(document: dict[str, Any]) -> Target:
    names = document.get("target_columns", [])
    entries = document.get("target_classes", [document] if "classes" in document else [])
    require(type(names) is list and all(type(name) is str for name in names), "names")
    require(len(set(names)) == len(names) != 1 and len(entries) in (0, len(names) or 1), "names")
    labels = (_classes(entry["classes"], entry["label_type"]) for entry in entries)
    return Target(tuple(names), tuple(labels))


def _take_trees(
    arrays: dict[str, Array], n_outputs: int, schema: Schema, folder: str = ""
) -> Trees:
    """The trees, whose arrays are taken out of `arrays`."""

    def take(name: str) -> Array:
        require(name == "nodes" or np.isfinite(arrays[folder + name]), name)
        return arrays.pop(folder + name)

    require(type(n_outputs) is int, "outputs")
    trees = Trees(
        nodes=take("nodes"),
        starts=take("starts"),
        values=Values(take("value_starts"), take("outputs"), take("amounts"), n_outputs),
        sizes=take("sizes"),
        weights=take("weights"),
        costs=take("costs"),
        subsets=take("subset_words"),
        sums=Sums(*(take(f"sum_{name}") for name in SUM_PARTS)),
    )
    check_trees(trees, schema)
    return trees


def _parse(document: dict[str, Any], arrays: dict[str, Array], max_bytes: int) -> Saved:
    require([array.ndim == 1 for array in arrays.values()], "shapes")
    require(isinstance(document["target"], str | None), "names")
    settings = {name: _setting(value) for name, value in document["settings"].items()}
    arrays = dict(arrays)
    schema = read_schema(document, arrays, max_bytes)
    saved = Saved(document["model"], settings, schema, _read_target(document), document["target"])
    saved.numbers = dict(document["numbers"])
    saved.vectors = dict(arrays)
    for folder in (name.removesuffix("/nodes") for name in arrays if name.endswith("/nodes")):
        saved.more_trees[folder] = _take_trees(saved.vectors, 1, schema, f"{folder}/")
    if "nodes" in arrays:
        saved.trees = _take_trees(saved.vectors, document["n_outputs"], saved.schema)
        saved.found = np.array([(*test, THRESHOLD) for test in document["found"]], CANDIDATE)
        check_found(saved.found, saved.trees.sums, saved.schema)
    return saved


def write(path: FilePath, saved: Saved, build: Callable[[Saved], Any]) -> None:
    """Write a file, unless reading it with `build` would fail: it might replace a good one."""
    try:
        document, arrays = _contents(saved)
        build(_parse(json.loads(json.dumps(document)), arrays, MAX_BYTES))
    except (TypeError, ValueError) as error:
        raise ValueError(f"This model cannot be saved: {error}.") from error
    archive.write(path, document, arrays)


def read(
    path: FilePath,
    max_bytes: int,
    migrate: Callable[..., Contents],
    build: Callable[[Saved], _Model],
) -> _Model:
    """The model that `build` makes of a file. Any fault in either is one kind of error."""
    with open(path, "rb") as file:
        try:
            return build(_parse(*migrate(*archive.read(file, max_bytes)), max_bytes))
        except (archive.RefusedError, MemoryError):
            raise
        except Exception as error:  # zipfile, zlib and json have a dozen kinds between them
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise ValueError(
                f"{os.fspath(path)} is not a whole fastml model file: {cause}."
            ) from error
