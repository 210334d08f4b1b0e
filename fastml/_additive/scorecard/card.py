"""A fitted scorecard, as the part of a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastml._additive import export, file
from fastml._additive.axes import Axis
from fastml._additive.part import TermSum
from fastml._additive.term import Term
from fastml._core.types import Array
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._trees.kinds import Reads
from fastml._trees.sql_text import added, double


@dataclass(frozen=True)
class Scale:
    """At `points`, a good row is `odds` times as likely as a bad one."""

    points: float
    odds: float
    double_every: float
    bad: int  # the index of the bad class

    @property
    def points_per_unit(self) -> float:
        """Of the log-odds."""
        return self.double_every / float(np.log(2))

    def good_log_odds(self, totals: Any) -> Any:
        """At some totals of points."""
        return np.log(self.odds) + (totals - self.points) / self.points_per_unit

    @property
    def slope(self) -> float:
        """What a point adds to the raw score, which is the log-odds of the second class."""
        return (-1 if self.bad else 1) / self.points_per_unit

    @property
    def baseline(self) -> Array:
        """The raw score at no points."""
        return np.array([(-1 if self.bad else 1) * self.good_log_odds(0)])


@dataclass(frozen=True)
class Card(TermSum):
    """Its terms' effects are whole points times the scale's slope."""

    whole: TermSum  # whose effects are the points
    tallies: tuple[Array, ...]  # of the training rows
    scale: Scale

    sql_columns = ("points",)

    @classmethod
    def of(
        cls, axes: Sequence[Axis], points: Sequence[Array], tallies: Sequence[Array], scale: Scale
    ) -> Self:
        """Given each column's."""
        whole = [
            Term((axis,), own[:, None] + 0.0, np.zeros((len(own), 1)), tally[2].astype(np.int64))
            for axis, own, tally in zip(axes, points, tallies, strict=True)
        ]
        terms = (replace(term, effects=term.effects * scale.slope) for term in whole)
        return cls(tuple(terms), 1, TermSum(tuple(whole), 1), tuple(tallies), scale)

    @cached_property
    def points(self) -> list[Array]:
        """Of each column's bins."""
        return [term.effects[:, 0].astype(np.int64) for term in self.whole.terms]

    def points_of(self, table: Array, n_threads: int) -> Array:
        """Each row's total."""
        totals = self.whole.scores(table, np.zeros((len(table), 1)), n_threads)
        return totals[:, 0].astype(np.int64)

    def scores(self, table: Any, start: Array, n_threads: int) -> Array:
        """By way of the total, so that rows with equal points have exactly equal scores."""
        start[:, 0] += self.scale.slope * self.points_of(table, n_threads)
        return start

    def more_sql(self, inputs: Any) -> list[str]:
        terms = self.whole.in_use
        points = [term.effects[:, 0].astype(np.int64) for term in terms]
        names = export.name_cases(terms, points, inputs, str, "points")
        return [inputs.query.after(names, added(names, "\n      + ") if names else "0", "points")]

    def sql(self, inputs: Any) -> list[str]:
        return [f"{double(self.scale.slope)} * {self.more_sql(inputs)[0]}"]

    def onnx(self, graph: Any, inputs: Any) -> str:
        return graph("Mul", self.whole.onnx(graph, inputs), self.scale.slope)

    def write(self, saved: Saved) -> None:
        self.whole.write(saved)
        saved.numbers |= vars(self.scale)
        saved.vectors["good_weights"], saved.vectors["bad_weights"], _ = np.hstack(self.tallies)

    @classmethod
    def read(cls, saved: Saved, n_outputs: int) -> Self:
        numbers = [saved.number(name, float) for name in ("points", "odds", "double_every")]
        scale = Scale(numbers[0], numbers[1], numbers[2], saved.number("bad", int))
        require(min(numbers[1:]) > 0 and scale.bad in (0, 1) and n_outputs == 1, "numbers")
        terms = file.read_terms(saved, 1)
        require([len(term.axes) == 1 for term in terms] or False, "terms")
        require([term.axes[0].kind.reads is Reads.COLUMN for term in terms], "terms")
        points = [term.effects[:, 0] for term in terms]
        require(
            [(own == np.rint(own)).all() and np.abs(own).max() < 2**40 for own in points], "points"
        )
        rows = np.concatenate([term.rows for term in terms])
        weights = [saved.vector(name, len(rows)) for name in ("good_weights", "bad_weights")]
        require(np.min(weights) >= 0, "weights")
        tallies = np.split(
            np.array([*weights, rows]), np.cumsum(list(map(len, points)))[:-1], axis=1
        )
        return cls.of([term.axes[0] for term in terms], points, tallies, scale)
