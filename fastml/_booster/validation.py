"""Follows the loss of the validation rows, to stop boosting early."""

import numpy as np

from fastml._booster.plan import BoostingPlan
from fastml._core.scales import tame_weights
from fastml._core.types import Array
from fastml._data.labelled import Labelled

_OUTLYING = 100  # times the median of the rows' losses


class Validation:
    """Held-out rows, with `scores` that follow a fit. Both are in the plan's unit of the
    targets."""

    def __init__(self, rows: Labelled, scores: Array, plan: BoostingPlan) -> None:
        self.rows = rows
        self.targets = rows.targets if plan.loss.n_classes else rows.targets / plan.target_unit
        self.weights = tame_weights(rows.weights)
        self.scores = scores
        self.unit = plan.target_unit
        self._total_weight = self.weights.sum()
        self._loss = plan.loss

    def loss(self) -> float:
        """The mean over the rows."""
        losses = self._loss.metric(self.scores, self.targets)
        return float((losses * self.weights).sum() / self._total_weight)

    def losses_of(self, scores: Array) -> Array:
        """Each row's, at scores that are in the targets' own unit."""
        return self._loss.metric(scores / self.unit, self.targets)

    def ordinary_share(self) -> float:
        """How much of the present loss is not that of outliers, which no round will cut. A
        tolerance is a share of this part alone."""
        losses = np.abs(self._loss.metric(self.scores, self.targets))
        ordinary = np.minimum(losses, _OUTLYING * np.median(losses))
        return float(ordinary.sum() / losses.sum()) if losses.any() else 1.0


class Curve:
    """A loss after each round. A round is better if it cuts the best by the share `tol`.

    With `waits_to_move`, patience starts only once the loss has changed: a score such as F1 stays
    flat until the first row changes its class.
    """

    def __init__(self, tol: float, waits_to_move: bool = False) -> None:
        self._tol = tol
        self._is_waiting = waits_to_move
        self.losses: list[float] = []
        self.best_round = 0

    def add(self, loss: float) -> int:
        """Returns the number of rounds since the best."""
        self.losses.append(loss)
        self._is_waiting = self._is_waiting and loss == self.losses[0]
        best = self.losses[self.best_round]
        if self._is_waiting or loss < best - abs(best) * self._tol:
            self.best_round = len(self.losses) - 1
        return len(self.losses) - 1 - self.best_round
