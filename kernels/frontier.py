"""The bookkeeping between the stages of a round."""

from typing import Any

from .jit import inline, kernel
from .records import Array, Limits, Tree

# A node's search is shared out by its work, rows times `effort`, and never by the number of
# threads, so the tree cannot depend on that. Each share starts with no split to beat and rules out
# less, so there are few: up to 8 of about 1 ms, or as many as keep one under about 0.2 s.
_SMALL_SHARE, _FEW_SHARES, _LARGE_SHARE = 2**19, 8, 2**24


@inline
def may_split(limits: Limits, summary: Any) -> bool:
    """Whether a node is worth a search."""
    return summary["cost"] > 0 and summary["size"] >= max(limits.min_split, 2 * limits.min_leaf)


@kernel
def plan(
    limits: Limits,
    n_candidates: int,
    effort: int,
    tree: Tree,
    max_depth: int,
    small: int,
    tasks: Array,
) -> tuple[int, int, bool]:
    """Write tasks for the large open nodes or, once there are none, for all the others.

    A node is large if its search is shared out, or if it has over `small` rows. Returns the number
    of tasks, even past the room in `tasks`; their nodes' rows; and whether those are large.
    """
    n_tasks = n_rows = 0
    any_large = False
    for node in range(min(2 * tree.n_pairs[0] + 1, len(tree.open))):
        if not tree.open[node] or tree.summaries[node]["depth"] >= max_depth:
            continue
        size = tree.summaries[node]["size"]
        work = size * effort
        shares = max(min(work // _SMALL_SHARE, _FEW_SHARES), work // _LARGE_SHARE, 1)
        shares = min(shares, n_candidates)
        large = shares > 1 or size > small
        if large and not any_large:
            n_tasks, n_rows, any_large = 0, 0, True
        if large != any_large:
            continue
        n_rows += size
        for share in range(shares):
            if n_tasks < len(tasks):
                task = tasks[n_tasks]
                task["node"], task["candidate"] = node, -1
                task["begin"] = n_candidates * share // shares
                task["end"] = n_candidates * (share + 1) // shares
            n_tasks += 1
    return n_tasks, n_rows, any_large


@kernel
def keep_winners(tree: Tree, tasks: Array) -> int:
    """Move the best task of each node that can split to the front, and count them."""
    kept = 0
    for task in tasks:
        tree.open[task["node"]] = False
        if task["candidate"] < 0:
            continue
        if kept == 0 or tasks[kept - 1]["node"] != task["node"]:
            tasks[kept] = task
            kept += 1
        elif task["cost"] < tasks[kept - 1]["cost"] - tree.summaries[task["node"]]["tolerance"]:
            tasks[kept - 1] = task
    return kept


@kernel
def level_order(children: Array, order: Array, level_starts: Array) -> int:
    """List the nodes that the root leads to, level by level, given each one's first child or 0.

    Writes where each level starts and the last one ends, and returns the number of levels.
    """
    order[0], level_starts[0], size, level = 0, 0, 1, 0
    while level_starts[level] < size:
        level += 1
        level_starts[level] = size
        for place in range(level_starts[level - 1], size):
            child = children[order[place]]
            if child:
                order[size], order[size + 1] = child, child + 1
                size += 2
    return level
