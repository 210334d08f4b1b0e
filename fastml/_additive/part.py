"""Tables of effects as the part of a model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from fastml._additive import export, file
from fastml._additive.axes import NO_SUMS, Axis, Test, candidates_of, features_of
from fastml._additive.term import Term
from fastml._core import threads
from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._io.model_file import Saved
from fastml._model.explanation import Explanation
from fastml._model.part import Part, Question
from fastml.kernels.additive.scores import BLOCK, Lookup, add_effects
from fastml.kernels.binning.dense import read_features
from fastml.kernels.splits.records import TRUTH


def _finest(axes: list[Axis]) -> Axis:
    """One whose positions tell those of some axes of one test."""
    if axes[0].has_categories:
        return axes[0]
    edges = np.unique(np.concatenate([axis.edges for axis in axes]))
    return Axis.of_ranges(axes[0].test, edges)


def _bins_by_position(axis: Axis, finest: Axis) -> Array:
    if axis.has_categories:
        return axis.bins
    positions = np.searchsorted(axis.edges, finest.edges)
    return np.append(axis.bins[positions], axis.bins[-2:])


def _lookup_of(terms: list[Term]) -> Lookup:
    """Each number is read and searched for once, however many terms it is in."""
    by_test: dict[Test, list[Axis]] = {}
    for term in terms:
        for axis in term.axes:
            by_test.setdefault(axis.test, []).append(axis)
    finest = {test: _finest(axes) for test, axes in by_test.items()}
    features = {test: feature for feature, test in enumerate(finest)}
    sides: list[int] = []
    cells = []
    first_cell = 0
    for term in terms:
        first, last = term.axes[0], term.axes[-1]
        stride = last.n_bins if len(term.axes) == 2 else 0
        sides += features[first.test], features[last.test]
        cells.append(first_cell + stride * _bins_by_position(first, finest[first.test]))
        cells.append(_bins_by_position(last, finest[last.test]))
        first_cell += term.rows.size
    starts = np.cumsum([0, *map(len, cells[:-1])])
    return Lookup(
        features=features_of(list(finest.values())),
        sides=np.column_stack([np.array(sides), starts]).reshape(-1, 4),
        cells=np.concatenate(cells).astype(np.int32),
        effects=np.concatenate([term.by_cell for term in terms]),
    )


@dataclass(frozen=True)
class TermSum(Part):
    """Each term gives a row the effect of its cell."""

    terms: tuple[Term, ...]
    n_outputs: int

    @cached_property
    def in_use(self) -> list[Term]:
        """The terms that have any effect."""
        return [term for term in self.terms if term.effects.any()]

    @cached_property
    def _lookup(self) -> Lookup:
        return _lookup_of(self.in_use)

    def scores(self, table: Any, start: Array, n_threads: int) -> Array:
        if not self.in_use:
            return start
        lookup = self._lookup

        def job(counter: Array, _: int) -> None:
            positions = np.empty((len(lookup.features.candidates), BLOCK), np.int32)
            add_effects(counter, np.empty(BLOCK), positions, table, lookup, start)

        threads.share(job, n_threads, 4 * start.size * len(self.in_use))
        return start

    def importances(self, schema: Schema) -> dict[str, float]:
        """Each term's, largest first."""
        named = ((term.name(schema), term.importance) for term in self.terms)
        return dict(sorted(named, key=lambda item: -item[1]))

    def explain(self, question: Question) -> Explanation:
        table, schema = question.table, question.schema
        shown = [term for term in self.in_use if len(term.columns) > 1 and question.by != "column"]
        values = np.zeros((schema.n_columns + len(shown), len(table), self.n_outputs))
        base = np.zeros(self.n_outputs)
        for term in self.in_use:
            mean = term.mean
            if question.background is not None:
                mean = term.effects_of(question.background, question.n_threads).mean(axis=0)
            base += mean
            effects = term.effects_of(table, question.n_threads) - mean
            features = [schema.n_columns + shown.index(term)] if term in shown else term.columns
            for feature in features:
                values[feature] += effects / len(features)

        data = np.full((len(values), len(table)), np.nan)
        data[: schema.n_columns] = table.T
        truths, grids = set(), {}
        for feature, term in enumerate(shown, schema.n_columns):
            if len(term.axes) == 2:
                grids[feature] = tuple(term.columns)
                continue
            tests = candidates_of([term.axes[0].test])
            read_features(table, tests, NO_SUMS, data[feature : feature + 1])
            if tests["cut"][0] == TRUTH:
                data[feature] = 1 - data[feature]
                truths.add(feature)
        names = schema.all_names + [term.name(schema) for term in shown]
        values = values.transpose(1, 0, 2)
        return Explanation(values, base, names, data.T, None, schema, frozenset(truths), grids)

    def sql(self, inputs: Any) -> list[str]:
        return export.sum_in_sql(self.in_use, self.n_outputs, inputs)

    def onnx(self, graph: Any, inputs: Any) -> str:
        return export.sum_in_onnx(self.in_use, self.n_outputs, graph, inputs)

    def write(self, saved: Saved) -> None:
        file.write_terms(self.terms, saved)

    @classmethod
    def read(cls, saved: Saved, n_outputs: int) -> Self:
        return cls(file.read_terms(saved, n_outputs), n_outputs)
