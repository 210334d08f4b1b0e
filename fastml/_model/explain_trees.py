"""Explains a model that is made of trees."""

from contextlib import closing
from typing import Any

from fastml._core.progress import progress_bar
from fastml._core.types import Array
from fastml._model.explanation import Explanation
from fastml._model.model import Model
from fastml._trees.players import Players
from fastml._trees.shapley import Explainer


def explain_trees(
    model: Model, weights: Array, table: Array, by: str, verbose: Any, n_threads: int
) -> Explanation:
    """`weights` are those of the nodes."""
    offsets = model.offset.of(table)
    players = Players(model.trees, model.schema, by)
    explainer = Explainer(model.trees, players, weights)
    n_steps = len(table) * model.trees.n_outputs
    with closing(progress_bar(verbose, "Explaining", n_steps, "row")) as bar:
        values, means = explainer.explain(table, n_threads, bar.update)
    values /= model.divisor
    bases = means / model.divisor + offsets[:, None]
    if model.baseline is not None:
        bases += model.baseline
    outputs = model.link.outputs
    return Explanation(
        values=values if outputs else values[:, :, 0],
        base_values=bases if outputs else bases[:, 0],
        feature_names=model.schema.all_names + players.test_names,
        data=players.numbers(table),
        output_names=outputs,
        _schema=model.schema,
        _truths=players.truths,
    )
