"""What a model file says of a model's prediction intervals."""

import numpy as np

from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._model.spread import Spread

_VECTORS = "knots", "heights", "ratios", "shares", "limits"


def add_spread(spread: Spread, saved: Saved, folder: str) -> None:
    """In a folder of its own."""
    saved.more_trees[folder] = spread.trees
    saved.vectors |= {f"{folder}/{name}": getattr(spread, name) for name in _VECTORS}


def add_spreads(spreads: tuple[Spread, ...], saved: Saved) -> None:
    """One for each target."""
    for index, spread in enumerate(spreads):
        add_spread(spread, saved, f"spread{index}")


def read_spread(saved: Saved, folder: str) -> Spread:
    """The inverse of `add_spread`, for a file that may hold anything."""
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
    return tuple(read_spread(saved, f"spread{i}") for i in range(saved.target.n_columns))
