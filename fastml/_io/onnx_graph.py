"""Exports a fitted model as an ONNX graph in float64, with the same arithmetic as its kernels."""

from typing import Any

import numpy as np

from fastml import __version__
from fastml._extras import extra
from fastml._inputs import Schema
from fastml._io.atomic import FilePath, replacing
from fastml._model import Classifier
from fastml.ensemble._stack import Stack
from fastml.kernels.records import CATEGORY, COLUMN, COMPARISON, DIFFERENCE, EPSILON, WINDOW, Array
from fastml.tree._base import BaseTree

with extra("onnx"):
    from onnx import TensorProto, helper, numpy_helper

_ML, _DOUBLE, _INT64 = "ai.onnx.ml", TensorProto.DOUBLE, TensorProto.INT64
_AT_MOST, _MEMBER = 0, 6  # modes of a TreeEnsemble node
_MAX_BYTES = 2**31 - 1  # of a protocol buffer
_BYTES_PER_NODE = 16  # at the least
# onnx.reference takes a code of 0 for the end of a set, and onnxruntime before 1.24 folds sets of
# codes up to 64 into bit masks, wrongly.
_FIRST_CODE = 65


class _Graph:
    """Operations on named tensors. An operand that is not a name becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                _refuse_large(np.asarray(operand).nbytes)
                self.constants.append(
                    numpy_helper.from_array(np.asarray(operand), f"fastml/c{len(self.constants)}")
                )
            names.append(operand if isinstance(operand, str) else self.constants[-1].name)
        result = f"fastml/{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def columns(self, matrix: str, places: Any) -> str:
        return self("Gather", matrix, np.asarray(places, np.int64), axis=1)

    def takes(self, name: str, kind: int, *shape: int) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))
        return name

    def gives(self, name: str, tensor: str, kind: int, *shape: int) -> None:
        while any(name == given.name for given in self.inputs):  # a column may have this name
            name += "_"
        self.nodes.append(helper.make_node("Identity", [tensor], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))


def _refuse_large(size: int) -> None:
    if size > _MAX_BYTES:
        raise ValueError(
            f"The ONNX graph would take at least {size / 1e9:.1f} GB, and the format's limit is "
            f"{_MAX_BYTES / 1e9:.1f} GB. Export a model with fewer or smaller trees."
        )


def _table(graph: _Graph, schema: Schema) -> tuple[str, dict[int, str]]:
    """The input as one matrix, and each categorical column's codes, with -1 for a gap."""
    text = {
        i for i, words in schema.categories.items() if any(isinstance(word, str) for word in words)
    }
    if text:
        given = [
            graph(
                "Unsqueeze",
                graph.takes(schema.name(i) or "_", TensorProto.STRING if i in text else _DOUBLE),
                [1],
            )
            for i in range(schema.n_columns)
        ]
    else:
        matrix = graph.takes("X", _DOUBLE, schema.n_columns)
    codes = {}
    for i, words in schema.categories.items():
        keys = (
            np.array([str(word) for word in words], object)
            if i in text
            else np.array(words or [np.inf], float)
        )
        found = graph(
            "LabelEncoder",
            given[i] if text else graph.columns(matrix, [i]),
            domain=_ML,
            keys_tensor=numpy_helper.from_array(keys),
            values_tensor=numpy_helper.from_array(np.arange(len(keys)) + _FIRST_CODE),
            default_tensor=numpy_helper.from_array(np.array([-1])),
        )
        codes[i] = graph("Cast", found, to=_DOUBLE)
    if text:
        matrix = graph("Concat", *(codes.get(i, column) for i, column in enumerate(given)), axis=1)
    return matrix, codes


def _features(graph: _Graph, stack: Stack, tests: Array, schema: Schema) -> tuple[str, Array]:
    """A matrix of the numbers that the tests read, and each test's column in it."""
    matrix, codes = _table(graph, schema)
    starts, members = stack.windows.starts, stack.windows.columns
    keys = np.column_stack(
        [tests["kind"], np.where(tests["kind"] == CATEGORY, 0, tests["second"]), tests["first"]]
    ).astype(np.int64)
    is_window = tests["kind"] == WINDOW
    keys[is_window, 1] = np.diff(starts)[tests["first"][is_window]]  # sorts windows by length
    used, places = np.unique(keys, axis=0, return_inverse=True)
    blocks = []
    for kind in np.unique(used[:, 0]):
        second, first = used[used[:, 0] == kind, 1:].T
        if kind == COLUMN:
            blocks.append(graph.columns(matrix, first))
        elif kind == CATEGORY:
            blocks += [codes[column] for column in first]
        elif kind == WINDOW:
            for length in np.unique(second):  # added one by one, in the kernels' order
                begins = starts[first[second == length]]
                total = graph.columns(matrix, members[begins])
                for member in range(1, length):
                    total = graph("Add", total, graph.columns(matrix, members[begins + member]))
                blocks.append(graph("Div", total, float(length)))
        else:
            pair = graph.columns(matrix, first), graph.columns(matrix, second)
            if kind == DIFFERENCE:
                blocks.append(graph("Sub", *pair))
            elif kind == COMPARISON:  # not by subtracting, which fails on two equal infinities
                gap = graph("Or", graph("IsNaN", pair[0]), graph("IsNaN", pair[1]))
                blocks.append(
                    graph("Where", gap, np.nan, graph("Cast", graph("Greater", *pair), to=_DOUBLE))
                )
    return graph("Concat", *blocks, axis=1), places.ravel()


def _depth_first(roots: Array, true: Array, false: Array) -> Array:
    """The tests in the order that onnx.reference reads their sets: each, then its true branch,
    then its false one. A child that is a leaf is -1."""
    true_list, false_list = true.tolist(), false.tolist()
    order, waiting = [], roots[::-1].tolist()
    while waiting:
        test = waiting.pop()
        if test >= 0:
            order.append(test)
            waiting += false_list[test], true_list[test]
    return np.array(order)


def _sums(graph: _Graph, stack: Stack, schema: Schema, votes: bool = True) -> str:
    """Rows x outputs: the sums of the trees' leaves. With `votes`, a tree feeds many outputs."""
    trees, nodes, numbers = stack.trees, stack.tests, np.arange(len(stack.tests))
    _refuse_large(_BYTES_PER_NODE * len(nodes))
    roots = trees.starts[:-1]
    tree = np.repeat(np.arange(len(stack)), np.diff(trees.starts))
    is_leaf = nodes["left"] == 0
    left = np.where(is_leaf, numbers, roots[tree] + nodes["left"])  # a lone leaf is its own child
    right = np.where(is_leaf, numbers, left + 1)
    # A category test lists the categories that leave the side of the gaps.
    swap = (nodes["kind"] == CATEGORY) & (nodes["missing_left"] == 1)
    sides = {"true": np.where(swap, right, left), "false": np.where(swap, left, right)}
    order = _depth_first(roots, *(np.where(is_leaf[side], -1, side) for side in sides.values()))
    tests = nodes[order]
    tests[is_leaf[order]] = np.zeros(1, tests.dtype)
    features, columns = _features(graph, stack, tests, schema)

    listed, by_category = [], tests["kind"] == CATEGORY
    for test in tests[by_category]:
        bits = np.unpackbits(
            trees.subsets[test["second"] :],
            count=schema.n_categories[test["first"]],
            bitorder="little",
        )
        listed.append(np.append(np.flatnonzero(bits != test["missing_left"]) + _FIRST_CODE, np.nan))
    _refuse_large(8 * sum(map(len, listed)))
    attributes: dict[str, Any] = {}
    if listed:
        attributes["membership_values"] = numpy_helper.from_array(np.concatenate(listed))

    places = np.cumsum(is_leaf) - 1
    test_places = np.zeros(len(nodes), np.int64)
    test_places[order] = np.arange(len(order))
    leaf_nodes = np.flatnonzero(is_leaf)
    for name, side in sides.items():
        children = side[order]
        ids = np.where(is_leaf[children], places[children], test_places[children])
        # Runtimes take a root whose children have equal numbers for a leaf, even if one child is a
        # test. So a root's leaves are copies, numbered past all the tests.
        copied = test_places[roots[is_leaf[side[roots]]]]
        ids[copied] = len(leaf_nodes) + np.arange(len(copied))
        leaf_nodes = np.append(leaf_nodes, children[copied])
        attributes[f"nodes_{name}nodeids"] = ids.tolist()
        attributes[f"nodes_{name}leafs"] = is_leaf[children].astype(int).tolist()
    leaves = nodes[leaf_nodes]

    # An ONNX leaf has one number. Where ours have more, each tree gives its leaf's row in a table.
    width, outputs, values = stack.n_outputs, leaves["first"], leaves["threshold"]
    # So it does beside category tests, where onnxruntime merges leaves of equal value, whatever
    # their outputs.
    if mixed := len(trees.mixtures) > 0 or (votes and width > 1 and bool(listed)):
        table = np.zeros((len(leaves), width))
        table[np.arange(len(leaves)), outputs] = values
        table[outputs < 0] = trees.mixtures[leaves["second"][outputs < 0]]
        table, rows = np.unique(table, axis=0, return_inverse=True)
        width, outputs, values = len(stack), tree[leaf_nodes], rows.ravel()
    sums = graph(
        "TreeEnsemble",
        features,
        domain=_ML,
        n_targets=width,
        tree_roots=test_places[roots].tolist(),
        nodes_featureids=columns.tolist(),
        nodes_modes=numpy_helper.from_array(
            np.where(by_category, _MEMBER, _AT_MOST).astype(np.uint8)
        ),
        nodes_splits=numpy_helper.from_array(tests["threshold"].copy()),
        nodes_missing_value_tracks_true=np.where(by_category, 0, tests["missing_left"]).tolist(),
        leaf_targetids=outputs.tolist(),
        leaf_weights=numpy_helper.from_array(values.astype(float)),
        **attributes,
    )
    if mixed:
        return graph(
            "ReduceSum", graph("Gather", table, graph("Cast", sums, to=_INT64)), [1], keepdims=0
        )
    return sums


def _classify(graph: _Graph, model: Any, scores: str, rounding: float) -> None:
    chances, classes = scores, model.classes_
    if hasattr(model, "_baseline"):
        if len(classes) == 2:
            scores = graph("Mul", scores, [0.0, 1.0])
        chances = graph("Softmax", scores, axis=1)
    bar = graph("Sub", graph("ReduceMax", scores, [1]), rounding)
    best = graph("Cast", graph("GreaterOrEqual", scores, bar), to=TensorProto.INT32)
    labels = classes.astype(object) if classes.dtype.kind in "US" else classes
    label = graph("Gather", labels, graph("ArgMax", best, axis=1, keepdims=0))
    graph.gives("prediction", label, helper.np_dtype_to_tensor_dtype(labels.dtype))
    graph.gives("probabilities", chances, _DOUBLE, len(classes))


def export(model: Any, path: FilePath) -> None:
    """Write the graph atomically."""
    graph, schema, rounding = _Graph(), model._schema, 0.0
    if hasattr(model, "coef_"):
        scores = graph("MatMul", _table(graph, schema)[0], model.coef_[:, None])
        scores = graph("Add", scores, model.intercept_)
    elif isinstance(model, BaseTree):
        scores = _sums(
            graph,
            Stack.of_tree(
                model._nodes, model._scale if not isinstance(model, Classifier) else None
            ),
            schema,
        )
        rounding = EPSILON * float(model._nodes.sizes[0])
    elif hasattr(model, "_baseline"):
        scores = graph("Add", _sums(graph, model._stack, schema, votes=False), model._baseline)
    else:
        scores = graph("Div", _sums(graph, model._stack, schema), float(len(model._stack)))
        rounding = EPSILON * len(model._stack)
    if isinstance(model, Classifier):
        _classify(graph, model, scores, rounding)
    else:
        graph.gives("prediction", graph("Squeeze", scores, [1]), _DOUBLE)
    size = sum(part.ByteSize() for part in (*graph.nodes, *graph.constants))
    _refuse_large(size + 2**20)
    body = helper.make_graph(
        graph.nodes, type(model).__name__, graph.inputs, graph.outputs, graph.constants
    )
    versions = [helper.make_opsetid("", 21), helper.make_opsetid(_ML, 5)]
    result = helper.make_model(
        body,
        opset_imports=versions,
        ir_version=10,
        producer_name="fastml",
        producer_version=__version__,
    )
    with replacing(path) as file:
        file.write(result.SerializeToString())
