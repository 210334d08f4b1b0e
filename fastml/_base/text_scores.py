"""Ridge regressions of a target on the terms of a text, for seven folds and for all the rows."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from fastml._core.types import Array
from fastml._data.text import cell_factors
from fastml.kernels.linalg.sparse_gram import LANES, Ones, add_gram_products

N_FOLDS = LANES - 1  # the last lane has all the rows
_PENALTIES = 30.0, 10.0, 3.0, 1.0, 0.3, 0.1  # tried in turn, while the held-out rows gain
_LEAST_GAIN = 1.005
_MOST_STEPS = 30
_TOLERANCE = 1e-5  # of the squared residual of the equations, over the first


def _dots(one: Array, other: Array) -> Array:
    return np.einsum("ij,ij->j", one, other)


@dataclass(frozen=True)
class TextRegression:
    """The rows of one distinct cell are summed. Rare terms may weigh more, as in TF-IDF."""

    found: csr_array  # cells x terms, as floats
    cells: Array  # of each row, as are the next two
    folds: Array
    weights: Array
    factors: Array  # of each cell
    masses: Array  # cells x lanes: the weight of their training rows, times the factor squared
    precisions: Array  # of each term's weight, for a penalty of 1

    @classmethod
    def of(cls, found: csr_array, cells: Array, folds: Array, weights: Array) -> "TextRegression":
        """The weights are of about size 1."""
        found, factors = found.astype(np.float64), cell_factors(found)
        counts = found.sum(axis=0)
        variances = np.log((found.shape[0] + 1) / counts.clip(1)) ** 2
        precisions = np.average(variances, weights=counts + 1e-9) / variances
        masses = cls._by_lane(cells, folds, weights, len(factors)) * factors[:, None] ** 2
        return cls(found, cells, folds, weights, factors, masses, precisions)

    @staticmethod
    def _by_lane(cells: Array, folds: Array, amounts: Array, n_cells: int) -> Array:
        """Cells x lanes: the sum of some amounts over the rows that each lane trains on."""
        by_fold = np.bincount(cells * LANES + folds, amounts, n_cells * LANES).reshape(-1, LANES)
        return by_fold.sum(axis=1, keepdims=True) - by_fold

    def _solve(self, sides: Array, penalties: Array, scales: Array, start: Array) -> Array:
        """By conjugate gradients, which `scales` precondition."""
        matrix = Ones(
            self.found.indptr.astype(np.int64), self.found.indices.astype(np.int32, copy=False)
        )

        def times(vectors: Array) -> Array:
            products = penalties * vectors
            add_gram_products(matrix, self.masses.ravel(), vectors.ravel(), products.ravel())
            return products

        solution, residuals = start.copy(), sides - times(start)
        directions = scales * residuals
        sizes, enough = _dots(residuals, directions), _TOLERANCE * _dots(sides, scales * sides)
        for _ in range(_MOST_STEPS):
            if (sizes <= enough).all():
                break
            products = times(directions)
            steps = sizes / (_dots(directions, products) + 1e-300)
            solution += steps * directions
            residuals -= steps * products
            sizes, before = _dots(residuals, scales * residuals), sizes
            directions = scales * residuals + sizes / (before + 1e-300) * directions
        return solution

    def fit(self, targets: Array) -> tuple[Array, Array]:
        """Each term's weight from all the rows, and each row's score from the other folds."""
        totals = self._by_lane(self.cells, self.folds, self.weights * targets, len(self.factors))
        sides = self.found.T @ (totals * self.factors[:, None])
        diagonal = self.found.T @ self.masses
        solution = np.zeros(sides.shape)
        best, most = (solution[:, -1], np.zeros(len(targets))), 0.0
        for penalty in _PENALTIES:
            penalties = penalty * self.precisions[:, None]
            solution = self._solve(sides, penalties, 1 / (diagonal + penalties), solution)
            scores = (self.found @ solution)[self.cells, self.folds] * self.factors[self.cells]
            weighted = self.weights * scores
            gain = (weighted * targets).sum() / np.sqrt((weighted * scores).sum() + 1e-300)
            if gain <= _LEAST_GAIN * most:
                break
            best, most = (solution[:, -1], scores), gain
        return best
