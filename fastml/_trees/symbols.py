"""Lets arithmetic that is written in Python build an exported formula instead."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Symbol:
    """A value in a graph, which is called with the name of an ONNX operator and its operands."""

    graph: Any
    name: str

    def _with(self, operator: str, other: "Symbol | int") -> "Symbol":
        operand = other.name if isinstance(other, Symbol) else float(other)
        return Symbol(self.graph, self.graph(operator, self.name, operand))

    def __add__(self, other: "Symbol | int") -> "Symbol":
        return self._with("Add", other)

    def __sub__(self, other: "Symbol | int") -> "Symbol":
        return self._with("Sub", other)

    def __mul__(self, other: int) -> "Symbol":
        return self._with("Mul", other)

    def __floordiv__(self, other: int) -> "Symbol":
        return Symbol(self.graph, self.graph("Floor", self._with("Div", other).name))
