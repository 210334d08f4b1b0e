"""The rows' gradients and hessians. Each loss writes those of a range of rows, without weights."""

import numpy as np

from ..runtime.bundle import Bundle, Floats, Floats2D
from ..runtime.exponential import exp
from ..runtime.jit import part, switch
from ..runtime.scalars import unsigned

_HUBER_REACH = 1.8  # typical residuals, which is Huber's 1.345 deviations of normal noise


class Derivatives(Bundle):
    """What a loss reads, and what it writes."""

    loss: int  # its index in `ALL`
    parameters: Floats
    typical_residuals: Floats  # for each output, if the loss follows them
    targets: Floats
    scores: Floats2D  # outputs x rows
    gradients: Floats2D
    hessians: Floats2D


@part
def squared_error(batch: Derivatives, start: int, end: int) -> None:
    for row in range(unsigned(start), unsigned(end)):
        batch.gradients[0, row] = batch.scores[0, row] - batch.targets[row]
        batch.hessians[0, row] = 1.0


@part
def huber(batch: Derivatives, start: int, end: int) -> None:
    delta = _HUBER_REACH * batch.typical_residuals[0]
    if len(batch.parameters):
        delta = batch.parameters[0]
    for row in range(unsigned(start), unsigned(end)):
        excess = batch.scores[0, row] - batch.targets[row]
        share = delta / max(abs(excess), delta)
        batch.gradients[0, row] = excess * share
        batch.hessians[0, row] = share


@part
def quantile(batch: Derivatives, start: int, end: int) -> None:
    for output in range(len(batch.parameters)):
        quantile = batch.parameters[output]
        typical = batch.typical_residuals[output]
        for row in range(unsigned(start), unsigned(end)):
            excess = batch.scores[output, row] - batch.targets[row]
            gradient = (excess > 0) * (1 - quantile) - (excess < 0) * quantile
            slope = abs(gradient) if gradient else 0.5
            batch.gradients[output, row] = gradient
            batch.hessians[output, row] = 2 * slope * typical / max(abs(excess), typical)


@part
def tweedie(batch: Derivatives, start: int, end: int) -> None:
    power = batch.parameters[0]
    for row in range(unsigned(start), unsigned(end)):
        seen = batch.targets[row] * exp((1 - power) * batch.scores[0, row])
        expected = exp((2 - power) * batch.scores[0, row])
        batch.gradients[0, row] = expected - seen
        batch.hessians[0, row] = expected


@part
def logistic(batch: Derivatives, start: int, end: int) -> None:
    for row in range(unsigned(start), unsigned(end)):
        chance = 1 / (1 + exp(-batch.scores[0, row]))
        batch.gradients[0, row] = chance - batch.targets[row]
        batch.hessians[0, row] = chance * (1 - chance)


@part
def softmax(batch: Derivatives, start: int, end: int) -> None:
    n_classes = len(batch.scores)
    rows = range(unsigned(start), unsigned(end))
    highest = batch.hessians[0]  # these two are room until the last loop writes them
    totals = batch.hessians[-1]
    for row in rows:
        highest[row] = -np.inf
        totals[row] = 0.0
    for label in range(n_classes):
        for row in rows:
            highest[row] = max(highest[row], batch.scores[label, row])
    for label in range(n_classes):
        for row in rows:
            batch.gradients[label, row] = exp(batch.scores[label, row] - highest[row])
            totals[row] += batch.gradients[label, row]
    factor = n_classes / (n_classes - 1)
    for label in range(n_classes):
        for row in rows:
            batch.gradients[label, row] /= totals[row]
    for label in range(n_classes):
        for row in rows:
            chance = batch.gradients[label, row]
            batch.gradients[label, row] = chance - (batch.targets[row] == label)
            batch.hessians[label, row] = chance * (1 - chance) * factor


@part
def given(batch: Derivatives, start: int, end: int) -> None:
    """Python has written those of the user's function."""


ALL = squared_error, huber, quantile, tweedie, logistic, softmax, given
by_index = switch(dict(enumerate(ALL)))  # given one's index, and then its arguments
