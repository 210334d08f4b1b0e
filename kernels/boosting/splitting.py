"""Finds a node's best split in its histograms.

Rows with the sums G and H score G² / (H + l2), and a split gains what its sides score together
over the node. Some features gain more by chance than a plain column does: one with many categories,
and one that related rows share. Their gains are discounted, so that all compete on their evidence.
"""

from typing import Any

from ..binning.records import FEATURE_BLOCK
from ..runtime.bundle import Array, Int64s
from ..runtime.chance import random_below
from ..runtime.jit import helper, inline, part
from ..runtime.levels import VECTOR
from ..runtime.scalars import int64, low_bits, lowest_one, prefetch, unsigned
from ..runtime.simd import (
    at_most,
    compress,
    count_ones,
    every_other,
    fma,
    largest,
    last_pair,
    less,
    load,
    maximum,
    minimum,
    running_pair_sum,
    small_to_floats,
    splat,
    store,
    to_floats,
    where_less,
)
from ..splits.records import SUBSET
from .constraints import bounded_score, may_test, monotone_score
from .records import ROOT, BoostingFit, Tree, count_of, hessian_of, newest_nodes

# A category is ranked as if it also held this many rows of no gradient. With fewer rows of its
# own, or fewer than a leaf needs, it goes with the unseen categories.
_PRIOR_ROWS = 10
NOISE = 1e-12  # of a node's score: a smaller gain is rounding
_NEAR = 1 + 1e-6  # the most, as a factor, by which a rough score differs from the true one
_FEW_CUTS = 8  # fewer are evaluated faster one by one
_GAIN_PER_CATEGORY = 0.8  # dispersions, by chance: 2 / pi on average, and a margin
_EXCESS_OF_ENCODING = 2.0  # over a plain column, since each fold's noise is in the others' rows
_PAIRS = 2 * VECTOR
_AHEAD = 384  # int64s of the histograms that are on their way from memory

Sums = tuple[int, int]  # a gradient and a mass


@part
def _order_categories(fit: BoostingFit, feature: int, histogram: Int64s) -> tuple[int, int, int]:
    ordering = fit.tree.orderings[feature // FEATURE_BLOCK]
    keys = fit.tree.keys[feature // FEATURE_BLOCK]
    bits = fit.shards.count_bits
    n_bins = fit.binning.n_bins[feature]
    missing_gradient, missing_mass = histogram[2 * n_bins], histogram[2 * n_bins + 1]
    size = 0
    for index in range(n_bins):
        gradient, mass = histogram[2 * index], histogram[2 * index + 1]
        count = count_of(mass, bits)
        if count < min(_PRIOR_ROWS, fit.tree.min_leaf):
            missing_gradient += gradient
            missing_mass += mass
            continue
        key = gradient / (hessian_of(mass, bits) * (1 + _PRIOR_ROWS / count))
        i = size
        while i and keys[i - 1] > key:
            keys[i] = keys[i - 1]
            ordering[i] = ordering[i - 1]
            i -= 1
        keys[i] = key
        ordering[i] = index
        size += 1
    return size, missing_gradient, missing_mass


@helper
def order_bins(fit: BoostingFit, feature: int, histogram: Array) -> tuple[int, int, int]:
    """List the bins that hold rows in the block's `orderings`, in the order that cuts follow.

    Returns their number, and the gradient and mass of the other rows, which count as missing
    values.
    """
    if fit.binning.candidates[feature]["cut"] == SUBSET:
        return _order_categories(fit, feature, histogram)
    ordering = fit.tree.orderings[feature // FEATURE_BLOCK]
    n_bins = fit.binning.n_bins[feature]
    size = 0
    for index in range(n_bins):
        ordering[unsigned(size)] = index
        size += histogram[unsigned(2 * index + 1)] != 0
    return size, histogram[2 * n_bins], histogram[2 * n_bins + 1]


@inline
def _draw_cuts(fit: BoostingFit, node: int, feature: int, size: int) -> tuple[int, int]:
    """The first cut to evaluate among so many bins, and the step to the next. The cut after the
    last bin, which parts the missing values from the rest, is always evaluated."""
    if not fit.tree.n_cuts:
        return 0, 1
    request = fit.shards.request[0]
    step = max((size - 1) // fit.tree.n_cuts, 1)
    state = request["seed"] - (request["output"] << 45 | node << 32 | feature) - 1
    return random_below(state, step), step


@inline
def _past_noise(score: float) -> float:
    return score * (1 + NOISE if score > 0 else 1 - NOISE)


@inline
def _accumulate_in_vectors(histogram: Array, n_bins: int, sums: Array) -> int:
    """As the last loop in `_accumulate`, four bins at a time."""
    before = zero = splat(0, 8)
    end = 0
    for index in range(0, 2 * n_bins, 8):
        pairs = load(histogram, index, 8)
        running = running_pair_sum(pairs)
        has_mass = less(zero, pairs) & 0b10101010
        kept = has_mass | has_mass >> 1
        store(sums, end, compress(running + before, kept))
        end += count_ones(kept)
        before = before + last_pair(running)
    for index in range(2 * n_bins + 1, (2 * n_bins + 7) & -8, 2):  # which are past the last bin
        end -= 2 * (histogram[unsigned(index)] != 0)
    return end // 2


@inline
def _accumulate(
    fit: BoostingFit, feature: int, histogram: Array, sums: Array
) -> tuple[int, int, int]:
    """As `order_bins`, but write the running sums of the bins in that order."""
    running = splat(0, 2)
    if fit.binning.candidates[feature]["cut"] == SUBSET:
        ordering = fit.tree.orderings[feature // FEATURE_BLOCK]
        size, missing_gradient, missing_mass = _order_categories(fit, feature, histogram)
        for i in range(size):
            running = running + load(histogram, 2 * ordering[i], 2)
            store(sums, 2 * i, running)
        return size, missing_gradient, missing_mass
    n_bins = fit.binning.n_bins[feature]
    size = 0
    if VECTOR == 8:
        size = _accumulate_in_vectors(histogram, n_bins, sums)
    else:
        for index in range(n_bins):
            running = running + load(histogram, 2 * index, 2)
            store(sums, 2 * size, running)
            size += histogram[unsigned(2 * index + 1)] != 0
    return size, histogram[2 * n_bins], histogram[2 * n_bins + 1]


@part
def _score_cuts(fit: BoostingFit, block: int, size: int, node: Sums, start: Sums) -> float:
    """Write the rough score of each cut in the block's running sums, or 0 if it is not allowed, and
    return the highest. The left side has the sums `start` before its first bin."""
    sums = fit.tree.running_sums[block]
    request = fit.shards.request[0]
    bits = fit.shards.count_bits
    l2 = splat(request["l2"] * request["hessian_scale"], VECTOR)
    least = splat(request["min_hessian"] * request["hessian_scale"] / _NEAR, VECTOR)
    gradient = splat(float(node[0]), VECTOR)
    hessian = splat(float(hessian_of(node[1], bits)), VECTOR)
    fewest = splat(float(fit.tree.min_leaf), VECTOR)
    most = splat(float(count_of(node[1], bits)), VECTOR) - fewest
    for i in range(size, size + VECTOR):  # cuts with nothing on the left
        sums[unsigned(2 * i + 1)] = -start[1]
    highest = zero = splat(0.0, VECTOR)
    for i in range(0, size, VECTOR):
        pairs = load(sums, 2 * i, _PAIRS)
        masses = every_other(pairs, 1) + splat(start[1], VECTOR)
        counts = small_to_floats(masses & splat(low_bits(bits), VECTOR))
        left_hessian = small_to_floats(masses >> splat(bits, VECTOR))
        right_hessian = hessian - left_hessian
        margins = minimum(counts - fewest, most - counts)
        margins = minimum(margins, minimum(left_hessian, right_hessian) - least)
        left = to_floats(every_other(pairs, 0) + splat(start[0], VECTOR))
        right = gradient - left
        left_hessian = left_hessian + l2
        right_hessian = right_hessian + l2
        numerators = fma(left * left, right_hessian, right * right * left_hessian)
        scores = where_less(margins, zero, zero, numerators / (left_hessian * right_hessian))
        store(fit.tree.keys[block], i, scores)
        highest = maximum(scores, highest)
    return largest(highest)


@inline
def _next_cut(scores: Array, cut: int, size: int, least: float) -> int:
    """The first from `cut` on whose score is at least so much; or `size` or more."""
    while cut < size:
        passing = at_most(splat(least, 8), load(scores, cut, 8))
        if passing:
            return cut + int64(lowest_one(passing))
        cut += 8
    return cut


@inline
def discount(fit: BoostingFit, feature: int, size: int, sampling: float) -> tuple[float, float]:
    """A factor and a toll. A gain counts as the larger of itself over the one, and itself less the
    other. The two agree at the gain that chance gives the feature, which has so many bins.

    `sampling` is the noise of the draw, which only categories gain more from.
    """
    request = fit.shards.request[0]
    if not request["dispersion"]:
        return 1.0, 0.0
    sampling /= request["dispersion"]
    excess = _EXCESS_OF_ENCODING
    of_sampling = 0.0
    if fit.binning.candidates[feature]["cut"] == SUBSET:
        excess = _GAIN_PER_CATEGORY * max(size - 2, 0) / request["chance_gain"]
        of_sampling = sampling * excess
    more = fit.tree.relatedness[feature] * (1 + fit.tree.doubts[feature] * excess) - 1 + of_sampling
    return 1 + more / (1 + sampling), more * request["chance_gain"] * request["dispersion"]


@inline
def _evaluate(fit: BoostingFit, node: int, feature: int, histogram: Array, split: Any) -> None:
    """Put the feature's best split in `split`, if it gains more than the one there."""
    tree = fit.tree
    block = feature // FEATURE_BLOCK
    bits = fit.shards.count_bits
    request = fit.shards.request[0]
    l2 = request["l2"] * request["hessian_scale"]
    least = (request["min_hessian"] + request["l2"]) * request["hessian_scale"]
    gradient, mass = split["gradient"], split["mass"]
    most_rows = count_of(mass, bits) - tree.min_leaf
    own_score = float(gradient) * float(gradient) / (hessian_of(mass, bits) + l2)
    if len(tree.directions):
        own_score = bounded_score(tree, node, float(gradient), hessian_of(mass, bits) + l2)
    sums = tree.running_sums[block]
    size, missing_gradient, missing_mass = _accumulate(fit, feature, histogram, sums)
    factor, toll = discount(fit, feature, size, request["sampling_noise"])
    to_beat = _past_noise(own_score + min(split["gain"] * factor, split["gain"] + toll))
    first_cut, cut_step = _draw_cuts(fit, node, feature, size)
    is_screened = cut_step == 1 and size >= _FEW_CUTS
    for missing_left in (False, True):
        if missing_left and not missing_mass:
            break
        start = missing_gradient * missing_left, missing_mass * missing_left
        enough = to_beat / _NEAR
        if is_screened:
            highest = _score_cuts(fit, block, size, (gradient, mass), start)
            if highest < enough:  # as for most features
                continue
            if not len(tree.directions):  # which could refuse the cut with that score
                enough = max(enough, highest / _NEAR)
        next_cut = first_cut
        while next_cut < size:
            i = _next_cut(tree.keys[block], next_cut, size, enough) if is_screened else next_cut
            if i >= size:
                break
            next_cut = min(i + cut_step, size - 1) if i < size - 1 else size
            left_gradient = start[0] + sums[unsigned(2 * i)]
            left_mass = start[1] + sums[unsigned(2 * i + 1)]
            left = float(left_gradient)
            right = float(gradient - left_gradient)
            left_hessian = hessian_of(left_mass, bits) + l2
            right_hessian = hessian_of(mass - left_mass, bits) + l2
            numerator = left * left * right_hessian + right * right * left_hessian
            if not numerator > to_beat * left_hessian * right_hessian:  # spares a division
                continue
            if min(left_hessian, right_hessian) < least:
                continue
            if not tree.min_leaf <= count_of(left_mass, bits) <= most_rows:
                continue
            score, direction, middle = numerator / (left_hessian * right_hessian), 0, 0.0
            if len(tree.directions):
                score, direction, middle = monotone_score(
                    fit, node, feature, i == size - 1, (left, left_hessian), (right, right_hessian)
                )
            if score > to_beat:
                to_beat = _past_noise(score)
                split["direction"] = direction
                split["middle"] = middle
                split["gain"] = max((score - own_score) / factor, score - own_score - toll)
                split["feature"] = feature
                split["n_ordered"] = size
                split["n_left"] = i + 1
                split["missing_left"] = (
                    missing_left if missing_mass else left_hessian >= right_hessian
                )
                split["left_gradient"] = left_gradient
                split["left_mass"] = left_mass


@inline
def _merge(fit: BoostingFit, feature: int) -> None:
    """Add up the parts' histograms for the node that was filled, and take that from its parent's,
    which its sibling holds. The root has no sibling but itself."""
    node = fit.shards.request[0]["to_fill"]
    first, n_nodes = newest_nodes(fit)
    filled = fit.tree.histograms[fit.tree.slots[node]]
    sibling = fit.tree.histograms[fit.tree.slots[first + n_nodes - 1 if node == first else first]]
    histograms = fit.shards.sample.histograms
    n_parts = fit.shards.request[0]["n_parts"]
    start = fit.tree.starts[feature]
    shift = fit.shards.starts[feature] - start
    for index in range(start, start + 2 * fit.binning.n_bins[feature] + 2, 8):
        prefetch(sibling, index + _AHEAD)  # as a large tree's leave the cache
        prefetch(filled, index + _AHEAD)
        sums = load(histograms[0], index + shift, 8)
        for other in range(1, n_parts):
            sums = sums + load(histograms[other], index + shift, 8)
        store(sibling, index, load(sibling, index, 8) - sums)
        store(filled, index, sums)


@inline
def _sum_bins(histogram: Array, n_bins: int, split: Any) -> None:
    gradient = mass = 0
    for index in range(n_bins + 1):
        gradient += histogram[unsigned(2 * index)]
        mass += histogram[unsigned(2 * index + 1)]
    split["gradient"] = gradient
    split["mass"] = mass


@part
def span_dates(fit: BoostingFit) -> None:
    """Make the newest nodes' histograms of the dates, and write the time that each surely spans.
    This comes before `scan`, in which a date's parts may be another thread's."""
    tree = fit.tree
    first, n_nodes = newest_nodes(fit)
    for date in tree.cycles.dates:
        _merge(fit, date)
        edges = fit.binning.edges[date]
        for side in range(n_nodes):
            histogram = tree.histograms[tree.slots[first + side]][fit.tree.starts[date] :]
            size, _, _ = order_bins(fit, date, histogram)
            bins = tree.orderings[date // FEATURE_BLOCK]
            tree.spans[date, side] = edges[bins[size - 1] - 1] - edges[bins[0]] if size > 1 else 0.0


@inline
def _recurs(tree: Tree, feature: int, side: int) -> bool:
    """False for a part of a date, if the node does not span more than its cycle."""
    if not len(tree.cycles.dates) or not tree.cycles.seconds[feature]:
        return True
    return tree.spans[tree.cycles.date_of[feature], side] > tree.cycles.seconds[feature]


@part
def scan(fit: BoostingFit, block: int) -> None:
    """Make the newest nodes' histograms for one block of features, and write their best splits."""
    tree = fit.tree
    filled = fit.shards.request[0]["to_fill"]
    first, n_nodes = newest_nodes(fit)
    splits = tree.block_splits[2 * block :]
    for side in range(n_nodes):
        splits[side]["gain"] = 0.0
        splits[side]["gradient"] = tree.splits[first + side]["gradient"]
        splits[side]["mass"] = tree.splits[first + side]["mass"]
    end = min((block + 1) * FEATURE_BLOCK, len(fit.binning.n_bins))
    for feature in range(block * FEATURE_BLOCK, end):
        if not fit.shards.active[feature]:
            continue
        if not len(tree.cycles.dates) or tree.cycles.date_of[feature] != feature:
            _merge(fit, feature)
        for side in range(n_nodes):
            histogram = tree.histograms[tree.slots[first + side]][fit.tree.starts[feature] :]
            if filled == ROOT:
                _sum_bins(histogram, fit.binning.n_bins[feature], splits[side])
            is_large = count_of(splits[side]["mass"], fit.shards.count_bits) >= 2 * tree.min_leaf
            if is_large and may_test(tree, first + side, feature) and _recurs(tree, feature, side):
                _evaluate(fit, first + side, feature, histogram, splits[side])
