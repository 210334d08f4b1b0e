"""A whole model's graph, from its inputs to its prediction."""

import numpy as np

from fastml import __version__
from fastml._core.atomic import FilePath, replacing
from fastml._core.extras import extra
from fastml._io.onnx.graph import ML, Graph, Inputs, look_up, read_inputs, refuse_large
from fastml._io.onnx.trees import sum_of_trees
from fastml._model.additive import Additive
from fastml._model.model import Model
from fastml._trees.trees import Trees

with extra("onnx"):
    from onnx import helper


def _add_columns(graph: Graph, terms: Additive, matrix: str, codes: dict[int, str]) -> str:
    is_number = ~np.isin(np.arange(len(terms.slopes)), list(terms.amounts))
    products = graph("Mul", matrix, terms.slopes)
    parts = graph("Where", graph("IsNaN", matrix), terms.missing * is_number, products)
    total = graph("ReduceSum", parts, [1])
    for column, amounts in terms.amounts.items():
        total = graph("Add", total, look_up(graph, codes[column], amounts, 0))
    for pair in terms.products:
        sides = (_add_columns(graph, side, matrix, codes) for side in pair)
        total = graph("Add", total, graph("Mul", *sides))
    return total


def _scores(graph: Graph, model: Model, inputs: Inputs) -> str:
    matrix, codes = inputs
    if isinstance(model.terms, Trees):
        scores = sum_of_trees(graph, model.terms, inputs)
    else:
        sums = [_add_columns(graph, terms, matrix, codes) for terms in model.terms]
        scores = graph("Concat", *sums, axis=1) if len(sums) > 1 else sums[0]
    if model.divisor != 1:
        scores = graph("Div", scores, float(model.divisor))
    if model.baseline is not None:
        scores = graph("Add", scores, model.baseline)
    if model.offset.added is not None:
        scores = graph("Add", scores, graph.columns(matrix, [model.offset.added]))
    if model.offset.logged is not None:
        scores = graph("Add", scores, graph("Log", graph.columns(matrix, [model.offset.logged])))
    return scores


def _add_bounds(graph: Graph, model: Model, inputs: Inputs, level: float) -> None:
    """The outputs "lower" and "upper", from the prediction, which is the first."""
    predictions = graph("Flatten", graph.outputs[0].name, axis=1)
    bounds = []
    for spread, centre in zip(model.known_spreads, model.link.centres, strict=True):
        prediction = graph.columns(predictions, [centre])
        logs = graph("Add", sum_of_trees(graph, spread.trees, inputs), spread.heights[0])
        slopes, starts, ends = spread.segments()
        if len(slopes):
            runs = graph("Sub", graph("Min", graph("Max", prediction, starts), ends), starts)
            logs = graph("Add", logs, graph("MatMul", runs, slopes[:, None]))
        both = graph("Add", prediction, graph("Mul", graph("Exp", logs), list(spread.reach(level))))
        bounds.append(graph("Min", graph("Max", both, spread.limits[0]), spread.limits[1]))
    for index, name in enumerate(("lower", "upper")):
        if len(bounds) == 1:
            graph.gives(name, graph.columns(bounds[0], index))
        else:
            columns = [graph.columns(both, [index]) for both in bounds]
            graph.gives(name, graph("Concat", *columns, axis=1), len(bounds))


def export(path: FilePath, name: str, model: Model, level: float | None = None) -> None:
    """Write the graph atomically, with intervals if there is a level."""
    graph = Graph()
    inputs = read_inputs(graph, model.schema)
    model.link.to_onnx(graph, _scores(graph, model, inputs))
    if level is not None:
        _add_bounds(graph, model, inputs, level)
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
