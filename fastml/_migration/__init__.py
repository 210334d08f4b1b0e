"""Rewrites the contents of an older model file as those of the present version."""

from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._io.archive import tree_parts
from fastml._io.checks import check_structure, require
from fastml._io.model_file import Contents
from fastml._model.losses import Logistic, Softmax, SquaredError
from fastml._model.losses.residuals import AbsoluteError, Quantile
from fastml._trees.candidates import means_of
from fastml._trees.subsets import pack
from fastml._trees.trees import Values
from fastml.kernels.predict.structure import add_up
from fastml.kernels.splits.kinds import CATEGORY


def _tree_values(document: dict[str, Any], arrays: dict[str, Array]) -> Values:
    """Version 1 held each class's weight, or the mean over `scale`."""
    table = arrays.pop("values")
    require(table.ndim == 2 and table.shape[1] == len(document.get("classes", [0])), "shapes")
    require(arrays["weights"].shape == table.shape[:1] and (arrays["weights"] > 0).all(), "weights")
    if "classes" in document:
        return Values.of(table / arrays["weights"][:, None])
    return Values.of(table * document["numbers"]["scale"])


def _leaf_values(nodes: Array, mixtures: Array) -> Values:
    """A version 1 leaf added its `threshold` to output `first` or, if that was -1, row `second` of
    `mixtures` to all the outputs."""
    is_leaf = nodes["left"] == 0
    plain = np.flatnonzero(is_leaf & (nodes["first"] != -1))
    mixed = np.flatnonzero(is_leaf & (nodes["first"] == -1))
    require(mixtures.ndim == 2 and (nodes["second"][mixed] >= 0).all(), "leaves")
    require(len(mixed) <= len(mixtures), "leaves")
    rows = mixtures[nodes["second"][mixed]]
    indices, outputs = np.nonzero(rows)
    owners = np.append(plain, mixed[indices])
    order = np.argsort(owners, kind="stable")
    return Values(
        starts=np.searchsorted(owners[order], np.arange(len(nodes) + 1)),
        outputs=np.append(nodes["first"][plain], outputs)[order].astype(np.int32),
        amounts=np.append(nodes["threshold"][plain], rows[indices, outputs])[order],
        n_outputs=mixtures.shape[1],
    )


def _ensemble_values(arrays: dict[str, Array]) -> Values:
    """Version 1 held the gains of an ensemble's splits, and no sizes or weights."""
    nodes = arrays["nodes"]
    check_structure(nodes, arrays["starts"])
    values = _leaf_values(nodes, arrays.pop("mixtures"))
    nodes[nodes["left"] == 0] = np.zeros(1, nodes.dtype)
    arrays["costs"] = arrays.pop("gains")
    require(arrays["costs"].shape == nodes.shape, "shapes")
    add_up(nodes, arrays["starts"], arrays["costs"])
    arrays["sizes"] = np.zeros(len(nodes), np.int64)
    arrays["weights"] = np.zeros(len(nodes))
    return values


def _loss(document: dict[str, Any]) -> dict[str, Any]:
    """That of a model whose file held it only among its settings, or not at all."""
    if "classes" in document:
        of_classes = Logistic if len(document["classes"]) == 2 else Softmax
        return {"loss": of_classes.code, "loss_parameters": []}
    settings = document["settings"]
    named = [loss for loss in (AbsoluteError, Quantile) if loss.name == settings.get("loss")]
    loss = named[0] if named else SquaredError
    given = settings.get(loss.setting[0]) if loss.setting else None
    parameter = float(given) if isinstance(given, int | float) else 0.0
    return {"loss": loss.code, "loss_parameters": [parameter]}


def _subsets(nodes: Array, bits: Array, categories: dict[int, list[Any]]) -> Array:
    """Version 1 held a bit for each of the column's categories, set if it went left."""
    chosen = np.flatnonzero((nodes["left"] != 0) & (nodes["kind"] == CATEGORY))
    tests = nodes[chosen]
    keys = [np.empty(0, np.int64)]
    room = len(bits)
    for column in np.unique(tests["first"]).tolist():
        count = len(categories[column])
        owners = np.flatnonzero(tests["first"] == column)
        room -= len(owners) * -(-count // 8)
        require(room >= 0 and (tests["second"][owners] >= 0).all(), "subsets")
        packed = bits[tests["second"][owners, None] + np.arange(-(-count // 8))]
        goes_left = np.unpackbits(packed, axis=1, count=count, bitorder="little")
        indices, codes = np.nonzero(goes_left != tests["missing_left"][owners, None])
        keys.append(owners[indices] << 32 | codes)
    ordered = np.sort(np.concatenate(keys))
    subsets, nodes["second"][chosen] = pack(ordered >> 32, ordered & (2**32 - 1), len(chosen))
    return subsets


def _from_version_1(document: dict[str, Any], arrays: dict[str, Array]) -> Contents:
    document |= {"tags": None, "styles": [], "dates": [], "left_out": [], "found": []}
    if "nodes" not in arrays:
        return document, arrays
    if "values" in arrays:
        arrays["starts"] = np.array([0, len(arrays["nodes"])])
        values = _tree_values(document, arrays)
    else:
        values = _ensemble_values(arrays)
    sums = means_of(arrays.pop("window_starts"), arrays.pop("window_columns"))
    subsets = _subsets(arrays["nodes"], arrays.pop("subsets"), dict(document["categories"]))
    document["n_outputs"] = values.n_outputs
    return document, arrays | tree_parts(subsets, values, sums)


def _from_version_2(document: dict[str, Any]) -> dict[str, Any]:
    """Version 2 knew less of its columns."""
    return document | {
        "missing_marks": [],
        "ordered": [],
        "styles": [[column, [*style, False, 0.0]] for column, style in document["styles"]],
        "dates": [[column, [*calendar, False]] for column, calendar in document["dates"]],
    }


def _from_version_3(document: dict[str, Any]) -> None:
    """Up to version 3, a linear model held its offset in each equation, and most models that have
    a loss did not name it. A model of series had `n_trees`."""
    numbers, settings = document["numbers"], document["settings"]
    if document["model"].startswith(("Boosting", "Linear", "Series")):
        if "loss" not in numbers:
            numbers |= _loss(document)
        for name in "offset", "exposure":
            numbers[name] = numbers.get("equation0", numbers).get(name)
    if "n_trees" in settings:
        settings["n_estimators"] = settings.pop("n_trees")


@np.errstate(all="ignore")  # what is not finite is refused later
def migrate(document: dict[str, Any], arrays: dict[str, Array]) -> Contents:
    """The contents as the present version would hold them. They are still to be checked."""
    if document["version"] == 1:
        document, arrays = _from_version_1(document, arrays)
    if document["version"] <= 2:
        document = _from_version_2(document)
    if document["version"] <= 3:
        _from_version_3(document)
    return document, arrays
