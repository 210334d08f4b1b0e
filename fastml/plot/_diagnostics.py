"""A linear model's coefficients and residuals."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from fastml._core.atomic import FilePath
from fastml._core.docstrings import documented
from fastml._core.settings import whole_number
from fastml._core.types import Array
from fastml._data.targets import read_quantities
from fastml._linear.estimator import LinearRegressor, equation_of
from fastml._linear.report import report_of
from fastml._linear.summary import lengths
from fastml.plot._figures import BLUE, ORANGE, bars, finish, new_figure

MAX_POINTS = 5000  # more are sampled


@documented
def coefficients(model: LinearRegressor, path: FilePath | None = None, *, top: int = 20) -> Any:
    """Draw the effect of one standard deviation of each term, with its 95% interval.

    A model that holds no summary of its rows shows its coefficients in the data's own units.

    Parameters
    ----------
    model : LinearRegressor
        A fitted model.

    Returns
    -------
    matplotlib.figure.Figure
        The picture.

    Examples
    --------
    >>> import fastml
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> line = fastml.LinearRegressor().fit(X, y)
    >>> figure = fastml.plot.coefficients(line, "effects.png")
    """
    equation = equation_of(model)
    fit = equation.inference
    spreads = np.ones(len(model.coef_))
    margins = np.full(len(model.coef_), np.nan)
    label = "coefficient"
    if fit is not None:
        spreads = lengths(fit.summary.factor[:, :-1]) / np.sqrt(fit.summary.weight)
        intervals = report_of(equation).intervals[: equation.is_in_use.sum()]
        margins[equation.is_in_use] = (intervals[:, 1] - intervals[:, 0]) / 2
        label = "effect of one standard deviation"
        if not fit.obstacle:
            label += ", with its 95% interval"
    effects = model.coef_ * spreads
    largest = np.argsort(-np.abs(effects), kind="stable")[: whole_number("top", top, 1)]
    names = model.terms_
    named = [(names[i], effects[i]) for i in largest]
    return bars(named, label, path, (margins * spreads)[largest])


def _dots(axes: Any, x: Array, y: Array, labels: tuple[str, str]) -> None:
    axes.scatter(x, y, s=7, color=BLUE, alpha=0.5, linewidths=0)
    axes.set(xlabel=labels[0], ylabel=labels[1])
    axes.locator_params(axis="x", nbins=5)


def _panel(axes: Any, x: Array, y: Array, labels: tuple[str, str]) -> None:
    """The points, and a line through the means of some runs of them, from the left."""
    _dots(axes, x, y, labels)
    runs = np.array_split(np.argsort(x), min(12, 1 + len(x) // 20))
    axes.plot([x[run].mean() for run in runs], [y[run].mean() for run in runs], color=ORANGE)


@documented
def residuals(model: LinearRegressor, X: Any, y: Any, path: FilePath | None = None) -> Any:
    """Draw the residuals: by prediction, by normal quantile, by size, and in row order.

    Of more than 5,000 rows, a sample is drawn.

    Parameters
    ----------
    model : LinearRegressor
        A fitted model.

    Returns
    -------
    matplotlib.figure.Figure
        The picture.

    Examples
    --------
    >>> import fastml
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> line = fastml.LinearRegressor().fit(X, y)
    >>> figure = fastml.plot.residuals(line, X, y, "residuals.png")
    """
    equation_of(model)  # refuses any other model
    predictions = model.predict(X)
    errors = read_quantities(y, len(predictions)) - predictions
    rows = np.sort(np.random.default_rng(0).permutation(len(errors))[:MAX_POINTS])
    standard = errors[rows] / (lengths(errors) / np.sqrt(len(errors)) or 1)
    normal = ndtri((np.arange(len(rows)) + 0.5) / len(rows))
    figure = new_figure(path, 9, 7)
    (bias, tails), (spread, order) = figure.subplots(2, 2)
    _dots(tails, normal, np.sort(standard), ("normal quantile", "standardised residual"))
    tails.axline((0, 0), slope=1, color=ORANGE)
    roots = np.sqrt(np.abs(standard))
    _panel(bias, predictions[rows], errors[rows], ("prediction", "residual"))
    _panel(spread, predictions[rows], roots, ("prediction", "root of the standardised size"))
    _panel(order, rows, errors[rows], ("row", "residual"))
    return finish(figure, path)
