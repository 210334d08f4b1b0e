"""Cluster-robust standard errors, which hold where the rows of a cluster are related."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._data.source import Source
from fastml._data.target_columns import read_groups
from fastml._linear.equation import Equation
from fastml._linear.passes import Basis, Family, Problem
from fastml._linear.plan import TermPlan
from fastml._linear.tally import blocks
from fastml.kernels.linalg.likelihood import IDENTITY


def count_clusters(clusters: Array, weights: Array) -> int:
    """Those that have any weight."""
    count = len(np.unique(clusters[weights > 0]))
    if count < 2:
        raise ValueError("clusters must have at least two labels among the rows of any weight.")
    return count


def cluster_sums(
    rows: Labelled, clusters: Array, width: int, figures_of: Callable[[Labelled], Array]
) -> Iterator[Array]:
    """Each cluster's sum of so many figures of its rows, for some clusters at a time."""
    order = np.flatnonzero(rows.weights)
    order = order[np.argsort(clusters[order], kind="stable")]
    starts_cluster = np.append(True, np.diff(clusters[order]) != 0)
    unfinished = np.zeros(width)
    for block in blocks(len(order), width):
        firsts = np.append(0, 1 + np.flatnonzero(starts_cluster[block]))
        sums = np.add.reduceat(np.vstack([unfinished, figures_of(rows[order[block]])]), firsts)
        yield sums[:-1]
        unfinished = sums[-1]
    yield unfinished[None]


def cluster_products(rows: Labelled, clusters: Array, problem: Problem, parameters: Array) -> Array:
    """The sum of the products of each cluster's gradient with itself, with statsmodels' correction
    for small samples."""
    size = parameters.size
    gradients_of = partial(problem.row_gradients, parameters=parameters.reshape(problem.shape))
    products = np.zeros((size, size))
    for sums in cluster_sums(rows, clusters, size, gradients_of):
        with threads.blas_on_one_thread():
            products += sums.T @ sums
    n_rows = int(np.count_nonzero(rows.weights))
    n_clusters = count_clusters(clusters, rows.weights)
    return products * n_clusters / (n_clusters - 1) * (n_rows - 1) / max(n_rows - size, 1)


def with_cluster_errors(
    equation: Equation, plan: TermPlan, rows: Labelled, clusters: Array, n_threads: int
) -> Equation:
    """A least-squares fit, whose robust errors are those of the clusters."""
    n_clusters = count_clusters(clusters, rows.weights)
    has_intercept = equation.known_inference.has_intercept
    basis = Basis.of(plan, has_intercept, 0.0)
    problem = Problem(plan, basis, Family(IDENTITY), n_threads)
    fitted = equation.sums(rows.values, n_threads) + equation.intercept
    rest = replace(rows, targets=rows.targets - fitted)
    products = cluster_products(rest, clusters, problem, np.zeros(problem.shape))
    influence = basis.to_solution / plan.summary.weight
    errors = np.sqrt(np.maximum((influence @ products * influence).sum(axis=1), 0))
    return replace(equation, robust_errors=errors, n_clusters=n_clusters)


def read_clusters(source: Source, n_rows: int) -> Array | None:
    """A number for each row's cluster, if `fit` was given any."""
    return None if source.groups is None else read_groups(source.groups, n_rows, "clusters")
