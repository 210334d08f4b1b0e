"""A fitted model as plain data, for whatever explains, exports, draws or reports it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._data.offset import Offset
from fastml._data.schema import Schema
from fastml._model.additive import Additive
from fastml._model.links import Link
from fastml._model.losses import Loss
from fastml._model.spread import Spread
from fastml._trees.trees import Trees


@dataclass(frozen=True)
class Model:
    """A row's scores are the sum of its `terms`, over `divisor`, plus `baseline` and `offset`. The
    `link` turns them into its prediction."""

    schema: Schema
    terms: Trees | tuple[Additive, ...]  # of a linear model, for each output
    link: Link = field(default_factory=Link)
    divisor: float = 1.0
    baseline: Array | None = None
    offset: Offset = field(default_factory=Offset)
    loss: Loss | None = None  # that boosting minimised
    target: str | None = None  # the name of its column, if the command line fitted the model
    spreads: tuple[Spread, ...] = ()  # for each target, if it has been calibrated

    @property
    def known_spreads(self) -> tuple[Spread, ...]:
        """The spreads, which must be there."""
        if not self.spreads:
            raise ValueError(
                "This model has no intervals yet. Fit a forest, boosting or Auto regressor with "
                "intervals=True (--intervals on the command line), or call its calibrate(X, y) on "
                "rows that it has not seen."
            )
        return self.spreads

    @property
    def trees(self) -> Trees:
        """The terms of a model that is made of trees."""
        assert isinstance(self.terms, Trees)
        return self.terms

    @property
    def is_boosted(self) -> bool:
        """Whether its trees correct each other, and are not averaged."""
        return isinstance(self.terms, Trees) and self.loss is not None

    @property
    def classes(self) -> Array | None:
        """Those of a classifier."""
        return getattr(self.link, "classes", None)

    def first_scores(self, table: Any) -> Array:
        """Rows x outputs: boosting's scores before any tree."""
        assert self.baseline is not None
        scores = np.repeat(self.baseline[None], len(table), axis=0)
        if self.offset:
            scores += self.offset.of(table)[:, None]
        return scores
