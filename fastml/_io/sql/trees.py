"""Fitted trees as CASE expressions.

SQLite's parser holds about 15 nested CASEs, so a tree is not nested as it stands. One side of each
split goes on in the same CASE, as a further WHEN, and only the simpler side is nested. Where even
that nests too deep, the top conditions are joined by AND instead.
"""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from fastml._core.types import Array
from fastml._io.sql.inputs import Inputs
from fastml._io.sql.query import Query
from fastml._trees.kinds import Reads, kind_of
from fastml._trees.node_tests import members_of, reading
from fastml._trees.sql_text import added, double
from fastml._trees.trees import Trees
from fastml.kernels.splits import kinds as codes
from fastml.kernels.splits.records import SUBSET, TRUTH, Sums

_MOST_NESTED = 6
_TREES_IN_A_RUN = 6  # DuckDB's time to plan a query grows with each test's depth in the sum
_MOST_TERMS = 2**21  # tests, categories and members of sums in all, which is some 100 MB of text


def number_of_test(code: int, first: int, second: int, sums: Sums, inputs: Inputs) -> str:
    """What a test reads from a row."""
    members = members_of(code, first, second, sums)
    if code == codes.ENCODING:
        values = [inputs.look_up(first, sums.weights[sums.starts[second] :])]
    elif code == codes.CATEGORY:
        values = [inputs.value(first)]
    else:
        values = list(map(inputs.number, members.values))
    return kind_of(code).sql(inputs.query, members._replace(values=values))


class _Conditions:
    """The text of each node's test."""

    def __init__(self, trees: Trees, inputs: Inputs) -> None:
        self._trees = trees
        self._inputs = inputs
        self._number = cache(partial(number_of_test, sums=trees.sums, inputs=inputs))

    def _listed(self, node: int, code: int, first: int) -> str:
        listed = self._trees.listed_codes(node)
        if code == codes.CATEGORY:
            words = self._inputs.categories(first, listed)
        else:
            words = list(map(str, listed))
        return f"{self._number(code, first, 0)} IN ({', '.join(words)})" if words else "FALSE"

    def going(self, node: int, left: bool) -> str:
        """True for the rows that go to one side, and false or NULL for the others."""
        threshold, _, first, second, code, missing_left = self._trees.nodes[node].item()
        takes_missing = left == bool(missing_left)
        if kind_of(code).cut == SUBSET:
            text = "NOT " * takes_missing + self._listed(node, code, first)
        elif kind_of(code).cut == TRUTH and threshold == 0:
            relation = "<=" if left else ">"
            text = f"{self._inputs.value(first)} {relation} {self._inputs.value(second)}"
        else:
            number = self._number(code, first, second)
            beside = number if code == codes.COLUMN else "place"
            bound = self._inputs.query.constant(double(threshold), beside)
            text = f"{number} {'<=' if left else '>'} {bound}"
        return f"COALESCE({text}, TRUE)" if takes_missing else text


class _Cases:
    """The trees' expressions for one output. A subtree that adds nothing to it is a leaf."""

    def __init__(self, trees: Trees, conditions: _Conditions, amounts: Array) -> None:
        splits = trees.splits[amounts[trees.splits] != 0]
        self._conditions = conditions
        self._amounts = amounts
        self._lefts = dict(zip(splits.tolist(), trees.left_children(splits).tolist(), strict=True))
        self._nesting = [0] * len(amounts)
        for node, left in reversed(self._lefts.items()):
            simpler, harder = sorted(self._nesting[left : left + 2])
            self._nesting[node] = max(harder, simpler + 1)

    def _arms(self, node: int, given: list[str]) -> Iterator[str]:
        """Those for the rows that meet the `given` conditions, and no earlier arm's."""
        while node in self._lefts:
            left = self._lefts[node]
            is_left = self._nesting[left] <= self._nesting[left + 1]
            simpler, harder = (left, left + 1) if is_left else (left + 1, left)
            conditions = [*given, self._conditions.going(node, is_left)]
            if self._nesting[simpler] > _MOST_NESTED:
                yield from self._arms(simpler, conditions)
            else:
                yield f"WHEN {' AND '.join(conditions)} THEN {self.write(simpler)}"
            node = harder
        value = double(self._amounts[node])
        yield f"WHEN {' AND '.join(given)} THEN {value}" if given else f"ELSE {value}"

    def write(self, node: int) -> str:
        """What the subtree adds."""
        if node not in self._lefts:
            return double(self._amounts[node])
        return f"CASE {' '.join(self._arms(node, []))} END"


def nested_case(trees: Trees, inputs: Inputs, results: list[str]) -> str:
    """One small tree as it stands, for a person to read. `results` has each node's."""
    conditions = _Conditions(trees, inputs)

    def write(node: int, indent: str) -> str:
        left = int(trees.nodes["left"][node])
        if not left:
            return results[node]
        is_left = not trees.nodes["missing_left"][node]  # so that missing values take the ELSE
        holds, fails = (left, left + 1) if is_left else (left + 1, left)
        inner = indent + "  "
        return (
            f"CASE\n{inner}WHEN {conditions.going(node, is_left)} THEN {write(holds, inner)}"
            f"\n{inner}ELSE {write(fails, inner)}\n{indent}END"
        )

    return write(0, "  ")


def _lengths(trees: Trees) -> Array:
    """The terms in each node's test."""
    lengths = (trees.nodes["left"] > 0).astype(np.int64)
    sums = np.flatnonzero(reading(trees.nodes, Reads.WINDOW))
    lengths[sums] = np.diff(trees.sums.starts)[trees.nodes["first"][sums]]
    subsets = np.flatnonzero(trees.nodes["kind"] == codes.CATEGORY)
    lengths[subsets] += trees.subsets[trees.nodes["second"][subsets] + 1]
    return lengths


def _refuse_large(trees: Trees) -> None:
    lengths = _lengths(trees)
    size = 0
    for output in range(trees.n_outputs):
        size += lengths[trees.amounts_for(output) != 0].sum()
        if size > _MOST_TERMS:
            raise ValueError(
                f"The query would hold over {_MOST_TERMS:,} tests and terms, which is the limit. "
                "Export a model with fewer or smaller trees, or use to_onnx."
            )


def sum_of_trees(trees: Trees, query: Query, inputs: Inputs) -> list[str]:
    """For each output, the sum of the trees' leaves."""
    _refuse_large(trees)
    conditions = _Conditions(trees, inputs)
    n_parts = max(1, query.most_columns // 4 // trees.n_outputs)  # of an output's sum
    sums = []
    for output in range(trees.n_outputs):
        amounts = trees.amounts_for(output)
        cases = _Cases(trees, conditions, amounts)
        texts = [cases.write(root) for root in trees.starts[:-1].tolist() if amounts[root]]
        size = max(_TREES_IN_A_RUN**2, -(-len(texts) // n_parts))
        runs = (texts[first : first + size] for first in range(0, len(texts), size))
        sums.append([added(run, "\n      + ", _TREES_IN_A_RUN) for run in runs])
    if max(map(len, sums)) > 1:
        names = iter(query.after_all([part for parts in sums for part in parts]))
        sums = [[next(names) for _ in parts] for parts in sums]
    return list(map(added, sums))
