"""The decorators that make kernels, and the functions that kernels call."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, TypeVar, cast

import numba

from .compiler import new_helpers, new_parts
from .parts import Part, Switch
from .units import Kernel

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Let Python call a function, which is compiled for the types that its annotations list."""
    if not numba.config.DISABLE_JIT:
        return cast(Function, Kernel(function))

    @wraps(function)
    def refuse(*arguments: Any) -> None:
        raise RuntimeError(
            "NUMBA_DISABLE_JIT is set, but fastml's kernels use vector and atomic instructions "
            "that only run compiled. Unset it."
        )

    return cast(Function, refuse)


def part(function: Function) -> Function:
    """Let kernels call a function that is compiled apart, for the types that its annotations list,
    and only when a call is first reached."""
    unit = Part(function)
    new_parts.append(unit)
    return cast(Function, unit)


def switch(parts: Mapping[int, Any]) -> Callable[..., None]:
    """A function of a code and some arguments, which calls the part with that code."""
    choice = Switch(parts)
    new_parts.append(choice)
    return cast(Callable[..., None], choice)


def only_if(option: str) -> Callable[[Function], Function]:
    """Mark a kernel or a part as one for the variants that declare an option."""

    def mark(function: Any) -> Any:
        getattr(function, "unit", function).option = option
        return function

    return mark


def helper(function: Function) -> Function:
    """Let kernels call a function, with positional arguments. Each holds a copy of its code."""
    new_helpers.append((function, False))
    return function


def inline(function: Function) -> Function:
    """Like `helper`, but always merged into its callers."""
    new_helpers.append((function, True))
    return function
