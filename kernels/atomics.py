# mypy: disable-error-code="no-untyped-def"
"""How threads inside kernels talk: through int64 arrays that they share."""

import os

from llvmlite import ir
from numba import types

from .simd import address_of, call, operation

STOP = 2**40  # a counter's value, past every task's number, that ends a job early


def _add(context, builder, signature, args):
    address = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.atomic_rmw("add", address, args[1] if args[1:] else ir.IntType(64)(1), "acq_rel")


@operation
def claim(typing, counter):
    """Add one to `counter[0]`, and return what it was: the next task's number."""
    return types.int64(counter), _add


@operation
def claim_many(typing, counter, count):
    """Like `claim`, for `count` numbers in a row."""
    return types.int64(counter, types.int64), _add


@operation
def post(typing, board, place, value):
    """Write `board[place]`, after all that this thread has written so far."""

    def generate(context, builder, signature, args):
        builder.store_atomic(args[2], address_of(context, builder, signature, args), "release", 8)

    return types.void(board, place, types.int64), generate


@operation
def peek(typing, board, place):
    """Read `board[place]`, and see all that its writer wrote before it."""

    def generate(context, builder, signature, args):
        return builder.load_atomic(address_of(context, builder, signature, args), "acquire", 8)

    return types.int64(board, place), generate


@operation
def give_way(typing):
    """Let another thread have this core."""
    name = "SwitchToThread" if os.name == "nt" else "sched_yield"
    return types.int32(), lambda _, builder, __, ___: call(builder, name, ir.IntType(32))
