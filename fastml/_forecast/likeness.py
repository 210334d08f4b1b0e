"""Weighs how like a new series each of the others is, by their known columns and their names.

How much a column counts is learnt from the others: it is as much as helps to tell each one's level
and shape from those of the rest.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from fastml._core.types import Array

_STRENGTHS = 0.0, 1.0, 4.0, 16.0, 64.0, 256.0
_USUAL_STRENGTH = 4.0  # until the others tell
_LEAST_GAIN = 0.02  # for which a strength is changed, as a share of the error
_MOST_TRIED, _MOST_OTHERS, _MOST_STEPS = 300, 2000, 28
_USUAL_SPREAD = 0.7  # of the logarithms of like series' levels, until the others tell


def as_ranks(known: Array, others: Array) -> Array:
    """From 0 to 2: the place of each value among the others, and 1 for a missing one."""
    ordered = np.sort(others[~np.isnan(others)])
    places = np.searchsorted(ordered, known) + np.searchsorted(ordered, known, side="right")
    return np.where(np.isnan(known), 1, places / max(len(ordered), 1))


@dataclass(frozen=True)
class Likeness:
    """The others are *donors*. A trait is a rank, or the code of a category."""

    traits: Array  # donors x columns
    are_codes: Array  # of each column, as is the next
    strengths: Array
    priors: Array  # the logarithm of each donor's weight, were they all alike
    spread: float = _USUAL_SPREAD  # of a level's logarithm, about that of like series

    def _distances(self, traits: Array) -> Array:
        """Columns x some series x donors."""
        gaps = traits.T[:, :, None] - self.traits.T[:, None, :]
        return np.where(self.are_codes[:, None, None], gaps != 0, gaps**2)

    def weights(self, traits: Array) -> Array:
        """Of the donors, for one new series."""
        return softmax(self.priors - self.strengths @ self._distances(traits[None])[:, 0])

    @classmethod
    def learn(cls, traits: Array, are_codes: Array, priors: Array, means: Array) -> "Likeness":
        """`means` is the donors' forecasts, as series x steps."""
        whole = cls(traits, are_codes, np.full(len(are_codes), _USUAL_STRENGTH), priors)
        if len(traits) < 3:
            return whole
        some = np.random.default_rng(0).permutation(len(traits))[:_MOST_OTHERS]
        sizes = np.abs(means[some, :_MOST_STEPS]) + 1e-6 * np.abs(means).mean() + 1e-300
        levels = sizes.mean(axis=1, keepdims=True)
        profiles = np.column_stack([np.log(levels), sizes / levels])
        distances = replace(whole, traits=traits[some])._distances(traits[some[:_MOST_TRIED]])
        others = np.where(np.eye(*distances.shape[1:]), -np.inf, priors[some])
        counts = softmax(priors[some[:_MOST_TRIED]])

        def errors(strengths: Array) -> Array:
            """Of the levels and of the shapes, when each is told from the rest."""
            weights = softmax(others - np.tensordot(strengths, distances, 1), axis=1)
            squares = counts @ (weights @ profiles - profiles[:_MOST_TRIED]) ** 2
            return np.array([squares[0], squares[1:].mean() + 1e-3]) + 1e-3

        strengths, usual = whole.strengths.copy(), errors(0 * whole.strengths)
        least = np.mean(errors(strengths) / usual)
        for column in 2 * list(range(len(strengths))):
            trials = np.tile(strengths, (len(_STRENGTHS), 1))
            trials[:, column] = _STRENGTHS
            scores = [np.mean(errors(trial) / usual) for trial in trials]
            if min(scores) < (1 - _LEAST_GAIN) * least:
                strengths, least = trials[np.argmin(scores)], min(scores)
        variance = (len(counts) * errors(strengths)[0] + _USUAL_SPREAD**2) / (len(counts) + 1)
        return replace(whole, strengths=strengths, spread=float(np.sqrt(variance)))
