"""What boosted trees and additive models are asked to fit: a loss, an offset and constraints."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastml._base.settings import settings
from fastml._booster.parameters import Parameters
from fastml._data.schema import Schema


@settings
class ClassLoss:
    """The loss of a classifier.

    Parameters
    ----------
    loss : "log_loss" or function
        What the fit minimises. A function `loss(y, raw)` returns each row's gradient and hessian,
        where `y` holds each row's index in `classes_`.
    """

    loss: str | Callable[..., Any] = "log_loss"


@settings
class RegressionLoss:
    """The loss of a regressor.

    Parameters
    ----------
    loss : str or function
        What the fit minimises: "squared_error", "absolute_error", "huber" or "quantile"; or, for
        counts and amounts, with a log link, "poisson", "gamma" or "tweedie". A function `loss(y,
        raw)` returns each row's gradient and hessian.
    quantile : float or list of float
        For `loss="quantile"`, the quantile to predict, between 0 and 1. A list gives a column for
        each, and they never cross.
    power : float
        For `loss="tweedie"`, the power of the mean that the variance follows: above 1, and up to 2.
    delta : float
        For `loss="huber"`, the residual at which the loss turns from squared to absolute. None
        follows the size of the residuals.
    """

    loss: str | Callable[..., Any] = "squared_error"
    quantile: float | Sequence[float] | None = None
    power: float = 1.5
    delta: float | None = None


@settings
class ObjectiveSettings:
    """What is known of the answer beforehand.

    Parameters
    ----------
    offset : str or int
        A column of X that is added to the raw score, in `fit` and in `predict`.
    exposure : str or int
        A column of X, such as years insured, whose logarithm is added to the raw score. The model
        learns nothing else from it, so under a log link the prediction is in proportion to it.
    monotonic_cst : dict by column, or list
        1 for a column with which the prediction may only rise, -1 if it may only fall, and 0 for no
        constraint.
    """

    offset: int | str | None = None
    exposure: int | str | None = None
    monotonic_cst: Any = None


def check_objective(objective: Parameters, schema: Schema) -> None:
    """Refuse a loss, an offset and constraints that do not go together."""
    signs = objective.constraints.signs if objective.constraints else np.zeros(schema.n_columns)
    if objective.loss.n_classes > 2 and (objective.offset or signs.any()):
        raise ValueError(
            "monotonic_cst, offset and exposure are for one raw score, so they need a regressor or "
            f"two classes, and y has {objective.loss.n_classes}."
        )
    for column in objective.offset.added, objective.offset.logged:
        if column is not None and signs[column] < 0:
            raise ValueError(
                f"monotonic_cst asks for a fall with {schema.label(column)}, but as the offset or "
                "exposure it raises the score."
            )
    has_no_link = objective.loss.is_scaled and not objective.loss.n_classes
    if objective.offset.logged is not None and has_no_link:
        raise ValueError(
            'exposure needs loss="poisson", "gamma" or "tweedie", under which the prediction is in '
            f'proportion to it. With loss="{objective.loss.name}", give a known amount as offset.'
        )
