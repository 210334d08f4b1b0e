"""The best small tree, by trying every one."""

from itertools import combinations

import numpy as np


def sides_of(numbers, has_subsets):
    """Every way in which one test can part some rows."""
    is_missing = np.isnan(numbers)
    distinct = np.unique(numbers[~is_missing])
    if has_subsets:
        subsets = (
            each for count in range(len(distinct)) for each in combinations(distinct, count + 1)
        )
        lefts = [np.isin(numbers, subset) for subset in subsets]
    else:
        lefts = [numbers <= value for value in distinct]
    return lefts + [left | is_missing for left in lefts] if is_missing.any() else lefts


def least_cost(tests, rows, depth, cost, min_rows):
    """`tests` are pairs of a number for each row and whether those are categories."""
    best = cost(rows)
    for numbers, has_subsets in tests if depth else ():
        for left in sides_of(numbers[rows], has_subsets):
            if min(left.sum(), (~left).sum()) >= min_rows:
                sides = rows[left], rows[~left]
                best = min(
                    best, sum(least_cost(tests, own, depth - 1, cost, min_rows) for own in sides)
                )
    return best
