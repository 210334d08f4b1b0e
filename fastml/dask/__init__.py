"""Fits and predicts on a Dask cluster, through the current `distributed.Client`."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from fastml._core.extras import extra
from fastml._model.links import Shares

with extra("dask"):
    import dask
    import dask.array as da
    import distributed

from fastml._base.estimator import fit_to, model_of
from fastml._boosting.auto import BaseAuto
from fastml._boosting.fit import BaseBoosting
from fastml._core.settings import whole_number
from fastml._exact.forest_base import BaseForest
from fastml._exact.tree_base import BaseTree
from fastml._linear.estimator import LinearRegressor
from fastml.dask._boosting import RemoteBooster
from fastml.dask._forest import spread_trees
from fastml.dask._partitions import Partitions, pieces

__all__ = ["fit", "predict"]


def fit(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    max_tree_rows: int = 2_000_000,
    callbacks: Any = None,
) -> Any:
    """Fit a linear model, a forest or boosting to rows that stay on the workers, and return it.

    Parameters
    ----------
    X, y, sample_weight : Dask arrays or frames
        Frames and series must be partitioned alike.
    max_tree_rows : int
        A forest deals more rows than this at random into groups, and each tree sees one group.
    callbacks : list of functions, optional
        For boosting, as in its own `fit`.
    """
    if isinstance(estimator, BaseTree):
        raise ValueError(
            "A single exact tree cannot be fitted on Dask: each split needs every row's values in "
            "sorted order, which no summary of a partition can give. Use a forest or boosting, or "
            "fit the tree on a sample."
        )
    if isinstance(estimator, BaseAuto):
        raise ValueError(
            "An Auto model cannot be fitted on Dask: it judges its choices on held-out rows, which "
            'Dask fits do not score. Use boosting with groups="auto", or fit it on a sample.'
        )
    if not isinstance(estimator, LinearRegressor | BaseForest | BaseBoosting):
        raise ValueError(f"estimator must be a fastml model, not {estimator!r}.")
    for name in ("warm_start", "oob_score", "early_stopping"):
        if getattr(estimator, name, False):
            raise ValueError(f"{name} is not available on Dask. Set it to False.")
    if callbacks is not None and not isinstance(estimator, BaseBoosting):
        raise ValueError("callbacks follow the rounds of boosting, and this model has none.")
    whole_number("max_tree_rows", max_tree_rows, 1)
    try:
        client = distributed.get_client()
    except ValueError:
        raise ValueError("There is no Dask cluster. Start one with distributed.Client().") from None
    with ExitStack() as stack:
        options: dict[str, Any] = {}
        if isinstance(estimator, BaseBoosting):
            booster = partial(RemoteBooster, stack, estimator.n_jobs)
            options = {"callbacks": callbacks, "remote_booster": booster}
        elif isinstance(estimator, BaseForest):
            options = {"spread": partial(spread_trees, max_tree_rows, estimator.verbose)}
        return fit_to(estimator, Partitions(client, X, y, sample_weight), **options)


def _predict(model: Any, method: str, rows: Any, empty: np.ndarray) -> np.ndarray:
    return getattr(model, method)(rows) if len(rows) else empty


def predict(model: Any, X: Any, *, proba: bool = False) -> Any:
    """A lazy Dask array of each row's prediction, or of its probabilities."""
    link: Any = model_of(model).link
    if proba and not isinstance(link, Shares):
        raise ValueError("proba=True needs a classifier.")
    no_scores = np.empty((0, len(link.outputs or [0])))
    empty = link.probabilities(no_scores) if proba else link.predict(no_scores)
    method = "predict_proba" if proba else "predict"
    shared = dask.delayed(model, traverse=False)
    parts = pieces(X, "X", for_array=True)
    heights = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(parts)
    blocks = [
        da.from_delayed(
            dask.delayed(_predict)(shared, method, part, empty),
            (height, *empty.shape[1:]),
            empty.dtype,
        )
        for part, height in zip(parts, heights, strict=True)
    ]
    return da.concatenate(blocks, allow_unknown_chunksizes=True)
