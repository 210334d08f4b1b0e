"""Watches the loss of held-out rows, to stop boosting early."""

import numpy as np

from fastml._core.scales import tame_weights
from fastml._core.types import Array
from fastml._models.training import Labelled
from fastml.boosting._plan import Plan


def hold_out(rows: Labelled, share: float, seed: int) -> tuple[Labelled, Labelled]:
    """The rows to train on, and a random share to watch that is spread evenly over the targets."""
    order = np.random.default_rng(seed).permutation(len(rows))
    order = order[np.argsort(rows.targets[order], kind="stable")]
    held = np.zeros(len(order), np.bool_)
    held[order] = np.diff(np.floor(np.arange(len(order) + 1) * share + 0.5)) > 0
    if not held.any() or held.all():
        raise ValueError(f"validation_fraction={share:g} cannot part {len(held)} row(s) in two.")
    return rows[~held], rows[held]


class Validation:
    """The loss after each round, in the plan's unit of the targets. `scores` follow the fit."""

    def __init__(self, rows: Labelled, scores: Array, plan: Plan, tol: float) -> None:
        self._targets = rows.targets if plan.loss.n_classes else rows.targets / plan.target_unit
        self._weights = tame_weights(rows.weights)
        self._total_weight = self._weights.sum()
        self._scores = scores
        self._plan = plan
        self._tol = tol
        self.losses: list[float] = []
        self.best_round = 0

    def end_round(self) -> int:
        """Note the loss. Returns the number of rounds since the best."""
        losses = self._plan.loss.metric(self._scores, self._targets)
        self.losses.append(float((losses * self._weights).sum() / self._total_weight))
        if self.losses[-1] < self.losses[self.best_round] * (1 - self._tol):
            self.best_round = len(self.losses) - 1
        return len(self.losses) - 1 - self.best_round
