"""What a prediction interval gains on each side, for a row beyond the rows of its calibration."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from fastml._core.types import Array
from fastml._data.inputs import dense
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._trees.sql_text import added, clipped, double

_LARGEST_RELATIVE = 10.0  # deviation, so that the bounds stay finite
_VECTORS = "lows", "highs", "reaches", "falls", "rises"


def _normal_ends(level: float) -> Array:
    return ndtri((1 + level) / 2) * np.array([-1.0, 1.0])


@dataclass(frozen=True)
class Margins:
    """A further standard deviation, which grows with the distance beyond some columns' ranges."""

    columns: Array  # in order; one may come twice
    lows: Array
    highs: Array
    reaches: Array  # the distance at which it grows no further
    falls: Array  # for each unit below the low end
    rises: Array  # and above the high one
    is_relative: bool  # whether it is of the prediction's logarithm

    @classmethod
    def of(cls, entries: Any, is_relative: bool) -> "Margins":
        """From a row of those six for each column."""
        columns, lows, highs, reaches, falls, rises = np.array(entries, np.float64).T.copy()
        return cls(columns.astype(np.int64), lows, highs, reaches, falls, rises, is_relative)

    def _deviations(self, table: Any) -> Array:
        cells = dense(table)[:, self.columns].astype(np.float64)
        below, above = np.fmax(self.lows - cells, 0), np.fmax(cells - self.highs, 0)
        below, above = np.minimum(below, self.reaches), np.minimum(above, self.reaches)
        return (below * self.falls + above * self.rises).sum(axis=1)

    def _sql(self, inputs: Any) -> str:
        terms = []
        for index, column in enumerate(self.columns.tolist()):
            value, reach = inputs.value(column), self.reaches[index]
            low, high = self.lows[index], self.highs[index]
            below = f"{double(low)} - {clipped(value, low - reach, low)}"
            above = f"{clipped(value, high, high + reach)} + {double(-high)}"
            fall, rise = double(self.falls[index]), double(self.rises[index])
            terms.append(f"COALESCE({fall} * ({below}) + {rise} * ({above}), 0e0)")
        return added(terms)

    def _onnx(self, graph: Any, inputs: Any) -> str:
        cells = graph.columns(inputs[0], self.columns)
        cells = graph("Where", graph("IsNaN", cells), self.lows, cells)
        sides = []
        for gaps, rates in (
            (graph("Sub", self.lows, cells), self.falls),
            (graph("Sub", cells, self.highs), self.rises),
        ):
            distances = graph("Min", graph("Max", gaps, 0.0), self.reaches)
            sides.append(graph("MatMul", distances, rates[:, None]))
        return graph("Add", *sides)

    def widen(self, bounds: Array, table: Any, level: float) -> Array:
        """The two bounds of some rows, further apart."""
        deviations = self._deviations(table)
        if self.is_relative:
            deviations = np.minimum(deviations, _LARGEST_RELATIVE)
            return bounds * np.exp(np.outer(_normal_ends(level), deviations))
        return bounds + np.outer(_normal_ends(level), deviations)

    def widen_sql(self, bounds: list[str], inputs: Any, level: float) -> list[str]:
        """Likewise."""
        (deviation,) = inputs.query.after_all([self._sql(inputs)])
        pairs = zip(bounds, map(double, _normal_ends(level)), strict=True)
        if self.is_relative:
            deviation = clipped(deviation, -np.inf, _LARGEST_RELATIVE)
            return [f"({bound}) * EXP({end} * {deviation})" for bound, end in pairs]
        return [f"{bound} + {end} * {deviation}" for bound, end in pairs]

    def widen_onnx(self, bounds: str, graph: Any, inputs: Any, level: float) -> str:
        """Likewise, as two columns."""
        deviations = self._onnx(graph, inputs)
        if self.is_relative:
            logs = graph("Mul", graph("Min", deviations, _LARGEST_RELATIVE), _normal_ends(level))
            return graph("Mul", bounds, graph("Exp", logs))
        return graph("Add", bounds, graph("Mul", deviations, _normal_ends(level)))

    def write(self, saved: Saved, folder: str) -> None:
        """In that of its spread."""
        saved.numbers[f"{folder}/columns"] = self.columns.tolist()
        saved.numbers[f"{folder}/is_relative"] = self.is_relative
        saved.vectors |= {f"{folder}/{name}": getattr(self, name) for name in _VECTORS}

    @classmethod
    def read(cls, saved: Saved, folder: str) -> "Margins | None":
        """The inverse of `write`, for a file that may hold anything."""
        if f"{folder}/columns" not in saved.numbers:
            return None
        columns = saved.quantities(f"{folder}/columns")
        vectors = [saved.vector(f"{folder}/{name}", len(columns)) for name in _VECTORS]
        is_relative = saved.number(f"{folder}/is_relative", bool)
        found = cls.of(np.column_stack([columns, *vectors]), is_relative)
        require((found.lows <= found.highs) & (np.min(vectors[2:], axis=0) >= 0), "intervals")
        return found
