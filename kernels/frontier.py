"""The bookkeeping between the stages of a level."""

from .atomics import claim
from .impurity import summarise
from .jit import inline, kernel
from .records import Array, Limits, Targets

# A node's search is shared out by its work, rows times candidates, and never by the number of
# threads, so the tree cannot depend on that. Each share starts with no split to beat and rules out
# less, so there are few: up to 8 of about 1 ms, or as many as keep one under about 0.2 s.
_SMALL_SHARE, _FEW_SHARES, _LARGE_SHARE = 2**19, 8, 2**24


@inline
def next_task(counter: Array, last: int, n_tasks: int) -> int:
    """The task after `last` for this thread. Where tasks are many, and so small, a thread claims a
    run of them: neighbours share cache lines."""
    run = 1 + n_tasks // 128
    return last + 1 if (last + 1) % run else claim(counter) * run


@kernel
def plant(targets: Targets, rows: Array, summaries: Array, values: Array) -> None:
    """Summarise the root."""
    summarise(targets, rows, 0, summaries[0], values[0])


@kernel
def plan(
    limits: Limits, n_candidates: int, summaries: Array, first: int, end: int, tasks: Array
) -> tuple[int, int]:
    """Write the tasks for the open nodes from `first` to `end`, as far as `tasks` has room.

    Returns the number of tasks, and of rows in those nodes.
    """
    n_tasks = n_rows = 0
    for node in range(first, end):
        size = summaries[node]["size"]
        if summaries[node]["cost"] <= 0 or size < max(limits.min_split, 2 * limits.min_leaf):
            continue
        n_rows += size
        work = 0 if len(limits.draws) else size * n_candidates
        shares = max(min(work // _SMALL_SHARE, _FEW_SHARES), work // _LARGE_SHARE, 1)
        shares = min(shares, n_candidates)
        for share in range(shares):
            if n_tasks < len(tasks):
                task = tasks[n_tasks]
                task["node"], task["candidate"] = node, -1
                task["begin"] = n_candidates * share // shares
                task["end"] = n_candidates * (share + 1) // shares
            n_tasks += 1
    return n_tasks, n_rows


@kernel
def keep_winners(summaries: Array, tasks: Array) -> int:
    """Move the best task of each node that can split to the front, and count them."""
    kept = 0
    for task in tasks:
        if task["candidate"] < 0:
            continue
        if kept == 0 or tasks[kept - 1]["node"] != task["node"]:
            tasks[kept] = task
            kept += 1
        elif task["cost"] < tasks[kept - 1]["cost"] - summaries[task["node"]]["tolerance"]:
            tasks[kept - 1] = task
    return kept
