"""An ONNX graph that is being built, and its inputs."""

from typing import Any

import numpy as np

from fastml import __version__
from fastml._core.atomic import FilePath, replacing
from fastml._core.extras import extra
from fastml._data.categories import words_of
from fastml._data.numerals import MISSING_WORDS, numbers_among
from fastml._data.schema import Schema

with extra("onnx"):
    from onnx import TensorProto, helper, numpy_helper

ML = "ai.onnx.ml"
DOUBLE = TensorProto.DOUBLE
INT64 = TensorProto.INT64
_MAX_BYTES = 2**31 - 1  # of a protocol buffer
# onnx.reference takes a code of 0 for the end of a set, and onnxruntime before 1.24 folds sets of
# codes up to 64 into bit masks, wrongly.
FIRST_CODE = 65

# ONNX has no null, and onnxruntime turns None into the word "None".
_MISSING: dict[int, str] = {
    DOUBLE: "NaN is a missing value.",
    TensorProto.STRING: "An empty string is a missing value.",
}

Inputs = tuple[str, dict[int, str]]


class Graph:
    """Operations on named tensors. An operand that is not a name becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self.suffix = ""  # of the outputs' names

    def __call__(self, operator: str, *operands: Any, n_results: int = 1, **attributes: Any) -> str:
        """The name of the operator's first result."""
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                refuse_large(np.asarray(operand).nbytes)
                self.constants.append(
                    numpy_helper.from_array(np.asarray(operand), f"fastml/c{len(self.constants)}")
                )
            names.append(operand if isinstance(operand, str) else self.constants[-1].name)
        result = f"fastml/{len(self.nodes)}"
        others = [f"{result}/{number}" for number in range(1, n_results)]
        self.nodes.append(helper.make_node(operator, names, [result, *others], **attributes))
        return result

    def columns(self, matrix: str, indices: Any) -> str:
        return self("Gather", matrix, np.asarray(indices, np.int64), axis=1)

    def as_floats(self, tensor: str) -> str:
        return self("Cast", tensor, to=DOUBLE)

    def as_integers(self, tensor: str, kind: int = TensorProto.INT32) -> str:
        return self("Cast", tensor, to=kind)

    def takes(self, name: str, kind: int, *shape: int) -> str:
        info = helper.make_tensor_value_info(name, kind, ["rows", *shape], _MISSING[kind])
        self.inputs.append(info)
        return name

    def gives(self, name: str, tensor: str, *shape: int, dtype: Any = float) -> None:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        name += self.suffix
        while any(name == given.name for given in self.inputs):  # a column may have this name
            name += "_"
        self.nodes.append(helper.make_node("Identity", [tensor], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))

    def look_up(self, codes: str, amounts: Any, starts: Any) -> str:
        """For each column of codes, its run of `amounts`: that of a missing value, and then of each
        category."""
        indices = self("Max", self("Sub", codes, FIRST_CODE - 1.0), 0.0)
        positions = self("Add", self.as_integers(indices, TensorProto.INT64), starts)
        return self("Gather", amounts, positions)

    def save(self, path: FilePath, name: str) -> None:
        """Write the file atomically."""
        refuse_large(2**20 + sum(part.ByteSize() for part in (*self.nodes, *self.constants)))
        proto = helper.make_model(
            helper.make_graph(self.nodes, name, self.inputs, self.outputs, self.constants),
            opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(ML, 5)],
            ir_version=10,
            producer_name="fastml",
            producer_version=__version__,
        )
        with replacing(path) as file:
            file.write(proto.SerializeToString())


def refuse_large(size: int) -> None:
    """Refuse a graph that would take at least so many bytes, if that is too many."""
    if size > _MAX_BYTES:
        raise ValueError(
            f"The ONNX graph would take at least {size / 1e9:.1f} GB, and the format's limit is "
            f"{_MAX_BYTES / 1e9:.1f} GB. Export a model with fewer or smaller trees."
        )


def _codes_by_cell(schema: Schema, column: int) -> dict[Any, int]:
    """For a column's categories, and for the usual spellings of a missing value."""
    words = words_of(schema.categories[column])
    marks = schema.missing_marks
    others: list[Any] = numbers_among(marks)
    if column in schema.exported_as_text:
        words = list(map(str, words))
        spellings = str.lower, str.upper, str.title
        others = ["NaN", *(spell(word) for word in MISSING_WORDS + marks for spell in spellings)]
        others += schema.variants.get(column, ())
    codes = {other: schema.codes[column].code_of(other, marks) for other in others}
    if column not in schema.exported_as_text and schema.blank_codes[column] >= 0:
        codes = dict.fromkeys(others, schema.blank_codes[column])
    known = {other: int(code) for other, code in codes.items() if code == code}
    return known | {word: code for code, word in enumerate(words, schema.blank_codes[column] + 1)}


def read_inputs(graph: Graph, schema: Schema) -> Inputs:
    """The input as one matrix, and each categorical column's codes, with -1 for an unknown one."""
    text = schema.exported_as_text
    if text:
        given = []
        for i in range(schema.n_columns):
            column = graph.takes(schema.name(i) or "_", TensorProto.STRING if i in text else DOUBLE)
            given.append(graph("Unsqueeze", column, [1]))
    else:
        matrix = graph.takes("X", DOUBLE, schema.n_columns)
    codes = {}
    for i in schema.categories:
        cells = given[i] if text else graph.columns(matrix, [i])
        known = _codes_by_cell(schema, i)
        keys = np.array(list(known) or [np.inf], object if i in text else float)
        found = graph(
            "LabelEncoder",
            cells,
            domain=ML,
            keys_tensor=numpy_helper.from_array(keys),
            values_tensor=numpy_helper.from_array(np.array([*known.values()] or [0]) + FIRST_CODE),
            default_tensor=numpy_helper.from_array(np.array([-1])),
        )
        codes[i] = graph.as_floats(found)
        if schema.blank_codes[i] >= 0 and i not in text:
            blank = float(schema.blank_codes[i] + FIRST_CODE)
            codes[i] = graph("Where", graph("IsNaN", cells), blank, codes[i])
    if text:
        matrix = graph("Concat", *(codes.get(i, column) for i, column in enumerate(given)), axis=1)
    for i in sorted(schema.ordered):
        rank = graph("Sub", codes[i], float(FIRST_CODE))
        rank = graph("Where", graph("Less", rank, 0.0), np.nan, rank)
        matrix = graph("Where", np.arange(schema.n_columns) == i, rank, matrix)
    marked = [(schema.numbers, mark) for mark in numbers_among(schema.missing_marks)]
    marked += [(np.array([i]), mark) for i, marks in schema.missing_dates.items() for mark in marks]
    for columns, mark in marked:
        has_mark = np.isin(range(schema.n_columns), columns)
        is_marked = graph("And", graph("Equal", matrix, mark), has_mark)
        matrix = graph("Where", is_marked, np.nan, matrix)
    return matrix, codes
