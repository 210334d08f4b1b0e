"""Sends all the rows down a grown tree, and sums them by leaf.

Rows go a block at a time. Their bins are first laid out by column, in a *tile*, so that a node
tests a whole vector of them at once.
"""

import numpy as np

from ..binning.records import FEATURE_BLOCK, ROW_BLOCK
from ..runtime.bundle import Array
from ..runtime.jit import inline, part
from ..runtime.levels import VECTOR
from ..runtime.scalars import int64, prefetch, unsigned
from ..runtime.simd import convert, load, splat, store, where_less
from ..runtime.transposing import transpose_words
from .records import (
    GRADIENT,
    MASS,
    N_AMOUNTS,
    ROOT,
    SQUARE,
    WEIGHT,
    Shards,
    count_leaves,
    draw_of,
    first_weight,
    is_sparse,
    whole_mass,
)
from .sparse import fill_tile

N_COPIES = 4  # of the leaves' sums, which rows take in turn so that none waits for the last
_LANES = 32 * VECTOR
_MOST_BYTE_LEAVES = 256


@inline
def _transpose(shards: Shards, tile: Array, start: int, size: int) -> None:
    """Only the blocks of features that the tree tests."""
    for block in range(len(shards.bins)):
        if not shards.routes.is_tested[block]:
            continue
        bins = shards.bins[block][start * FEATURE_BLOCK :]
        corner = block * FEATURE_BLOCK * ROW_BLOCK
        for i in range(0, size & -32, 32):
            transpose_words(bins, i * FEATURE_BLOCK, tile, corner + i, ROW_BLOCK)
        for i in range(size & -32, size):
            for member in range(FEATURE_BLOCK):
                tile[corner + member * ROW_BLOCK + i] = bins[i * FEATURE_BLOCK + member]


@inline
def _in_vectors(shards: Shards, tile: Array, leaves: Array) -> None:
    """Each row's leaf is a byte, which every split in turn may change."""
    routes = shards.routes
    one = splat(np.uint8(1), _LANES)
    for first in range(0, ROW_BLOCK, _LANES):
        found = splat(np.uint8(0), _LANES)
        for node in range(shards.request[0]["n_nodes"]):
            route = routes.nodes[node]
            if not route["left"]:
                continue
            bins = load(tile, route["feature"] * ROW_BLOCK + first, _LANES)
            to_left = splat(np.uint8(route["leaf"]), _LANES)
            to_right = splat(np.uint8(route["left"] // 2 + 1), _LANES)
            side, other = (to_left, to_right) if routes.goes_left[node, 0] else (to_right, to_left)
            chosen = side
            for turn in range(route["n_turns"]):
                side, other = other, side
                chosen = where_less(splat(routes.turns[node, turn], _LANES), bins, side, chosen)
            found = where_less(found - to_left, one, chosen, found)
        wide = convert(found, np.uint16)
        store(leaves, first, wide + wide)


@part
def _by_levels(shards: Shards, shard: int, size: int) -> None:
    """For a large tree. The rows that are still on their way go down one level at a time."""
    routes = shards.routes
    tile = shards.tiles[shard]
    nodes = shards.amounts[shard][:size]
    waiting = shards.amounts[shard][size : 2 * size]
    for i in range(size):
        nodes[i] = ROOT
        waiting[i] = i
    while len(waiting):
        n_waiting = 0
        for i in waiting:
            node = unsigned(nodes[unsigned(i)])
            route = routes.nodes[node]
            own_bin = tile[unsigned(route["feature"] * ROW_BLOCK + i)]
            child = route["left"] + 1 - int64(routes.goes_left[node, own_bin])
            nodes[unsigned(i)] = child
            waiting[unsigned(n_waiting)] = i
            n_waiting += routes.nodes[unsigned(child)]["left"] != 0
        waiting = waiting[:n_waiting]
    for i in range(size):
        shards.block_leaves[shard, i] = 2 * routes.nodes[unsigned(nodes[i])]["leaf"]


@inline
def _fetch_ahead(shards: Shards, row: int) -> None:
    """Start to fetch a cache line of all that is read for a row."""
    output = unsigned(shards.request[0]["output"])
    prefetch(shards.gradients[output], row)
    prefetch(shards.hessians[output], row)
    if is_sparse(shards):
        return
    for block in range(len(shards.bins)):
        if shards.routes.is_tested[block]:
            prefetch(shards.bins[block], row * FEATURE_BLOCK)


@inline
def _add_rows(shards: Shards, shard: int, start: int, size: int) -> None:
    request = shards.request[0]
    gradients = shards.gradients[request["output"]][start:]
    hessians = shards.hessians[request["output"]][start:]
    weights = shards.weights[first_weight(shards, start) :]
    gradient_scale = request["gradient_scale"]
    hessian_scale = request["hessian_scale"]
    square_scale = request["square_scale"]
    amounts = shards.amounts[shard]
    for i in range(size):
        gradient = gradients[i] * gradient_scale
        amounts[N_AMOUNTS * i + GRADIENT] = int(gradient)
        amounts[N_AMOUNTS * i + MASS] = whole_mass(hessians[i] * hessian_scale, shards.count_bits)
        amounts[N_AMOUNTS * i + SQUARE] = int(gradient * gradient * square_scale)
        amounts[N_AMOUNTS * i + WEIGHT] = int(np.ceil(weights[i] * shards.weight_scale))
    leaves = shards.block_leaves[shard]
    subsample = request["subsample"]
    if subsample < 1:
        seed = request["seed"]
        for i in range(size):
            leaves[i] |= draw_of(shards, start + i, seed) >= subsample
    sums = shards.leaf_sums[shard]
    for i in range(size):
        index = (int64(leaves[i]) * N_COPIES + (i & N_COPIES - 1)) * N_AMOUNTS
        own = load(amounts, N_AMOUNTS * i, N_AMOUNTS)
        store(sums, index, load(sums, index, N_AMOUNTS) + own)
        if not i & 7:
            _fetch_ahead(shards, start + ROW_BLOCK + i)


@part
def route(shards: Shards, shard: int) -> None:
    """Write each row's leaf, and the shard's sums for each leaf."""
    is_training = shard < shards.n_training
    if is_training:
        sums = shards.leaf_sums[shard]
        for index in range(2 * count_leaves(shards) * N_COPIES * N_AMOUNTS):
            sums[index] = 0
    tile = shards.tiles[shard]
    leaves = shards.block_leaves[shard]
    for start in range(shards.bounds[shard], shards.bounds[shard + 1], ROW_BLOCK):
        size = min(ROW_BLOCK, shards.bounds[shard + 1] - start)
        if is_sparse(shards):
            fill_tile(shards, shard, start, size)
        else:
            _transpose(shards, tile, start, size)
        if count_leaves(shards) <= _MOST_BYTE_LEAVES:
            _in_vectors(shards, tile, leaves)
        else:
            _by_levels(shards, shard, size)
        if is_training:
            _add_rows(shards, shard, start, size)
        row_leaves = shards.row_leaves[start:]
        for i in range(size):
            row_leaves[i] = leaves[i]


@inline
def total_leaves(shards: Shards) -> None:
    """Add up the shards' sums."""
    for index in range(2 * count_leaves(shards)):
        total = splat(0, N_AMOUNTS)
        for shard in range(shards.n_training):
            for copy in range(index * N_COPIES, (index + 1) * N_COPIES):
                total = total + load(shards.leaf_sums[shard], copy * N_AMOUNTS, N_AMOUNTS)
        store(shards.leaf_totals, index * N_AMOUNTS, total)


@part
def update(shards: Shards, shard: int) -> None:
    """Add each leaf's step to its rows' scores."""
    scores = shards.scores[shards.request[0]["output"]]
    for row in range(unsigned(shards.bounds[shard]), unsigned(shards.bounds[shard + 1])):
        scores[row] += shards.steps[unsigned(shards.row_leaves[row] >> 1)]
