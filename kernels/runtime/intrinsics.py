"""Tools for writing Numba intrinsics, as `simd.py`, `scalars.py` and `atomics.py` do.

An intrinsic receives the *types* of its arguments, and returns a signature and a code generator.
Indices count elements from the start of a contiguous array, and are never checked.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

INT32 = ir.IntType(32)
INT64 = ir.IntType(64)

operation: Callable[[Callable[..., Any]], Any] = intrinsic(prefer_literal=True)


def address_of(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The address of `args[0][args[1]]`."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(array.data, [context.cast(builder, args[1], signature.args[1], types.intp)])


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Call an LLVM intrinsic or a function of the C library."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)
