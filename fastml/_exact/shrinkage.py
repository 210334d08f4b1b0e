"""Moves a forest's predictions towards the mean, as far as its out-of-bag rows say they overshoot.

Fully grown trees follow noise, and on a weak signal their mean is worse than a constant. The slope
of the targets on the out-of-bag predictions is then below 1, and it is the factor that does best.
The forest gets the benefit of the doubt, so a clear signal or a tiny table is left alone.
"""

import numpy as np

from fastml._core.scales import tame_weights
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._data.outliers import fences
from fastml._data.target import Target
from fastml._exact.bags import Bags
from fastml._trees.prediction import add_trees
from fastml._trees.trees import Trees

_SAMPLE = 5000  # rows
_MOST_CELLS = 10**6  # of the sample's rows times the outputs
_MOST_VOTERS = 40  # trees
_FEW_ROWS = 20  # which are never enough to shrink by
_LEAST_FACTOR = 1e-3  # so that the rows keep their order


def _distances(target: Target, rows: Labelled, mean: Array, units: Array) -> Array:
    """Roughly each row's squared distance from the mean."""
    if not target.has_classes:
        return np.square(target.as_columns(rows.targets) / units - mean / units).sum(axis=1)
    means = np.split(mean, np.cumsum([len(labels) for labels in target.labels])[:-1])
    pairs = zip(means, target.split(rows.targets), strict=True)
    return np.sum([1 - own[y] for own, y in pairs], axis=0)


class Votes:
    """What the trees say of a sample of the rows that they did not draw.

    The sample favours the unusual targets, such as a rare class, and its weights undo that. A wild
    target has no say, and nor has a vote that repeats it.
    """

    def __init__(self, rows: Labelled, target: Target, first_tree: int) -> None:
        self._first_tree = first_tree
        weights = tame_weights(rows.weights)
        weights = weights / weights.sum()
        self._fences = np.array([[-np.inf], [np.inf]])
        if target.has_classes:
            pairs = zip(target.split(rows.targets), target.labels, strict=True)
            self.mean = np.concatenate([np.bincount(y, weights, len(own)) for y, own in pairs])
            self._centre = self.mean
            self._units = np.ones(target.n_outputs)
        else:
            columns = target.as_columns(rows.targets)
            self.mean = (columns * weights[:, None]).sum(axis=0)
            some = columns[:: 1 + len(rows) // _SAMPLE]
            self._fences = np.transpose([fences(column) for column in some.T])
            weights = weights * self._are_tame(columns)
            self._centre = (columns * weights[:, None]).sum(axis=0) / (weights.sum() or 1)
            halves = (np.abs(columns / 2 - self._centre / 2) * weights[:, None]).sum(axis=0)
            self._units = np.where(halves > 0, halves, 1)
        with np.errstate(over="ignore", invalid="ignore"):
            unusual = np.nan_to_num(weights * _distances(target, rows, self._centre, self._units))
        size = min(_SAMPLE, _MOST_CELLS // target.n_outputs + _FEW_ROWS)
        chances = np.minimum(size / 2 * (weights + unusual / (unusual.sum() or 1)), 1)
        self._indices = np.flatnonzero(np.diff(np.floor(np.cumsum(np.append(0.5, chances)))))
        self._weights = weights[self._indices] / chances[self._indices]
        self._targets = self._centred(target.as_columns(rows.targets[self._indices]))
        self._n_rows = int(np.count_nonzero(weights))
        self._counts = np.zeros(len(self._indices))
        self._sums = np.zeros_like(self._targets)
        self._squares = np.zeros(len(self._indices))

    def _are_tame(self, outputs: Array) -> Array:
        return np.asarray(((self._fences[0] <= outputs) & (outputs <= self._fences[1])).all(axis=1))

    def _centred(self, outputs: Array) -> Array:
        return outputs / self._units - self._centre / self._units

    def cast(self, tree: Trees, number: int, rows: Labelled, bags: Bags) -> tuple[Array, Array]:
        """The rows of the sample that a tree left out, and what it says of them."""
        if number - self._first_tree >= _MOST_VOTERS:
            return np.empty(0, np.int64), np.empty((0, len(self.mean)))
        out = np.flatnonzero(bags.is_left_out(number)[self._indices])
        outputs = np.zeros((len(out), len(self.mean)))
        add_trees(tree, rows.values[self._indices[out]], outputs, 1)
        is_tame = self._are_tame(outputs)
        return out[is_tame], self._centred(outputs[is_tame])

    def add(self, out: Array, outputs: Array) -> None:
        """What `cast` gave."""
        self._counts[out] += 1
        self._sums[out] += outputs
        self._squares[out] += np.square(outputs).sum(axis=1)

    def merge(self, other: "Votes") -> None:
        """Those of other trees on the same rows."""
        self._counts += other._counts
        self._sums += other._sums
        self._squares += other._squares

    def factor(self, n_trees: int) -> float:
        """The slope plus its standard error, for a forest of that size."""
        has_votes = self._counts > 0
        counts = self._counts[has_votes]
        weights = self._weights[has_votes]
        targets = self._targets[has_votes]
        means = self._sums[has_votes] / counts[:, None]
        squares = np.square(means).sum(axis=1)
        # A row's few voters disagree, so their mean is noisier than that of all the trees.
        within = (weights * (self._squares[has_votes] - counts * squares)).sum()
        within /= (weights * (counts - 1)).sum() or np.inf
        between = max((weights * (squares - within / counts)).sum(), 0)
        variance = between + within * weights.sum() / n_trees
        if not variance > 0:
            return 1.0
        slope = (weights * (means * targets).sum(axis=1)).sum() / variance
        misses = weights * (means * (targets - means)).sum(axis=1)
        error = np.sqrt(np.square(misses).sum()) / variance
        return float(
            np.clip(max(slope, 0) + error + _FEW_ROWS / max(self._n_rows, 1), _LEAST_FACTOR, 1)
        )


def shrinkage_of(votes: list[Votes], n_trees: int) -> tuple[float, Array | None]:
    """The factor of the trees' mean, and any baseline to add. Each of the votes is on its own
    random share of the rows."""
    factor = float(np.mean([each.factor(n_trees) for each in votes]))
    if not factor < 1:
        return 1.0, None
    return factor, (1 - factor) * np.mean([each.mean for each in votes], axis=0)
