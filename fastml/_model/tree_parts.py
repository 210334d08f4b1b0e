"""Trees as the part of a model: boosted, averaged, or alone."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastml._core.progress import progress_bar
from fastml._core.types import EPSILON, Array
from fastml._data.schema import Schema
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._model.explanation import Explanation
from fastml._model.line import Line
from fastml._model.part import Part, Question
from fastml._trees.kinds import Reads
from fastml._trees.node_tests import credits_of, reading, subjects
from fastml._trees.one_tree import OneTree
from fastml._trees.players import Players
from fastml._trees.prediction import add_trees
from fastml._trees.shapley import Explainer, count_rows
from fastml._trees.sql_text import double, literal
from fastml._trees.trees import Trees
from fastml._trees.wording import subject
from fastml.kernels.splits.kinds import COLUMN

_READABLE_DEPTH = 10  # SQLite's parser holds about 15 nested CASEs
_READABLE_NODES = 500


@dataclass(frozen=True)
class TreeSum(Part):
    """Trees that correct each other."""

    trees: Trees

    @property
    def divisor(self) -> float:
        """Of the sum of the trees."""
        return 1.0

    def scores(self, table: Any, start: Array, n_threads: int) -> Array:
        return add_trees(self.trees, table, start, n_threads)

    def _node_weights(self, question: Question) -> Array:
        if question.background is not None:
            return count_rows(self.trees, question.background, question.n_threads)
        if not self.trees.sizes.any():
            raise ValueError(
                "This model came from a version 1 file, which holds no weights for its nodes. "
                "Pass rows like the training ones: explain(X, background=rows)."
            )
        return self.trees.weights

    def explain(self, question: Question) -> Explanation:
        table, schema = question.table, question.schema
        players = Players(self.trees, schema, question.by)
        explainer = Explainer(self.trees, players, self._node_weights(question))
        n_steps = len(table) * self.trees.n_outputs
        with closing(progress_bar(question.verbose, "Explaining", n_steps, "row")) as bar:
            values, means = explainer.explain(table, question.n_threads, bar.update)
        values /= self.divisor
        names = schema.all_names + players.test_names
        data = players.numbers(table)
        return Explanation(values, means / self.divisor, names, data, None, schema, players.truths)

    def sql(self, inputs: Any) -> list[str]:
        from fastml._io.sql.trees import sum_of_trees

        sums = sum_of_trees(self.trees, inputs.query, inputs)
        return (
            sums if self.divisor == 1 else [f"({each}) / {double(self.divisor)}" for each in sums]
        )

    def onnx(self, graph: Any, inputs: Any) -> str:
        from fastml._io.onnx.trees import sum_of_trees

        sums = sum_of_trees(graph, self.trees, inputs)
        return sums if self.divisor == 1 else graph("Div", sums, self.divisor)

    def write(self, saved: Saved) -> None:
        saved.trees = self.trees

    @classmethod
    def read(cls, saved: Saved, n_outputs: int) -> Self:
        return cls(saved.trees_for(n_outputs))

    def _gain_shares(self) -> Iterator[tuple[list[int], float]]:
        """The kind and the columns of each number that is tested, with its share of the whole gain.
        As in scikit-learn, each tree of a forest counts alike."""
        splits = self.trees.splits
        gains = self.trees.gains(splits)
        if self.holds_means:
            owners = np.searchsorted(self.trees.starts, splits, "right") - 1
            totals = np.bincount(owners, gains)[owners]
            gains = gains / np.where(totals > 0, totals, 1)
        kind, first, second = subjects(self.trees.nodes[splits]).T
        keys = (kind * (first.max(initial=0) + 1) + first) * (second.max(initial=0) + 1) + second
        _, examples, indices = np.unique(keys, return_index=True, return_inverse=True)
        tests = np.column_stack([kind, first, second])[examples].tolist()
        return zip(tests, np.bincount(indices, gains / (gains.sum() or 1)).tolist(), strict=True)

    def gains_by_column(self, schema: Schema) -> Array:
        """Each column's share."""
        shares = np.zeros(schema.n_columns)
        for (kind, first, second), share in self._gain_shares():
            columns, parts = credits_of(kind, first, second, self.trees.sums)
            shares[columns] += share * parts
        return schema.by_input(shares)

    def gains_by_test(self, schema: Schema) -> dict[str, float]:
        """The share of each column, pair and sum in use, largest first."""
        shares: dict[str, float] = defaultdict(float)
        for (kind, first, second), share in self._gain_shares():
            shares[subject(kind, first, second, schema, self.trees.sums)] += share
        return dict(sorted(shares.items(), key=lambda item: -item[1]))


@dataclass(frozen=True)
class Boosted(TreeSum):
    """Trees that correct each other, after any line."""

    line: Line | None = None

    def before_trees(self, table: Any, start: Array) -> Array:
        """Rows x outputs: `start`, plus what the line gives."""
        return start + self.line.scores(table) if self.line else start

    def scores(self, table: Any, start: Array, n_threads: int) -> Array:
        return super().scores(table, self.before_trees(table, start), n_threads)

    def explain(self, question: Question) -> Explanation:
        explained = super().explain(question)
        if not self.line:
            return explained
        usual = np.zeros(len(self.line.columns))
        if question.background is not None:
            usual = self.line.distances(question.background).mean(axis=0)
        distances = self.line.distances(question.table) - usual
        explained.values[:, self.line.columns] += distances[:, :, None] * self.line.slopes
        return replace(explained, base_values=explained.base_values + usual @ self.line.slopes)

    def sql(self, inputs: Any) -> list[str]:
        sums = super().sql(inputs)
        if not self.line:
            return sums
        return [f"({a}) + {b}" for a, b in zip(self.line.sql(inputs), sums, strict=True)]

    def onnx(self, graph: Any, inputs: Any) -> str:
        sums = super().onnx(graph, inputs)
        return graph("Add", self.line.onnx(graph, inputs), sums) if self.line else sums

    def write(self, saved: Saved) -> None:
        super().write(saved)
        if self.line:
            self.line.write(saved)

    @classmethod
    def read(cls, saved: Saved, n_outputs: int) -> Self:
        return cls(saved.trees_for(n_outputs), Line.read(saved, n_outputs))

    def _gain_shares(self) -> Iterator[tuple[list[int], float]]:
        """What a slope gains counts for its column."""
        if not self.line:
            yield from super()._gain_shares()
            return
        gains, of_trees = self.line.gains.sum(axis=1), self.trees.gains(self.trees.splits).sum()
        total = of_trees + gains.sum() or 1
        for test, share in super()._gain_shares():
            yield test, share * of_trees / total
        for column, gain in zip(self.line.columns.tolist(), gains.tolist(), strict=True):
            yield [COLUMN, column, 0], gain / total


@dataclass(frozen=True)
class TreeMean(TreeSum):
    """The mean of a forest's trees, times the `factor` that shrinks it."""

    factor: float = 1.0

    holds_means = True

    @property
    def divisor(self) -> float:
        return len(self.trees) / self.factor

    @property
    def rounding(self) -> float:
        return EPSILON * len(self.trees)

    def scores(self, table: Any, start: Array, n_threads: int) -> Array:
        start += add_trees(self.trees, table, np.zeros(start.shape), n_threads) / self.divisor
        return start

    def write(self, saved: Saved) -> None:
        saved.trees = self.trees
        if self.factor < 1:
            saved.numbers["factor"] = self.factor

    @classmethod
    def read(cls, saved: Saved, n_outputs: int) -> Self:
        factor = saved.number("factor", float) if "factor" in saved.numbers else 1.0
        require(0 < factor <= 1, "numbers")
        return cls(saved.trees_for(n_outputs), factor)


@dataclass(frozen=True)
class LoneTree(TreeSum):
    """One tree, all of whose nodes have values."""

    trees: OneTree

    holds_means = True

    @property
    def rounding(self) -> float:
        return EPSILON * float(self.trees.sizes[0])

    def readable_sql(self, inputs: Any, classes: Array | None) -> list[str] | None:
        """A CASE for the prediction, and one for each probability, if the tree is small. Its
        constants are then too few to slow SQLite down."""
        from fastml._io.sql.trees import nested_case

        tree = self.trees
        n_terms = len(tree.sums.columns) if reading(tree.nodes, Reads.WINDOW).any() else 0
        size = max(n_terms, len(tree.nodes) * tree.n_outputs)
        if tree.depth > _READABLE_DEPTH or size > _READABLE_NODES:
            return None
        results = [list(map(double, values)) for values in tree.predictions.T]
        if classes is not None:
            results.insert(0, list(map(literal, classes[tree.majorities].tolist())))
        return [nested_case(tree, inputs, each) for each in results]

    @classmethod
    def read(cls, saved: Saved, n_outputs: int) -> Self:
        trees = saved.trees_for(n_outputs)
        lefts = trees.nodes["left"][trees.splits]
        require(len(trees) == 1 and (lefts == 1 + 2 * np.arange(len(lefts))).all(), "levels")
        require((trees.weights > 0) & (trees.sizes > 0), "weights")
        return cls(OneTree.of(trees))
