"""Watches the loss of held-out rows, to stop boosting early."""

import numpy as np

from fastml._boost.plan import Plan
from fastml._core.scales import tame_weights
from fastml._core.types import Array
from fastml._data.labelled import Labelled


def hold_out(rows: Labelled, share: float, seed: int) -> tuple[Labelled, Labelled]:
    """The rows to train on, and a random share to watch that is spread evenly over the targets."""
    order = np.random.default_rng(seed).permutation(len(rows))
    order = order[np.argsort(rows.targets[order], kind="stable")]
    held = np.zeros(len(order), np.bool_)
    held[order] = np.diff(np.floor(np.arange(len(order) + 1) * share + 0.5)) > 0
    if not held.any() or held.all():
        raise ValueError(f"validation_fraction={share:g} cannot part {len(held)} row(s) in two.")
    return rows[~held], rows[held]


class Watched:
    """Held-out rows, with `scores` that follow a fit. Both are in the plan's unit of the
    targets."""

    def __init__(self, rows: Labelled, scores: Array, plan: Plan) -> None:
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


class Curve:
    """A loss after each round. A round is better if it cuts the best by the share `tol`."""

    def __init__(self, tol: float) -> None:
        self._tol = tol
        self.losses: list[float] = []
        self.best_round = 0

    def add(self, loss: float) -> int:
        """Returns the number of rounds since the best."""
        self.losses.append(loss)
        best = self.losses[self.best_round]
        if loss < best - abs(best) * self._tol:
            self.best_round = len(self.losses) - 1
        return len(self.losses) - 1 - self.best_round
