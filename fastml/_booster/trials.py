"""Runs that are judged on folds of the training rows."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml._booster.training import Training
from fastml._booster.validation import Curve
from fastml._core import threads
from fastml._core.types import Array
from fastml._data.folds import Fold
from fastml._data.labelled import Labelled
from fastml._model.losses import Loss

_TOLERANCE = 1e-4
# From which threads do better within one run than on a run each:
_SHARED_CELLS = 2**22
_SHARED_OUTPUTS = 5  # for each thread


def learnable(folds: list[Fold], targets: Array, loss: Loss) -> list[Fold]:
    """Less those whose training rows have no baseline: under a log link, all zeros."""
    return [fold for fold in folds if not loss.has_log_link or targets[fold[0]].any()]


@dataclass(frozen=True)
class Budget:
    """What a job may use: threads, where 0 means its own, and time."""

    n_threads: int
    deadline: float = np.inf  # by `time.monotonic`
    counter: Array | None = None  # of the shared job that it is part of

    @property
    def is_spent(self) -> bool:
        """Whether the job should end now."""
        is_stopped = self.counter is not None and threads.stopped(self.counter)
        return is_stopped or time.monotonic() > self.deadline

    def part(self, share: float) -> "Budget":
        """With that share of the time that is left."""
        now = time.monotonic()
        return Budget(self.n_threads, now + share * (self.deadline - now), self.counter)

    def each(
        self, job: Callable[[Any, "Budget"], Any], items: Sequence[Any], rows: Labelled, loss: Loss
    ) -> list[Any]:
        """The result of a job for each item, side by side unless one job can use the threads."""
        is_large = rows.values.shape[0] * rows.values.shape[1] >= _SHARED_CELLS
        is_large |= loss.n_outputs >= _SHARED_OUTPUTS * self.n_threads
        if is_large or len(items) == 1 or self.n_threads <= 1 or self.deadline < np.inf:
            return [job(item, self.part(1 / (len(items) - i))) for i, item in enumerate(items)]
        return threads.each(
            lambda item, counter: job(item, Budget(0, counter=counter)), items, self.n_threads
        )


@dataclass(frozen=True)
class Trial:
    """How some runs, one for each fold, did at their best round."""

    n_rounds: int
    n_grown: int  # the rounds in all
    scores: Array  # of the held-out rows, one fold after the other, in the targets' own unit


def try_out(runs: list[Training], most_rounds: int, patience: float, budget: Budget) -> Trial:
    """Add rounds to all the runs, until their loss together has stopped falling.

    It waits for `patience` times the rounds up to the best.
    """
    validation = [run.validation for run in runs if run.validation]
    curve = Curve(_TOLERANCE * min(rows.ordinary_share() for rows in validation))
    best = []
    with ExitStack() as stack:
        if len(runs) == 1:
            stack.enter_context(runs[0].booster.helped())
        for _ in range(most_rounds):
            for run in runs:
                run.add_round()
            waited = curve.add(sum(rows.loss() for rows in validation))
            if not waited:
                best = [rows.scores * rows.unit for rows in validation]
            if waited > patience * (curve.best_round + 30) or budget.is_spent:
                break
    return Trial(curve.best_round + 1, len(curve.losses), np.concatenate(best))
