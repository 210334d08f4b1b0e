"""Saves and loads fitted models. docs/file-format.md describes the format."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

import fastml
from fastml._columns import label_array
from fastml._inputs import MAX_CATEGORIES, Schema
from fastml._io import archive
from fastml._io.atomic import FilePath
from fastml._io.checks import check_leaves, check_trees, require
from fastml._model import Classifier, Model
from fastml.ensemble._base import Ensemble
from fastml.ensemble._stack import Stack
from fastml.kernels.records import Array, Windows
from fastml.kernels.traverse import Trees
from fastml.tree._base import BaseTree
from fastml.tree._nodes import Nodes

MAX_BYTES = 2**31
_KINDS = [
    "LinearRegressor",
    *(
        kind + task
        for kind in ("Tree", "Forest", "Boosting")
        for task in ("Classifier", "Regressor")
    ),
]
_LABEL_TYPES = {"bool", "str", "bytes", "float16", "float32", "float64"}
_LABEL_TYPES |= {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}

# What a model holds besides its trees, where it has it: the name in the file, and the attribute.
_NUMBERS: dict[str, tuple[str, type]] = {
    "seed": ("_seed", int),
    "scale": ("_scale", float),
    "finished": ("_finished", bool),
    "pruned": ("_pruned", bool),
    "intercept": ("intercept_", float),
    "n_iter": ("n_iter_", int),
    "oob_score": ("oob_score_", float),
}
_VECTORS = {
    "coefficients": "coef_",
    "loss_curve": "loss_curve_",
    "baseline": "_baseline",
    "validation_loss": "validation_loss_",
}
_NEEDED = {
    "Linear": {"coefficients", "intercept", "n_iter"},
    "Tree": {"seed", "scale", "finished", "pruned"},
    "Forest": {"seed"},
    "Boosting": {"seed", "baseline", "n_iter", "validation_loss"},
}


def _plain(value: Any) -> Any:
    """A setting or a category as JSON can hold it."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # the seed that was drawn from it is saved
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {"items": _plain(value.items())}
    return [_plain(item) for item in value] if isinstance(value, Iterable) else float(value)


def save(model: Model, path: FilePath) -> None:
    """Write a fitted model. One of a subclass is saved as its fastml base."""
    kind = next(kind for kind in _KINDS if isinstance(model, getattr(fastml, kind)))
    schema, state = model._schema, vars(model)
    document = {
        "model": kind,
        "settings": {
            name: _plain(state[name])
            for name in getattr(fastml, kind)().get_params()
            if name in state
        },
        "n_columns": schema.n_columns,
        "names": schema.names,
        "categories": _plain(schema.categories.items()),
        "gaps": sorted(schema.gaps),
        "target": model._target_name,
        "numbers": {
            name: as_type(state[key]) for name, (key, as_type) in _NUMBERS.items() if key in state
        },
    }
    if isinstance(model, Classifier):
        classes = model.classes_
        label_type = {"U": "str", "S": "bytes"}.get(classes.dtype.kind, classes.dtype.name)
        if classes.dtype == object:  # long text
            label_type = "bytes" if isinstance(classes[0], bytes) else "str"
        require(label_type in _LABEL_TYPES, f"labels of type {label_type}")
        labels = (
            [label.decode("latin-1") for label in classes]
            if label_type == "bytes"
            else classes.tolist()
        )
        document |= {"classes": labels, "label_type": label_type}
    arrays = {name: state[key] for name, key in _VECTORS.items() if key in state}
    if isinstance(model, BaseTree):
        arrays |= {
            name: getattr(model._nodes, name)
            for name in ("values", "sizes", "weights", "costs", "subsets")
        }
    elif isinstance(model, Ensemble):
        arrays |= {
            name: getattr(model._stack.trees, name) for name in ("starts", "subsets", "mixtures")
        }
        arrays["gains"] = model._stack.gains
    if isinstance(model, BaseTree | Ensemble):
        windows = model._fitted.windows
        arrays |= {
            "nodes": model._fitted.tests,
            "window_starts": windows.starts,
            "window_columns": windows.columns,
        }
    try:  # a file that `load` would refuse must not take the place of a good one
        _build(json.loads(json.dumps(document)), arrays, MAX_BYTES)
    except (TypeError, ValueError) as error:
        raise ValueError(f"This model cannot be saved: {error}.") from error
    archive.write(path, document, arrays)


def load(path: FilePath, *, max_bytes: int = MAX_BYTES) -> Any:
    """Open a model that `save` wrote. The file is checked in full, and none of it is run.

    A file that would unpack to more than `max_bytes` is refused.
    """
    with open(path, "rb") as file:
        try:
            return _build(*archive.read(file, max_bytes), max_bytes)
        except (archive.RefusedError, MemoryError):
            raise
        except Exception as error:  # zipfile, zlib and json have a dozen kinds between them
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise ValueError(
                f"{os.fspath(path)} is not a whole fastml model file: {cause}."
            ) from error


def _schema(document: dict[str, Any], max_bytes: int) -> Schema:
    n_columns, names, categories = (
        document["n_columns"],
        document["names"],
        dict(document["categories"]),
    )
    require(type(n_columns) is int and 0 < n_columns < min(max_bytes, 2**31), "columns")
    if names is not None:
        require(type(names) is list and len(names) == n_columns, "names")
        require(all(type(name) is str for name in names), "names")
    for column in [*categories, *document["gaps"]]:
        require(type(column) is int and 0 <= column < n_columns, "columns")
    for words in categories.values():
        require(type(words) is list and len(words) <= MAX_CATEGORIES, "categories")
        require(all(isinstance(word, str | int | float) for word in words), "categories")
    return Schema(n_columns, names and tuple(names), categories, frozenset(document["gaps"]))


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


def _build(document: dict[str, Any], arrays: dict[str, Array], max_bytes: int) -> Any:
    kind, numbers, schema = document["model"], document["numbers"], _schema(document, max_bytes)
    require(
        kind in _KINDS
        and _NEEDED[kind.removesuffix("Classifier").removesuffix("Regressor")]
        <= {*numbers, *arrays},
        "parts",
    )
    settings = document["settings"].items()
    model = getattr(fastml, kind)(
        **{
            name: dict(value["items"]) if isinstance(value, dict) else value
            for name, value in settings
        }
    )
    for name, value in numbers.items():
        key, as_type = _NUMBERS[name]
        require(name == "oob_score" or abs(value) < np.inf, "numbers")
        require(type(value) is as_type, "numbers")
        setattr(model, key, value)
    for name, array in arrays.items():
        require(array.ndim == (2 if name in ("values", "mixtures") else 1), "shapes")
        require(name in ("nodes", "loss_curve", "validation_loss") or np.isfinite(array), name)
        if name in _VECTORS:
            setattr(model, _VECTORS[name], array)
    n_outputs = 1
    if isinstance(model, Classifier):
        model.classes_ = _classes(document["classes"], document["label_type"])
        model.n_classes_ = n_outputs = len(model.classes_)

    if isinstance(model, BaseTree):
        model._nodes, model._grower = _tree(arrays, schema, n_outputs), None
        require(model._scale > 0, "numbers")
    elif isinstance(model, Ensemble):
        if kind.startswith("Boosting"):
            n_outputs = 1 if n_outputs == 2 else n_outputs
            require(len(arrays["baseline"]) == n_outputs, "baselines")
            model._fitted_loss = model._loss_setting()
        model._stack = _stack(arrays, schema, n_outputs)
    else:
        require(len(model.coef_) == schema.n_columns and not schema.categories, "coefficients")
        model._summary = None
    model._remember(schema)
    require(isinstance(document["target"], str | None), "names")
    model._target_name = document["target"]
    return model


def _tree(arrays: dict[str, Array], schema: Schema, n_outputs: int) -> Nodes:
    nodes, windows = arrays["nodes"], Windows(arrays["window_starts"], arrays["window_columns"])
    check_trees(nodes, np.array([0, len(nodes)]), arrays["subsets"], windows, schema)
    figures = values, sizes, weights, _ = [
        arrays[name] for name in ("values", "sizes", "weights", "costs")
    ]
    require([len(figure) == len(nodes) for figure in figures], "shapes")
    require(values.shape[1] == n_outputs and (weights > 0).all() and (sizes > 0).all(), "weights")
    inner = nodes["left"] > 0
    require(nodes["left"][inner] == 1 + 2 * np.arange(inner.sum()), "levels")
    level_ends, level_starts = 1 + 2 * np.cumsum(inner), [0, 1]
    while level_starts[-1] < len(nodes):
        level_starts.append(int(level_ends[level_starts[-1] - 1]))
    return Nodes(
        nodes,
        values,
        sizes,
        weights,
        figures[3],
        arrays["subsets"],
        windows,
        np.array(level_starts),
    )


def _stack(arrays: dict[str, Array], schema: Schema, n_outputs: int) -> Stack:
    trees = Trees(*(arrays[name] for name in ("nodes", "starts", "subsets", "mixtures")))
    windows = Windows(arrays["window_starts"], arrays["window_columns"])
    check_trees(trees.nodes, trees.starts, trees.subsets, windows, schema)
    require(
        trees.mixtures.shape[1] == n_outputs and len(arrays["gains"]) == len(trees.nodes), "shapes"
    )
    check_leaves(trees.nodes, trees.mixtures)
    return Stack(trees, windows, arrays["gains"])
