"""The one kernel that grows an exact tree, a stage at a time.

Threads share each large node: they search it, one splits it, and they part its sorted lists. A
small node goes to one thread, which grows its whole subtree while the rows are in its cache.
"""

from .atomics import STOP, claim, claim_many, peek
from .features import read_values
from .frontier import may_split
from .histogram import open_node
from .impurity import summarise
from .jit import inline, kernel
from .partition import split, split_list
from .records import Array, Limits, Scratch, Table, Targets, Tree
from .search import search
from .simd import int64
from .sorting import sort_entries
from .tiles import forget_strips

PLANT, SEARCH, SPLIT, PART_LISTS, SUBTREES = range(5)

RUN = 16  # pairs of nodes that a thread claims at once, so that threads share no cache line


@inline
def _plant(
    table: Table, targets: Targets, limits: Limits, tree: Tree, task: int, scratch: Scratch
) -> None:
    """Sort one candidate's list; or, as the last task, summarise the root."""
    if task < len(tree.lists):
        read_values(table, table.candidates[task], tree.rows, scratch.values)
        sort_entries(tree.lists[task], 0, 0, scratch)
    else:
        summarise(targets, tree, 0, 0, len(tree.rows))
        tree.open[0] = may_split(limits, tree.summaries[0])


@kernel
def grow(
    counter: Array,
    scratch: Scratch,
    table: Table,
    targets: Targets,
    limits: Limits,
    tree: Tree,
    tasks: Array,
    stage: int,
    max_depth: int,
) -> None:
    """Claim a stage's tasks until none is left. Nodes stay open if `scratch.halt` says to stop, or
    if the tree has no room for their children."""
    by_column, waiting = stage == PLANT or stage == PART_LISTS, scratch.waiting
    opened, n_channels, pair, last_pair = -1, 0, 0, 0
    while True:
        claimed = claim(counter)
        if claimed >= (len(tree.lists) + (stage == PLANT) if by_column else len(tasks)):
            return
        if stage == PLANT:
            _plant(table, targets, limits, tree, claimed, scratch)
        for i in range(len(tasks) if stage == PART_LISTS else 0):
            split_list(tree, claimed, int64(tree.nodes[tasks[i]["node"]]["left"]), scratch)
        n_waiting = 0 if by_column else 1
        while n_waiting:
            n_waiting -= 1
            task = tasks[claimed]
            node = task["node"]
            if stage != SEARCH and pair == last_pair:
                pair = claim_many(tree.n_pairs, RUN)
                last_pair = pair + RUN
            if peek(scratch.halt, 0) >= STOP or 2 * pair + 2 >= len(tree.nodes):
                return
            if stage != SPLIT:
                if node != opened:
                    opened, n_channels = node, open_node(targets, tree, node, scratch)
                    forget_strips(scratch)
                search(table, targets, limits, tree, n_channels, task, scratch)
            if stage == SEARCH:
                break
            tree.open[node] = False
            if task["candidate"] >= 0:
                left, pair = 2 * pair + 1, pair + 1
                split(table, targets, limits, tree, task, left, scratch)
                for column in range(len(tree.lists) if stage == SUBTREES else 0):
                    split_list(tree, column, left, scratch)
                # The smaller child goes first, so that no more than log2(rows) ever wait.
                larger = int(tree.summaries[left]["size"] < tree.summaries[left + 1]["size"])
                for child in (left + larger, left + 1 - larger):
                    if (
                        stage == SUBTREES
                        and tree.open[child]
                        and tree.summaries[child]["depth"] < max_depth
                    ):
                        waiting[n_waiting] = child
                        n_waiting += 1
            if n_waiting:
                task["node"], task["candidate"] = waiting[n_waiting - 1], -1
