"""What a model file says of a model's prediction intervals."""

import numpy as np

from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._model.spread import Spread

_VECTORS = "knots", "heights", "ratios", "shares", "limits"


def add_spreads(spreads: tuple[Spread, ...], saved: Saved) -> None:
    """Each target's goes in a folder of its own."""
    for index, spread in enumerate(spreads):
        saved.more_trees[f"spread{index}"] = spread.trees
        saved.vectors |= {f"spread{index}/{name}": getattr(spread, name) for name in _VECTORS}


def _read_spread(saved: Saved, folder: str) -> Spread:
    knots, ratios, limits = (saved.vectors[f"{folder}/{n}"] for n in ("knots", "ratios", "limits"))
    spread = Spread(
        knots=saved.vector(f"{folder}/knots", max(len(knots), 1)),
        heights=saved.vector(f"{folder}/heights", len(knots)),
        trees=saved.more_trees[folder],
        ratios=saved.vector(f"{folder}/ratios", max(len(ratios), 1)),
        shares=saved.vector(f"{folder}/shares", len(ratios)),
        limits=limits,
    )
    require(len(limits) == 2 and limits[0] <= limits[1] and (np.diff(knots) > 0).all(), "intervals")
    require((np.diff(ratios) >= 0) & (np.diff(spread.shares) >= 0), "intervals")
    return spread


def read_spreads(saved: Saved) -> tuple[Spread, ...]:
    """The inverse of `add_spreads`, for a file that may hold anything."""
    if not saved.more_trees:
        return ()
    return tuple(_read_spread(saved, f"spread{i}") for i in range(saved.target.n_columns))
