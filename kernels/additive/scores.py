"""Looks rows up in the terms of a fitted additive model.

A number's *position* is how many of some edges lie below it. A category's is its code. The last
position is for a missing value or an unknown category.
"""

from typing import Any

import numpy as np

from ..runtime.atomics import claim_blocks
from ..runtime.bundle import (
    Array,
    Bundle,
    Cells,
    Counter,
    Floats,
    Floats2D,
    Int32s,
    Int32s2D,
    Int64s,
    Int64s2D,
)
from ..runtime.jit import helper, kernel
from ..runtime.scalars import int64, unsigned
from ..splits.kinds import array_cell, read_number
from ..splits.records import SUBSET, Candidates, Sums

BLOCK = 128  # rows


class Features(Bundle):
    """The numbers that the terms read."""

    candidates: Candidates
    sums: Sums
    edge_starts: Int64s  # of each one's edges, and their end
    edges: Floats
    n_positions: Int64s


class Lookup(Bundle):
    """A row's cell in a term is the sum of two of the `cells`, one for each side of the term."""

    features: Features
    sides: Int64s2D  # for each term: a feature and where its positions start in `cells`, twice
    cells: Int32s
    effects: Floats2D  # cells x outputs


@helper
def _locate(rows: Array, features: Features, feature: int, numbers: Array, found: Any) -> None:
    test = features.candidates[feature]
    for i in range(len(rows)):
        numbers[i] = read_number(test, features.sums, array_cell, rows, i)
        found[i] = 0
    edges = features.edges[features.edge_starts[feature] : features.edge_starts[feature + 1]]
    count = len(edges)
    while count:  # a binary search for all the rows at once, so that none waits for another
        half = (count + 1) // 2
        for i in range(len(rows)):
            found[i] += half * (edges[unsigned(int64(found[i]) + half - 1)] < numbers[i])
        count -= half
    last = features.n_positions[feature] - 1
    for i in range(len(rows)):
        if np.isnan(numbers[i]):
            found[i] = last
        elif test["cut"] == SUBSET:
            found[i] = min(max(int(numbers[i]), 0), last)


@kernel
def find_positions(
    counter: Counter, numbers: Floats, table: Cells, features: Features, positions: Int32s2D
) -> None:
    """Write them as features x rows."""
    for top in claim_blocks(counter, len(table), BLOCK):
        for feature in range(len(positions)):
            _locate(table[top : top + BLOCK], features, feature, numbers, positions[feature][top:])


@kernel
def add_effects(
    counter: Counter,
    numbers: Floats,
    positions: Int32s2D,
    table: Cells,
    lookup: Lookup,
    scores: Floats2D,
) -> None:
    """Add each term's effects to the scores. `positions` is room for features x BLOCK."""
    n_outputs = scores.shape[1]
    for top in claim_blocks(counter, len(table), BLOCK):
        rows = table[top : top + BLOCK]
        for feature in range(len(positions)):
            _locate(rows, lookup.features, feature, numbers, positions[feature])
        for sides in lookup.sides:
            firsts, first_cells = positions[sides[0]], lookup.cells[sides[1] :]
            seconds, second_cells = positions[sides[2]], lookup.cells[sides[3] :]
            for i in range(len(rows)):
                cell = int64(first_cells[unsigned(int64(firsts[i]))])
                cell += second_cells[unsigned(int64(seconds[i]))]
                for output in range(n_outputs):
                    scores[unsigned(top + i), output] += lookup.effects[unsigned(cell), output]
