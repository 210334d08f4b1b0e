"""Counts the rows, or the clusters, that each coefficient rests on.

A robust error is a sum of squared residuals, in which some rows count far more than others. For a
category of three rows it has the precision of a sample of three, however large the table is. The
count is Satterthwaite's: the square of the sum of the rows' shares, over the sum of their squares.
"""

from functools import partial

import numpy as np

from fastml._core.types import Array
from fastml._data.copies import find_copies, mean_group_size
from fastml._data.labelled import Labelled
from fastml._linear.clusters import cluster_sums
from fastml._linear.errors import Support
from fastml._linear.passes import Basis
from fastml._linear.plan import TermPlan
from fastml._linear.product import product
from fastml._linear.summary import column_norms
from fastml._linear.tally import blocks

_SAMPLE = 20_000  # rows, which stand for more unless they miss those that a term rests on
_PLENTY = 500  # of the sample's rows, for each coefficient


def _shares(rows: Labelled, plan: TermPlan, basis: Basis, n_threads: int) -> Array:
    """Rows x coefficients: each row's share of the variance of each."""
    to_solution = basis.to_solution.T / column_norms(basis.to_solution.T)
    size = len(basis.root)
    centred = plan.equation.design(rows.values, n_threads) - basis.centre
    influences = product(centred, basis.root.T @ to_solution[:size], n_threads)
    influences += to_solution[size:].sum(axis=0)  # through any intercept
    return np.square(influences) * (rows.weights / plan.summary.weight)[:, None]


def _sum_shares(
    rows: Labelled, plan: TermPlan, basis: Basis, n_threads: int, stride: int
) -> list[Array]:
    rows = rows[::stride].with_weight()
    sums = np.zeros((2, len(basis.to_solution)))
    for block in blocks(len(rows), len(basis.to_solution)):
        shares = _shares(rows[block], plan, basis, n_threads)
        sums += shares.sum(axis=0), np.square(shares).sum(axis=0)
    return list(sums)


@np.errstate(divide="ignore", invalid="ignore")  # for a term that is constant
def _effective_rows(
    rows: Labelled, plan: TermPlan, has_intercept: bool, clusters: Array | None, n_threads: int
) -> Array:
    """For each term and then the intercept."""
    basis = Basis.of(plan, has_intercept, 0.0)
    if clusters is not None:
        shares_of = partial(_shares, plan=plan, basis=basis, n_threads=n_threads)
        parts = cluster_sums(rows, clusters, len(basis.to_solution), shares_of)
        return np.nan_to_num(1 / sum(np.square(part).sum(axis=0) for part in parts), posinf=0)
    stride = len(rows) // _SAMPLE | 1
    totals, squares = rows.add_up(_sum_shares, plan, basis, n_threads, stride)
    is_fair = (np.abs(totals * stride - 1) < 0.2) & (totals**2 > _PLENTY * squares)
    if stride > 1 and not is_fair[basis.to_solution.any(axis=1)].all():
        stride = 1
        totals, squares = rows.add_up(_sum_shares, plan, basis, n_threads, stride)
    return np.nan_to_num(stride * totals**2 / squares, posinf=0)


def support_of(
    rows: Labelled, plan: TermPlan, has_intercept: bool, clusters: Array | None, n_threads: int
) -> Support:
    """Clusters already allow for the copies within them."""
    copies = mean_group_size(find_copies(rows.with_weight())) if clusters is None else 1.0
    return Support(_effective_rows(rows, plan, has_intercept, clusters, n_threads), copies)
