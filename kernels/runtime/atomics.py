# mypy: disable-error-code="no-untyped-def"
"""How threads inside kernels talk: through int64 arrays that they share."""

import os

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from .intrinsics import address_of, call, operation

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


class _Claims(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("Claims", types.int64)


@register_model(_Claims)
class _ClaimsModel(models.StructModel):
    def __init__(self, manager, kind):
        counter = types.CPointer(types.int64)
        super().__init__(
            manager, kind, [("counter", counter), ("end", types.int64), ("step", types.int64)]
        )


@lower_builtin("iternext", _Claims)
@iternext_impl(RefType.UNTRACKED)
def _next_claim(context, builder, signature, args, result):
    claims = cgutils.create_struct_proxy(signature.args[0])(context, builder, value=args[0])
    number = builder.atomic_rmw("add", claims.counter, ir.IntType(64)(1), "acq_rel")
    start = builder.mul(number, claims.step)
    is_stopped = builder.icmp_signed(">=", number, ir.IntType(64)(STOP))
    result.set_valid(
        builder.and_(builder.icmp_signed("<", start, claims.end), builder.not_(is_stopped))
    )
    result.yield_(start)


def _start_claims(context, builder, signature, args):
    claims = cgutils.create_struct_proxy(signature.return_type)(context, builder)
    claims.counter = context.make_array(signature.args[0])(context, builder, args[0]).data
    claims.end = args[1]
    claims.step = args[2] if args[2:] else ir.IntType(64)(1)
    return claims._getvalue()


@operation
def claim_tasks(typing, counter, count):
    """Like `range(count)`, but the threads that share the counter get each number once in all."""
    return _Claims()(counter, types.int64), _start_claims


@operation
def claim_blocks(typing, counter, end, step):
    """Likewise for `range(0, end, step)`."""
    return _Claims()(counter, types.int64, types.int64), _start_claims


@operation
def post(typing, signals, index, value):
    """Write `signals[index]`, after all that this thread has written so far."""

    def generate(context, builder, signature, args):
        builder.store_atomic(args[2], address_of(context, builder, signature, args), "release", 8)

    return types.void(signals, index, types.int64), generate


@operation
def peek(typing, signals, index):
    """Read `signals[index]`, and see all that its writer wrote before it."""

    def generate(context, builder, signature, args):
        return builder.load_atomic(address_of(context, builder, signature, args), "acquire", 8)

    return types.int64(signals, index), generate


@operation
def give_way(typing):
    """Let another thread have this core."""
    name = "SwitchToThread" if os.name == "nt" else "sched_yield"
    return types.int32(), lambda _, builder, __, ___: call(builder, name, ir.IntType(32))
