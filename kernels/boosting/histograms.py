"""Parts one shard's sample among the nodes, and sums a node's rows by bin."""

from ..binning.records import FEATURE_BLOCK, Binning
from ..runtime.bundle import Array
from ..runtime.jit import inline, part
from ..runtime.levels import VECTOR
from ..runtime.scalars import int64, load_word, prefetch, unsigned
from ..runtime.simd import compress, count_ones, load, splat, store
from .records import STRIDE, Shards, is_sparse
from .sparse import bin_of

_ALL_MEMBERS = 2**FEATURE_BLOCK - 1
_PART_ROWS = 1024  # the fewest that repay histograms of their own
_AHEAD = 24  # rows whose bins are on their way from memory while one is added


@inline
def pick(shards: Shards, shard: int, node: int) -> None:
    """Line up a node's rows and their gradients, for each block of features to read."""
    sample = shards.sample
    rows = sample.rows[sample.ranges[shard, 2 * node] : sample.ranges[shard, 2 * node + 1]]
    index = shards.bounds[shard]
    for row in rows:
        sample.picked[unsigned(index)] = row
        store(sample.picked_rounded, 2 * index, load(sample.rounded, 2 * int64(row), 2))
        index += 1
    sample.n_picked[shard] = len(rows)


@inline
def _part_in_vectors(rows: Array, size: int, bins: Array, goes_left: Array, rights: Array) -> int:
    """As the loop in `partition`, sixteen rows at a time. Returns how many went left."""
    n_left = 0
    for start in range(0, size, 16):
        word = 0
        for lane in range(16):
            row = int64(rows[unsigned(start + lane)])
            word |= int64(goes_left[bins[unsigned(row * FEATURE_BLOCK)]]) << lane
        block = load(rows, start, 16)
        store(rows, n_left, compress(block, word))
        store(rights, start - n_left, compress(block, ~word))
        n_left += count_ones(word)
    return n_left


@part
def partition(shards: Shards, shard: int) -> None:
    """Carry out the requested split, keeping the rows on each side in order."""
    node = shards.request[0]["node"]
    ranges = shards.sample.ranges[shard]
    start, end = ranges[2 * node], ranges[2 * node + 1]
    rows = shards.sample.rows[start:end]
    rights = shards.sample.picked[start:end]
    goes_left = shards.routes.goes_left[node]
    feature = shards.routes.nodes[node]["feature"]
    block, member = divmod(feature, FEATURE_BLOCK)
    bins = (shards.sample.bins if shards.request[0]["copies"] else shards.bins)[block][member:]
    n_done = n_left = 0
    if VECTOR == 8 and not is_sparse(shards):
        n_done = len(rows) & -16
        n_left = _part_in_vectors(rows, n_done, bins, goes_left, rights)
    for i in range(n_done, len(rows)):  # writes both sides, and keeps one, to avoid a branch
        row = rows[i]
        rows[unsigned(n_left)] = row
        rights[unsigned(i - n_left)] = row
        if is_sparse(shards):
            n_left += goes_left[unsigned(bin_of(shards.sparse, int64(row), feature))]
        else:
            n_left += goes_left[bins[unsigned(int64(row) * FEATURE_BLOCK)]]
    for i in range(len(rows) - n_left):
        rows[unsigned(n_left + i)] = rights[i]
    left = shards.routes.nodes[node]["left"]
    ranges[2 * left], ranges[2 * left + 1] = start, start + n_left
    ranges[2 * left + 2], ranges[2 * left + 3] = start + n_left, end
    pick(shards, shard, shards.request[0]["to_fill"])


@inline
def _add_rows(shards: Shards, index: int, shard: int, block: int, members: int) -> None:
    """`members` has a bit for each feature of the block that is wanted."""
    sample = shards.sample
    histograms = sample.histograms[index][block * FEATURE_BLOCK * STRIDE :]
    bins = (sample.bins if shards.request[0]["copies"] else shards.bins)[block]
    picked = sample.picked
    start = shards.bounds[shard]
    end = start + sample.n_picked[shard]
    for i in range(start, end):
        prefetch(bins, int64(picked[unsigned(min(i + _AHEAD, end - 1))]) * FEATURE_BLOCK)
        amounts = load(sample.picked_rounded, 2 * i, 2)
        own_bins = load_word(bins, int64(picked[unsigned(i)]) * FEATURE_BLOCK)
        for member in range(FEATURE_BLOCK):  # a fixed count, so that it unrolls
            if members >> member & 1:
                cell = member * STRIDE + 2 * (own_bins >> 8 * member & 255)
                store(histograms, cell, load(histograms, cell, 2) + amounts)


@inline
def count_parts(shards: Shards) -> int:
    """For the picked rows. Each part's histograms must be cleared, and added to the others'."""
    n_picked = 0
    for count in shards.sample.n_picked:
        n_picked += count
    return max(min(n_picked // _PART_ROWS, shards.n_training), 1)


@part
def fill(shards: Shards, binning: Binning, index: int, block: int) -> None:
    """Sum the picked rows of one part by bin, for one block of features."""
    first = block * FEATURE_BLOCK
    members = 0
    for feature in range(first, min(first + FEATURE_BLOCK, len(binning.n_bins))):
        if shards.active[feature]:
            members |= 1 << (feature - first)
            for cell in range(0, 2 * binning.n_bins[feature] + 2, 8):
                store(shards.sample.histograms[index], feature * STRIDE + cell, splat(0, 8))
    for shard in range(index, shards.n_training, shards.request[0]["n_parts"]):
        if members == _ALL_MEMBERS:  # as a constant, it spares the loop its tests
            _add_rows(shards, index, shard, block, _ALL_MEMBERS)
        elif members:
            _add_rows(shards, index, shard, block, members)
