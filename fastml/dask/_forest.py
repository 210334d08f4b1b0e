"""Forests whose trees are spread over the workers."""

from contextlib import closing
from typing import Any

import numpy as np
from sklearn.base import clone

from fastml._core.settings import whole_number
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._model.trees import Trees
from fastml.dask._partitions import Partitions


def _deal(rows: Labelled, seed: list[int], first_row: int, group: int, n_groups: int) -> Labelled:
    """The rows that a shuffle of the partition deals to one group."""
    turns = np.random.default_rng(seed).permutation(len(rows)) + first_row
    return rows[turns % n_groups == group]


def _grow(rows: Labelled, model: Any, schema: Schema, numbers: range) -> list[Trees]:
    return model._grow(rows, schema, numbers)


def fit_forest(model: Any, partitions: Partitions, max_tree_rows: int) -> None:
    """Deal the rows into groups, and grow tree t on group t modulo their number."""
    n_trees = whole_number("n_estimators", model.n_estimators, 1)
    coded = partitions.code(model)
    model._start(coded.schema, coded.classes)
    partitions.search(model, coded)
    grower = clone(model).set_params(n_jobs=1, verbose=False)
    grower._seed = model._seed
    grower._found = model._found
    grower._keep_classes(coded.classes)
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
    trees: dict[int, Trees] = {}
    with closing(model._progress(len(tasks), "batch")) as progress:
        for numbers, task in tasks.items():
            trees |= zip(numbers, partitions.gather([task])[0], strict=True)
            progress.update()
    model._keep_trees([trees[number] for number in range(n_trees)])
    model._remember(coded.schema)
