# mypy: disable-error-code="no-untyped-def"
"""Short vectors and bit tricks for kernels, as generic LLVM operations that suit any CPU.

Each function here is a Numba intrinsic: it receives the *types* of its arguments, and returns a
signature and a code generator. Indices count elements from the start of a contiguous array, and
are never checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)

int64: Callable[[Any], Any] = np.int64  # in a kernel, `int` leaves a narrow integer narrow
operation: Callable[[Callable[..., Any]], Any] = intrinsic(prefer_literal=True)


class Vector(types.Type):
    """The Numba type of `lanes` numbers held in registers."""

    def __init__(self, dtype: types.Type, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def address_of(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The address of `args[0][args[1]]`."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(array.data, [context.cast(builder, args[1], signature.args[1], types.intp)])


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(lanes))(lanes))


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    """Call an LLVM intrinsic or a function of the C library."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


@operation
def load(typing, array, index, lanes):
    """`array[index : index + lanes]`, for a constant `lanes`."""
    vector = Vector(array.dtype, lanes.literal_value)

    def generate(context, builder, signature, args):
        address = address_of(context, builder, signature, args)
        pointer = context.get_value_type(vector).as_pointer()
        return builder.load(builder.bitcast(address, pointer), align=1)

    return vector(array, index, lanes), generate


@operation
def store(typing, array, index, vector):
    """Write the vector at `array[index]`."""

    def generate(context, builder, signature, args):
        address = address_of(context, builder, signature, args)
        builder.store(args[2], builder.bitcast(address, args[2].type.as_pointer()), align=1)

    return types.void(array, index, vector), generate


@operation
def gather(typing, array, indices):
    """`array[indices]`, for a vector of indices."""
    vector = Vector(array.dtype, indices.lanes)

    def generate(context, builder, signature, args):
        data = context.make_array(array)(context, builder, args[0]).data
        result = context.get_value_type(vector)(None)
        for lane in map(_INT32, range(vector.lanes)):
            value = builder.load(builder.gep(data, [builder.extract_element(args[1], lane)]))
            result = builder.insert_element(result, value, lane)
        return result

    return vector(array, indices), generate


@operation
def compress(typing, vector, word):
    """The int64 lanes whose bits are set in the word, moved to the front. Slow without AVX-512."""
    lanes = vector.lanes

    def generate(context, builder, signature, args):
        bits = builder.trunc(args[1], ir.IntType(lanes))
        mask = builder.bitcast(bits, ir.VectorType(ir.IntType(1), lanes))
        name = f"llvm.experimental.vector.compress.v{lanes}i64"
        return call(builder, name, args[0].type, args[0], mask, args[0])

    return vector(vector, types.int64), generate


def _first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    """A mask of the lanes before `count`."""
    places = ir.VectorType(_INT64, lanes)(list(range(lanes)))
    single = builder.insert_element(places, count, _INT32(0))
    return builder.icmp_signed("<", places, _shuffle(builder, single, single, [0] * lanes))


@operation
def load_part(typing, array, index, lanes, count):
    """Like `load` on float64, but lanes from `count` on are zero, and their memory is not read."""
    vector = Vector(types.float64, lanes.literal_value)

    def generate(context, builder, signature, args):
        address = address_of(context, builder, signature, args)
        kind = context.get_value_type(vector)
        mask = _first_lanes(builder, args[3], vector.lanes)
        name = f"v{vector.lanes}f64.p0"
        return call(builder, f"llvm.masked.load.{name}", kind, address, _INT32(8), mask, kind(None))

    return vector(array, index, lanes, types.int64), generate


@operation
def store_part(typing, array, index, vector, count):
    """Write at most `count` lanes of a float64 vector at `array[index]`."""

    def generate(context, builder, signature, args):
        address = address_of(context, builder, signature, args)
        mask = _first_lanes(builder, args[3], vector.lanes)
        name = f"v{vector.lanes}f64.p0"
        call(builder, f"llvm.masked.store.{name}", ir.VoidType(), args[2], address, _INT32(8), mask)

    return types.void(array, index, vector, types.int64), generate


@operation
def splat(typing, value, lanes):
    """A vector with `value` in every lane."""
    vector = Vector(types.unliteral(value), lanes.literal_value)

    def generate(context, builder, signature, args):
        single = builder.insert_element(context.get_value_type(vector)(None), args[0], _INT32(0))
        return _shuffle(builder, single, single, [0] * vector.lanes)

    return vector(vector.dtype, lanes), generate


def _define_operator(python: Callable[..., Any], on_integers: str, on_floats: str = "") -> None:
    @infer_global(python)
    class _Typing(AbstractTemplate):
        def generic(self, arguments, keywords):
            left, right = arguments
            return left(left, right) if isinstance(left, Vector) and left == right else None

    @lower_builtin(python, Vector, Vector)
    def _apply(context, builder, signature, args):
        floats = isinstance(signature.return_type.dtype, types.Float)
        return getattr(builder, on_floats if floats else on_integers)(*args)


_define_operator(operator.add, "add", "fadd")
_define_operator(operator.sub, "sub", "fsub")
_define_operator(operator.mul, "mul", "fmul")
_define_operator(operator.truediv, "udiv", "fdiv")
_define_operator(operator.and_, "and_")
_define_operator(operator.lshift, "shl")
_define_operator(operator.rshift, "lshr")


@operation
def fma(typing, left, right, addend):
    """`left * right + addend` on float64 vectors, fused where the CPU can."""

    def generate(context, builder, signature, args):
        return call(builder, f"llvm.fmuladd.v{left.lanes}f64", args[0].type, *args)

    return left(left, left, left), generate


@operation
def total(typing, vector):
    """The sum of a float64 vector's lanes, by adding its halves until one lane is left."""

    def generate(context, builder, signature, args):
        sums = args[0]
        half = vector.lanes // 2
        while half:
            parts = (_shuffle(builder, sums, sums, list(range(i, i + half))) for i in (0, half))
            sums = builder.fadd(*parts)
            half = half // 2
        return builder.extract_element(sums, _INT32(0))

    return types.float64(vector), generate


@operation
def convert(typing, vector, dtype):
    """Widen unsigned lanes to a larger integer type, or turn signed ones into floats."""
    result = Vector(dtype.dtype, vector.lanes)

    def generate(context, builder, signature, args):
        widen = builder.sitofp if isinstance(result.dtype, types.Float) else builder.zext
        return widen(args[0], context.get_value_type(result))

    return result(vector, dtype), generate


def _define_extreme(name: str) -> tuple[Any, Any]:
    @operation
    def of_two(typing, left, right):
        if isinstance(left.dtype, types.Float):
            sign = "<" if name == "umin" else ">"
            return left(left, left), lambda _, builder, __, args: builder.select(
                builder.fcmp_ordered(sign, *args), *args
            )
        suffix = f"v{left.lanes}i{left.dtype.bitwidth}"
        return left(left, left), lambda _, builder, __, args: call(
            builder, f"llvm.{name}.{suffix}", args[0].type, *args
        )

    @operation
    def of_lanes(typing, vector):
        kind = "f" if isinstance(vector.dtype, types.Float) else "i"
        extreme = name.replace("u", "f") if kind == "f" else name
        suffix = f"{extreme}.v{vector.lanes}{kind}{vector.dtype.bitwidth}"
        return vector.dtype(vector), lambda _, builder, __, args: call(
            builder, f"llvm.vector.reduce.{suffix}", args[0].type.element, *args
        )

    return of_two, of_lanes


# On unsigned or float vectors: lane by lane, where a NaN loses to the second; and over all lanes.
minimum, smallest = _define_extreme("umin")
maximum, largest = _define_extreme("umax")


@operation
def where_less(typing, left, right, chosen, otherwise):
    """For float vectors: `chosen` in the lanes where `left < right`, and `otherwise` elsewhere."""

    def generate(context, builder, signature, args):
        return builder.select(builder.fcmp_ordered("<", *args[:2]), *args[2:])

    return left(left, left, left, left), generate


@operation
def where_set(typing, word, chosen, otherwise):
    """For vectors of 64 lanes: `chosen` where the word's bit is set, and `otherwise` elsewhere."""

    def generate(context, builder, signature, args):
        return builder.select(builder.bitcast(args[0], ir.VectorType(ir.IntType(1), 64)), *args[1:])

    return chosen(types.int64, chosen, chosen), generate


@operation
def running_sum(typing, vector):
    """Each lane plus the lanes before it."""
    lanes = vector.lanes

    def generate(context, builder, signature, args):
        add = builder.fadd if isinstance(vector.dtype, types.Float) else builder.add
        total = args[0]
        step = 1
        while step < lanes:
            moved = [lane - step if lane >= step else lanes for lane in range(lanes)]
            total = add(total, _shuffle(builder, total, total.type(None), moved))
            step *= 2
        return total

    return vector(vector), generate


@operation
def at_most(typing, left, right):
    """A word whose bit i says `left[i] <= right[i]`, for up to 64 unsigned or float lanes."""

    def generate(context, builder, signature, args):
        compare = (
            builder.fcmp_ordered if isinstance(left.dtype, types.Float) else builder.icmp_unsigned
        )
        bits = builder.bitcast(compare("<=", *args), ir.IntType(left.lanes))
        return builder.zext(bits, _INT64)

    return types.int64(left, left), generate


@operation
def equal(typing, left, right):
    """A word whose bit i says `left[i] == right[i]`."""

    def generate(context, builder, signature, args):
        floats = isinstance(left.dtype, types.Float)
        lanes = (builder.fcmp_ordered if floats else builder.icmp_unsigned)("==", *args)
        return builder.zext(builder.bitcast(lanes, ir.IntType(left.lanes)), _INT64)

    return types.int64(left, left), generate


@operation
def load_word(typing, array, index):
    """Eight bytes from `array[index]` on, the first in the lowest bits, as one int64."""

    def generate(context, builder, signature, args):
        address = address_of(context, builder, signature, args)
        return builder.load(builder.bitcast(address, _INT64.as_pointer()), align=1)

    return types.int64(array, index), generate


@operation
def bits_of(typing, value):
    """A float64's own 64 bits."""
    return types.uint64(types.float64), lambda _, builder, __, args: builder.bitcast(
        args[0], _INT64
    )


def _interleave(width: int, half: int) -> list[int]:
    """Alternate runs of `width` bytes from one half of each 16-byte lane of two 32-byte vectors."""
    return [
        32 * source + lane + 8 * half + run + byte
        for lane in (0, 16)
        for run in range(0, 8, width)
        for source in (0, 1)
        for byte in range(width)
    ]


@operation
def transpose_bytes(typing, source, offset, starts, target, index, stride):
    """Turn a block of 32 rows of 16 bytes: row r, at `source[offset + starts[r]]`, becomes column r
    of the block whose rows lie at `target[index + stride * c]`."""

    def generate(context, builder, signature, args):
        origin = address_of(context, builder, signature, args)
        row_starts = context.make_array(starts)(context, builder, args[2]).data
        output = context.make_array(target)(context, builder, args[3]).data

        def read(row):
            address = builder.gep(origin, [builder.load(builder.gep(row_starts, [_INT64(row)]))])
            pointer = ir.VectorType(ir.IntType(8), 16).as_pointer()
            return builder.load(builder.bitcast(address, pointer), align=1)

        # Each round merges neighbouring vectors, and doubles the run of bytes from one column.
        parts = [[_shuffle(builder, read(r), read(r + 16), list(range(32))) for r in range(16)]]
        for width in (1, 2, 4, 8):
            parts = [
                [
                    _shuffle(builder, one, other, _interleave(width, half))
                    for one, other in zip(part[::2], part[1::2], strict=True)
                ]
                for part in parts
                for half in (0, 1)
            ]
        for column, (vector,) in enumerate(parts):
            place = builder.gep(
                output, [builder.add(args[4], builder.mul(args[5], _INT64(column)))]
            )
            builder.store(vector, builder.bitcast(place, vector.type.as_pointer()), align=1)

    return types.void(source, types.intp, starts, target, types.intp, types.intp), generate


@operation
def count_ones(typing, word):
    """The number of set bits in an int64, or in each lane of a vector of them."""
    if isinstance(word, Vector):
        name = f"llvm.ctpop.v{word.lanes}i64"
        return word(word), lambda _, builder, __, args: call(builder, name, args[0].type, args[0])
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


@operation
def lowest_one(typing, word):
    """The place of the lowest set bit of a word that is not zero."""

    def generate(context, builder, signature, args):
        return builder.cttz(args[0], cgutils.true_bit)

    return types.uint64(types.int64), generate


@operation
def prefetch(typing, array, index):
    """Start fetching `array[index]` into the cache."""

    def generate(context, builder, signature, args):
        address = builder.bitcast(address_of(context, builder, signature, args), cgutils.voidptr_t)
        read = _INT32(0)
        keep = _INT32(3)
        data = _INT32(1)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, keep, data)

    return types.void(array, index), generate


@operation
def unsigned(typing, index):
    """An index known not to be negative, which spares Numba's wrap-around test."""
    return types.uint64(types.int64), lambda _, __, ___, args: args[0]


@operation
def exponent(typing, value):
    """The whole part of log2(abs(value)); -1023 for zero and the denormal floats."""

    def generate(context, builder, signature, args):
        biased = builder.and_(
            builder.lshr(builder.bitcast(args[0], _INT64), _INT64(52)), _INT64(2047)
        )
        return builder.sub(biased, _INT64(1023))

    return types.int64(types.float64), generate


@operation
def power_of_two(typing, power):
    """2.0 ** power, or the nearest such float that is neither denormal nor infinite."""

    def generate(context, builder, signature, args):
        clipped = call(builder, "llvm.smax.i64", _INT64, args[0], _INT64(-1022))
        clipped = call(builder, "llvm.smin.i64", _INT64, clipped, _INT64(1023))
        bits = builder.shl(builder.add(clipped, _INT64(1023)), _INT64(52))
        return builder.bitcast(bits, ir.DoubleType())

    return types.float64(types.int64), generate


@operation
def low_bits(typing, count):
    """A word whose lowest `count` bits are set, or all of them if `count` is 64 or more."""

    def generate(context, builder, signature, args):
        some = builder.sub(builder.shl(_INT64(1), args[0]), _INT64(1))
        return builder.select(builder.icmp_signed("<", args[0], _INT64(64)), some, _INT64(-1))

    return types.int64(types.int64), generate
