"""A whole model's graph, from its inputs to its prediction."""

import numpy as np

from fastml import __version__
from fastml._core.atomic import FilePath, replacing
from fastml._core.extras import extra
from fastml._io.onnx.graph import ML, Graph, look_up, read_inputs, refuse_large
from fastml._io.onnx.trees import sum_of_trees
from fastml._model.additive import Additive
from fastml._model.model import Model
from fastml._model.trees import Trees

with extra("onnx"):
    from onnx import helper


def _add_columns(graph: Graph, terms: Additive, matrix: str, codes: dict[int, str]) -> str:
    is_number = ~np.isin(np.arange(len(terms.slopes)), list(terms.amounts))
    products = graph("Mul", matrix, terms.slopes)
    parts = graph("Where", graph("IsNaN", matrix), terms.missing * is_number, products)
    total = graph("ReduceSum", parts, [1])
    for column, amounts in terms.amounts.items():
        total = graph("Add", total, look_up(graph, codes[column], amounts, 0))
    return total


def _scores(graph: Graph, model: Model) -> str:
    matrix, codes = read_inputs(graph, model.schema)
    if isinstance(model.terms, Trees):
        scores = sum_of_trees(graph, model.terms, (matrix, codes))
    else:
        scores = _add_columns(graph, model.terms, matrix, codes)
    if model.divisor != 1:
        scores = graph("Div", scores, float(model.divisor))
    if model.baseline is not None:
        scores = graph("Add", scores, model.baseline)
    if model.offset.added is not None:
        scores = graph("Add", scores, graph.columns(matrix, [model.offset.added]))
    if model.offset.logged is not None:
        scores = graph("Add", scores, graph("Log", graph.columns(matrix, [model.offset.logged])))
    return scores


def export(path: FilePath, name: str, model: Model) -> None:
    """Write the graph atomically."""
    graph = Graph()
    model.link.to_onnx(graph, _scores(graph, model))
    refuse_large(2**20 + sum(part.ByteSize() for part in (*graph.nodes, *graph.constants)))
    proto = helper.make_model(
        helper.make_graph(graph.nodes, name, graph.inputs, graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(ML, 5)],
        ir_version=10,
        producer_name="fastml",
        producer_version=__version__,
    )
    with replacing(path) as file:
        file.write(proto.SerializeToString())
