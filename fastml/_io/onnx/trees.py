"""Fitted trees as ONNX's TreeEnsemble."""

from typing import Any

import numpy as np

from fastml._core.extras import extra
from fastml._core.types import Array
from fastml._io.onnx.graph import FIRST_CODE, ML, Graph, Inputs, refuse_large
from fastml._trees.kinds import Kind, Members, Reads, kind_of
from fastml._trees.node_tests import has_subset, subjects
from fastml._trees.trees import Trees
from fastml.kernels.splits.kinds import CATEGORY, ENCODING
from fastml.kernels.splits.records import Sums

with extra("onnx"):
    from onnx import TensorProto, numpy_helper

_AT_MOST, _MEMBER = 0, 6  # modes of a node
_BYTES_PER_NODE = 16  # at the least
_LEAF = -1


def _windows(graph: Graph, kind: Kind, matrix: str, sums: Sums, wanted: Array) -> str:
    """A column for each wanted window. Those of one length are computed together."""
    lengths = np.diff(sums.starts)[wanted]
    blocks = []
    for length in np.unique(lengths):
        chosen = wanted[lengths == length]
        indices = sums.starts[chosen] + np.arange(length)[:, None]
        values = [graph.columns(matrix, columns) for columns in sums.columns[indices]]
        members = Members(values, sums.weights[indices], sums.divisors[chosen], None)
        blocks.append(kind.onnx(graph, members))
    by_length = np.argsort(lengths, kind="stable")
    return graph.columns(graph("Concat", *blocks, axis=1), np.argsort(by_length))


def numbers_of(graph: Graph, kind: Kind, tests: Array, sums: Sums, table: Inputs) -> str:
    """A column for each of some tests of one kind, which are rows of its `subjects`."""
    matrix, codes = table
    _, first, second = tests.T
    if kind.reads is Reads.WINDOW:
        return _windows(graph, kind, matrix, sums, first)
    if kind.code in (CATEGORY, ENCODING):
        values = [graph("Concat", *(codes[column] for column in first), axis=1)]
    else:
        columns = [first, second] if kind.reads is Reads.PAIR else [first]
        values = [graph.columns(matrix, each) for each in columns]
    if kind.code == ENCODING:
        values = [graph.look_up(values[0], sums.weights, sums.starts[second])]
    numbers = kind.onnx(graph, Members(values, None, None, None))
    return graph("Add", numbers, float(FIRST_CODE)) if kind.labels else numbers


def _numbers(graph: Graph, tests: Array, sums: Sums, table: Inputs) -> tuple[str, Array]:
    """A matrix of the numbers that the tests read, and each test's column in it."""
    used, indices = np.unique(subjects(tests), axis=0, return_inverse=True)
    blocks = [
        numbers_of(graph, kind_of(code), used[used[:, 0] == code], sums, table)
        for code in np.unique(used[:, 0]).tolist()
    ]
    return graph("Concat", *blocks, axis=1), indices.ravel()


def _branches(trees: Trees) -> dict[str, Array]:
    """Each node's child where ONNX's test is true, and where it is false.

    A set lists the categories that leave the side of the missing values. A leaf is its own child,
    since a tree that is one leaf needs a test above it.
    """
    left = np.arange(len(trees.nodes))
    left[trees.splits] = trees.left_children(trees.splits)
    right = left + (trees.nodes["left"] > 0)
    swapped = has_subset(trees.nodes) & (trees.nodes["missing_left"] == 1)
    return {"true": np.where(swapped, right, left), "false": np.where(swapped, left, right)}


def _depth_first(roots: Array, true: Array, false: Array) -> Array:
    """The tests in the order that onnx.reference reads their sets: each, then its true branch,
    then its false one. A child that is a leaf is _LEAF."""
    true_list = true.tolist()
    false_list = false.tolist()
    order = []
    waiting = roots[::-1].tolist()
    while waiting:
        test = waiting.pop()
        if test != _LEAF:
            order.append(test)
            waiting += false_list[test], true_list[test]
    return np.array(order)


def _links(trees: Trees) -> tuple[Array, Array, dict[str, Any]]:
    """The nodes that become ONNX's tests, those that become its leaves, and how they are linked."""
    roots = trees.starts[:-1]
    is_leaf = trees.nodes["left"] == 0
    branches = _branches(trees)
    tests = _depth_first(roots, *(np.where(is_leaf[to], _LEAF, to) for to in branches.values()))
    leaves = np.flatnonzero(is_leaf)
    test_ids = np.zeros(len(is_leaf), np.int64)
    test_ids[tests] = np.arange(len(tests))
    leaf_ids = np.cumsum(is_leaf) - 1
    attributes = {"tree_roots": test_ids[roots].tolist()}
    for name, branch in branches.items():
        children = branch[tests]
        ids = np.where(is_leaf[children], leaf_ids[children], test_ids[children])
        # Runtimes take a root whose children have equal ids for a leaf, even if one child is a
        # test. So a root's leaves are copies, numbered past all the tests.
        copied = test_ids[roots[is_leaf[branch[roots]]]]
        ids[copied] = len(leaves) + np.arange(len(copied))
        leaves = np.append(leaves, children[copied])
        attributes[f"nodes_{name}nodeids"] = ids.tolist()
        attributes[f"nodes_{name}leafs"] = is_leaf[children].astype(int).tolist()
    return tests, leaves, attributes


def _sets(trees: Trees, tests: Array) -> Array:
    """The codes in each of these tests of categories, with a NaN after each."""
    sets: list[Any] = []
    size = 0
    for node in tests:
        sets += trees.listed_codes(node) + FIRST_CODE, [np.nan]
        size += 8 * len(sets[-2])
        refuse_large(size)
    return np.concatenate(sets)


def sum_of_trees(graph: Graph, trees: Trees, inputs: Inputs) -> str:
    """Rows x outputs: the sums of the trees' leaves."""
    refuse_large(_BYTES_PER_NODE * len(trees.nodes))
    numbers, leaves, attributes = _links(trees)
    tests = trees.nodes[numbers]
    features, columns = _numbers(graph, tests, trees.sums, inputs)
    is_subset = has_subset(tests)
    if is_subset.any():
        sets = _sets(trees, numbers[is_subset])
        attributes["membership_values"] = numpy_helper.from_array(sets)

    def ensemble(n_targets: int, targets: Array, amounts: Array) -> str:
        return graph(
            "TreeEnsemble",
            features,
            domain=ML,
            n_targets=n_targets,
            nodes_featureids=columns.tolist(),
            nodes_modes=numpy_helper.from_array(
                np.where(is_subset, _MEMBER, _AT_MOST).astype(np.uint8)
            ),
            nodes_splits=numpy_helper.from_array(tests["threshold"].copy()),
            nodes_missing_value_tracks_true=np.where(is_subset, 0, tests["missing_left"]).tolist(),
            leaf_targetids=targets.tolist(),
            leaf_weights=numpy_helper.from_array(amounts.astype(float)),
            **attributes,
        )

    table = trees.values.table(leaves)
    outputs = np.abs(table).argmax(axis=1)
    tree = np.searchsorted(trees.starts, leaves, side="right") - 1
    # An ONNX leaf has one number, and beside sets onnxruntime merges a tree's leaves of equal
    # value, whatever their outputs. Then each tree gives its leaf's row in a table instead.
    counts = np.count_nonzero(table, axis=1)
    fed = np.unique((tree * trees.n_outputs + outputs)[counts > 0]) // trees.n_outputs
    if counts.max() <= 1 and not (is_subset.any() and (np.diff(fed) == 0).any()):
        return ensemble(trees.n_outputs, outputs, table.sum(axis=1))
    table, rows = np.unique(table, axis=0, return_inverse=True)
    found = graph("Cast", ensemble(len(trees), tree, rows.ravel()), to=TensorProto.INT64)
    return graph("ReduceSum", graph("Gather", table, found), [1], keepdims=0)
