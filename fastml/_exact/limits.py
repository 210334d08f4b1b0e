"""Turns a tree's or a forest's settings into the limits on its splits."""

from numbers import Integral
from typing import Any

import numpy as np

from fastml._core.settings import how_many, one_of, real_number, rows_wanted
from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._data.target import Target
from fastml._model.constraints import Constraints
from fastml._trees.candidates import Tests
from fastml._trees.kinds import Reads
from fastml._trees.node_tests import reading
from fastml.kernels.exact.criteria import CRITERIA, FOR_SEVERAL
from fastml.kernels.exact.criteria.base import Criterion
from fastml.kernels.exact.records import Limits

NO_DRAWS = np.empty((0, 2), np.int64), np.empty(0, np.int64)


def criterion_of(model: Any, target: Target, name: str | None = None) -> type[Criterion]:
    """The one that a model's settings name, or else that of another name."""
    suitable = [each for each in CRITERIA if each.has_classes == target.has_classes]
    named = {name: criterion for criterion in suitable for name in criterion.names}
    criterion = named[one_of("criterion", name or model.criterion, named)]
    if not target.is_several:
        return criterion
    if model.oblique:
        raise ValueError("oblique learns its sums from one target, and y has several.")
    return FOR_SEVERAL.get(criterion, criterion)


def constrained(model: Any, target: Target, schema: Schema, tests: Tests) -> tuple[Tests, Array]:
    """The tests that can keep to a model's `monotonic_cst`, and `Table.directions` for them."""
    constraints = Constraints.read(model.monotonic_cst, None, schema)
    if constraints is None:
        return tests, np.empty(0, np.int64)
    if target.is_several or target.n_outputs > 2:
        raise ValueError("monotonic_cst needs one target, of numbers or of two classes.")
    if model.oblique:
        raise ValueError("monotonic_cst cannot hold with oblique, whose sums have any signs.")
    permitted = Tests(tests.candidates[constraints.permits(*tests)], tests.sums)
    return permitted, constraints.for_kernels(*permitted)[0]


def most_terms(oblique: Any, default: int) -> int:
    """The columns in a learnt sum, or 0 for no such sums. True stands for the default."""
    if isinstance(oblique, bool | np.bool_):
        return default if oblique else 0
    if not isinstance(oblique, Integral) or int(oblique) < 2:
        raise ValueError(
            f"oblique must be True, False, or the most columns in a sum, from 2, not {oblique!r}."
        )
    return int(oblique)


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
    splitter = one_of("splitter", model.splitter, ("best", "random"))
    if all(size == drawn for size, drawn in draws) and splitter == "best":
        return NO_DRAWS
    return np.array(draws, np.int64), np.concatenate(pools).astype(np.int64)


def split_limits(
    model: Any, weights: Array, draws: tuple[Array, Array], seed: int, copies: float = 0.0
) -> Limits:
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
        random_cuts=model.splitter == "random",
        copies=copies,
        seed=seed,
        draws=draws[0],
        pools=draws[1],
    )
