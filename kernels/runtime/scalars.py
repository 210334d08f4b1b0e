# mypy: disable-error-code="no-untyped-def"
"""Operations on single words and floats that Numba lacks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from .intrinsics import INT32, INT64, address_of, call, operation

int64: Callable[[Any], Any] = np.int64  # in a kernel, `int` leaves a narrow integer narrow


@operation
def unsigned(typing, index):
    """An index known not to be negative, which spares Numba's wrap-around test."""
    return types.uint64(types.int64), lambda _, __, ___, args: args[0]


@operation
def lowest_one(typing, word):
    """The index of the lowest set bit of a word that is not zero."""

    def generate(context, builder, signature, args):
        return builder.cttz(args[0], cgutils.true_bit)

    return types.uint64(types.int64), generate


@operation
def leading_zeros(typing, word):
    """Of a uint64 that is not zero."""

    def generate(context, builder, signature, args):
        return builder.ctlz(args[0], cgutils.true_bit)

    return types.int64(types.uint64), generate


@operation
def high_product(typing, left, right):
    """The upper 64 bits of the product of two uint64s."""

    def generate(context, builder, signature, args):
        wide = ir.IntType(128)
        product = builder.mul(builder.zext(args[0], wide), builder.zext(args[1], wide))
        return builder.trunc(builder.lshr(product, wide(64)), INT64)

    return types.uint64(types.uint64, types.uint64), generate


@operation
def low_bits(typing, count):
    """A word whose lowest `count` bits are set, or all of them if `count` is 64 or more."""

    def generate(context, builder, signature, args):
        some = builder.sub(builder.shl(INT64(1), args[0]), INT64(1))
        return builder.select(builder.icmp_signed("<", args[0], INT64(64)), some, INT64(-1))

    return types.int64(types.int64), generate


@operation
def load_word(typing, array, index):
    """Eight bytes from `array[index]` on, the first in the lowest bits, as one int64."""

    def generate(context, builder, signature, args):
        address = address_of(context, builder, signature, args)
        return builder.load(builder.bitcast(address, INT64.as_pointer()), align=1)

    return types.int64(array, index), generate


@operation
def bits_of(typing, value):
    """A float64's own 64 bits."""
    return types.uint64(types.float64), lambda _, builder, __, args: builder.bitcast(args[0], INT64)


@operation
def exponent(typing, value):
    """The whole part of log2(abs(value)); -1023 for zero and the denormal floats."""

    def generate(context, builder, signature, args):
        biased = builder.and_(builder.lshr(builder.bitcast(args[0], INT64), INT64(52)), INT64(2047))
        return builder.sub(biased, INT64(1023))

    return types.int64(types.float64), generate


@operation
def power_of_two(typing, power):
    """2.0 ** power, or the nearest such float that is neither denormal nor infinite."""

    def generate(context, builder, signature, args):
        clipped = call(builder, "llvm.smax.i64", INT64, args[0], INT64(-1022))
        clipped = call(builder, "llvm.smin.i64", INT64, clipped, INT64(1023))
        bits = builder.shl(builder.add(clipped, INT64(1023)), INT64(52))
        return builder.bitcast(bits, ir.DoubleType())

    return types.float64(types.int64), generate


@operation
def prefetch(typing, array, index):
    """Start fetching `array[index]` into the cache."""

    def generate(context, builder, signature, args):
        address = builder.bitcast(address_of(context, builder, signature, args), cgutils.voidptr_t)
        read = INT32(0)
        keep = INT32(3)
        data = INT32(1)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, keep, data)

    return types.void(array, index), generate
