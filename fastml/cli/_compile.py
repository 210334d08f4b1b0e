"""`fastml compile`."""

import numpy as np
from click import echo
from scipy.sparse import csr_array

import fastml
from fastml._core.names import printable
from fastml._core.types import Array
from fastml._model.binning import SAMPLE
from fastml.kernels.runtime import cache


def _use_trees(table: Array) -> None:
    """Between them, these calls reach every kernel of the tree models for the table's type."""
    labels = table[:, 0] > table[:, 1]
    for weight in 1, 3:  # full histograms count in 16 bits, or in 32
        tree = fastml.TreeClassifier(groups=[[0, 1]], max_depth=1, n_jobs=2)
        tree.fit(table, labels, np.full(len(table), weight)).predict(table[:1])
    many = np.tile(table, (3, 1))
    fastml.TreeClassifier(groups=[[0, 1]], max_depth=1, n_jobs=2).fit(many, np.tile(labels, 3))
    fastml.TreeClassifier(max_leaf_nodes=2).fit(table[:9], labels[:9])
    fastml.BoostingRegressor(1, loss="huber").fit(table[:9], labels[:9])
    fastml.TreeRegressor(categorical_features=[0]).fit(table[:999], table[:999, 1])
    for model in fastml.ForestClassifier(1, max_depth=1), fastml.BoostingClassifier(4):
        model.fit(table, labels).predict(table[:100])
        model.explain(table[:1], background=table[:9])
        model.predict(table[:1])


def _use_linear_algebra(table: Array) -> None:
    for solver in "exact", "gd":
        fastml.LinearRegressor(solver).fit(table, table[:, 0]).predict(table)
    descent = fastml.LinearRegressor("gd", standardize=False, learning_rate=1e-9, max_iter=1, tol=0)
    descent.fit(table, table[:, 0])
    square = fastml.Matrix(table[:24])
    (fastml.Matrix(table[:1]) * (square * square.transpose() - square)).append_column(1)


def compile_kernels() -> None:
    """Run every kernel, on each type of table that it takes."""
    rng = np.random.default_rng(0)
    table = rng.integers(0, 200, (SAMPLE + 1, 24))
    for dtype in np.uint8, np.float32, np.float64:
        echo(f"Trees on {np.dtype(dtype).name}")
        _use_trees(table.astype(dtype))
        if dtype != np.uint8:
            _use_trees((table / 7).astype(dtype))
            _use_trees(rng.random((100, 2)).astype(dtype))
    fastml.BoostingRegressor(1).fit(csr_array(table[:99]), table[:99, 0])
    echo("Linear algebra")
    _use_linear_algebra(table.astype(np.float64))
    indices = " or ".join(printable(str(folder)) for folder in cache.folders())
    if cache.unsaved:
        raise ValueError(
            f"The kernels could not be saved in {indices}. Set NUMBA_CACHE_DIR to a folder that "
            "can be written and has room."
        )
    echo(f"The kernels are in {indices}")
