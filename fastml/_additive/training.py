"""Boosts the terms of an additive model, in all its folds at once.

A term takes steps only while they gain more than a *bar*, which falls each round. So the strongest
effects go in first, and the held-out rows show where noise begins.
"""

from typing import Any

import numpy as np

from fastml._additive.folds import Folds
from fastml._additive.objective import Objective
from fastml._core import threads
from fastml._core.types import Array
from fastml._data.folds import group_numbers
from fastml.kernels.additive import visits
from fastml.kernels.additive.grids import CUT
from fastml.kernels.additive.records import (
    BLOCK,
    BOTH,
    COPIES,
    FEW_CELLS,
    FOLDS,
    TERM,
    Room,
    Rows,
    Schedule,
    Tables,
)
from fastml.kernels.additive.residuals import add_up_terms, differentiate
from fastml.kernels.runtime.bundle import aligned

_RATE = 0.3  # of a step's best size
_MOST_STEPS = 6  # in one visit
_REACH = 1.5  # the largest residual, which keeps Newton's steps safe under a link
_FALL = 0.75  # of the bar, in each round
_NEAR = 0.8  # of the bar: a term whose last gain was lower is not visited
_REVISIT = 8  # rounds, after which it is visited all the same
_PATIENCE = 4  # rounds
_PROGRESS = 1e-4  # of the held-out loss, by which a round must lower it
_NOISY = 15  # times the gain of one cut by chance: the bar below which a fit may stop
_LEVELLING_STEPS = 5
_MOST_ROUNDS = 300
_SHARD = 8192  # rows, at least
_MOST_SHARDS = 16
_SAMPLE = 20_000  # rows


def _floats(*shape: int) -> Array:
    return aligned(int(np.prod(shape)), np.float32).reshape(shape)


def new_room(terms: Array, n_shards: int) -> Room:
    """For any of some terms."""
    n_cells = int((terms["n_rows"] * terms["n_columns"]).max())
    n_entries = int(((terms["n_rows"] + 1) * (terms["n_columns"] + 1)).max())
    return Room(
        histograms=_floats(n_shards, BOTH * max(n_cells, COPIES * FEW_CELLS)),
        change=_floats(FOLDS * n_cells),
        running=_floats(BOTH * n_entries),
        cuts=_floats(CUT * n_cells),
        best=_floats(FOLDS),
    )


class AdditiveTraining:
    """The terms so far, and the rows' residuals. It has room for the bins of some features."""

    def __init__(self, objective: Objective, folds: Folds, n_features: int, n_threads: int) -> None:
        n_rows, n_outputs = len(objective.targets), objective.loss.n_outputs
        self.objective = objective
        self.folds = folds
        self.n_threads = n_threads
        self.rows = Rows(
            bins=np.empty((n_features, n_rows), np.uint16),  # whose unused pages cost nothing
            targets=objective.targets.astype(np.float64, copy=False),
            weights=objective.pulls,
            offsets=objective.offsets,
            baseline=objective.baseline,
            trains=folds.trains,
            holders=folds.holders,
            step_units=np.ones(n_outputs),
            reach=_REACH,
            state=_floats(n_outputs, BOTH * n_rows),
            aims=_floats(n_outputs, FOLDS * n_rows),
            held_out_hessians=_floats(n_outputs, n_rows),
            held_out_scores=objective.baseline + objective.offsets[:, None],
        )
        self.tables = self._tables(np.empty(0, TERM), _floats(n_outputs, 0))
        size = FOLDS * BLOCK
        self._batches = [
            objective.loss.new_derivatives(np.zeros(size), size) for _ in range(max(n_threads, 1))
        ]
        self._held_out_weights = objective.pulls * folds.is_held
        self._n_shards = 1
        if n_outputs < 4:  # or the outputs are work enough to share
            self._n_shards = int(np.clip(n_rows // _SHARD, 1, _MOST_SHARDS))
        self._differentiate()

    @staticmethod
    def _tables(terms: Array, effects: Array) -> Tables:
        gains = np.full((len(effects), len(terms)), np.inf)
        return Tables(terms, effects, gains, _RATE, _MOST_STEPS)

    def _differentiate(self) -> None:
        if self.objective.loss.follows_residuals:
            typical = self.objective.typical_residuals(
                self.rows.held_out_scores, self.folds.is_held
            )
            for batch in self._batches:
                batch.typical_residuals[:] = typical
            if self.objective.loss.steps_by_residuals:
                self.rows.step_units[:] = 2 * typical

        def job(counter: Array, thread: int) -> None:
            differentiate(counter, self._batches[thread], self.rows)

        threads.share(job, self.n_threads, self.rows.aims.size / 2)

    def _held_out_levels(self) -> Array:
        """Folds x outputs: how far the rows that each holds out lie above its scores."""
        holders = self.folds.holders
        residuals = self.sampled_state(slice(None))[:, np.arange(len(holders)), 0, holders]
        hessians = self.rows.held_out_hessians * self.folds.is_held
        sums = [np.bincount(holders, own, FOLDS) for own in residuals * hessians]
        totals = [np.bincount(holders, own, FOLDS) for own in hessians]
        return (np.array(sums) / (np.array(totals) + 1)).T

    def held_out_losses(self) -> Array:
        """Each row's, with its weight. The level of a few held-out groups would drown all else."""
        scores = self.rows.held_out_scores
        if self.folds.has_groups:
            scores = scores + self._held_out_levels()[self.folds.holders]
        return self.objective.loss.metric(scores, self.objective.targets) * self._held_out_weights

    def sampled_state(self, rows: Any) -> Array:
        """Outputs x some rows x (residuals, hessians) x folds."""
        return self.rows.state.reshape(len(self.rows.state), -1, 2, FOLDS)[:, rows]

    def noise(self) -> tuple[float, float]:
        """The mean hessian of a row that is trained on, and what a cut gains by chance."""
        state = self.sampled_state(slice(None, None, 1 + len(self.rows.targets) // _SAMPLE))
        fold = self.folds.used[-1]
        residuals, hessians = state[..., fold].astype(np.float64).transpose(2, 0, 1)
        total = hessians.sum() or 1.0
        mean_hessian = total / (np.count_nonzero(hessians) or 1)
        return mean_hessian, np.square(residuals * hessians).sum() / total

    def add_terms(self, terms: Array) -> None:
        """Which start at zero."""
        terms = np.concatenate([self.tables.terms, terms], dtype=TERM)
        sizes = terms["n_rows"] * terms["n_columns"]
        terms["start"] = np.cumsum(sizes) - sizes
        old = self.tables.effects
        effects = _floats(len(old), FOLDS * sizes.sum())
        effects[:, : old.shape[1]] = old
        self.tables = self._tables(terms, effects)

    def go_back_to(self, tables: Tables) -> None:
        """Take up some earlier tables."""
        self.tables = tables
        work = self.rows.aims.size / FOLDS * len(tables.terms)
        threads.run(add_up_terms, self.n_threads, work, self.rows, tables)
        self._differentiate()

    def settle_levels(self) -> None:
        """Move each fold's scores to the level of its own training rows, by way of the first term.
        The baseline has seen the held-out rows, so any first step would seem to do harm."""
        if not len(self.tables.terms):
            return
        first = self.tables.terms[0]
        n_cells = first["n_rows"] * first["n_columns"]
        for _ in range(_LEVELLING_STEPS):
            state = self.sampled_state(slice(None))
            sums = np.einsum("orf,orf->of", state[:, :, 0], state[:, :, 1], dtype=np.float64)
            steps = sums / (state[:, :, 1].sum(axis=1, dtype=np.float64) + 1)
            self.tables.effects[:, : FOLDS * n_cells] += np.tile(steps, n_cells)
            self.go_back_to(self.tables)
            if (steps * sums).max() < self.noise()[1]:
                return

    def _visit(self, is_due: Array, bar: float, rooms: list[Room]) -> None:
        """`is_due` is outputs x terms."""
        outputs, terms = np.nonzero(np.column_stack([is_due, is_due.any(axis=1)]))
        terms[terms == is_due.shape[1]] = -1
        starts = np.searchsorted(outputs, np.arange(len(is_due) + 1))
        plan = Schedule(outputs.copy(), terms.copy(), starts, bar)
        shared = self.rows, self.tables, plan
        work = len(terms) * len(self.rows.targets) / 4
        if self._n_shards > 1:
            n_threads = min(self.n_threads, self._n_shards, threads.cores())
            progress = np.zeros(2, np.int64)
            threads.run(visits.visit_by_shard, n_threads, work, rooms[0], *shared, progress)
        else:

            def job(counter: Array, thread: int) -> None:
                visits.visit_by_output(counter, rooms[thread], *shared)

            threads.share(job, len(rooms) if len(rooms) > 1 else 0, work)

    def boost(self) -> None:
        """Until the held-out loss no longer falls, and keep the best round."""
        tables = self.tables
        if not len(tables.terms) or not self.folds.is_held.any():
            return
        n_rooms = 1 if self._n_shards > 1 else min(max(self.n_threads, 1), len(tables.effects))
        rooms = [new_room(tables.terms, self._n_shards) for _ in range(n_rooms)]
        best_effects = tables.effects.copy()
        best_loss = self.held_out_losses().sum()
        self._visit(np.ones(tables.gains.shape, np.bool_), np.inf, rooms)  # which only rates them
        bar = _FALL * tables.gains.max()
        waited = 0
        for number in range(_MOST_ROUNDS):
            is_turn = np.arange(len(tables.terms)) % _REVISIT == number % _REVISIT
            self._visit((tables.gains >= _NEAR * bar) | is_turn, bar, rooms)
            self._differentiate()
            losses = self.held_out_losses()
            loss = losses.sum()
            tame_loss = np.minimum(losses, self._held_out_weights).sum()
            waited = 0 if loss < best_loss - _PROGRESS * tame_loss else waited + 1
            if loss < best_loss:
                best_loss = loss
                best_effects[:] = tables.effects
            # Strong effects that do not carry over to new groups or times may hide some that do.
            if waited >= _PATIENCE and bar <= _NOISY * self.noise()[1]:
                break
            bar = min(_FALL * bar, tables.gains.max())
        tables.effects[:] = best_effects
        self.go_back_to(tables)

    def evidence_since(self, earlier_losses: Array, groups: Array | None) -> float:
        """The standard errors by which the held-out loss has fallen."""
        savings = earlier_losses - self.held_out_losses()
        if groups is not None:
            savings = np.bincount(group_numbers(groups, len(savings)), savings)
        savings /= np.abs(savings).max() or 1
        error = np.sqrt(np.square(savings - savings.mean()).sum())
        return float(savings.sum() / max(error, 1e-12))

    def effects_of(self, number: int) -> Array:
        """Of one term: its rows x its columns x folds x outputs."""
        term = self.tables.terms[number]
        shape = term["n_rows"], term["n_columns"], FOLDS
        own = self.tables.effects[:, FOLDS * term["start"] :][:, : np.prod(shape)]
        return own.T.reshape(*shape, -1).astype(np.float64)
