"""A linear model's prediction, as what each of its columns adds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._trees.sql_text import added, double


@dataclass(frozen=True)
class Additive:
    """A column adds its number times its slope, or its category's amount."""

    slopes: Array  # 0 for categories
    missing: Array  # what a column of numbers adds where it is missing; NaN if that is not known
    amounts: dict[int, Array]  # by column: that of a missing value, and then of each category
    products: tuple[tuple["Additive", "Additive"], ...] = ()  # of two sums each, which are added

    def parts(self, table: Array) -> Array:
        """Rows x columns, without the products."""
        parts = np.where(np.isnan(table), self.missing, table * self.slopes)
        for column, amounts in self.amounts.items():
            parts[:, column] = amounts[np.nan_to_num(table[:, column], nan=-1).astype(np.intp) + 1]
        return parts

    def sql(self, inputs: Any) -> str:
        """The sum."""
        parts = []
        for column, (slope, missing) in enumerate(zip(self.slopes, self.missing, strict=True)):
            if column in self.amounts:
                parts.append(inputs.look_up(column, self.amounts[column]))
            elif slope or missing:
                part = f"{double(slope)} * {inputs.value(column)}"
                parts.append(part if np.isnan(missing) else f"COALESCE({part}, {double(missing)})")
        parts += [f"({left.sql(inputs)}) * ({right.sql(inputs)})" for left, right in self.products]
        return added(parts, "\n      + ")

    def onnx(self, graph: Any, inputs: Any) -> str:
        """The sum, as one column."""
        matrix, codes = inputs
        is_number = ~np.isin(np.arange(len(self.slopes)), list(self.amounts))
        products = graph("Mul", matrix, self.slopes)
        parts = graph("Where", graph("IsNaN", matrix), self.missing * is_number, products)
        total = graph("ReduceSum", parts, [1])
        for column, amounts in self.amounts.items():
            total = graph("Add", total, graph.look_up(codes[column], amounts, 0))
        for pair in self.products:
            total = graph("Add", total, graph("Mul", *(side.onnx(graph, inputs) for side in pair)))
        return total
