"""Fits and predicts on a Dask cluster, through the current `distributed.Client`."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastml._base.capabilities import must
from fastml._core.docstrings import documented
from fastml._core.extras import extra
from fastml._model.links import Shares

with extra("dask"):
    import dask
    import dask.array as da
    import distributed

from fastml._base.predictor import fit_to, model_of
from fastml._core.settings import whole_number
from fastml._forecast.forecaster import Forecaster
from fastml._forecast.wanted import Wanted
from fastml.dask._boosting import RemoteBooster
from fastml.dask._forecasts import fit_forecaster, forecast
from fastml.dask._forest import spread_trees
from fastml.dask._partitions import Partitions, pieces

__all__ = ["fit", "predict"]


class _Cluster(NamedTuple):
    """What a fit may ask of the workers, beyond passes over its rows."""

    booster: Callable[..., RemoteBooster]
    spread: Callable[..., Any]


@documented
def fit(
    estimator: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    max_tree_rows: int = 2_000_000,
    callbacks: Any = None,
) -> Any:
    """Fit a linear model, a forest, boosting or a forecaster to rows on a cluster's workers.

    It uses the current `distributed.Client`.

    Parameters
    ----------
    estimator : estimator
        The model to fit. A single tree, Auto and the models of series are refused.
    X : Dask array or frame
        The rows. For a forecaster, they are its long table.
    y : Dask array or series
        Their targets. A series must be partitioned as X is. A forecaster takes none.
    sample_weight : Dask array or series
        Their weights. None gives each row a weight of 1.
    max_tree_rows : int
        A forest deals more rows than this at random into groups, and each tree sees one group.
    callbacks : list of functions
        For boosting, as in its own `fit`.

    Returns
    -------
    estimator
        The same model, fitted. It is an ordinary one.

    Examples
    --------
    >>> import fastml
    >>> import dask.array as da
    >>> X = da.random.default_rng(0).random((1000, 2), chunks=(250, 2))
    >>> y = X[:, 0] + 2 * X[:, 1]
    >>> import distributed
    >>> with distributed.Client(processes=False, dashboard_address=None):
    ...     line = fastml.dask.fit(fastml.LinearRegressor(), X, y)
    >>> line.coef_.round(6)
    array([1., 2.])
    """
    must(estimator, "dask")
    if isinstance(estimator, Forecaster):
        if y is not None or sample_weight is not None or callbacks is not None:
            raise ValueError("A Forecaster takes just its table, which has the target in it.")
        return fit_forecaster(estimator, X)
    for name in ("warm_start", "oob_score", "early_stopping", "intervals", "linear"):
        if getattr(estimator, name, False):
            raise ValueError(f"{name} is not available on Dask. Set it to False.")
    if getattr(estimator, "cv", None) is not None:
        raise ValueError("cv is not available on Dask. Set it to None.")
    if getattr(y, "ndim", 1) == 2 and y.shape[1] > 1:
        raise ValueError("Several targets are not available on Dask. Fit a model for each column.")
    if callbacks is not None:
        must(estimator, "callbacks")
    whole_number("max_tree_rows", max_tree_rows, 1)
    try:
        client = distributed.get_client()
    except ValueError:
        raise ValueError("There is no Dask cluster. Start one with distributed.Client().") from None
    with ExitStack() as stack:
        cluster = _Cluster(partial(RemoteBooster, stack), partial(spread_trees, max_tree_rows))
        options = {} if callbacks is None else {"callbacks": callbacks}
        return fit_to(estimator, Partitions(client, cluster, X, y, sample_weight), **options)


def _predict(model: Any, method: str, rows: Any, empty: np.ndarray) -> np.ndarray:
    return getattr(model, method)(rows) if len(rows) else empty


@documented
def predict(
    model: Any,
    X: Any,
    *,
    proba: bool = False,
    future: Any = None,
    level: float | None = None,
    quantiles: Sequence[float] = (),
    cumulative: bool = False,
) -> Any:
    """Predict the rows of a Dask array or frame, or forecast what follows them.

    Parameters
    ----------
    model : estimator
        Any fitted model.
    X : Dask array or frame
        The rows.
    proba : bool
        Whether to give a classifier's probabilities, and not its labels.
    future : Dask or pandas frame
        For a forecaster, as in its own `predict`. It may hold no new series.
    level : float
        For a forecaster, as in its own `predict`.
    quantiles : list of float
        For a forecaster, as in its own `predict`.
    cumulative : bool
        For a forecaster, as in its own `predict`.

    Returns
    -------
    Dask array or frame
        The predictions, which are computed when they are asked for. A forecaster's are computed at
        once, and stay on the workers as a frame whose series are in no set order.

    Examples
    --------
    >>> import fastml
    >>> import dask.array as da
    >>> X = da.random.default_rng(0).random((1000, 2), chunks=(250, 2))
    >>> y = X[:, 0] + 2 * X[:, 1]
    >>> line = fastml.LinearRegressor().fit(X.compute(), y.compute())
    >>> fastml.dask.predict(line, X).compute().shape
    (1000,)
    """
    wanted = Wanted.read(level, quantiles, cumulative)
    if isinstance(model, Forecaster) and not proba:
        return forecast(model, X, future, wanted)
    if future is not None or wanted != Wanted():
        raise ValueError("future, level, quantiles and cumulative are for a Forecaster.")
    link: Any = model_of(model).link
    if proba and not isinstance(link, Shares):
        raise ValueError("proba=True needs a classifier of one target.")
    no_scores = np.empty((0, link.n_scores))
    empty = link.probabilities(no_scores) if proba else link.predict(no_scores)
    method = "predict_proba" if proba else "predict"
    shared = dask.delayed(model, traverse=False)
    parts = pieces(X, "X", for_array=True)
    heights = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(parts)
    blocks = []
    for part, height in zip(parts, heights, strict=True):
        predictions = dask.delayed(_predict)(shared, method, part, empty)
        blocks.append(da.from_delayed(predictions, (height, *empty.shape[1:]), empty.dtype))
    return da.concatenate(blocks, allow_unknown_chunksizes=True)
