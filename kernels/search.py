"""Finds a node's best split: walks its candidates, or draws some, and keeps the best."""

from typing import Any

from .chance import random_below
from .features import fetch
from .impurity import ceiling
from .jit import inline
from .records import (
    Limits,
    Scratch,
    Table,
    Targets,
    Tree,
)
from .weighing import weigh


@inline
def search(
    table: Table,
    targets: Targets,
    limits: Limits,
    tree: Tree,
    n_channels: int,
    task: Any,
    scratch: Scratch,
) -> None:
    """Write a task's best split into it. `open_node` has laid the node out."""
    node, sampled = tree.summaries[task["node"]], len(limits.draws) > 0
    rows, tolerance = tree.rows[node["start"] : node["start"] + node["size"]], node["tolerance"]
    # A node's draws follow from its rows' range, which no thread's timing can change.
    state, pool_start = limits.seed + (node["start"] << 31 | node["size"]) * 0x2545F4914F6CDD1D, 0
    for pool in range(len(limits.draws) if sampled else 1):
        n_candidates = n_wanted = task["end"] - task["begin"]
        if sampled:
            n_candidates, n_wanted = limits.draws[pool, 0], limits.draws[pool, 1]
        for step in range(n_candidates):
            # Like scikit-learn, draw on past the quota for as long as nothing splits the node.
            if step >= n_wanted and (task["candidate"] >= 0 or n_wanted == 0):
                break
            candidate = task["begin"] + step
            while sampled:
                state += 1
                candidate = limits.pools[pool_start + random_below(state, n_candidates)]
                if scratch.drawn_at[candidate] != task["node"]:
                    scratch.drawn_at[candidate] = task["node"]
                    break
            if sampled:  # the next draw's values can be on their way meanwhile
                upcoming = limits.pools[pool_start + random_below(state + 1, n_candidates)]
                fetch(table, table.candidates[upcoming], rows)
            if task["candidate"] < 0:
                bar = ceiling(limits, node)
            else:  # a tie goes to the earlier candidate
                bar = task["cost"] + (tolerance if candidate < task["candidate"] else -tolerance)
            if bar > 0:
                weigh(
                    table,
                    tree.lists,
                    targets,
                    node,
                    rows,
                    n_channels,
                    candidate,
                    limits,
                    bar,
                    task,
                    scratch,
                )
            elif not sampled:  # nothing beats a perfect split
                break
        pool_start += n_candidates
