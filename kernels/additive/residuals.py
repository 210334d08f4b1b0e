"""Gives each row of an additive fit its residual and its hessian, in each fold."""

import numpy as np

from ..losses.derivatives import Derivatives, by_index
from ..runtime.atomics import claim_blocks
from ..runtime.bundle import Counter
from ..runtime.jit import inline, kernel
from ..runtime.scalars import unsigned
from ..runtime.simd import load, store, where_set
from .records import BLOCK, BOTH, FOLDS, Rows, Tables, cell_of, lanes


@kernel
def add_up_terms(counter: Counter, rows: Rows, tables: Tables) -> None:
    """Set the rows' scores to those of the tables."""
    for start in claim_blocks(counter, len(rows.targets), BLOCK):
        block = range(start, min(start + BLOCK, len(rows.targets)))
        for output in range(len(rows.state)):
            aims = rows.aims[output]
            for row in block:
                store(aims, FOLDS * row, lanes(0))
                store(rows.state[output], BOTH * row, lanes(0))
            for term in tables.terms:
                effects = tables.effects[output][FOLDS * term["start"] :]
                firsts, seconds = rows.bins[term["first"]], rows.bins[term["second"]]
                stride = term["stride"]
                for row in block:
                    effect = load(effects, FOLDS * cell_of(firsts, seconds, stride, row), FOLDS)
                    store(aims, FOLDS * row, load(aims, FOLDS * row, FOLDS) + effect)


@inline
def _write_scores(rows: Rows, output: int, start: int, size: int, batch: Derivatives) -> None:
    """Each row stands in the batch once for each fold. Its aim becomes the sum of its terms."""
    aims, state, scores = rows.aims[output], rows.state[output], batch.scores[output]
    for index in range(size):
        row = start + index
        store(aims, FOLDS * row, load(aims, FOLDS * row, FOLDS) - load(state, BOTH * row, FOLDS))
        base = rows.baseline[output] + rows.offsets[unsigned(row)]
        for fold in range(FOLDS):
            scores[unsigned(FOLDS * index + fold)] = base + aims[unsigned(FOLDS * row + fold)]
        rows.held_out_scores[row, output] = scores[FOLDS * index + rows.holders[row]]


@inline
def _write_state(rows: Rows, output: int, start: int, size: int, batch: Derivatives) -> None:
    gradients, hessians = batch.gradients[output], batch.hessians[output]
    for index in range(FOLDS * size):
        gradients[index] *= rows.step_units[output]
        hessians[index] = max(max(hessians[index], abs(gradients[index]) / rows.reach), 1e-300)
        gradients[index] /= hessians[index]
    aims, state = rows.aims[output], rows.state[output]
    for index in range(size):
        row = start + index
        weight = rows.weights[unsigned(row)]
        for fold in range(FOLDS):
            hessian = weight * hessians[unsigned(FOLDS * index + fold)]
            state[unsigned(BOTH * row + fold)] = -gradients[unsigned(FOLDS * index + fold)]
            state[unsigned(BOTH * row + FOLDS + fold)] = min(max(hessian, 1e-12), 1e12)
        rows.held_out_hessians[output, row] = state[BOTH * row + FOLDS + rows.holders[row]]
        every = load(state, BOTH * row + FOLDS, FOLDS)
        store(state, BOTH * row + FOLDS, where_set(np.int64(rows.trains[row]), every, lanes(0)))
        store(aims, FOLDS * row, load(aims, FOLDS * row, FOLDS) + load(state, BOTH * row, FOLDS))


@kernel
def differentiate(counter: Counter, batch: Derivatives, rows: Rows) -> None:
    """Also write the held-out scores. The batch has room for a block of rows in all the folds."""
    for start in claim_blocks(counter, len(rows.targets), BLOCK):
        size = min(BLOCK, len(rows.targets) - start)
        for index in range(size):
            for fold in range(FOLDS):
                batch.targets[unsigned(FOLDS * index + fold)] = rows.targets[start + index]
        for output in range(len(rows.state)):
            _write_scores(rows, output, start, size, batch)
        by_index(batch.loss, batch, 0, FOLDS * size)
        for output in range(len(rows.state)):
            _write_state(rows, output, start, size, batch)
