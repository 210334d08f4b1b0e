"""The bookkeeping between the stages of growth."""

from ..runtime.jit import inline, kernel
from .records import NO_SPLIT, Searches, Tree

# A node's search is shared out by its work, rows times `effort`, and never by the number of
# threads, so the tree cannot depend on that. Each share starts with no split to beat and rules out
# less, so there are few: up to 8 of about 1 ms, or as many as keep one under about 0.2 s.
_SMALL_SHARE = 2**19
_FEW_SHARES = 8
_LARGE_SHARE = 2**24


@inline
def _count_shares(work: int, n_candidates: int) -> int:
    shares = max(min(work // _SMALL_SHARE, _FEW_SHARES), work // _LARGE_SHARE, 1)
    return min(shares, n_candidates)


@kernel
def plan(
    tree: Tree, n_candidates: int, effort: int, max_depth: int, small: int, searches: Searches
) -> tuple[int, int, bool]:
    """Write searches for the large open nodes or, once there are none, for all the others.

    A node is large if its search is shared out, or if it has over `small` rows. Returns the number
    of searches, even past the room for them; their nodes' rows; and whether those are large.
    """
    n_searches = n_rows = 0
    any_large = False
    for node in range(min(2 * tree.n_splits[0] + 1, len(tree.open))):
        if not tree.open[node] or tree.summaries[node]["depth"] >= max_depth:
            continue
        size = tree.summaries[node]["size"]
        n_shares = _count_shares(size * effort, n_candidates)
        large = n_shares > 1 or size > small
        if large and not any_large:  # the small ones so far must wait
            n_searches = n_rows = 0
            any_large = True
        if large != any_large:
            continue
        n_rows += size
        for share in range(n_shares):
            if n_searches < len(searches):
                search = searches[n_searches]
                search["node"] = node
                search["candidate"] = NO_SPLIT
                search["begin"] = n_candidates * share // n_shares
                search["end"] = n_candidates * (share + 1) // n_shares
            n_searches += 1
    return n_searches, n_rows, any_large


@kernel
def keep_winners(tree: Tree, searches: Searches) -> int:
    """Close the searches' nodes, move the best search of each to the front, and count those.

    A node's searches stand together. A tie goes to the earlier candidate.
    """
    n_kept = 0
    for search in searches:
        tree.open[search["node"]] = False
        if search["candidate"] == NO_SPLIT:
            continue
        if n_kept == 0 or searches[n_kept - 1]["node"] != search["node"]:
            searches[n_kept] = search
            n_kept += 1
            continue
        best = searches[n_kept - 1]
        tolerance = tree.summaries[search["node"]]["tolerance"]
        margin = tolerance if search["candidate"] < best["candidate"] else -tolerance
        if search["cost"] < best["cost"] + margin:
            searches[n_kept - 1] = search
    return n_kept
