"""Links: how a row's raw scores become its prediction, in NumPy, in ONNX and in SQL.

`scores` are rows x outputs: an array, the name of a tensor, or a named value for each output.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from fastml._core.types import Array
from fastml._data.target import Target, side_by_side
from fastml._trees.sql_text import added, double, literal


@dataclass(frozen=True, eq=False)
class Link:
    """The identity, whose one score is the prediction."""

    @property
    def outputs(self) -> list[Any] | None:
        """The class or the quantile of each score, if there are several scores."""
        return None

    @cached_property
    def n_scores(self) -> int:
        """Of a row."""
        return len(self.outputs or [0])

    def column_names(self, with_probabilities: bool) -> list[str]:
        """Those of a table of predictions."""
        return ["prediction"]

    def predict(self, scores: Array) -> Array:
        """Each row's prediction."""
        return scores[:, 0]

    def central(self, predictions: Array) -> Array:
        """Each row's one best guess."""
        return predictions

    @property
    def centres(self) -> list[int]:
        """For each target, which column of the predictions is its one best guess."""
        return [0]

    def bound_names(self) -> list[str]:
        """Those of the columns of prediction intervals: each target's lower and upper end."""
        return ["lower", "upper"]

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
        return [query.exp(scores[0])]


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
        return predictions[..., self.centres[0]]

    @property
    def centres(self) -> list[int]:
        return [int(np.abs(np.array(self.quantiles) - 0.5).argmin())]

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

    def onnx_probabilities(self, graph: Any, scores: str) -> str:
        """Likewise."""
        return scores

    def sql_probabilities(self, query: Any, scores: list[str]) -> list[str]:
        """An expression for each class."""
        return scores

    def _onnx_results(self, graph: Any, indices: str, probabilities: str) -> None:
        labels = self.classes.astype(object) if self.classes.dtype.kind in "US" else self.classes
        graph.gives("prediction", graph("Gather", labels, indices), dtype=labels.dtype)
        graph.gives("probabilities", probabilities, len(labels))

    def to_onnx(self, graph: Any, scores: str) -> None:
        enough = graph("Sub", graph("ReduceMax", scores, [1]), self.rounding)
        is_best = graph.as_integers(graph("GreaterOrEqual", scores, enough))
        indices = graph("ArgMax", is_best, axis=1, keepdims=0)
        self._onnx_results(graph, indices, self.onnx_probabilities(graph, scores))

    def to_sql(self, query: Any, scores: list[str]) -> list[str]:
        highest = query.highest(scores)
        arms = [
            f"WHEN {score} >= {highest} - {double(self.rounding)} THEN {literal(label)}"
            for score, label in zip(scores, self.classes.tolist(), strict=True)
        ]
        return [f"CASE {' '.join(arms)} END", *self.sql_probabilities(query, scores)]


class Softmax(Shares):
    """Each class's score is the logarithm of its probability, but for a constant."""

    def predict(self, scores: Array) -> Array:
        return self.classes.take(scores.argmax(axis=1))

    def probabilities(self, scores: Array) -> Array:
        return softmax(scores, axis=1)

    def onnx_probabilities(self, graph: Any, scores: str) -> str:
        return graph("Softmax", scores, axis=1)

    def sql_probabilities(self, query: Any, scores: list[str]) -> list[str]:
        highest = query.highest(scores)
        odds = query.after_all([query.exp(f"{score} - {highest}") for score in scores])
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

    def onnx_probabilities(self, graph: Any, scores: str) -> str:
        return super().onnx_probabilities(graph, graph("Mul", scores, [0.0, 1.0]))

    def sql_probabilities(self, query: Any, scores: list[str]) -> list[str]:
        return super().sql_probabilities(query, [query.after([], "0e0"), scores[0]])

    def to_onnx(self, graph: Any, scores: str) -> None:
        Softmax(self.classes).to_onnx(graph, graph("Mul", scores, [0.0, 1.0]))

    def to_sql(self, query: Any, scores: list[str]) -> list[str]:
        return Softmax(self.classes).to_sql(query, [query.after([], "0e0"), scores[0]])


@dataclass(frozen=True, eq=False)
class Several(Link):
    """A link for each of several targets, whose scores are side by side."""

    names: tuple[str, ...]
    parts: tuple[Link, ...]

    @property
    def has_classes(self) -> bool:
        """Whether the targets are of classes."""
        return isinstance(self.parts[0], Shares)

    def each(self) -> list[tuple[str, Any, slice]]:
        """Each target's name, its link, and which scores are its own."""
        ends = np.cumsum([0, *(part.n_scores for part in self.parts)]).tolist()
        return list(zip(self.names, self.parts, map(slice, ends, ends[1:]), strict=True))

    @property
    def outputs(self) -> list[Any]:
        if not self.has_classes:
            return list(self.names)
        return [f"{name}: {label}" for name, part, _ in self.each() for label in part.outputs]

    def column_names(self, with_probabilities: bool) -> list[str]:
        names = [f"prediction_{name}" for name in self.names]
        if with_probabilities and self.has_classes:
            for name, part, _ in self.each():
                names += [f"probability_{name}_{label}" for label in part.classes]
        return names

    @property
    def centres(self) -> list[int]:
        return list(range(len(self.names)))

    def bound_names(self) -> list[str]:
        return [f"{end}_{name}" for name in self.names for end in ("lower", "upper")]

    def predict(self, scores: Array) -> Array:
        return side_by_side([part.predict(scores[:, own]) for _, part, own in self.each()])

    def probabilities(self, scores: Array) -> list[Array]:
        """For each target, rows x its classes."""
        return [part.probabilities(scores[:, own]) for _, part, own in self.each()]

    def to_onnx(self, graph: Any, scores: str) -> None:
        """Numbers make one output, and each target of classes makes its own two."""
        if not self.has_classes:
            numbers = graph("Exp", scores) if isinstance(self.parts[0], Log) else scores
            graph.gives("prediction", numbers, len(self.names))
            return
        for name, part, own in self.each():
            graph.suffix = f"_{name}"
            part.to_onnx(graph, graph.columns(scores, range(own.start, own.stop)))
        graph.suffix = ""

    def to_sql(self, query: Any, scores: list[str]) -> list[str]:
        results = [part.to_sql(query, scores[own]) for _, part, own in self.each()]
        return [each[0] for each in results] + [text for each in results for text in each[1:]]


def for_target(target: Target, link: Link) -> Link:
    """The same link for each of a target's columns of numbers."""
    return Several(target.names, (link,) * target.n_columns) if target.is_several else link


def for_means(target: Target, rounding: float) -> Link:
    """That of trees whose leaves hold numbers, or shares of the classes."""
    if not target.has_classes:
        return for_target(target, Link())
    parts = tuple(Shares(classes, rounding) for classes in target.labels)
    return Several(target.names, parts) if target.is_several else parts[0]
