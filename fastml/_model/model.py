"""The fitted model of every family: it scores, predicts, explains, exports and saves."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastml._core.atomic import FilePath
from fastml._core.types import Array
from fastml._data.offset import Offset
from fastml._data.schema import Schema
from fastml._data.target import Target
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._model import links
from fastml._model.decision import Decided, Decision
from fastml._model.explanation import Explanation
from fastml._model.losses import Loss, read_loss
from fastml._model.part import Part, Question
from fastml._model.spread import Spread
from fastml._trees.sql_text import double


@dataclass(frozen=True)
class Model:
    """A row's scores are the `baseline`, plus its `offset`, plus what the `part` gives it. The
    `link` turns them into its prediction."""

    schema: Schema
    target: Target
    part: Part
    loss: Loss | None = None  # unless the part holds means
    baseline: Array | None = None
    offset: Offset = field(default_factory=Offset)
    spreads: tuple[Spread, ...] = ()  # for each target, if it has been calibrated
    target_name: str | None = None  # of one column, if the command line fitted the model
    decision: Decision = field(default_factory=Decision)  # of a classifier of one target

    @cached_property
    def link(self) -> Any:
        """A `Link`, which for classes also gives probabilities."""
        inner = self.plain_link
        if not self.decision:
            return inner
        return Decided(inner.classes, inner.rounding, inner=inner, decision=self.decision)

    @property
    def plain_link(self) -> Any:
        """That of the fit, before any decision."""
        if self.loss is None:
            return links.for_means(self.target, self.part.rounding)
        return links.for_target(self.target, self.loss.link(self.target.classes))

    def with_part(self, part: Part) -> "Model":
        """Without what was calibrated on this one's predictions."""
        return replace(self, part=part, spreads=(), decision=Decision())

    def first_scores(self, table: Any) -> Array:
        """Rows x outputs: the scores without the part's."""
        scores = np.zeros((len(table), self.link.n_scores))
        if self.baseline is not None:
            scores += self.baseline
        if self.offset:
            scores += self.offset.of(table)[:, None]
        return scores

    def scores(self, table: Any, n_threads: int) -> Array:
        """Rows x outputs."""
        return self.part.scores(table, self.first_scores(table), n_threads)

    def predict(self, table: Any, n_threads: int) -> Array:
        """Each row's prediction."""
        return self.link.predict(self.scores(table, n_threads))

    def best_guesses(self, table: Any, n_threads: int) -> Array:
        """The predictions, with only the middle one of several quantiles."""
        return self.link.central(self.predict(table, n_threads))

    @property
    def known_spreads(self) -> tuple[Any, ...]:
        """Those of the calibration, or else the part's own. There must be some."""
        spreads = self.spreads or self.part.own_spreads()
        if not spreads:
            raise ValueError(
                "This model has no intervals yet. Fit it with intervals=True (--intervals on the "
                "command line), or call its calibrate(X, y) on rows that it has not seen."
            )
        return spreads

    def bounds(
        self, table: Any, level: float, n_threads: int, spreads: Sequence[Any] = ()
    ) -> tuple[Array, Array]:
        """The lower and the upper ends of the rows' intervals, by other `spreads` if any."""
        guesses = self.target.split(self.best_guesses(table, n_threads))
        pairs = zip(spreads or self.known_spreads, guesses, strict=True)
        bounds = [spread.bounds(table, own, level, n_threads) for spread, own in pairs]
        lower, upper = np.stack(bounds, axis=-1) if self.target.is_several else bounds[0]
        return lower, upper

    def explain(self, question: Question) -> Explanation:
        """The base values hold the baseline and each row's offset."""
        bases = self.first_scores(question.table)
        explained = self.part.explain(question)
        bases += explained.base_values
        if self.link.outputs:
            return replace(explained, base_values=bases, output_names=self.link.outputs)
        return replace(explained, values=explained.values[:, :, 0], base_values=bases[:, 0])

    def _sql_scores(self, inputs: Any) -> list[str]:
        scores = self.part.sql(inputs)
        if self.baseline is not None:
            bases = map(double, self.baseline)
            scores = [f"{base} + {score}" for base, score in zip(bases, scores, strict=True)]
        if self.offset.added is not None:
            offset = inputs.required(self.offset.added, -np.inf, "a finite offset")
            scores = [f"{score} + {offset}" for score in scores]
        if self.offset.logged is not None:
            exposure = inputs.required(self.offset.logged, 0, "an exposure above zero")
            scores = [f"{score} + LN({exposure})" for score in scores]
        return inputs.query.after_all(scores)

    def to_sql(
        self, table: str | Sequence[str], keep: Sequence[str], level: float | None, dialect: str
    ) -> str:
        """The query, which first passes on the columns to `keep`. With a level, it ends with the
        intervals."""
        from fastml._io.sql.inputs import Inputs
        from fastml._io.sql.postgres import PostgresQuery
        from fastml._io.sql.query import Query

        names = self.link.column_names(with_probabilities=True)
        names += [] if level is None else self.link.bound_names()
        kind = PostgresQuery if dialect == "postgres" else Query
        query = kind(table, keep, [*names, *self.part.sql_columns])
        inputs = Inputs(query, self.schema)
        results = None
        if len(self.target.labels) < 2 and not self.decision:
            results = self.part.readable_sql(inputs, self.target.classes)
        results = results or self.link.to_sql(query, self._sql_scores(inputs))
        if level is not None:
            predictions = query.after_all([results[centre] for centre in self.link.centres])
            for spread, prediction in zip(self.known_spreads, predictions, strict=True):
                results = [*results, *spread.sql(inputs, prediction, level)]
        results = [*results, *self.part.more_sql(inputs)]
        inputs.check()
        return query.select(results)

    def _onnx_scores(self, graph: Any, inputs: Any) -> str:
        scores = self.part.onnx(graph, inputs)
        if self.baseline is not None:
            scores = graph("Add", scores, self.baseline)
        if self.offset.added is not None:
            scores = graph("Add", scores, graph.columns(inputs[0], [self.offset.added]))
        if self.offset.logged is not None:
            exposure = graph.columns(inputs[0], [self.offset.logged])
            scores = graph("Add", scores, graph("Log", exposure))
        return scores

    def to_onnx(self, path: FilePath, name: str, level: float | None) -> None:
        """Write the graph, with the outputs "lower" and "upper" if there is a level."""
        from fastml._io.onnx.graph import Graph, read_inputs

        graph = Graph()
        inputs = read_inputs(graph, self.schema)
        self.link.to_onnx(graph, self._onnx_scores(graph, inputs))
        if level is not None:
            predictions = graph("Flatten", graph.outputs[0].name, axis=1)
            bounds = [
                spread.onnx(graph, inputs, graph.columns(predictions, [centre]), level)
                for spread, centre in zip(self.known_spreads, self.link.centres, strict=True)
            ]
            both = graph("Concat", *bounds, axis=1)
            for first, end in enumerate(("lower", "upper")):
                if self.target.is_several:
                    ends = graph.columns(both, range(first, 2 * len(bounds), 2))
                    graph.gives(end, ends, len(bounds))
                else:
                    graph.gives(end, graph.columns(both, first))
        graph.save(path, name)

    def as_saved(self, name: str, settings: dict[str, Any]) -> Saved:
        """The contents of its file, given its estimator's class and settings."""
        saved = Saved(name, settings, self.schema, self.target, self.target_name)
        self.part.write(saved)
        self.decision.write(saved)
        if self.loss:
            saved.numbers |= {"loss": self.loss.code, "loss_parameters": list(self.loss.parameters)}
            saved.numbers |= {"offset": self.offset.added, "exposure": self.offset.logged}
        if self.baseline is not None:
            saved.vectors["baseline"] = self.baseline
        for index, spread in enumerate(self.spreads):
            spread.write(saved, f"spread{index}")
        return saved

    @classmethod
    def read(cls, saved: Saved, kind: type[Part]) -> "Model":
        """The inverse of `as_saved`, for a file that may hold anything."""
        target, n_outputs = saved.target, saved.target.n_outputs
        loss, offset = None, Offset()
        if not kind.holds_means:
            loss, offset = read_loss(saved), saved.offset()
            n_outputs = loss.n_outputs * target.n_columns
            require(loss.n_outputs == 1 or not target.is_several, "losses")
        baseline = saved.vector("baseline", n_outputs) if "baseline" in saved.vectors else None
        n_spreads = target.n_columns if saved.more_trees else 0
        spreads = tuple(Spread.read(saved, f"spread{index}") for index in range(n_spreads))
        part = kind.read(saved, n_outputs)
        decision = Decision.read(saved)
        name = saved.target_name
        return cls(saved.schema, target, part, loss, baseline, offset, spreads, name, decision)
