"""Forests whose trees are spread over the workers."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from fastml._core.progress import progress_bar
from fastml._data.labelled import Labelled
from fastml._exact.shrinkage import Votes
from fastml._trees.trees import Trees
from fastml.dask._partitions import SpreadRows


def _deal(rows: Labelled, seed: int, first_row: int, group: int, n_groups: int) -> Labelled:
    """The rows that a shuffle of the partition deals to one group."""
    turns = np.random.default_rng([seed, first_row]).permutation(len(rows)) + first_row
    return rows[turns % n_groups == group]


def spread_trees(
    max_tree_rows: int,
    verbose: Any,
    rows: SpreadRows,
    grow: Callable[..., tuple[Trees, list[Votes]]],
    numbers: range,
    seed: int,
) -> tuple[list[Trees], list[Votes]]:
    """Deal the rows into groups, and `grow` tree t on group t modulo their number. The
    votes are those on each group."""
    partitions = rows.partitions
    n_groups = -(-len(rows) // max_tree_rows)
    n_threads = max(sum(partitions.client.nthreads().values()), 1)
    stride = n_groups * -(-2 * n_threads // n_groups)  # at least two tasks to a thread
    tasks = {}
    for group in range(min(n_groups, len(numbers))):
        hands = [
            partitions.submit(_deal, part, seed, start, group, n_groups)
            for part, start in zip(rows.parts, rows.starts, strict=False)
        ]
        joined = partitions.submit(Labelled.join, hands)
        for first in range(group, min(stride, len(numbers)), n_groups):
            tasks[numbers[first::stride]] = partitions.submit(grow, joined, numbers[first::stride])
    trees: dict[int, Trees] = {}
    votes: dict[int, Votes] = {}
    with closing(progress_bar(verbose, "Fitting", len(tasks), "batch")) as progress:
        for own, task in tasks.items():
            batch, cast = partitions.gather([task])[0]
            group = (own.start - numbers.start) % n_groups
            if group in votes:
                votes[group].merge(cast[0])
            elif cast:
                votes[group] = cast[0]
            trees |= {number: batch.part(index, index + 1) for index, number in enumerate(own)}
            progress.update()
    return [trees[number] for number in numbers], list(votes.values())
