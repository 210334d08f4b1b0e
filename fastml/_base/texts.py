"""Learns to read the columns of free text, and turns them into columns of numbers.

A text gets a score from a regression on its terms, and a column for each term that is telling by
itself. Both aim at what a short run of boosting on the other columns leaves unexplained. No row may
see its own target, so in training it gets the score of the other folds. A text that tells no more
than noise would is left out.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, ndtri, softmax

from fastml._base.settings import settings
from fastml._base.text_scores import N_FOLDS, TextRegression
from fastml._booster.parameters import Parameters
from fastml._booster.training import Training
from fastml._core import threads
from fastml._core.scales import tame_scale, tame_weights
from fastml._core.types import Array
from fastml._data.by_column import by_row
from fastml._data.copies import mean_group_size
from fastml._data.folds import partition
from fastml._data.labelled import Labelled
from fastml._data.offset import Offset
from fastml._data.outliers import fences
from fastml._data.schema import Schema
from fastml._data.source import TrainingData
from fastml._data.text import Terms, TextReader
from fastml._model.losses import Loss, SquaredError, loss_of_classes
from fastml._model.losses.amounts import Poisson
from fastml._trees.candidates import list_candidates

_PILOT_ROUNDS = 20
_MOST_SCORES = 32  # of the commonest classes, or of the first targets
_MOST_TESTED, _TESTED_CELLS = 24, 16_000_000  # terms of a column, and rows x those
_FEWEST_ROWS = 5  # that hold a tested term
_BY_CHANCE = 0.002  # that a text of noise gets a score, or has a term tested
_MOST_TRIED = 500  # terms
_ALIKE = 0.7  # the correlation with a tested term, above which another adds little


@settings
class TextSettings:
    """Which columns hold free text.

    Parameters
    ----------
    text_features : list of columns
        The columns, by name or position, whose words the model reads. None finds them: they hold
        phrases that seldom repeat. With [], those are categories, or are left out.
    """

    text_features: Any = None


def _residuals(rows: Labelled, schema: Schema, loss: Loss, offset: Offset, n_threads: int) -> Array:
    """Outputs x rows, for one target."""
    parameters = Parameters(loss, offset, rate=0.25, max_leaves=12, max_bins=63, prunes=True)
    run = Training(
        rows, schema, list_candidates(schema, None, "compare", None), parameters, n_threads
    )
    for _ in run.rounds(_PILOT_ROUNDS):
        pass
    scores = run.booster.rows.shards.scores
    if loss.n_classes > 2:
        classes = np.sort(np.argsort(-np.bincount(rows.targets), kind="stable")[:_MOST_SCORES])
        return (rows.targets == classes[:, None]) - softmax(scores, axis=0)[classes]
    if loss.n_classes:
        return rows.targets - expit(scores)
    if loss.has_log_link:
        return (rows.targets - np.exp(scores)) / np.exp(scores / 2)
    return rows.targets / parameters.target_unit(rows.targets) - scores


def _goals(data: TrainingData, has_log_link: bool, offset: Offset, n_threads: int) -> Array:
    """Scores x rows. Wild ones are clipped, and all are centred."""
    loss: Loss = Poisson() if has_log_link else SquaredError()
    if data.target.classes is not None:
        loss = loss_of_classes("log_loss", max(len(data.target.classes), 2))
    parts = data.rows.by_target()[:_MOST_SCORES]
    goals = np.vstack([_residuals(own, data.schema, loss, offset, n_threads) for own in parts])
    for goal in goals:
        goal[:] = goal.clip(*fences(goal[:: 1 + len(goal) // 5000]))
        goal -= np.average(goal, weights=tame_weights(data.rows.weights))
        goal /= tame_scale(goal) * (1 if loss.n_classes else (goal / tame_scale(goal)).std() or 1)
    return goals


def _telling_terms(found: csr_array, cells: Array, amounts: Array, n_copies: float) -> Array:
    """Those whose rows' goals are further from 0 than chance would put any term's. `amounts` are
    the goals times the weights."""
    n_rows, n_cells = len(cells), found.shape[0]
    counts = np.bincount(cells, minlength=n_cells)
    n_holding = found.T @ counts.astype(np.float64)
    is_tried = np.minimum(n_holding, n_rows - n_holding) >= _FEWEST_ROWS
    strengths = np.zeros(found.shape[1])
    for own in amounts:
        sums, squares = (found.T @ np.bincount(cells, each, n_cells) for each in (own, own**2))
        usual = np.maximum(squares, n_holding * np.mean(own**2)) * (1 - n_holding / n_rows)
        strengths = np.maximum(strengths, np.abs(sums) / np.sqrt(n_copies * usual + 1e-300))
    least = -ndtri(_BY_CHANCE / (2 * len(amounts) * max(is_tried.sum(), 1)))
    strengths[~is_tried] = 0
    best = np.argsort(-strengths, kind="stable")[:_MOST_TRIED]
    best = best[strengths[best] > least]
    holders = found[:, best]
    shared = (holders.T @ holders.multiply(counts[:, None])).toarray() / n_rows
    shares = np.diag(shared)
    spreads = np.sqrt(shares * (1 - shares))
    are_alike = np.abs(shared - np.outer(shares, shares)) > _ALIKE * np.outer(spreads, spreads)
    kept: list[int] = []
    for index in range(len(best)):
        if not are_alike[index, kept].any():
            kept.append(index)
    return best[kept][: min(_MOST_TESTED, _TESTED_CELLS // n_rows)]


def _learn(
    corpus: Any, indices: Array, rows: Labelled, goals: Array, n_threads: int
) -> tuple[TextReader, list[Array]] | None:
    """The reader of one column, and the training rows' numbers; or None if it tells nothing."""
    used, cells = np.unique(indices % len(corpus), return_inverse=True)
    terms = Terms.of(corpus.take(used))
    if not len(terms):
        return None
    weights = tame_weights(rows.weights)
    weights = weights / weights.mean()
    found = terms.found_in(corpus.take(used))
    regression = TextRegression.of(found, cells, partition(rows, N_FOLDS, 0), weights)
    fits = threads.each(lambda goal, _: regression.fit(goal), list(goals), n_threads)
    by_term, scores = map(np.array, zip(*fits, strict=True))
    n_copies = mean_group_size(rows.groups)
    tested = _telling_terms(regression.found, cells, goals * weights, n_copies)
    agreements = (scores * goals).sum(axis=0) * weights
    if rows.groups is not None:
        agreements = np.bincount(np.unique(rows.groups, return_inverse=True)[1], agreements)
    # A pair of rows with a term in common counts twice, once in the score of each.
    error = np.sqrt(2 * np.square(agreements).sum())
    if not len(tested) and agreements.sum() <= -ndtri(_BY_CHANCE) * error:
        return None
    reader = TextReader(terms, np.ascontiguousarray(by_term.T), tested)
    return reader, [*scores, *found[:, tested].toarray()[cells].T]


def with_texts_read(
    data: TrainingData, has_log_link: bool, offset: Offset, n_threads: int
) -> TrainingData:
    """The rows' groups and any order in time set the folds."""
    rows, schema = data.rows, data.schema
    arrays = list(np.asarray(rows.values).T)
    indices = {column: arrays[column].astype(np.int64) for column in schema.corpora}
    for column in indices:
        arrays[column] = np.zeros(len(rows))
    is_used = rows.weights > 0
    used = replace(rows, values=by_row(arrays, len(rows))).with_weight()
    goals = _goals(data._replace(rows=used), has_log_link, offset, n_threads)
    texts = {}
    for column, corpus in schema.corpora.items():
        if learnt := _learn(corpus, indices[column][is_used], used, goals, n_threads):
            texts[column], numbers = learnt
            whole = [np.zeros(len(rows), each.dtype) for each in numbers]
            for own, each in zip(whole, numbers, strict=True):
                own[is_used] = each
            arrays[column], *others = whole
            arrays += others
    left_out = schema.left_out | indices.keys() - texts.keys()
    schema = replace(schema, n_columns=len(arrays), texts=texts, corpora={}, left_out=left_out)
    return data._replace(rows=replace(rows, values=by_row(arrays, len(rows))), schema=schema)
