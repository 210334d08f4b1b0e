"""Reads the types that a function is compiled for from its annotations."""

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from numba import types

from .bundle import BundleType, types_of

Signature = tuple[types.Type, ...]


def result_of(function: Callable[..., Any]) -> types.Type:
    """The type that a function returns."""
    annotation = function.__annotations__["return"]
    return types.none if annotation is None else types_of(annotation)[0]


@cache
def declared_by(function: Callable[..., Any], variant: Any) -> list[Signature]:
    """Its signatures for one variant of its bundles. Parameters that list several types take them
    in step with each other."""
    parameters = inspect.signature(function).parameters.values()
    choices = [types_of(parameter.annotation, variant) for parameter in parameters]
    count = max(map(len, choices))
    return [tuple(each[i] if len(each) > 1 else each[0] for each in choices) for i in range(count)]


def variant_in(signature: Sequence[types.Type]) -> Any:
    """The class that its bundles are compiled for, if there is one."""
    variants = (kind.variant for kind in signature if isinstance(kind, BundleType))
    return next(filter(None, variants), None)


def _passes_as(given: types.Type, declared: types.Type) -> bool:
    given = types.unliteral(given)
    if isinstance(given, types.Array):  # no kernel writes to a user's array
        return given.copy(readonly=False) == declared
    if isinstance(given, types.Integer | types.Boolean):
        return declared in (types.int64, types.float64, given)
    if isinstance(given, types.BaseTuple) and isinstance(declared, types.BaseTuple):
        return accepts(tuple(declared), tuple(given))
    return given == declared or (isinstance(given, types.Float) and declared == types.float64)


def accepts(declared: Signature, given: Sequence[types.Type]) -> bool:
    """Whether code for one signature can take arguments of other types, with nothing lost."""
    return len(given) == len(declared) and all(map(_passes_as, given, declared))
