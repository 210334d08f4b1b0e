"""Turns a tree's or a forest's settings into the limits on its splits."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fastml._core.settings import how_many, one_of, real_number, rows_wanted
from fastml._core.types import Array
from fastml._model.kinds import Reads
from fastml._model.node_tests import reading
from fastml.kernels.exact.criteria import CRITERIA
from fastml.kernels.exact.criteria.base import Criterion
from fastml.kernels.exact.records import Limits


def criterion_of(model: Any) -> type[Criterion]:
    """The one that a model's settings name."""
    suitable = [each for each in CRITERIA if each.has_classes == is_classifier(model)]
    named = {name: criterion for criterion in suitable for name in criterion.names}
    return named[one_of("criterion", model.criterion, named)]


def most_terms(oblique: Any, default: int) -> int:
    """The columns in a learnt sum, or 0 for no such sums. True stands for the default."""
    if isinstance(oblique, bool | np.bool_):
        return default if oblique else 0
    if not isinstance(oblique, Integral) or int(oblique) < 2:
        raise ValueError(
            f"oblique must be True, False, or the most columns in a sum, from 2, not {oblique!r}."
        )
    return int(oblique)


def _has_random_cuts(model: Any) -> bool:
    return one_of("splitter", model.splitter, ("best", "random")) == "random"


def plan_draws(
    model: Any, candidates: Array, max_pairs: Any = None, max_windows: Any = None
) -> tuple[Array, Array]:
    """`Limits.draws` and `Limits.pools`, for the pools of columns, pairs and sums."""
    settings = {
        Reads.COLUMN: ("max_features", model.max_features),
        Reads.PAIR: ("max_pairs", max_pairs),
        Reads.WINDOW: ("max_windows", max_windows),
    }
    pools = []
    draws = []
    for reads, (name, value) in settings.items():
        pools.append(np.flatnonzero(reading(candidates, reads)))
        draws.append((len(pools[-1]), how_many(name, value, len(pools[-1]))))
    if all(size == drawn for size, drawn in draws) and not _has_random_cuts(model):
        return np.empty((0, 2), np.int64), np.empty(0, np.int64)
    return np.array(draws, np.int64), np.concatenate(pools).astype(np.int64)


def split_limits(model: Any, weights: Array, draws: tuple[Array, Array], seed: int) -> Limits:
    """The limits that a model's settings ask for. A share of the rows counts weightless ones."""
    n_rows = len(weights)
    total = float(weights.sum())
    share = real_number("min_weight_fraction_leaf", model.min_weight_fraction_leaf, 0, 0.5)
    decrease = real_number("min_impurity_decrease", model.min_impurity_decrease, 0)
    return Limits(
        min_split=rows_wanted("min_samples_split", model.min_samples_split, 2, n_rows),
        min_leaf=rows_wanted("min_samples_leaf", model.min_samples_leaf, 1, n_rows),
        min_weight=share * total,
        min_gain=decrease * total,
        split_at_zero_gain=model._splits_at_zero_gain,
        random_cuts=_has_random_cuts(model),
        seed=seed,
        draws=draws[0],
        pools=draws[1],
    )
