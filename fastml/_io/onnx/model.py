"""A whole model's graph, from its inputs to its prediction."""

import numpy as np

from fastml import __version__
from fastml._core.atomic import FilePath, replacing
from fastml._core.extras import extra
from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._io.onnx.graph import DOUBLE, ML, Graph, look_up, read_inputs, refuse_large
from fastml._io.onnx.trees import sum_of_trees
from fastml._model.additive import Additive
from fastml._model.formula import Formula
from fastml._model.trees import Trees

with extra("onnx"):
    from onnx import TensorProto, helper


def _add_columns(graph: Graph, terms: Additive, matrix: str, codes: dict[int, str]) -> str:
    is_number = ~np.isin(np.arange(len(terms.slopes)), list(terms.amounts))
    parts = graph(
        "Where",
        graph("IsNaN", matrix),
        terms.missing * is_number,
        graph("Mul", matrix, terms.slopes),
    )
    total = graph("ReduceSum", parts, [1])
    for column, amounts in terms.amounts.items():
        total = graph("Add", total, look_up(graph, codes[column], amounts, 0))
    return total


def _scores(graph: Graph, formula: Formula, schema: Schema) -> str:
    matrix, codes = read_inputs(graph, schema)
    if isinstance(formula.terms, Trees):
        scores = sum_of_trees(graph, formula.terms, (matrix, codes))
    else:
        scores = _add_columns(graph, formula.terms, matrix, codes)
    if formula.divisor != 1:
        scores = graph("Div", scores, float(formula.divisor))
    if formula.baseline is not None:
        scores = graph("Add", scores, formula.baseline)
    if formula.offset.added is not None:
        scores = graph("Add", scores, graph.columns(matrix, [formula.offset.added]))
    if formula.offset.logged is not None:
        scores = graph("Add", scores, graph("Log", graph.columns(matrix, [formula.offset.logged])))
    return scores


def _regress(graph: Graph, formula: Formula, scores: str) -> None:
    if formula.quantiles:
        ordered = graph("TopK", scores, [len(formula.ranks)], n_results=2, axis=1, largest=0)
        graph.gives("prediction", graph.columns(ordered, formula.ranks), DOUBLE, len(formula.ranks))
        return
    if formula.link == "log":
        scores = graph("Exp", scores)
    graph.gives("prediction", graph("Squeeze", scores, [1]), DOUBLE)


def _classify(graph: Graph, formula: Formula, scores: str, classes: Array) -> None:
    if formula.link == "logit":
        scores = graph("Mul", scores, [0.0, 1.0])
    chances = scores if formula.link == "identity" else graph("Softmax", scores, axis=1)
    enough = graph("Sub", graph("ReduceMax", scores, [1]), formula.rounding)
    best = graph("Cast", graph("GreaterOrEqual", scores, enough), to=TensorProto.INT32)
    labels = classes.astype(object) if classes.dtype.kind in "US" else classes
    label = graph("Gather", labels, graph("ArgMax", best, axis=1, keepdims=0))
    graph.gives("prediction", label, helper.np_dtype_to_tensor_dtype(labels.dtype))
    graph.gives("probabilities", chances, DOUBLE, len(classes))


def export(
    path: FilePath, name: str, formula: Formula, schema: Schema, classes: Array | None
) -> None:
    """Write the graph atomically."""
    graph = Graph()
    scores = _scores(graph, formula, schema)
    if classes is None:
        _regress(graph, formula, scores)
    else:
        _classify(graph, formula, scores, classes)
    refuse_large(2**20 + sum(part.ByteSize() for part in (*graph.nodes, *graph.constants)))
    model = helper.make_model(
        helper.make_graph(graph.nodes, name, graph.inputs, graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(ML, 5)],
        ir_version=10,
        producer_name="fastml",
        producer_version=__version__,
    )
    with replacing(path) as file:
        file.write(model.SerializeToString())
