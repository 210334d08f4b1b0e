"""What differs for rows that hold only their cells that are not zero."""

import numpy as np

from ..binning.records import FEATURE_BLOCK, ROW_BLOCK, Binning
from ..runtime.atomics import claim_blocks
from ..runtime.bundle import Array, Counter, Floats
from ..runtime.jit import inline, kernel, part
from ..runtime.scalars import int64, unsigned
from ..runtime.simd import load, splat, store
from .records import Shards, SparseBins


@inline
def _count_below(ordered: Array, count: int, value: float) -> int:
    """How many of the first `count` items are less than a value."""
    index = 0
    while count > 1:
        half = count >> 1
        index += half * (ordered[unsigned(index + half - 1)] < value)
        count -= half
    return index + (count > 0 and ordered[unsigned(index)] < value)


@kernel
def bin_cells(counter: Counter, values: Floats, binning: Binning, cells: SparseBins) -> None:
    """Write the bin of each cell's value."""
    for start in claim_blocks(counter, len(values), 64 * ROW_BLOCK):
        for cell in range(start, min(start + 64 * ROW_BLOCK, len(values))):
            n_bins = binning.n_bins[cells.features[cell]]
            found = _count_below(binning.edges[cells.features[cell]], n_bins - 1, values[cell])
            cells.bins[cell] = n_bins if np.isnan(values[cell]) else found


@inline
def bin_of(cells: SparseBins, row: int, feature: int) -> int:
    """A row's bin for one feature."""
    start, end = cells.row_starts[unsigned(row)], cells.row_starts[unsigned(row + 1)]
    cell = start + _count_below(cells.features[start:], end - start, feature)
    if cell < end and cells.features[unsigned(cell)] == feature:
        return int64(cells.bins[unsigned(cell)])
    return int64(cells.zero_bins[unsigned(feature)])


@inline
def _move_rows(shards: Shards, shard: int, histograms: Array) -> None:
    cells = shards.sparse
    sample = shards.sample
    for i in range(shards.bounds[shard], shards.bounds[shard] + sample.n_picked[shard]):
        amounts = load(sample.picked_rounded, 2 * i, 2)
        row = int64(sample.picked[i])
        for cell in range(cells.row_starts[row], cells.row_starts[row + 1]):
            feature = unsigned(cells.features[unsigned(cell)])
            index = shards.starts[feature] + 2 * int64(cells.bins[unsigned(cell)])
            store(histograms, index, load(histograms, index, 2) + amounts)
            index = shards.starts[feature] + 2 * int64(cells.zero_bins[feature])
            store(histograms, index, load(histograms, index, 2) - amounts)


@part
def fill(shards: Shards, index: int) -> None:
    """Sum the picked rows of one part by bin, for all the features. Every row starts in the bins of
    zero, and each of its cells moves it to another."""
    sample = shards.sample
    histograms = sample.histograms[index]
    own_shards = range(index, shards.n_training, shards.request[0]["n_parts"])
    total = splat(0, 2)
    for shard in own_shards:
        for i in range(shards.bounds[shard], shards.bounds[shard] + sample.n_picked[shard]):
            total = total + load(sample.picked_rounded, 2 * i, 2)
    for cell in range(len(histograms)):
        histograms[cell] = 0
    for feature, zero_bin in enumerate(shards.sparse.zero_bins):
        store(histograms, shards.starts[feature] + 2 * int64(zero_bin), total)
    for shard in own_shards:
        _move_rows(shards, shard, histograms)


@part
def fill_tile(shards: Shards, shard: int, start: int, size: int) -> None:
    """Lay out some rows' bins by column, for the features that the tree tests."""
    cells = shards.sparse
    routes = shards.routes
    tile = shards.tiles[shard]
    for route in routes.nodes[: shards.request[0]["n_nodes"]]:
        if route["left"]:
            zeros = splat(cells.zero_bins[route["feature"]], ROW_BLOCK)
            store(tile, route["feature"] * ROW_BLOCK, zeros)
    for i in range(size):
        for cell in range(cells.row_starts[start + i], cells.row_starts[start + i + 1]):
            feature = int64(cells.features[unsigned(cell)])
            if routes.is_tested[unsigned(feature // FEATURE_BLOCK)]:
                tile[unsigned(feature * ROW_BLOCK + i)] = cells.bins[unsigned(cell)]
