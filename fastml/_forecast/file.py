"""What a fitted forecaster holds, and what a model file says of that."""

import re
from dataclasses import asdict, dataclass, replace

from fastml._data.schema import Schema
from fastml._forecast.learner import Learner
from fastml._forecast.long_table import Layout
from fastml._forecast.model import PanelModel, schema_of_features
from fastml._forecast.spacing import UNITS, Spacing
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._io.spreads import add_spread, read_spread

MAX_HORIZON = 10_000
MAX_SEASON = 10**7
_KINDS = "steady", "intermittent", "young"


@dataclass(frozen=True)
class Fitted:
    """All that `predict` needs."""

    layout: Layout
    spacing: Spacing
    spelling: str  # of the dates in training, if they were text
    horizon: int
    model: PanelModel

    @property
    def schema(self) -> Schema:
        """That of the features."""
        return schema_of_features(self.model.known, self.model.columns)


def add_fitted(fitted: Fitted, saved: Saved) -> None:
    """`saved` must have its schema."""
    saved.numbers |= {
        "layout": asdict(fitted.layout),
        "spacing": asdict(fitted.spacing),
        "spelling": fitted.spelling,
        "horizon": fitted.horizon,
        "seasons": fitted.model.seasons,
    }
    for kind, learner in zip(_KINDS, fitted.model.learners, strict=True):
        if learner:
            saved.more_trees[kind] = learner.trees
            saved.vectors[f"{kind}/coefficients"] = learner.coefficients
            saved.numbers[f"{kind}/baseline"] = learner.baseline
            if learner.spread:
                add_spread(learner.spread, saved, f"{kind}_spread")


def _read_learner(saved: Saved, kind: str, n_amounts: int) -> Learner | None:
    if kind not in saved.more_trees:
        return None
    has_spread = f"{kind}_spread" in saved.more_trees
    return Learner(
        coefficients=saved.vector(f"{kind}/coefficients", n_amounts),
        baseline=saved.number(f"{kind}/baseline", float),
        trees=saved.more_trees[kind],
        spread=read_spread(saved, f"{kind}_spread") if has_spread else None,
    )


def read_fitted(saved: Saved) -> Fitted:
    """The inverse of `add_fitted`, for a file that may hold anything."""
    layout = Layout.read(**saved.numbers["layout"])
    spacing = Spacing(**saved.numbers["spacing"])
    require(spacing.unit in UNITS and type(spacing.size) is int, "spacings")
    require(
        0 < spacing.size < 2**62 and bool(re.fullmatch("(?=.*1)[01]{7}", spacing.weekdays)),
        "spacings",
    )
    horizon, seasons = saved.number("horizon", int), saved.numbers["seasons"]
    require(0 < horizon <= MAX_HORIZON and type(saved.numbers["spelling"]) is str, "numbers")
    require(
        len(seasons) > 0 and all(type(s) is int and 0 < s <= MAX_SEASON for s in seasons), "seasons"
    )
    known = replace(saved.schema, n_columns=len(layout.known), names=layout.known)
    model = PanelModel(seasons, known, ())
    special = [*known.categories, *known.dates, *known.styles, *known.left_out]
    require(saved.schema.n_columns == model.columns.width, "columns")
    require(max(special, default=-1) < known.n_columns, "columns")
    learners = tuple(_read_learner(saved, kind, model.columns.n_amounts) for kind in _KINDS)
    return Fitted(
        layout, spacing, saved.numbers["spelling"], horizon, replace(model, learners=learners)
    )
