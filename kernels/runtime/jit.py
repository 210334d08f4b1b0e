"""The decorators that make kernels, and the functions that kernels call."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, TypeVar, cast

import numba

from .parts import Part, Switch
from .units import Kernel

Function = TypeVar("Function", bound=Callable[..., Any])

# What the compiler has yet to be told of. A process that finds all its code saved never tells it.
new_helpers: list[tuple[Callable[..., Any], bool]] = []  # with whether each is always merged
new_parts: list[Part | Switch] = []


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
    new_parts.append(Part(function))
    return cast(Function, new_parts[-1])


def switch(parts: Mapping[int, Any]) -> Callable[..., None]:
    """A function of a code and some arguments, which calls the part with that code."""
    new_parts.append(Switch(parts))
    return cast(Callable[..., None], new_parts[-1])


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
