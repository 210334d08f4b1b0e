"""A linear model's coefficients and residuals."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from fastml._base.predictor import model_of
from fastml._core.atomic import FilePath
from fastml._core.docstrings import documented
from fastml._core.settings import whole_number
from fastml._core.types import Array
from fastml._data.target_columns import read_quantities
from fastml._linear.base import equation_of, equations_of, likelihoods_of, reports_of
from fastml._linear.estimator import LinearRegressor
from fastml._linear.summary import lengths
from fastml.plot._figures import BLUE, ORANGE, bars, finish, new_figure

MAX_POINTS = 5000  # more are sampled


def _effects(model: Any) -> tuple[list[str], Array, Array, str]:
    """The names, the effects and their margins, and what those are."""
    likelihoods = likelihoods_of(model)
    equation = equations_of(model)[0] if len(likelihoods) == 1 else equation_of(model)
    if likelihoods:
        spreads, has_intercept = likelihoods[0].spreads, likelihoods[0].has_intercept
    elif (fit := equation.inference) is not None:
        spreads = lengths(fit.summary.factor[:, :-1]) / np.sqrt(fit.summary.weight)
        has_intercept = fit.has_intercept
    else:
        no_margins = np.full(len(equation.coefficients), np.nan)
        return equation.names, equation.coefficients, no_margins, "coefficient"
    (report,) = reports_of(model)
    spreads = np.append(spreads[equation.is_in_use], [np.nan] * has_intercept)
    spreads = np.resize(spreads, len(report.terms))  # for each class
    terms = np.flatnonzero(~np.isnan(spreads))
    margins = (report.intervals[:, 1] - report.coefficients) * spreads
    label = "effect of one standard deviation"
    if likelihoods:
        label += " on the " + ("logarithm" if report.odds_ratios is None else "log-odds")
    if not np.isnan(margins).all():
        label += ",\nwith its 95% interval"
    effects = report.coefficients * spreads
    return [report.terms[term] for term in terms], effects[terms], margins[terms], label


@documented
def coefficients(model: Any, path: FilePath | None = None, *, top: int = 20) -> Any:
    """Draw the effect of one standard deviation of each term, with its 95% interval.

    A model that holds no summary of its rows shows its coefficients in the data's own units.

    Parameters
    ----------
    model : LinearRegressor or LinearClassifier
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
    names, effects, margins, label = _effects(model)
    largest = np.argsort(-np.abs(effects), kind="stable")[: whole_number("top", top, 1)]
    return bars([(names[i], effects[i]) for i in largest], label, path, margins[largest])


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

    Of more than 5,000 rows, a sample is drawn. Under a log link they are deviance residuals, which
    have the same spread at every prediction.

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
    targets = read_quantities(y, len(predictions))
    errors = targets - predictions
    name = "residual"
    if (loss := model_of(model).loss) and loss.has_log_link:
        loss.check(targets)
        deviances = np.maximum(loss.metric(np.log(predictions)[:, None], targets), 0)
        errors = np.sign(errors) * np.sqrt(deviances)
        name = "deviance residual"
    rows = np.sort(np.random.default_rng(0).permutation(len(errors))[:MAX_POINTS])
    standard = errors[rows] / (lengths(errors) / np.sqrt(len(errors)) or 1)
    normal = ndtri((np.arange(len(rows)) + 0.5) / len(rows))
    figure = new_figure(path, 9, 7)
    (bias, tails), (spread, order) = figure.subplots(2, 2)
    _dots(tails, normal, np.sort(standard), ("normal quantile", "standardised residual"))
    tails.axline((0, 0), slope=1, color=ORANGE)
    roots = np.sqrt(np.abs(standard))
    _panel(bias, predictions[rows], errors[rows], ("prediction", name))
    _panel(spread, predictions[rows], roots, ("prediction", "root of the standardised size"))
    _panel(order, rows, errors[rows], ("row", name))
    return finish(figure, path)
