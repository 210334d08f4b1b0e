"""Explains a model that is made of trees."""

from contextlib import closing
from typing import Any, NamedTuple

from fastml._core.progress import progress_bar
from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._model.explain.explanation import Explanation
from fastml._model.explain.players import Players
from fastml._model.explain.shapley import Explainer
from fastml._model.formula import Formula
from fastml._model.trees import Trees


class Asked(NamedTuple):
    """How to explain."""

    by: str
    verbose: Any
    n_threads: int


def explain_trees(
    formula: Formula,
    schema: Schema,
    classes: Array | None,
    weights: Array,
    table: Array,
    asked: Asked,
) -> Explanation:
    """`weights` are those of the nodes."""
    trees = formula.terms
    assert isinstance(trees, Trees)
    offsets = formula.offset.of(table)
    players = Players(trees, schema, asked.by)
    explainer = Explainer(trees, players, weights)
    with closing(
        progress_bar(asked.verbose, "Explaining", len(table) * trees.n_outputs, "row")
    ) as bar:
        values, means = explainer.explain(table, asked.n_threads, bar.update)
    values /= formula.divisor
    bases = means / formula.divisor + offsets[:, None]
    if formula.baseline is not None:
        bases += formula.baseline
    outputs = list(formula.quantiles) if classes is None else classes.tolist()
    is_single = not outputs or formula.link == "logit"
    names = list(map(schema.name, range(schema.n_columns)))
    return Explanation(
        values=values[:, :, 0] if is_single else values,
        base_values=bases[:, 0] if is_single else bases,
        feature_names=names + players.test_names,
        data=players.numbers(table),
        output_names=None if is_single else outputs,
        _schema=schema,
        _truths=players.truths,
    )
