"""How a fit's loss fell."""

from typing import Any

import numpy as np

from fastml._base.capabilities import can
from fastml._base.predictor import model_of, read_rows
from fastml._boosting.base import staged_scores
from fastml._core import threads
from fastml._core.atomic import FilePath
from fastml._core.docstrings import documented
from fastml._core.types import Array
from fastml._data.target_columns import read_like_training
from fastml.plot._figures import BLUE, ORANGE, finish, new_figure, plain_text


def _of_boosting(model: Any, X: Any, y: Any) -> tuple[Array, str]:
    fitted: Any = model_of(model)
    if X is not None and fitted.target.is_several:
        raise ValueError("Several targets have no one loss. Leave X out, or draw a model of one.")
    if X is not None and fitted.loss:
        table = read_rows(model, X)
        targets = read_like_training(y, len(table), fitted.target.classes, "This target")
        fitted.loss.check(targets)
        stages = staged_scores(fitted, table, threads.count(model.n_jobs))
        return np.array([fitted.loss.metric(scores, targets).mean() for scores in stages]), "loss"
    if len(model.validation_score_):
        scoring = getattr(model, "scoring", "loss")
        if scoring not in (None, "loss"):
            name = scoring if isinstance(scoring, str) else "score"
            return model.validation_score_, f"validation {name}"
        return -model.validation_score_, "validation loss"
    trees = fitted.part.trees
    gains = trees.costs[trees.starts[:-1]].reshape(-1, trees.n_outputs).sum(axis=1)
    return gains / (gains.max() or 1), "training gain of the round, over the largest"


@documented
def loss_curve(model: Any, path: FilePath | None = None, *, X: Any = None, y: Any = None) -> Any:
    """Draw how the loss fell, over the steps of gradient descent or the rounds of boosting.

    Parameters
    ----------
    model : estimator or list of float
        A boosted model, a `LinearRegressor(solver="gd")`, or the losses themselves.
    X : table
        For boosting, the rows whose loss to draw. None draws the validation rows' or, if there were
        none, what each round gained in training.
    y : array
        Their targets.

    Returns
    -------
    matplotlib.figure.Figure
        The picture.

    Examples
    --------
    >>> import fastml
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> model = fastml.BoostingRegressor(early_stopping=True).fit(X, y)
    >>> figure = fastml.plot.loss_curve(model, "loss.png")
    """
    if can(model, "rounds"):
        losses, label = _of_boosting(model, X, y)
    elif can(model, "save") and not hasattr(model, "loss_curve_"):
        raise ValueError(
            'Only boosting, or a linear model fitted with solver="gd", has a loss curve.'
        )
    else:
        losses, label = np.asarray(getattr(model, "loss_curve_", model), float), "training loss"
    figure = new_figure(path)
    unit = "round" if can(model, "rounds") else "step"
    axes = figure.add_subplot(xlabel=unit, ylabel=plain_text(label))
    marker = "." if len(losses) < 50 else ""
    axes.plot(np.arange(1, len(losses) + 1), losses, color=BLUE, marker=marker)
    axes.xaxis.get_major_locator().set_params(integer=True)
    if label.startswith("validation"):
        axes.axvline(np.argmax(model.validation_score_) + 1, color=ORANGE, linestyle=":")
    if len(losses) and 0 < 10 * losses.min() < losses.max():
        axes.set_yscale("log")
    return finish(figure, path)
