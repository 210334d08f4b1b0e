"""Links: how a row's raw scores become its prediction, in NumPy, in ONNX and in SQL.

`scores` are rows x outputs: an array, the name of a tensor, or a named value for each output.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from fastml._core.types import Array
from fastml._model.sql_text import added, double, literal


@dataclass(frozen=True, eq=False)
class Link:
    """The identity, whose one score is the prediction."""

    @property
    def outputs(self) -> list[Any] | None:
        """The class or the quantile of each score, if there are several scores."""
        return None

    def column_names(self, with_probabilities: bool) -> list[str]:
        """Those of a table of predictions."""
        return ["prediction"]

    def predict(self, scores: Array) -> Array:
        """Each row's prediction."""
        return scores[:, 0]

    def central(self, predictions: Array) -> Array:
        """Each row's one best guess."""
        return predictions

    def to_onnx(self, graph: Any, scores: str) -> None:
        """Add the graph's outputs."""
        graph.gives("prediction", graph("Squeeze", scores, [1]))

    def to_sql(self, query: Any, scores: list[str]) -> list[str]:
        """An expression for each of the `column_names`, with any probabilities."""
        return scores


class Log(Link):
    """The score is the logarithm of the prediction."""

    def predict(self, scores: Array) -> Array:
        return np.exp(scores[:, 0])

    def to_onnx(self, graph: Any, scores: str) -> None:
        super().to_onnx(graph, graph("Exp", scores))

    def to_sql(self, query: Any, scores: list[str]) -> list[str]:
        return [f"EXP({scores[0]})"]


@dataclass(frozen=True, eq=False)
class Sorted(Link):
    """A score for each quantile. Sorting them keeps them from crossing, and never adds loss."""

    quantiles: tuple[float, ...]

    @property
    def outputs(self) -> list[Any]:
        return list(self.quantiles)

    @property
    def ranks(self) -> list[int]:
        """Each quantile's index among the sorted scores."""
        return np.argsort(np.argsort(self.quantiles, kind="stable")).tolist()

    def column_names(self, with_probabilities: bool) -> list[str]:
        return [f"prediction_{quantile}" for quantile in self.quantiles]

    def predict(self, scores: Array) -> Array:
        return np.sort(scores, axis=1)[:, self.ranks]

    def central(self, predictions: Array) -> Array:
        return predictions[..., np.abs(np.array(self.quantiles) - 0.5).argmin()]

    def to_onnx(self, graph: Any, scores: str) -> None:
        ordered = graph("TopK", scores, [len(self.ranks)], n_results=2, axis=1, largest=0)
        graph.gives("prediction", graph.columns(ordered, self.ranks), len(self.ranks))

    def to_sql(self, query: Any, scores: list[str]) -> list[str]:
        arms = []
        for index, score in enumerate(scores):  # equal scores are ranked in their own order
            lower = [
                f"CAST({other} {'<=' if i < index else '<'} {score} AS INTEGER)"
                for i, other in enumerate(scores)
            ]
            arms.append(f"WHEN {query.after(scores, added(lower))} THEN {score}")
        return [f"CASE {rank} {' '.join(arms)} END" for rank in self.ranks]


@dataclass(frozen=True, eq=False)
class Shares(Link):
    """Each class's score is its probability. Scores within `rounding` tie, and the first wins."""

    classes: Array
    rounding: float = 0.0

    @property
    def outputs(self) -> list[Any] | None:
        return self.classes.tolist()

    def column_names(self, with_probabilities: bool) -> list[str]:
        labels = self.classes if with_probabilities else ()
        return ["prediction", *(f"probability_{label}" for label in labels)]

    def predict(self, scores: Array) -> Array:
        enough = scores.max(axis=1, keepdims=True) - self.rounding
        return self.classes[np.argmax(scores >= enough, axis=1)]

    def probabilities(self, scores: Array) -> Array:
        """Rows x classes."""
        return scores

    def _onnx_probabilities(self, graph: Any, scores: str) -> str:
        return scores

    def _sql_probabilities(self, query: Any, scores: list[str], highest: str) -> list[str]:
        return scores

    def to_onnx(self, graph: Any, scores: str) -> None:
        enough = graph("Sub", graph("ReduceMax", scores, [1]), self.rounding)
        is_best = graph.as_integers(graph("GreaterOrEqual", scores, enough))
        labels = self.classes.astype(object) if self.classes.dtype.kind in "US" else self.classes
        label = graph("Gather", labels, graph("ArgMax", is_best, axis=1, keepdims=0))
        graph.gives("prediction", label, dtype=labels.dtype)
        graph.gives("probabilities", self._onnx_probabilities(graph, scores), len(labels))

    def to_sql(self, query: Any, scores: list[str]) -> list[str]:
        highest = query.highest(scores)
        arms = [
            f"WHEN {score} >= {highest} - {double(self.rounding)} THEN {literal(label)}"
            for score, label in zip(scores, self.classes.tolist(), strict=True)
        ]
        return [f"CASE {' '.join(arms)} END", *self._sql_probabilities(query, scores, highest)]


class Softmax(Shares):
    """Each class's score is the logarithm of its probability, but for a constant."""

    def predict(self, scores: Array) -> Array:
        return self.classes.take(scores.argmax(axis=1))

    def probabilities(self, scores: Array) -> Array:
        return softmax(scores, axis=1)

    def _onnx_probabilities(self, graph: Any, scores: str) -> str:
        return graph("Softmax", scores, axis=1)

    def _sql_probabilities(self, query: Any, scores: list[str], highest: str) -> list[str]:
        odds = query.after_all([f"EXP({score} - {highest})" for score in scores])
        total = query.after(odds, added(odds))
        return [f"{each} / {total}" for each in odds]


class Logit(Softmax):
    """The one score is the log-odds of the second of two classes."""

    @property
    def outputs(self) -> None:
        return None

    def predict(self, scores: Array) -> Array:
        return self.classes.take(scores[:, 0] > 0)

    def probabilities(self, scores: Array) -> Array:
        return expit(scores * [-1, 1])

    def to_onnx(self, graph: Any, scores: str) -> None:
        super().to_onnx(graph, graph("Mul", scores, [0.0, 1.0]))

    def to_sql(self, query: Any, scores: list[str]) -> list[str]:
        return super().to_sql(query, [query.after([], "0e0"), scores[0]])
