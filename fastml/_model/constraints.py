"""Reads `monotonic_cst` and `interaction_cst`, and says what they mean for each candidate."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from fastml._core.phrases import ARGUMENT
from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._trees.candidates import listed_columns
from fastml._trees.kinds import kind_of
from fastml._trees.node_tests import members_of
from fastml.kernels.splits.records import Sums

_MOST_BITS = 2**25  # columns x groups


def _signs(setting: Any, schema: Schema) -> Array:
    signs = np.zeros(schema.n_inputs, np.int64)
    if setting is None:
        return signs
    if hasattr(setting, "to_dict"):
        raise ValueError(
            "monotonic_cst is a series, whose order and labels may disagree. Pass a dict."
        )
    if isinstance(setting, Mapping):
        columns = schema.find(list(setting), "monotonic_cst")
        wanted = list(setting.values())
    elif np.shape(setting) == (schema.n_inputs,):
        columns = list(range(schema.n_inputs))
        wanted = list(setting)
    else:
        raise ValueError(
            "monotonic_cst must be a dict by column, or have one entry for each of the "
            f"{schema.n_inputs} columns, not {setting!r}."
        )
    for column, sign in zip(columns, wanted, strict=True):
        if sign not in (-1, 0, 1):
            raise ValueError(
                f"monotonic_cst for {schema.label(column)} must be -1, 0 or 1, not {sign!r}."
            )
        if sign and column in schema.texts:
            raise ValueError(f"monotonic_cst names {schema.label(column)}, which is free text.")
        if sign and column in schema.unordered:
            raise ValueError(
                f"monotonic_cst names {schema.label(column)}, whose categories have no order. "
                "To give them one, use an ordered categorical type, and leave the column out of "
                f"{ARGUMENT.categorical_features}."
            )
        signs[column] = sign
    return signs


def _refuse_many(n_groups: int, n_columns: int) -> None:
    if n_groups * n_columns > _MOST_BITS:
        raise ValueError(
            f"interaction_cst makes {n_groups:,} groups of {n_columns:,} columns, and the limit on "
            f"their product is {_MOST_BITS:,}."
        )


def _groups(setting: Any, schema: Schema) -> list[Any]:
    """As in scikit-learn, the columns that are in no group make one more."""
    columns = range(schema.n_inputs)
    if not isinstance(setting, str):
        listed = listed_columns("interaction_cst", setting, fewest=0)
        groups = [schema.find(group, "interaction_cst") for group in listed]
    elif setting == "no_interactions":
        groups = [[column] for column in columns]
    elif setting == "pairwise":
        _refuse_many(len(columns) * (len(columns) - 1) // 2, len(columns))
        groups = list(map(list, combinations(columns, 2)))
    else:
        raise ValueError(
            'interaction_cst must be "pairwise", "no_interactions" or a list of lists of columns, '
            f"not {setting!r}."
        )
    _refuse_many(len(groups), len(columns))
    return [*groups, sorted(set(columns).difference(*groups))] if groups else []


@dataclass(frozen=True, eq=False)
class Constraints:
    """Each column's sign, and a row of words with a bit for each group that holds it."""

    signs: Array
    groups: Array

    @classmethod
    def read(cls, monotonic_cst: Any, interaction_cst: Any, schema: Schema) -> "Constraints | None":
        """From the arguments of those names; or None, if they ask for nothing."""
        if monotonic_cst is None and interaction_cst is None:
            return None
        signs = _signs(monotonic_cst, schema)
        groups = _groups(interaction_cst, schema)
        bits = np.zeros((schema.n_inputs, -(-len(groups) // 64)), np.int64)
        for number, group in enumerate(groups):
            bits[group, number // 64] |= np.int64(1) << number % 64
        signs, bits = signs[schema.owners], bits[schema.owners]
        return cls(signs, bits) if signs.any() or groups else None

    def _members(self, candidates: Array, sums: Sums) -> tuple[Array, Array, Array]:
        """Where each candidate's members start; their columns; and how its number moves with
        each."""
        tests = candidates[["kind", "first", "second"]].tolist()
        members = [members_of(kind, first, second, sums) for kind, first, second in tests]
        kinds = map(kind_of, candidates["kind"].tolist())
        slopes = [kind.slopes(each.weights) for kind, each in zip(kinds, members, strict=True)]
        starts = np.cumsum([0, *map(len, slopes)])[:-1]
        return starts, np.concatenate([each.values for each in members]), np.concatenate(slopes)

    def _judge(self, candidates: Array, sums: Sums) -> tuple[Array, Array, Array]:
        starts, columns, slopes = self._members(candidates, sums)
        signs = self.signs[columns]
        must_rise = np.logical_or.reduceat((signs != 0) & (signs != -slopes), starts)
        must_fall = np.logical_or.reduceat((signs != 0) & (signs != slopes), starts)
        return must_rise, must_fall, np.bitwise_and.reduceat(self.groups[columns], starts)

    def permits(self, candidates: Array, sums: Sums) -> Array:
        """Which lie within a group, with no two monotone members that pull opposite ways."""
        must_rise, must_fall, groups = self._judge(candidates, sums)
        is_grouped = groups.any(axis=1) | (groups.shape[1] == 0)
        return is_grouped & ~(must_rise & must_fall)

    def for_kernels(self, candidates: Array, sums: Sums) -> tuple[Array, Array]:
        """`Tree.directions` and `Tree.feature_groups`, for permitted candidates."""
        must_rise, must_fall, groups = self._judge(candidates, sums)
        directions = must_rise.astype(np.int64) - must_fall
        return directions if directions.any() else directions[:0], np.ascontiguousarray(groups)
