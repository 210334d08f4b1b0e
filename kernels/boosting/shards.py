"""The work on one shard of rows: gradients, partitions, histograms and scores."""

from ..binning.records import FEATURE_BLOCK, ROW_BLOCK, Binning
from ..runtime.bundle import Array
from ..runtime.chance import random_below
from ..runtime.jit import inline, part
from ..runtime.levels import VECTOR
from ..runtime.scalars import int64, load_word, prefetch, unsigned
from ..runtime.simd import compress, count_ones, load, splat, store
from .derivatives import by_index
from .records import N_SUMS, NO_NODE, ROOT, STRIDE, Shards, is_sparse
from .sparse import bin_of

_ALL_MEMBERS = 2**FEATURE_BLOCK - 1
_RAREST = 2.0**-20  # the least chance that a row is drawn, over that of a row which matters
_AHEAD = 24  # rows whose bins are on their way from memory while one is added


@inline
def _apply_weights(shards: Shards, output: int, start: int, end: int) -> None:
    gradients = shards.gradients[output]
    hessians = shards.hessians[output]
    gradient_sum = hessian_sum = square_sum = 0.0
    for row in range(unsigned(start), unsigned(end)):
        gradients[row] *= shards.weights[row]
        hessians[row] *= shards.weights[row]
        gradient_sum += abs(gradients[row])
        hessian_sum += hessians[row]
        square_sum += gradients[row] * gradients[row]
    shards.block_sums[start // ROW_BLOCK, N_SUMS * output] = gradient_sum
    shards.block_sums[start // ROW_BLOCK, N_SUMS * output + 1] = hessian_sum
    shards.block_sums[start // ROW_BLOCK, N_SUMS * output + 2] = square_sum


@part
def differentiate(shards: Shards, shard: int) -> None:
    """Write each row's weighted gradient and hessian for each output, and their sums."""
    for start in range(shards.bounds[shard], shards.bounds[shard + 1], ROW_BLOCK):
        end = min(start + ROW_BLOCK, shards.bounds[shard + 1])
        by_index(shards.loss, shards, start, end)
        for output in range(len(shards.gradients)):
            _apply_weights(shards, output, start, end)


@inline
def _span_of(shards: Shards, shard: int, node: int) -> slice:
    return slice(shards.ranges[shard, 2 * node], shards.ranges[shard, 2 * node + 1])


@inline
def _pick(shards: Shards, shard: int, node: int) -> None:
    """Line up a node's sampled rows and their gradients, for each block of features to read."""
    index = shards.bounds[shard]
    for row in shards.rows[_span_of(shards, shard, node)]:
        shards.picked[unsigned(index)] = row
        store(shards.picked_rounded, 2 * index, load(shards.rounded, 2 * int64(row), 2))
        if shards.subsample < 1:
            index += shards.rounded[unsigned(2 * int64(row) + 1)] & 1  # its count
        else:  # the next row need not wait for this one's sums to arrive
            index += 1
    shards.n_picked[shard] = index - shards.bounds[shard]


@inline
def _round_row(shards: Shards, row: int, gradient: float, hessian: float, is_drawn: bool) -> None:
    mass = max(int(hessian + 0.5), 1) << shards.count_bits | 1
    shards.rounded[unsigned(2 * row)] = int(gradient)
    shards.rounded[unsigned(2 * row + 1)] = mass * is_drawn


@inline
def _round(shards: Shards, start: int, end: int) -> None:
    """Round the tree's gradients."""
    request = shards.request[0]
    gradients = shards.gradients[request["output"]]
    hessians = shards.hessians[request["output"]]
    gradient_scale = request["gradient_scale"]
    hessian_scale = request["hessian_scale"]
    for row in range(start, end):
        gradient = gradients[unsigned(row)] * gradient_scale
        _round_row(shards, row, gradient, hessians[unsigned(row)] * hessian_scale, True)


@part
def _round_sample(shards: Shards, start: int, end: int) -> None:
    """The same, and draw its sample. A row whose gradient and hessian are both small is less likely
    to be drawn, and counts for more if it is."""
    request = shards.request[0]
    gradients = shards.gradients[request["output"]]
    hessians = shards.hessians[request["output"]]
    gradient_scale = request["gradient_scale"]
    hessian_scale = request["hessian_scale"]
    per_gradient = request["chance_per_gradient"]
    per_hessian = request["chance_per_hessian"]
    seed = request["seed"]
    for row in range(start, end):
        gradient = gradients[unsigned(row)] * gradient_scale
        hessian = hessians[unsigned(row)] * hessian_scale
        chance = 1.0
        if per_gradient:
            chance = min(max(abs(gradient) * per_gradient + hessian * per_hessian, _RAREST), 1.0)
        drawn = random_below(seed + shards.identities[unsigned(row)], 2**31)
        is_drawn = drawn + 1 <= shards.subsample * chance * 2**31
        _round_row(shards, row, gradient / chance, hessian / chance, is_drawn)


@part
def plant(shards: Shards, shard: int) -> None:
    """Put all the rows in the root of a new tree."""
    start, end = shards.bounds[shard], shards.bounds[shard + 1]
    for row in range(start, end):
        shards.rows[unsigned(row)] = row
    shards.ranges[shard, 0], shards.ranges[shard, 1] = start, end
    if shard < shards.n_training:
        if shards.subsample < 1:
            _round_sample(shards, start, end)
        else:
            _round(shards, start, end)
        _pick(shards, shard, ROOT)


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
    request = shards.request[0]
    ranges = shards.ranges[shard]
    start, end = ranges[2 * request["node"]], ranges[2 * request["node"] + 1]
    rows = shards.rows[start:end]
    rights = shards.picked[start:end]
    feature = request["feature"]
    block, member = divmod(feature, FEATURE_BLOCK)
    bins = shards.bins[block][member:]
    n_done = n_left = 0
    if VECTOR == 8 and not is_sparse(shards):
        n_done = len(rows) & -16
        n_left = _part_in_vectors(rows, n_done, bins, shards.goes_left, rights)
    for i in range(n_done, len(rows)):  # writes both sides, and keeps one, to avoid a branch
        row = rows[i]
        rows[unsigned(n_left)] = row
        rights[unsigned(i - n_left)] = row
        if is_sparse(shards):
            n_left += shards.goes_left[unsigned(bin_of(shards.sparse, int64(row), feature))]
        else:
            n_left += shards.goes_left[bins[unsigned(int64(row) * FEATURE_BLOCK)]]
    for i in range(len(rows) - n_left):
        rows[unsigned(n_left + i)] = rights[i]
    left = request["left"]
    ranges[2 * left], ranges[2 * left + 1] = start, start + n_left
    ranges[2 * left + 2], ranges[2 * left + 3] = start + n_left, end
    if request["to_fill"] != NO_NODE and shard < shards.n_training:
        _pick(shards, shard, request["to_fill"])


@inline
def _add_rows(shards: Shards, shard: int, block: int, members: int) -> None:
    """`members` has a bit for each feature of the block that is wanted."""
    histograms = shards.histograms[shard][block * FEATURE_BLOCK * STRIDE :]
    bins = shards.bins[block]
    picked = shards.picked
    start = shards.bounds[shard]
    end = start + shards.n_picked[shard]
    for i in range(start, end):
        prefetch(bins, int64(picked[unsigned(min(i + _AHEAD, end - 1))]) * FEATURE_BLOCK)
        amounts = load(shards.picked_rounded, 2 * i, 2)
        own_bins = load_word(bins, int64(picked[unsigned(i)]) * FEATURE_BLOCK)
        for member in range(FEATURE_BLOCK):  # a fixed count, so that it unrolls
            if members >> member & 1:
                index = member * STRIDE + 2 * (own_bins >> 8 * member & 255)
                store(histograms, index, load(histograms, index, 2) + amounts)


@part
def fill(shards: Shards, binning: Binning, shard: int, block: int) -> None:
    """Sum the picked rows by bin, for one block of features."""
    first = block * FEATURE_BLOCK
    members = 0
    for feature in range(first, min(first + FEATURE_BLOCK, len(binning.n_bins))):
        if shards.active[feature]:
            members |= 1 << (feature - first)
            for index in range(0, 2 * binning.n_bins[feature] + 2, 8):
                store(shards.histograms[shard], feature * STRIDE + index, splat(0, 8))
    if members == _ALL_MEMBERS:  # as a constant, it spares the loop its tests
        _add_rows(shards, shard, block, _ALL_MEMBERS)
    elif members:
        _add_rows(shards, shard, block, members)


@part
def sum_squares(shards: Shards, shard: int) -> None:
    """Sum the squared gradients of the sampled rows of each node that `leaves` marks."""
    for node, is_marked in enumerate(shards.leaves):
        total = 0.0
        if is_marked:
            for row in shards.rows[_span_of(shards, shard, node)]:
                gradient = float(shards.rounded[unsigned(2 * int64(row))])
                total += gradient * gradient * (shards.rounded[unsigned(2 * int64(row) + 1)] & 1)
        shards.squares[shard, node] = total


@inline
def _count_leaf(shards: Shards, shard: int, node: int) -> None:
    rows = shards.rows[_span_of(shards, shard, node)]
    weight = 0
    if len(shards.whole_weights):
        for row in rows:
            weight += shards.whole_weights[row]
    shards.leaf_sums[shard, 2 * node] = len(rows)
    shards.leaf_sums[shard, 2 * node + 1] = weight


@part
def update(shards: Shards, shard: int) -> None:
    """Add each leaf's step to its rows' scores, and sum those rows' counts and weights."""
    scores = shards.scores[shards.request[0]["output"]]
    for node, is_leaf in enumerate(shards.leaves):
        if not is_leaf:
            continue
        step = shards.steps[node]
        for row in shards.rows[_span_of(shards, shard, node)]:
            scores[row] += step
        if shard < shards.n_training:
            _count_leaf(shards, shard, node)
