"""The linear model that comes before a boosted model's trees, so that it can follow a trend."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._data.inputs import dense
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._trees.sql_text import added, clipped, double

_BLOCK_CELLS = 2**18
_VECTORS = "centres", "lows", "highs"
_TABLES = "slopes", "gains"


@dataclass(frozen=True)
class Line:
    """A column adds its slope times its distance from its centre, and nothing where it is missing.
    It is first clipped to its bounds."""

    columns: Array  # in order
    centres: Array
    lows: Array
    highs: Array
    slopes: Array  # columns x outputs, as are the next
    gains: Array  # in the units of the trees' own

    def distances(self, table: Any) -> Array:
        """Rows x its columns."""
        cells = dense(table)[:, self.columns].astype(np.float64)
        return np.nan_to_num(cells.clip(self.lows, self.highs) - self.centres)

    def scores(self, table: Any) -> Array:
        """Rows x outputs."""
        scores = np.empty((len(table), self.slopes.shape[1]))
        height = 1 + _BLOCK_CELLS // table.shape[1]
        for top in range(0, len(table), height):
            rows = slice(top, top + height)
            scores[rows] = np.einsum("ij,jk", self.distances(table[rows]), self.slopes)
        return scores

    def of_output(self, output: int) -> "Line":
        """That one alone."""
        return replace(self, slopes=self.slopes[:, [output]], gains=self.gains[:, [output]])

    def sql(self, inputs: Any) -> list[str]:
        """The sum for each output."""
        distances = []
        for index, column in enumerate(self.columns.tolist()):
            value = inputs.value(column)
            bounded = clipped(value, self.lows[index], self.highs[index])
            distance = f"COALESCE({bounded} + {double(-self.centres[index])}, 0e0)"
            distances.append(inputs.query.after([value], distance))
        return [
            added([f"{double(slope)} * {each}" for slope, each in zip(own, distances, strict=True)])
            for own in self.slopes.T
        ]

    def onnx(self, graph: Any, inputs: Any) -> str:
        """Rows x outputs."""
        cells = graph.columns(inputs[0], self.columns)
        bounded = graph("Min", graph("Max", cells, self.lows), self.highs)
        distances = graph("Where", graph("IsNaN", cells), 0.0, graph("Sub", bounded, self.centres))
        return graph("MatMul", distances, self.slopes)

    def write(self, saved: Saved) -> None:
        """Add itself to a model file."""
        saved.numbers["line_columns"] = self.columns.tolist()
        for name in *_VECTORS, *_TABLES:
            saved.vectors[f"line/{name}"] = getattr(self, name).ravel()

    @classmethod
    def read(cls, saved: Saved, n_outputs: int) -> "Line | None":
        """The inverse of `write`, for a file that may hold anything."""
        if "line_columns" not in saved.numbers:
            return None
        columns = saved.quantities("line_columns")
        vectors = (saved.vector(f"line/{name}", len(columns)) for name in _VECTORS)
        tables = (saved.vector(f"line/{name}", len(columns) * n_outputs) for name in _TABLES)
        line = cls(columns, *vectors, *(table.reshape(-1, n_outputs) for table in tables))
        require(np.diff(columns) > 0, "lines")
        require((line.lows <= line.highs).all() and (line.gains >= 0).all(), "lines")
        return line


def mixed_lines(lines: Sequence[Line | None], weights: Sequence[Array]) -> Line | None:
    """Each line's outputs times its own matrix of weights, summed. A column has the centre and the
    bounds of the first line that reads it."""
    present = [(line, own) for line, own in zip(lines, weights, strict=True) if line]
    if not present:
        return None
    columns = np.unique(np.concatenate([line.columns for line, _ in present]))
    vectors = np.empty((len(_VECTORS), len(columns)))
    tables = np.zeros((len(_TABLES), len(columns), weights[0].shape[1]))
    for line, own in reversed(present):
        places = np.searchsorted(columns, line.columns)
        vectors[:, places] = [getattr(line, name) for name in _VECTORS]
        tables[:, places] += [getattr(line, name) @ own for name in _TABLES]
    return Line(columns, *vectors, *tables)
