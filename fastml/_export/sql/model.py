"""A whole model's query, from its inputs to its prediction."""

from collections.abc import Sequence

import numpy as np

from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._export.additive import Additive
from fastml._export.formula import Formula
from fastml._export.sql.inputs import Inputs
from fastml._export.sql.query import Query, added, double, identifier, literal, refuse_wide
from fastml._export.sql.trees import add_trees
from fastml._trees.fitted import Trees


def _add_columns(terms: Additive, inputs: Inputs) -> str:
    parts = []
    for column, (slope, gap) in enumerate(zip(terms.slopes, terms.gaps, strict=True)):
        if column in terms.amounts:
            parts.append(inputs.look_up(column, terms.amounts[column]))
        elif slope or gap:
            part = f"{double(slope)} * {inputs.value(column)}"
            parts.append(part if np.isnan(gap) else f"COALESCE({part}, {double(gap)})")
    return added(parts, "\n      + ")


def _scores(query: Query, formula: Formula, inputs: Inputs) -> list[str]:
    if isinstance(formula.terms, Trees):
        scores = add_trees(formula.terms, query, inputs)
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
    for place, value in enumerate(values):  # equal values are ranked in their own order
        lower = (f"{other} {'<=' if i < place else '<'} {value}" for i, other in enumerate(values))
        ranks.append(query.after(values, added([f"CAST({each} AS INTEGER)" for each in lower])))
    arms = " ".join(f"WHEN {rank} THEN {value}" for rank, value in zip(ranks, values, strict=True))
    return [f"CASE {place} {arms} END" for place in range(len(values))]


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
    kept = [query.read(f"t.{identifier(name)}") for name in keep]
    inputs = Inputs(query, schema)
    scores = query.after_all(_scores(query, formula, inputs))
    inputs.check()
    results = (
        _regress(query, formula, scores)
        if classes is None
        else _classify(query, formula, scores, classes)
    )
    return query.select(dict(zip(names, kept + results, strict=True)))
