"""Learns a classifier's correction and its threshold, from rows that it did not train on."""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit, log_softmax

from fastml._core.types import Array
from fastml._model.decision import Correction, Decision

_FLOORS = 1e-30, 1e-6, 1e-3, 0.01, 0.05
_LEAST_SLOPE = 1e-3  # so that the rows keep their order
_DOUBT_OF_SHIFTS = 3.0  # standard deviations, as are the next
_DOUBT_OF_SLOPES = 0.3  # of the logarithm of a class's own, about the one that they share
_DOUBT_OF_SHARED = 2.0
_FEWEST_FOUND = 10  # positive rows, which show a precision
_SAMPLE_CELLS = 400_000  # rows x classes, on which the floor is chosen


def _fit_at(
    probabilities: Array, targets: Array, weights: Array, floor: float
) -> tuple[float, Correction]:
    """The penalised log loss, and the correction that makes it least."""
    logs, n_classes = np.log(probabilities + floor), probabilities.shape[1]
    rows = np.arange(len(targets))
    doubts = np.repeat(
        [_DOUBT_OF_SHARED, _DOUBT_OF_SLOPES, _DOUBT_OF_SHIFTS], [1, n_classes, n_classes]
    )

    def correction_of(values: Array) -> Correction:
        own, shifts = np.split(values[1:], 2)
        return Correction(np.exp(values[0] + own), shifts, floor)

    def loss(values: Array) -> tuple[float, Array]:
        correction = correction_of(values)
        found = log_softmax(correction.shifts + correction.slopes * logs, axis=1)
        errors = np.exp(found)
        errors[rows, targets] -= 1
        of_slopes = correction.slopes * (weights @ (errors * logs))
        gradient = np.r_[of_slopes.sum(), of_slopes, weights @ errors] + values / doubts**2
        total = np.square(values / doubts).sum() / 2 - weights @ found[rows, targets]
        return total / weights.sum(), gradient / weights.sum()

    bounds = [(np.log(_LEAST_SLOPE), 5)] * (1 + n_classes) + [(None, None)] * n_classes
    best = minimize(loss, np.zeros(len(doubts)), jac=True, method="L-BFGS-B", bounds=bounds)
    return best.fun, correction_of(best.x)


def fit_correction(probabilities: Array, targets: Array, weights: Array) -> Correction:
    """The weights count the rows as evidence. Few rows leave the probabilities much as they are."""
    some = slice(None, None, 1 + probabilities.size // _SAMPLE_CELLS)
    trials = (_fit_at(probabilities[some], targets[some], weights[some], each) for each in _FLOORS)
    best = min(trials, key=lambda trial: trial[0])[1]
    return best if some.step == 1 else _fit_at(probabilities, targets, weights, best.floor)[1]


def with_correction(decision: Decision, correction: Correction) -> Decision:
    """Any threshold moves with the probabilities, so that the same rows pass it."""
    new = replace(decision, correction=correction)
    if decision.threshold is None:
        return new

    def chance(of: Decision, odds: float) -> float:
        return float(of.corrected(expit(np.array([[-odds, odds]])))[0, decision.positive])

    def excess(odds: float) -> float:
        return chance(decision, odds) - (decision.threshold or 0)

    if excess(-700) * excess(700) >= 0:  # no row passes, or all do
        return replace(new, threshold=2.0 if max(excess(-700), excess(700)) < 0 else 0.0)
    return replace(new, threshold=chance(new, brentq(excess, -700, 700)))


class Cuts:
    """Each way to part some rows by their probabilities, from flagging none to flagging all."""

    def __init__(self, probabilities: Array, is_positive: Array, weights: Array) -> None:
        distinct, ranks = np.unique(-probabilities, return_inverse=True)
        middles = -(distinct[:-1] + distinct[1:]) / 2
        # Neighbouring floats have no number between them.
        middles = np.where(middles > -distinct[1:], middles, -distinct[:-1])
        above = max((1 - distinct[0]) / 2, np.nextafter(-distinct[0], 2))
        self.thresholds = np.r_[above, middles, -distinct[-1] / 2]
        self.hits = np.append(0, np.cumsum(np.bincount(ranks, weights * is_positive)))
        self.false_alarms = np.append(0, np.cumsum(np.bincount(ranks, weights * ~is_positive)))
        self._n_found = np.append(0, np.cumsum(np.bincount(ranks, is_positive)))  # rows

    def cheapest(self, of_false_alarm: float, of_miss: float) -> float:
        """Of equally cheap ones, the nearest to what true probabilities would ask for."""
        costs = of_false_alarm * self.false_alarms + of_miss * (self.hits[-1] - self.hits)
        best = self.thresholds[costs <= costs.min() * (1 + 1e-12)]
        return float(best[np.abs(best - of_false_alarm / (of_false_alarm + of_miss)).argmin()])

    def for_recall(self, recall: float) -> float:
        """The highest that has it."""
        return float(self.thresholds[np.argmax(self.hits >= recall * self.hits[-1] * (1 - 1e-12))])

    def for_precision(self, precision: float) -> float:
        """The highest that has it and finds the most. A few rows may have it by luck."""
        precisions = self.hits / np.maximum(self.hits + self.false_alarms, 1e-300)
        fewest = min(_FEWEST_FOUND, self._n_found[-1] // 4)
        precisions[self._n_found < fewest] = 0
        is_enough = precisions >= precision * (1 - 1e-12)
        if not is_enough.any():
            raise ValueError(
                f"No threshold has a precision of {precision:g} on these rows, and finds enough of "
                f"them to tell. The best has {precisions.max():.3g}."
            )
        return float(self.thresholds[np.argmax(self.hits * is_enough)])
