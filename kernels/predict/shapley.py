"""Path-dependent Shapley values of trees, by quadrature, for up to 64 rows at once.

On the path to a leaf, a player has a *cover* q, the share of the weight that its tests let through,
and s, which is 1 if the row passes them all. With f = q (1 - t) + s t, the leaf gives the player

    its value x the integral over t from 0 to 1 of (s - q) / f x the product of every player's f.

That is a polynomial, so Gauss-Legendre points give it exactly, with half as many points as the path
has players. The product is kept at those points on the way down. On the way up, each edge credits
its player with the leaves below, times the change that it made to (s - q) / f.
"""

from ..runtime.atomics import claim_blocks
from ..runtime.bundle import (
    Array,
    Bundle,
    Counter,
    Floats,
    Floats2D,
    Int32s,
    Int32s2D,
    Int64s,
    Int64s2D,
)
from ..runtime.jit import helper, inline, kernel
from ..runtime.scalars import int64, low_bits
from ..runtime.simd import fma, load, splat, store, where_set
from .masks import Block, going_left, read_block
from .records import Trees

LANES = 8


class Game(Bundle):
    """What holds for every row."""

    players: Int32s  # of each split
    earlier: (
        Int32s  # of each split: the depth just below the last split of its player above it, or 0
    )
    shares: Floats  # each node's share of its parent's weight
    member_starts: Int64s  # for each player, the run of results that its credit goes to,
    members: Int64s
    portions: Floats  # and in what parts
    rules: Int64s  # for each tree, where its points start and end
    points: Floats
    point_weights: Floats


class Path(Bundle):
    """One thread's room: for each depth, the node there and the edge that led to it."""

    height: int  # rows to a block
    states: Int64s2D  # the columns below
    covers: Floats
    credits: Floats2D  # for each point: of the rows that pass, and of those that have just failed
    products: Floats2D  # points x rows
    below: Floats2D  # likewise: the sum of the leaves' values times their products
    factors: Floats  # as `credits`, for the product
    results: Floats2D  # results x rows


NODE, N_VISITED, GOING_LEFT, PASSED, PASSES, N_STATES = range(6)


@kernel
def trace_players(trees: Trees, players: Int32s, parents: Int64s, traces: Int32s2D) -> None:
    """Write three rows: `Game.earlier`, each node's depth, and the number of players above it."""
    for node in range(len(parents)):
        parent = parents[node]
        if parent >= 0:
            traces[1, node] = traces[1, parent] + 1
            traces[2, node] = traces[2, parent] + (traces[0, parent] == 0)
        if trees.nodes[node]["left"]:
            while parent >= 0 and players[parent] != players[node]:
                parent = parents[parent]
            traces[0, node] = traces[1, parent] + 1 if parent >= 0 else 0


@inline
def _evaluate_edge(game: Game, rule: slice, before: float, depth: int, path: Path) -> None:
    """Write an edge's factors and credits. It takes its player's cover from `before` to its own."""
    cover = path.covers[depth]
    weights = game.point_weights[rule]
    for k, point in enumerate(game.points[rule]):
        old = 1 / (before * (1 - point) + point)
        new = cover * (1 - point) + point
        path.factors[2 * k] = new * old
        path.factors[2 * k + 1] = cover * (1 - point) * old
        path.credits[depth, 2 * k] = weights[k] * ((1 - cover) / new - (1 - before) * old)
        path.credits[depth, 2 * k + 1] = -weights[k] * (1 / (1 - point) + (1 - before) * old)


@inline
def _go_down(game: Game, rule: slice, depth: int, n_rows: int, path: Path) -> None:
    """Follow the edge to the node at `depth`."""
    state = path.states[depth]
    share = splat(game.shares[state[NODE]], LANES)
    n_points = rule.stop - rule.start
    for row in range(0, n_rows, LANES):
        passed = state[PASSED] >> row
        passes = state[PASSES] >> row
        for k in range(n_points):
            failing = where_set(passed, splat(path.factors[2 * k + 1], LANES), share)
            factor = where_set(passes, splat(path.factors[2 * k], LANES), failing)
            index = row * n_points + k * LANES
            store(
                path.products[depth], index, load(path.products[depth - 1], index, LANES) * factor
            )
            store(path.below[depth], index, splat(0.0, LANES))


@inline
def _go_up(
    game: Game, sums: Array, value: float, n_points: int, depth: int, n_rows: int, path: Path
) -> None:
    """Leave the node at `depth`, whose leaves come to `sums` times `value`."""
    state = path.states[depth]
    player = int64(game.players[path.states[depth - 1, NODE]])
    for row in range(0, n_rows, LANES):
        passing = failing = splat(0.0, LANES)
        for k in range(n_points):
            index = row * n_points + k * LANES
            leaves = load(sums, index, LANES) * splat(value, LANES)
            passing = fma(leaves, splat(path.credits[depth, 2 * k], LANES), passing)
            failing = fma(leaves, splat(path.credits[depth, 2 * k + 1], LANES), failing)
            store(path.below[depth - 1], index, load(path.below[depth - 1], index, LANES) + leaves)
        failing = where_set(state[PASSED] >> row, failing, splat(0.0, LANES))
        credit = where_set(state[PASSES] >> row, passing, failing)
        for member in range(game.member_starts[player], game.member_starts[player + 1]):
            results = path.results[game.members[member]]
            portion = splat(game.portions[member], LANES)
            store(results, row, fma(credit, portion, load(results, row, LANES)))


@inline
def _enter(game: Game, rule: slice, child: int, going: int, depth: int, path: Path) -> None:
    """Put a node at `depth`. `going` has a bit for each row that its parent's test sends there."""
    earlier = int64(game.earlier[path.states[depth - 1, NODE]])
    state = path.states[depth]
    state[NODE] = child
    state[N_VISITED] = 0
    state[PASSED] = path.states[earlier, PASSES]
    state[PASSES] = state[PASSED] & going
    path.covers[depth] = path.covers[earlier] * game.shares[child]
    _evaluate_edge(game, rule, path.covers[earlier], depth, path)


@helper
def _explain_tree(
    trees: Trees, game: Game, amounts: Array, tree: int, rows: Array, block: Block, path: Path
) -> None:
    root = trees.starts[tree]
    rule = slice(game.rules[2 * tree], game.rules[2 * tree + 1])
    n_points = rule.stop - rule.start
    path.states[0, NODE] = root
    path.states[0, N_VISITED] = 0
    depth = 0
    while depth or path.states[0, N_VISITED] < 2:
        state = path.states[depth]
        node = trees.nodes[state[NODE]]
        side = state[N_VISITED]
        if not node["left"]:
            _go_up(
                game, path.products[depth], amounts[state[NODE]], n_points, depth, len(rows), path
            )
            depth -= 1
            continue
        if side == 2:
            _go_up(game, path.below[depth], 1.0, n_points, depth, len(rows), path)
            depth -= 1
            continue
        if side == 0:
            asked = path.states[game.earlier[state[NODE]], PASSES]
            state[GOING_LEFT] = going_left(trees, node, rows, asked, block)
        state[N_VISITED] += 1
        child = root + node["left"] + side
        if amounts[child]:
            depth += 1
            _enter(
                game, rule, child, ~state[GOING_LEFT] if side else state[GOING_LEFT], depth, path
            )
            _go_down(game, rule, depth, len(rows), path)


@kernel
def explain(
    counter: Counter,
    block: Block,
    path: Path,
    table: Floats2D,
    trees: Trees,
    game: Game,
    amounts: Floats,
    values: Floats2D,
) -> None:
    """Write `values`, rows x results, for one output. A leaf's amount is its value. Any other
    node's is zero only if all those below it are."""
    for top in claim_blocks(counter, len(table), path.height):
        rows = table[top : top + path.height]
        read_block(rows, block)
        path.states[0, PASSES] = low_bits(len(rows))
        for result in range(len(path.results)):
            for row in range(path.height):
                path.results[result, row] = 0.0
        for tree in range(len(trees.starts) - 1):
            root = trees.starts[tree]
            if trees.nodes[root]["left"] and amounts[root]:
                _explain_tree(trees, game, amounts, tree, rows, block, path)
        for row in range(len(rows)):
            for result in range(len(path.results)):
                values[top + row, result] = path.results[result, row]
