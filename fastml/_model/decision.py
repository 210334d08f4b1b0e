"""What a classifier does after its link: it corrects its probabilities, and applies a threshold."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import softmax

from fastml._core.types import Array
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._model.links import Shares, Softmax
from fastml._trees.sql_text import double, literal


@dataclass(frozen=True)
class Correction:
    """A class's new score is its shift, plus its slope times the logarithm of its probability and
    the floor. For two classes this is beta calibration (Kull et al. 2017)."""

    slopes: Array
    shifts: Array
    floor: float  # for the zeros that trees give

    def scores(self, probabilities: Array) -> Array:
        """Rows x classes."""
        return self.shifts + self.slopes * np.log(probabilities + self.floor)


@dataclass(frozen=True)
class Decision:
    """Either part may be absent."""

    correction: Correction | None = None
    threshold: float | None = None  # the least probability at which `positive` is predicted
    positive: int = 1  # the index of one of two classes

    def __bool__(self) -> bool:
        return self.correction is not None or self.threshold is not None

    def corrected(self, probabilities: Array) -> Array:
        """Rows x classes."""
        if self.correction is None:
            return probabilities
        return softmax(self.correction.scores(probabilities), axis=1)

    def write(self, saved: Saved) -> None:
        """Add itself to a model file."""
        if self.correction:
            saved.numbers["calibration_floor"] = self.correction.floor
            saved.vectors["calibration/slopes"] = self.correction.slopes
            saved.vectors["calibration/shifts"] = self.correction.shifts
        if self.threshold is not None:
            saved.numbers |= {"threshold": self.threshold, "positive": self.positive}

    @classmethod
    def read(cls, saved: Saved) -> "Decision":
        """The inverse of `write`, for a file that may hold anything."""
        n_classes = 0 if saved.target.classes is None else len(saved.target.classes)
        correction = None
        if "calibration_floor" in saved.numbers:
            slopes = saved.vector("calibration/slopes", n_classes)
            shifts = saved.vector("calibration/shifts", n_classes)
            correction = Correction(slopes, shifts, saved.number("calibration_floor", float))
            require(n_classes > 1 and correction.floor > 0, "calibrations")
            require(np.abs([slopes, shifts]) < 1e100, "calibrations")
        if "threshold" not in saved.numbers:
            return cls(correction)
        positive = saved.number("positive", int)
        require(n_classes == 2 and positive in (0, 1), "thresholds")
        return cls(correction, saved.number("threshold", float), positive)


@dataclass(frozen=True, eq=False)
class Decided(Shares):
    """Another link, and then a decision. The scores are that link's."""

    inner: Shares = field(kw_only=True)
    decision: Decision = field(kw_only=True)

    @property
    def outputs(self) -> list[Any] | None:
        return self.inner.outputs

    def probabilities(self, scores: Array) -> Array:
        return self.decision.corrected(self.inner.probabilities(scores))

    def predict(self, scores: Array) -> Array:
        probabilities = self.probabilities(scores)
        threshold, positive = self.decision.threshold, self.decision.positive
        if threshold is None:
            return super().predict(probabilities)
        is_positive = probabilities[:, positive] >= threshold
        return self.classes[np.where(is_positive, positive, 1 - positive)]

    def to_onnx(self, graph: Any, scores: str) -> None:
        probabilities = self.inner.onnx_probabilities(graph, scores)
        if correction := self.decision.correction:
            logs = graph("Log", graph("Add", probabilities, correction.floor))
            scores = graph("Add", graph("Mul", logs, correction.slopes), correction.shifts)
            probabilities = graph("Softmax", scores, axis=1)
        threshold, positive = self.decision.threshold, self.decision.positive
        if threshold is None:
            super().to_onnx(graph, probabilities)
            return
        is_positive = graph("GreaterOrEqual", graph.columns(probabilities, positive), threshold)
        indices = graph("Where", is_positive, np.int64(positive), np.int64(1 - positive))
        self._onnx_results(graph, indices, probabilities)

    def to_sql(self, query: Any, scores: list[str]) -> list[str]:
        probabilities = query.after_all(self.inner.sql_probabilities(query, scores))
        if correction := self.decision.correction:
            logs = [f"LN({each} + {double(correction.floor)})" for each in probabilities]
            terms = zip(correction.shifts, correction.slopes, logs, strict=True)
            scores = query.after_all([f"{double(a)} + {double(b)} * {log}" for a, b, log in terms])
            probabilities = query.after_all(Softmax(self.classes).sql_probabilities(query, scores))
        threshold, positive = self.decision.threshold, self.decision.positive
        if threshold is None:
            return super().to_sql(query, probabilities)
        yes, no = map(literal, self.classes[[positive, 1 - positive]].tolist())
        is_positive = f"{probabilities[positive]} >= {double(threshold)}"
        return [f"CASE WHEN {is_positive} THEN {yes} ELSE {no} END", *probabilities]
