"""Rates a node's features one at a time, and gives them coarse bins for the search of pairs."""

from typing import Any

import numpy as np

from ..runtime.bundle import Array, Floats, Floats2D, Int64s
from ..runtime.jit import helper, inline, kernel, part
from ..runtime.scalars import int64, unsigned
from ..runtime.simd import load, store
from .records import (
    COUNT,
    FEW_CATEGORIES,
    FIRST_TARGET,
    HEAD,
    MOST_CUTS,
    PRICE,
    WEIGHT,
    Node,
    Room,
    Sample,
)

_POWER_STEPS = 4


@inline
def add_row(sums: Array, start: int, rows: Any, row: int) -> None:
    """To the sums that start there. `rows` is a sample or a node."""
    store(sums, start, load(sums, start, HEAD) + load(rows.heads[unsigned(row)], 0, HEAD))
    for entry in range(rows.indices.shape[1]):
        index = start + rows.indices[unsigned(row), entry]
        sums[unsigned(index)] += rows.amounts[unsigned(row), entry]


@helper
def _side_scores(sample: Sample, left: Array, whole: Array) -> tuple[float, float]:
    """Minus infinity for both, unless each may be a leaf."""
    right_weight = whole[WEIGHT] - left[WEIGHT]
    are_enough = min(left[COUNT], whole[COUNT] - left[COUNT]) >= sample.min_rows
    if not are_enough or min(left[WEIGHT], right_weight) < sample.min_weight:
        return -np.inf, -np.inf
    left_squares = right_squares = left_most = right_most = 0.0
    for index in range(FIRST_TARGET, len(left)):
        right = whole[index] - left[index]
        left_squares += left[index] * left[index]
        right_squares += right * right
        left_most = max(left_most, abs(left[index]))
        right_most = max(right_most, abs(right))
    left_score = (sample.of_squares * left_squares - left[PRICE]) / left[WEIGHT]
    right_score = (sample.of_squares * right_squares - whole[PRICE] + left[PRICE]) / right_weight
    return left_score + sample.of_errors * left_most, right_score + sample.of_errors * right_most


@inline
def _deviation(room: Room, own: int, index: int) -> float:
    """Of a bin's mean from the node's, whose sums are the first running ones."""
    whole = room.running[0]
    return room.histogram[own, index] / room.histogram[own, WEIGHT] - whole[index] / whole[WEIGHT]


@helper
def _sort_categories(room: Room, count: int) -> None:
    """Along the direction in which their means differ most, which the power method finds."""
    targets = range(FIRST_TARGET, room.histogram.shape[1])
    direction, turned = room.direction[0], room.direction[1]
    for index in range(room.histogram.shape[1]):
        room.running[0, index] = 0.0
        direction[index] = np.sqrt(index)
        for own in room.order[:count]:
            room.running[0, index] += room.histogram[own, index]
    for _ in range(_POWER_STEPS):
        for index in targets:
            turned[index] = 0.0
        for own in room.order[:count]:
            room.keys[own] = 0.0
            for index in targets:
                room.keys[own] += direction[index] * _deviation(room, own, index)
            pull = room.keys[own] * room.histogram[own, WEIGHT]
            for index in targets:
                turned[index] += pull * _deviation(room, own, index)
        size = 1e-300
        for index in targets:
            size = max(size, abs(turned[index]))
        for index in targets:
            direction[index] = turned[index] / size
    for place in range(1, count):
        own = room.order[place]
        while place and room.keys[room.order[place - 1]] > room.keys[own]:
            room.order[place] = room.order[place - 1]
            place -= 1
        room.order[place] = own


@inline
def _chain(parents: Array, members: Array, cut: int, parent: int, first: int, end: int) -> int:
    """From a cut on, write cuts that each add the next bin to the last. Return the next cut."""
    for own in range(first, end):
        parents[cut] = parent
        members[cut] = own
        parent = cut
        cut += 1
    return cut


@helper
def _list_cuts(
    parents: Array, members: Array, n_bins: int, has_subsets: bool, has_missing: bool
) -> int:
    """For bins that are numbered in their order, with any of missing numbers last. Return how many
    cuts there are, with the empty one."""
    cut = 1
    if has_subsets and n_bins <= FEW_CATEGORIES:
        for cut in range(1, 1 << n_bins - 1):  # a bit for each bin
            parents[cut] = cut & cut - 1
            members[cut] = 0
            while not cut >> members[cut] & 1:
                members[cut] += 1
        cut = 1 << n_bins - 1
        return _chain(parents, members, cut, cut - 1, n_bins - 1, n_bins)
    if has_subsets:
        for own in range(1, n_bins - 1):
            cut = _chain(parents, members, cut, 0, own, own + 1)
    elif has_missing and n_bins > 2:
        cut = _chain(parents, members, cut, 0, n_bins - 1, n_bins)
        cut = _chain(parents, members, cut, cut - 1, 0, n_bins - 2)
    return _chain(parents, members, cut, 0, 0, n_bins)


@helper
def _run_sums(room: Room, parents: Array, members: Array, n_cuts: int) -> None:
    """The members are places in the order."""
    for index in range(room.running.shape[1]):
        room.running[0, index] = 0.0
    for cut in range(1, n_cuts):
        before, added = room.running[parents[cut]], room.histogram[room.order[members[cut]]]
        for index in range(0, len(before), HEAD):
            store(room.running[cut], index, load(before, index, HEAD) + load(added, index, HEAD))


@part
def rate_feature(sample: Sample, rows: Int64s, feature: int, room: Room) -> tuple[int, int, float]:
    """Return the bins that have rows, the best cut, and the sum of its sides' scores."""
    missing_bin = sample.missing_bins[feature]
    for own in range(missing_bin + 1):
        for index in range(sample.n_sums):
            room.histogram[own, index] = 0.0
    bins = sample.bins[feature]
    for row in rows:
        add_row(room.histogram[bins[unsigned(row)]], 0, sample, row)
    count = 0
    for own in range(missing_bin + 1):
        room.order[count] = own
        count += room.histogram[own, COUNT] > 0
    has_subsets = sample.has_subsets[feature]
    if has_subsets:
        _sort_categories(room, count)
    parents, members = room.lists[0], room.lists[1]
    has_missing = room.histogram[missing_bin, COUNT] > 0
    n_cuts = _list_cuts(parents, members, count, has_subsets, has_missing)
    _run_sums(room, parents, members, n_cuts)
    best_cut = 0
    best = -np.inf
    for cut in range(1, n_cuts - 1):
        left, right = _side_scores(sample, room.running[cut], room.running[n_cuts - 1])
        if left + right > best:
            best_cut = cut
            best = left + right
    return count, best_cut, best


@inline
def _price(sample: Sample, feature: int, n_bins: int) -> float:
    """Beyond that of its leaves, as a share of a leaf's. Noise gains more from a subset of many
    categories than from a threshold, and more among rows that are related."""
    n_more = sample.has_subsets[feature] * max(n_bins - 2, 0)
    return sample.relatedness[feature] * (1 + sample.category_price * n_more) - 1


@kernel
def rate_singles(
    sample: Sample, rows: Int64s, features: Int64s, price: float, room: Room, scores: Floats
) -> None:
    """Write the score of each feature's best split, less its price."""
    for index, feature in enumerate(features):
        count, _, score = rate_feature(sample, rows, feature, room)
        scores[index] = score - price * _price(sample, feature, count)


@helper
def _mass(room: Room, own: int, whole: Array) -> tuple[float, float]:
    """A bin's weight, and how far its targets are from the node's."""
    distance = 0.0
    for index in range(FIRST_TARGET, len(whole)):
        expected = whole[index] * room.histogram[own, WEIGHT] / whole[WEIGHT]
        distance += abs(room.histogram[own, index] - expected)
    return room.histogram[own, WEIGHT], distance


@helper
def _coarsen(room: Room, n_ordered: int, most: int, lefts: Array, coarse_bins: Array) -> int:
    """Join neighbours in the order, but none that the best single split parts. Bins are narrow
    where there are many rows, and where the targets are unusual. Return their number."""
    whole = room.direction[0]
    for index in range(len(whole)):
        whole[index] = 0.0
        for own in room.order[:n_ordered]:
            whole[index] += room.histogram[own, index]
    all_distances = 1e-300
    for own in room.order[:n_ordered]:
        all_distances += _mass(room, own, whole)[1]
    count = 0
    filled = passed = 0.0
    for place in range(n_ordered):
        own = room.order[place]
        weight, distance = _mass(room, own, whole)
        size = (weight / whole[WEIGHT] + distance / all_distances) * most / 2
        is_parted = place == 0 or lefts[own] != lefts[room.order[place - 1]]
        if is_parted or n_ordered <= most or int(filled + size / 2) > passed:
            count += 1
            passed = int(filled + size / 2)
        coarse_bins[own] = count - 1
        filled += size
    return count


@kernel
def plan_node(
    sample: Sample, rows: Int64s, price: float, most: int, room: Room, node: Node, sides: Floats2D
) -> None:
    """Give each feature about so many bins at `most`, and its cuts. Write the scores of each cut's
    left side and then of each one's right side, as leaves."""
    for index, feature in enumerate(node.features):
        count, cut, _ = rate_feature(sample, rows, feature, room)
        node.prices[index] = price * _price(sample, feature, count)
        lefts, coarse_bins = node.best_lefts[index], node.coarse_bins[index]
        while cut:
            lefts[room.order[room.lists[1, cut]]] = 1
            cut = room.lists[0, cut]

        has_subsets, missing_bin = sample.has_subsets[feature], sample.missing_bins[feature]
        has_missing = not has_subsets and room.histogram[missing_bin, COUNT] > 0
        n_bins = _coarsen(room, count - has_missing, most, lefts, coarse_bins) + has_missing
        if has_missing:
            coarse_bins[missing_bin] = n_bins - 1
        node.n_bins[index] = n_bins
        for place, row in enumerate(rows):
            node.bins[index, place] = coarse_bins[sample.bins[feature, unsigned(row)]]

        # Add each coarse bin's sums up in its first member, which then stands for it in the order.
        last = -1
        for place in range(count):
            own = room.order[place]
            coarse = int64(coarse_bins[own])
            if coarse == last:
                for each in range(sample.n_sums):
                    room.histogram[room.order[coarse], each] += room.histogram[own, each]
            else:
                room.order[coarse] = own
            last = coarse
        parents, members = node.parents[index], node.members[index]
        n_cuts = node.n_cuts[index] = _list_cuts(parents, members, n_bins, has_subsets, has_missing)
        _run_sums(room, parents, members, n_cuts)
        for cut in range(1, n_cuts - 1):
            left, right = _side_scores(sample, room.running[cut], room.running[n_cuts - 1])
            sides[index, cut] = left
            sides[index, MOST_CUTS + cut] = right
