"""A whole model's query, from its inputs to its prediction."""

from collections.abc import Sequence

import numpy as np

from fastml._core.types import Array
from fastml._io.sql.inputs import Inputs
from fastml._io.sql.query import Query, refuse_wide
from fastml._io.sql.trees import nested_case, sum_of_trees
from fastml._model.additive import Additive
from fastml._model.links import Several
from fastml._model.model import Model
from fastml._model.spread import Spread
from fastml._trees.kinds import Reads
from fastml._trees.node_tests import reading
from fastml._trees.one_tree import OneTree
from fastml._trees.sql_text import added, double, identifier, literal
from fastml._trees.trees import Trees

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
    for left, right in terms.products:
        parts.append(f"({_add_columns(left, inputs)}) * ({_add_columns(right, inputs)})")
    return added(parts, "\n      + ")


def _scores(query: Query, model: Model, inputs: Inputs) -> list[str]:
    if isinstance(model.terms, Trees):
        scores = sum_of_trees(model.terms, query, inputs)
    else:
        scores = [_add_columns(terms, inputs) for terms in model.terms]
    if model.divisor != 1:
        scores = [f"({score}) / {double(model.divisor)}" for score in scores]
    if model.baseline is not None:
        bases = map(double, model.baseline)
        scores = [f"{base} + {score}" for base, score in zip(bases, scores, strict=True)]
    if model.offset.added is not None:
        offset = inputs.required(model.offset.added, -np.inf, "a finite offset")
        scores = [f"{score} + {offset}" for score in scores]
    if model.offset.logged is not None:
        exposure = inputs.required(model.offset.logged, 0, "an exposure above zero")
        scores = [f"{score} + LN({exposure})" for score in scores]
    return scores


def _is_small(tree: OneTree) -> bool:
    """Whether a person can read it. Its constants are then too few to slow SQLite down."""
    has_sums = reading(tree.nodes, Reads.WINDOW).any()
    is_plain = not has_sums or len(tree.sums.columns) <= _READABLE_NODES
    n_nodes = len(tree.nodes) * tree.n_outputs
    return is_plain and tree.depth <= _READABLE_DEPTH and n_nodes <= _READABLE_NODES


def _small_tree(tree: OneTree, inputs: Inputs, classes: Array | None) -> list[str]:
    """A CASE for the prediction, and one for each probability."""
    results = [list(map(double, values)) for values in tree.predictions.T]
    if classes is not None:
        results.insert(0, list(map(literal, classes[tree.majorities].tolist())))
    return [nested_case(tree, inputs, each) for each in results]


def _clipped(value: str, lowest: float, highest: float) -> str:
    arms = [f"WHEN {value} < {double(lowest)} THEN {double(lowest)}"] if lowest > -np.inf else []
    arms += [f"WHEN {value} > {double(highest)} THEN {double(highest)}"] if highest < np.inf else []
    return f"CASE {' '.join(arms)} ELSE {value} END" if arms else value


def _bounds(
    query: Query, spread: Spread, prediction: str, inputs: Inputs, level: float
) -> list[str]:
    """Of one target's intervals."""
    ends = spread.reach(level)
    terms = [*sum_of_trees(spread.trees, query, inputs), double(spread.heights[0])]
    for slope, start, end in zip(*spread.segments(), strict=True):
        terms.append(f"{double(slope)} * ({_clipped(prediction, start, end)} - {double(start)})")
    (scale,) = query.after_all([f"EXP({added(terms)})"])
    bounds = query.after_all([f"{prediction} + {double(end)} * {scale}" for end in ends])
    return [_clipped(bound, *spread.limits) for bound in bounds]


def write_sql(
    model: Model, table: str | Sequence[str], keep: Sequence[str], level: float | None = None
) -> str:
    """The query, which first passes on the columns to `keep`. With a level, it ends with the
    intervals."""
    parts = [table] if isinstance(table, str) else table
    keep = [keep] if isinstance(keep, str) else keep
    if (
        not isinstance(parts, Sequence)
        or not parts
        or not all(isinstance(n, str) and n for n in [*parts, *keep])
    ):
        raise ValueError(f"table and keep must be names, not {table!r} and {keep!r}.")
    names = [*keep, *model.link.column_names(with_probabilities=True)]
    names += [] if level is None else model.link.bound_names()
    refuse_wide(len(names))
    if len(set(names)) < len(names):
        raise ValueError(f"keep would give two columns the same name: {names}.")
    query = Query(".".join(map(identifier, parts)))
    inputs = Inputs(query, model.schema)
    has_several_labels = isinstance(model.link, Several) and model.link.has_classes
    if isinstance(model.terms, OneTree) and _is_small(model.terms) and not has_several_labels:
        results = _small_tree(model.terms, inputs, model.classes)
    else:
        results = model.link.to_sql(query, query.after_all(_scores(query, model, inputs)))
    if level is not None:
        predictions = query.after_all([results[centre] for centre in model.link.centres])
        for spread, prediction in zip(model.known_spreads, predictions, strict=True):
            results = [*results, *_bounds(query, spread, prediction, inputs, level)]
    inputs.check()
    kept = [query.read(f"t.{identifier(name)}", name) for name in keep]
    return query.select(dict(zip(names, kept + results, strict=True)))
