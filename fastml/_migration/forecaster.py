"""The forecaster of a version 3 file. Its design differs too much to be rewritten as today's.

It adds a linear model and boosted trees to a base forecast. This module and its features are
all that is kept of it: enough to forecast as it did, and to be saved again.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._migration.features import INTERMITTENT, Features, count_features
from fastml._model.spread import Spread
from fastml._trees.prediction import add_trees
from fastml._trees.trees import Trees

_KINDS = "steady", "intermittent", "young"
_LARGEST_AMOUNT = 20  # that the linear model reads, in scales
_NEW_SHOCKS = 1.05  # plus one over the number of seasons seen, it multiplies the bands' variance


@dataclass(frozen=True)
class _Learner:
    """All that it takes and gives is over each row's scale, and counts from its base."""

    coefficients: Array  # of the amounts
    baseline: float
    trees: Trees
    spread: Spread | None  # whose broken line follows the step

    @classmethod
    def read(cls, saved: Saved, kind: str, n_amounts: int) -> "_Learner":
        has_spread = f"{kind}_spread" in saved.more_trees
        return cls(
            coefficients=saved.vector(f"{kind}/coefficients", n_amounts),
            baseline=saved.number(f"{kind}/baseline", float),
            trees=saved.more_trees[kind],
            spread=Spread.read(saved, f"{kind}_spread") if has_spread else None,
        )

    def predict(self, values: Array, n_threads: int) -> Array:
        """It writes the last column."""
        amounts = values[:, -1 - len(self.coefficients) : -1]
        amounts = np.nan_to_num(amounts.clip(-_LARGEST_AMOUNT, _LARGEST_AMOUNT))
        linear = np.einsum("ij,j", amounts, self.coefficients)
        values[:, -1] = linear
        return add_trees(self.trees, values, linear[:, None] + self.baseline, n_threads)[:, 0]


@dataclass(frozen=True)
class Version3Model:
    """Where it has no learner for a kind of row, the forecast is that row's base."""

    seasons: list[int]
    known: Schema
    learners: dict[int, _Learner]
    contents: Saved

    @classmethod
    def read(cls, saved: Saved, names: tuple[str, ...], seasons: list[int]) -> "Version3Model":
        """`names` are those of the known columns."""
        n_amounts, width = count_features(len(names), len(seasons))
        known = replace(saved.schema, n_columns=len(names), names=names)
        special = [*known.categories, *known.dates, *known.styles, *known.left_out]
        require(saved.schema.n_columns == width, "columns")
        require(max(special, default=-1) < known.n_columns, "columns")
        learners = {
            number: _Learner.read(saved, kind, n_amounts)
            for number, kind in enumerate(_KINDS)
            if kind in saved.more_trees
        }
        return cls(seasons, known, learners, saved)

    def predict(
        self, panel: Any, asked: Any, known: Array, chances: Array, n_threads: int
    ) -> tuple[Array, Array]:
        """The predictions, and their quantiles. Without a spread, those are a seasonal naive
        forecast's, with normal errors."""
        features = Features(panel, self.seasons, asked, known, n_threads)
        predictions = features.bases.copy()
        n_seasons = np.where(features.kinds == INTERMITTENT, 1, -(-asked.steps // self.seasons[0]))
        margins = np.outer(features.noises * np.sqrt(np.pi / 2 * n_seasons), ndtri(chances))
        widening = np.sqrt(_NEW_SHOCKS + np.minimum(self.seasons[0] / (asked.origins + 1), 1))
        for kind, learner in self.learners.items():
            own = np.flatnonzero(features.kinds == kind)
            if not len(own):
                continue
            values = features.values[own]
            scaled = learner.predict(values, n_threads)
            predictions[own] += features.scales[own] * scaled
            for index, chance in enumerate(chances.tolist()):
                level = round(abs(2 * chance - 1), 14)
                if level and learner.spread:
                    ends = learner.spread.bounds(values, scaled, level, n_threads, asked.steps[own])
                    margin = ends[chance > 0.5] - scaled
                    margins[own, index] = widening[own] * features.scales[own] * margin
        margins = np.where(chances > 0.5, margins.clip(min=0), margins.clip(max=0))
        floors = np.where(features.has_negatives, -np.inf, 0)
        quantiles = np.maximum(predictions[:, None] + margins, floors[:, None])
        return np.maximum(predictions, floors), quantiles
