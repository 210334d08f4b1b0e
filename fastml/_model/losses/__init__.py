"""The losses, and which one a model's settings ask for or a file holds."""

from typing import Any

import numpy as np

from fastml._core.settings import one_of, real_number
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._model.losses.amounts import Tweedie
from fastml._model.losses.base import BY_CODE, Leaves, Loss
from fastml._model.losses.classes import Logistic, Softmax
from fastml._model.losses.custom import Custom
from fastml._model.losses.residuals import Huber, Quantile, Quantiles, SquaredError

__all__ = ["Leaves", "Logistic", "Loss", "Quantile", "Softmax", "SquaredError", "Tweedie"]

_OTHERS = Logistic, Softmax, Custom, Quantiles
_BY_NAME = {loss.name: loss for loss in BY_CODE.values() if loss not in _OTHERS}  # a regressor's


def loss_of_classes(setting: Any, n_classes: int) -> Loss:
    """For a classifier's `loss`."""
    log_loss = Logistic(2) if n_classes == 2 else Softmax(n_classes)
    if callable(setting):
        return Custom(n_classes, function=setting, like=log_loss)
    one_of("loss", setting, [log_loss.name])
    return log_loss


def loss_of_numbers(model: Any) -> Loss:
    """For a regressor's `loss`, and the setting that goes with that."""
    if callable(model.loss):
        return Custom(function=model.loss, like=SquaredError())
    loss = _BY_NAME[one_of("loss", model.loss, _BY_NAME)]
    if loss.setting is None:
        return loss()
    name, low, high = loss.setting
    values = [getattr(model, name)]
    if loss is Huber and values[0] is None:
        return Huber()
    if loss is Quantile and np.ndim(values[0]) == 1 and len(values[0]):
        loss, values = Quantiles, values[0]
    parameters = tuple(real_number(name, each, low, high, above=True) for each in values)
    if len(set(parameters)) < len(parameters):
        raise ValueError(f"{name} lists a number twice: {list(parameters)}.")
    return loss(parameters=parameters)


def idle_settings(setting: Any) -> dict[str, str]:
    """Those of the other losses, each with the loss that it needs."""
    others = (loss for loss in _BY_NAME.values() if loss.name != setting)
    return {loss.setting[0]: f'loss="{loss.name}"' for loss in others if loss.setting}


def as_settings(loss: Loss) -> str:
    """How it is asked for."""
    if loss.setting is None or not loss.parameters:
        return f"loss={loss.name!r}"
    value = list(loss.parameters) if isinstance(loss, Quantiles) else loss.parameters[0]
    return f"loss={loss.name!r}, {loss.setting[0]}={value}"


def read_loss(saved: Saved) -> Loss:
    """From a file that may hold anything."""
    kind = BY_CODE[saved.number("loss", int)]
    parameters = saved.numbers["loss_parameters"]
    require(type(parameters) is list and all(type(each) is float for each in parameters), "losses")
    if saved.target.has_classes:
        (classes,) = saved.target.labels
        loss = loss_of_classes(Logistic.name, len(classes))
        require(len(classes) > 1 and type(loss) is kind, "losses")
        return loss
    require(kind.name in _BY_NAME, "losses")
    if kind.setting is None:
        return kind()
    is_many = kind is Quantiles and len(parameters) > 1
    require(len(parameters) == 1 or is_many or (kind is Huber and not parameters), "losses")
    return kind(parameters=tuple(parameters))
