"""A whole model's query, from its inputs to its prediction."""

from collections.abc import Sequence

import numpy as np

from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._io.sql.inputs import Inputs
from fastml._io.sql.query import Query, added, double, identifier, literal, refuse_wide
from fastml._io.sql.trees import nested_case, sum_of_trees
from fastml._model.additive import Additive
from fastml._model.formula import Formula
from fastml._model.kinds import Reads, reading
from fastml._model.one_tree import OneTree
from fastml._model.trees import Trees

_READABLE_DEPTH = 10  # SQLite's parser holds about 15 nested CASEs
_READABLE_NODES = 500


def _add_columns(terms: Additive, inputs: Inputs) -> str:
    parts = []
    for column, (slope, missing) in enumerate(zip(terms.slopes, terms.missing, strict=True)):
        if column in terms.amounts:
            parts.append(inputs.look_up(column, terms.amounts[column]))
        elif slope or missing:
            part = f"{double(slope)} * {inputs.value(column)}"
            parts.append(part if np.isnan(missing) else f"COALESCE({part}, {double(missing)})")
    return added(parts, "\n      + ")


def _scores(query: Query, formula: Formula, inputs: Inputs) -> list[str]:
    if isinstance(formula.terms, Trees):
        scores = sum_of_trees(formula.terms, query, inputs)
    else:
        scores = [_add_columns(formula.terms, inputs)]
    if formula.divisor != 1:
        scores = [f"({score}) / {double(formula.divisor)}" for score in scores]
    if formula.baseline is not None:
        scores = [
            f"{double(base)} + {score}"
            for base, score in zip(formula.baseline, scores, strict=True)
        ]
    if formula.offset.added is not None:
        scores = [f"{score} + {inputs.value(formula.offset.added)}" for score in scores]
    if formula.offset.logged is not None:
        scores = [f"{score} + LN({inputs.value(formula.offset.logged)})" for score in scores]
    return scores


def _highest(query: Query, values: list[str]) -> str:
    """By a knockout: the engines have no such function in common."""
    while len(values) > 1:
        matches = zip(values[::2], values[1::2], strict=False)
        winners = [
            query.after([a, b], f"CASE WHEN {a} > {b} THEN {a} ELSE {b} END") for a, b in matches
        ]
        values = winners + values[2 * len(winners) :]
    return values[0]


def _sorted(query: Query, values: list[str]) -> list[str]:
    ranks = []
    for index, value in enumerate(values):  # equal values are ranked in their own order
        lower = (f"{other} {'<=' if i < index else '<'} {value}" for i, other in enumerate(values))
        ranks.append(query.after(values, added([f"CAST({each} AS INTEGER)" for each in lower])))
    arms = " ".join(f"WHEN {rank} THEN {value}" for rank, value in zip(ranks, values, strict=True))
    return [f"CASE {index} {arms} END" for index in range(len(values))]


def _regress(query: Query, formula: Formula, scores: list[str]) -> list[str]:
    if formula.quantiles:
        ordered = _sorted(query, scores)
        return [ordered[rank] for rank in formula.ranks]
    return [f"EXP({scores[0]})"] if formula.link == "log" else scores


def _classify(query: Query, formula: Formula, scores: list[str], classes: Array) -> list[str]:
    if formula.link == "logit":
        scores = [query.after([], "0e0"), scores[0]]
    highest = _highest(query, scores)
    enough = f"{highest} - {double(formula.rounding)}"
    labelled = zip(scores, classes.tolist(), strict=True)
    label = f"CASE {' '.join(f'WHEN {s} >= {enough} THEN {literal(c)}' for s, c in labelled)} END"
    if formula.link == "identity":
        return [label, *scores]
    odds = query.after_all([f"EXP({score} - {highest})" for score in scores])
    total = query.after(odds, added(odds))
    return [label, *(f"{each} / {total}" for each in odds)]


def _is_small(tree: OneTree) -> bool:
    """Whether a person can read it. Its constants are then too few to slow SQLite down."""
    is_plain = not reading(tree.nodes, Reads.SUM).any() or len(tree.sums.columns) <= _READABLE_NODES
    n_nodes = len(tree.nodes) * tree.n_outputs
    return is_plain and tree.depth <= _READABLE_DEPTH and n_nodes <= _READABLE_NODES


def _small_tree(tree: OneTree, inputs: Inputs, classes: Array | None) -> list[str]:
    """A CASE for the prediction, and one for each probability."""
    results = [list(map(double, values)) for values in tree.predictions.T]
    if classes is not None:
        results.insert(0, list(map(literal, classes[tree.majorities].tolist())))
    return [nested_case(tree, inputs, each) for each in results]


def write_sql(
    formula: Formula,
    schema: Schema,
    classes: Array | None,
    table: str | Sequence[str],
    keep: Sequence[str],
) -> str:
    """The query, which first passes on the columns to `keep`."""
    parts = [table] if isinstance(table, str) else table
    keep = [keep] if isinstance(keep, str) else keep
    if (
        not isinstance(parts, Sequence)
        or not parts
        or not all(isinstance(n, str) and n for n in [*parts, *keep])
    ):
        raise ValueError(f"table and keep must be names, not {table!r} and {keep!r}.")
    names = [*keep, *formula.output_names(classes)]
    refuse_wide(len(names))
    if len(set(names)) < len(names):
        raise ValueError(f"keep would give two columns the same name: {names}.")
    query = Query(".".join(map(identifier, parts)))
    inputs = Inputs(query, schema)
    if isinstance(formula.terms, OneTree) and _is_small(formula.terms):
        results = _small_tree(formula.terms, inputs, classes)
    else:
        scores = query.after_all(_scores(query, formula, inputs))
        if classes is None:
            results = _regress(query, formula, scores)
        else:
            results = _classify(query, formula, scores, classes)
    inputs.check()
    kept = [query.read(f"t.{identifier(name)}", name) for name in keep]
    return query.select(dict(zip(names, kept + results, strict=True)))
