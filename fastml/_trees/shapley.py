"""Shapley values of fitted trees. kernels/predict/shapley.py has the method."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import roots_legendre

from fastml._core import threads
from fastml._core.types import Array
from fastml._trees.players import Players
from fastml._trees.prediction import find_leaves, new_block
from fastml._trees.trees import Trees
from fastml.kernels.predict import masks, shapley
from fastml.kernels.predict.structure import add_up, multiply_down
from fastml.kernels.runtime.bundle import aligned

_CELLS = 2**19  # of the rows that are in hand at a time
_STEPS = 2**27  # rows x nodes between two reports of progress, about a second
_PATH_BYTES = 2**20  # a block of rows is lower if its path would outgrow the level-2 cache


def count_rows(trees: Trees, table: Array, n_threads: int) -> Array:
    """How many of the rows reach each node."""
    counts = np.zeros(len(trees.nodes))
    height = 1 + 8 * _CELLS // len(trees)
    for top in range(0, len(table), height):
        leaves = find_leaves(trees, table[top : top + height], n_threads) + trees.starts[:-1]
        counts += np.bincount(leaves.ravel(), minlength=len(counts))
    add_up(trees.nodes, trees.starts, counts)
    return counts


def _shares(trees: Trees, weights: Array) -> Array:
    """Each node's share of its parent's weight. A node with none has equal sides."""
    left = trees.left_children(trees.splits)
    both = weights[left] + weights[left + 1]
    shares = np.ones(len(weights))
    for child in left, left + 1:
        shares[child] = np.divide(weights[child], both, out=np.full(len(both), 0.5), where=both > 0)
    return shares


def _rules(n_points: Array) -> tuple[Array, Array, Array]:
    """`Game.rules`, `points` and `point_weights`, for trees that need so many points."""
    counts, indices = np.unique(n_points, return_inverse=True)
    points, weights = np.hstack([roots_legendre(count) for count in counts])
    ends = np.cumsum(counts)[indices]
    return np.column_stack([ends - n_points, ends]).ravel(), (points + 1) / 2, weights / 2


class Explainer:
    """Trees, with `weights` for their nodes."""

    def __init__(self, trees: Trees, players: Players, weights: Array) -> None:
        parents = trees.parents
        traces = np.zeros((3, len(parents)), np.int32)
        shapley.trace_players(trees.for_kernels, players.of_nodes, parents, traces)
        earlier, depths, n_players = traces
        n_points = np.maximum.reduceat(n_players, trees.starts[:-1]).astype(np.int64)
        n_points = np.maximum((n_points + 1) // 2, 1)
        shares = _shares(trees, weights)
        self._trees = trees
        rules = _rules(n_points)
        self._game = shapley.Game(players.of_nodes, earlier, shares, *players.members(), *rules)
        self._n_levels = int(depths.max()) + 1
        self._n_points = int(n_points.max())
        self._n_results = int(self._game.members.max()) + 1
        self._leaf_shares = shares.copy()
        multiply_down(parents, self._leaf_shares)
        self._leaf_shares[trees.splits] = 0

    def _new_path(self) -> shapley.Path:
        levels = self._n_levels
        fitting = _PATH_BYTES // (16 * levels * self._n_points) & -shapley.LANES
        height = min(max(fitting, shapley.LANES), masks.ROWS)

        def room(count: int, length: int) -> Array:
            return aligned(count * length, np.float64).reshape(count, length)

        path = shapley.Path(
            height=height,
            states=np.zeros((levels, shapley.N_STATES), np.int64),
            covers=np.ones(levels),
            credits=np.empty((levels, 2 * self._n_points)),
            products=room(levels, self._n_points * height),
            below=room(levels, self._n_points * height),
            factors=np.empty(2 * self._n_points),
            results=room(self._n_results, height),
        )
        path.products[0] = 1
        return path

    def _explain_rows(self, table: Array, amounts: Array, n_threads: int) -> Array:
        rows = table.astype(np.float64, copy=False)
        values = np.empty((len(rows), self._n_results))
        shared = rows, self._trees.for_kernels, self._game, amounts, values

        def job(counter: Array, _: int) -> None:
            shapley.explain(counter, new_block(rows.shape[1]), self._new_path(), *shared)

        threads.share(job, n_threads, 10 * len(rows) * len(amounts))
        return values

    def explain(
        self, table: Array, n_threads: int, tick: Callable[[int], Any]
    ) -> tuple[Array, Array]:
        """Rows x results x outputs, and each output's mean. `tick` is told of the rows done."""
        trees = self._trees
        values = np.empty((len(table), self._n_results, trees.n_outputs))
        means = np.empty(trees.n_outputs)
        affordable = min(_CELLS // self._n_results, _STEPS // len(trees.nodes))
        height = masks.ROWS * n_threads * (1 + affordable // (masks.ROWS * n_threads))
        for output in range(trees.n_outputs):
            amounts = trees.amounts_for(output)
            means[output] = (self._leaf_shares * amounts).sum()
            for top in range(0, len(table), height):
                rows = table[top : top + height]
                values[top : top + height, :, output] = self._explain_rows(rows, amounts, n_threads)
                tick(len(rows))
        return values, means
