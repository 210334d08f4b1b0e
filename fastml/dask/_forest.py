"""Forests whose trees are spread over the workers."""

from contextlib import closing
from typing import Any

import numpy as np
from sklearn.base import clone

from fastml._inputs import Schema
from fastml._model import whole_number
from fastml.dask._partitions import Partitions
from fastml.ensemble._stack import Stack
from fastml.tree._training import Labelled


def _deal(rows: Labelled, seed: list[int], first_row: int, group: int, n_groups: int) -> Labelled:
    """The rows that a shuffle of the partition deals to one group."""
    turns = np.random.default_rng(seed).permutation(len(rows)) + first_row
    return rows[turns % n_groups == group]


def _grow(rows: Labelled, model: Any, schema: Schema, numbers: range) -> list[Stack]:
    return model._grow(rows.values, schema, rows.targets, rows.weights, numbers)


def fit_forest(model: Any, partitions: Partitions, max_tree_rows: int) -> None:
    """Deal the rows into groups, and grow tree t on group t modulo their number."""
    n_trees, coded = whole_number("n_estimators", model.n_estimators, 1), partitions.code(model)
    model._start(model._candidates(coded.schema)[1], coded.classes)
    grower = clone(model).set_params(n_jobs=1, verbose=False)
    grower._seed, grower.n_classes_ = model._seed, getattr(model, "n_classes_", 0)
    starts = np.cumsum([0, *partitions.each(len, coded.parts)]).tolist()
    n_groups = -(-starts[-1] // max_tree_rows)
    n_threads = max(sum(partitions.client.nthreads().values()), 1)
    stride = n_groups * -(-2 * n_threads // n_groups)  # at least two tasks to a thread
    tasks = {}
    for group in range(min(n_groups, n_trees)):
        hands = [
            partitions.submit(_deal, part, [model._seed, starts[i]], starts[i], group, n_groups)
            for i, part in enumerate(coded.parts)
        ]
        rows = partitions.submit(Labelled.join, hands)
        for first in range(group, min(stride, n_trees), n_groups):
            numbers = range(first, n_trees, stride)
            tasks[numbers] = partitions.submit(_grow, rows, grower, coded.schema, numbers)
    trees: dict[int, Stack] = {}
    with closing(model._progress(len(tasks), "batch")) as progress:
        for numbers, task in tasks.items():
            trees |= zip(numbers, partitions.gather([task])[0], strict=True)
            progress.update()
    model._stack = Stack.join([trees[number] for number in range(n_trees)])
    model._forget_out_of_bag()
    model._remember(coded.schema)
