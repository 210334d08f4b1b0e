"""Linear equations as the part of a model, and the intervals of least squares."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._io.model_file import Saved
from fastml._linear.equation import Equation
from fastml._linear.file import add_equations, read_equations
from fastml._linear.inference import reach
from fastml._linear.tally import blocks
from fastml._model.additive import Additive
from fastml._model.explanation import Explanation
from fastml._model.part import Part, Question
from fastml._trees.sql_text import added, double

_MOST_EXPORTED_TERMS = 300  # of an interval, whose size grows with their square


@dataclass(frozen=True)
class NormalSpread:
    """As a `Spread`, from the noise of a least-squares fit and the errors of its coefficients."""

    equation: Equation
    weights: Array | None = None  # of the new rows

    @property
    def _usual_weight(self) -> float:
        summary = self.equation.known_inference.summary
        return summary.weight / summary.n_rows

    def _reach(self, level: float) -> float:
        fit = self.equation.known_inference
        if fit.obstacle:
            raise ValueError(
                f"There are no intervals, since {fit.obstacle}. Fit with intervals=True, which "
                "learns them from held-out rows."
            )
        return reach(fit.freedom, level)

    def bounds(self, table: Array, predictions: Array, level: float, _: int) -> list[Array]:
        """The lower and the upper ends of some rows' intervals."""
        factor, equation, fit = self._reach(level), self.equation, self.equation.known_inference
        weights = self._usual_weight if self.weights is None else self.weights
        with np.errstate(divide="ignore"):
            deviations = np.ones(len(table)) / np.sqrt(weights)
        for rows in blocks(len(table), len(equation.coefficients)):
            spreads = np.hypot(deviations[rows], fit.spreads(equation.design(table[rows])))
            doubts = equation.doubts.parts(table[rows]).sum(axis=1)
            deviations[rows] = np.hypot(fit.residual_error * spreads, doubts)
        return [predictions - factor * deviations, predictions + factor * deviations]

    def _squares(self) -> tuple[float, list[tuple[Additive, float]]]:
        """A row's variance is a constant, plus the square of each of some sums less its centre."""
        fit = self.equation.known_inference
        if len(fit.centre) > _MOST_EXPORTED_TERMS:
            raise ValueError(
                f"The intervals of over {_MOST_EXPORTED_TERMS} terms are too large to export. Fit "
                "with intervals=True, which calibrates smaller ones."
            )
        variance = 1 / self._usual_weight + fit.has_intercept / fit.summary.weight
        constant = fit.residual_error**2 * variance
        sums = [
            (replace(self.equation, coefficients=row).additive, float(row @ fit.centre))
            for row in fit.residual_error * fit.root
        ]
        return constant, [*sums, (self.equation.doubts, 0.0)]

    def sql(self, inputs: Any, prediction: str, level: float) -> list[str]:
        """The two ends of a named prediction's interval."""
        factor, (constant, sums) = self._reach(level), self._squares()
        named = inputs.query.after_all([f"{s.sql(inputs)} + {double(-mean)}" for s, mean in sums])
        variance = added([double(constant), *(f"{each} * {each}" for each in named)])
        return [f"{prediction} {sign} {double(factor)} * SQRT({variance})" for sign in "-+"]

    def onnx(self, graph: Any, inputs: Any, prediction: str, level: float) -> str:
        """Likewise, as two columns."""
        factor, (constant, sums) = self._reach(level), self._squares()
        columns = [graph("Sub", each.onnx(graph, inputs), mean) for each, mean in sums]
        squares = graph("ReduceSumSquare", graph("Concat", *columns, axis=1), [1])
        deviation = graph("Sqrt", graph("Add", squares, constant))
        return graph("Add", prediction, graph("Mul", deviation, [-factor, factor]))


@dataclass(frozen=True)
class Equations(Part):
    """One for each output."""

    each: tuple[Equation, ...]

    def scores(self, table: Any, start: Array, n_threads: int) -> Array:
        for output, equation in enumerate(self.each):
            start[:, output] += equation.sums(table, n_threads) + equation.intercept
        return start

    def explain(self, question: Question) -> Explanation:
        table, background, schema = question.table, question.background, question.schema
        if background is None and self.each[0].means is None:
            warn(
                "This model holds no means of its training rows, so the rows of X are set against "
                "their own. Pass background= to choose others."
            )
            background = table
        parts, bases = zip(*(each.explain(table, background) for each in self.each), strict=True)
        values = np.stack(parts, axis=-1) if len(parts) > 1 else parts[0][:, :, None]
        own = np.array(bases) - self.each[0].offset.of(table)[:, None]
        return Explanation(values, own, schema.all_names, table.copy(), None, schema)

    def sql(self, inputs: Any) -> list[str]:
        return [f"{double(each.intercept)} + {each.additive.sql(inputs)}" for each in self.each]

    def onnx(self, graph: Any, inputs: Any) -> str:
        sums = graph("Concat", *(each.additive.onnx(graph, inputs) for each in self.each), axis=1)
        return graph("Add", sums, [float(each.intercept) for each in self.each])

    def write(self, saved: Saved) -> None:
        add_equations(self.each, saved)

    @classmethod
    def read(cls, saved: Saved, n_outputs: int) -> Self:
        return cls(tuple(read_equations(saved, n_outputs)))

    def own_spreads(self) -> tuple[NormalSpread, ...]:
        return tuple(map(NormalSpread, self.each)) if self.each[0].inference else ()
