# mypy: disable-error-code="no-untyped-def"
"""Short vectors for kernels, as generic LLVM operations that suit any CPU."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from .intrinsics import INT32, INT64, address_of, call, operation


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


def shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(lanes))(lanes))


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
        for lane in map(INT32, range(vector.lanes)):
            value = builder.load(builder.gep(data, [builder.extract_element(args[1], lane)]))
            result = builder.insert_element(result, value, lane)
        return result

    return vector(array, indices), generate


@operation
def gather_eight(typing, array, entries, start, shift):
    """`array[index >> shift]`, where each index is the low half of one of eight int64 `entries`.
    Reading those one by one is quicker than taking them out of a vector."""
    vector = Vector(array.dtype, 8)

    def generate(context, builder, signature, args):
        data = context.make_array(array)(context, builder, args[0]).data
        first = builder.gep(context.make_array(entries)(context, builder, args[1]).data, [args[2]])
        result = context.get_value_type(vector)(None)
        for lane in range(8):
            entry = builder.load(builder.gep(first, [INT64(lane)]))
            index = builder.lshr(builder.and_(entry, INT64(2**32 - 1)), args[3])
            value = builder.load(builder.gep(data, [index]))
            result = builder.insert_element(result, value, INT32(lane))
        return result

    return vector(array, entries, types.intp, types.int64), generate


@operation
def compress(typing, vector, word):
    """The lanes whose bits are set in a word, moved to the front. Slow without AVX-512."""
    lanes = vector.lanes

    def generate(context, builder, signature, args):
        bits = builder.trunc(args[1], ir.IntType(lanes))
        mask = builder.bitcast(bits, ir.VectorType(ir.IntType(1), lanes))
        kind = "f" if isinstance(vector.dtype, types.Float) else "i"
        name = f"llvm.experimental.vector.compress.v{lanes}{kind}{vector.dtype.bitwidth}"
        return call(builder, name, args[0].type, args[0], mask, args[0])

    return vector(vector, types.int64), generate


@operation
def every_other(typing, vector, first):
    """Half the lanes: `vector[first::2]`, for a constant `first`."""
    lanes = list(range(first.literal_value, vector.lanes, 2))

    def generate(context, builder, signature, args):
        return shuffle(builder, args[0], args[0], lanes)

    return Vector(vector.dtype, len(lanes))(vector, first), generate


def _first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    """A mask of the lanes before `count`."""
    indices = ir.VectorType(INT64, lanes)(list(range(lanes)))
    single = builder.insert_element(indices, count, INT32(0))
    return builder.icmp_signed("<", indices, shuffle(builder, single, single, [0] * lanes))


@operation
def load_part(typing, array, index, lanes, count):
    """Like `load` on float64, but lanes from `count` on are zero, and their memory is not read."""
    vector = Vector(types.float64, lanes.literal_value)

    def generate(context, builder, signature, args):
        address = address_of(context, builder, signature, args)
        kind = context.get_value_type(vector)
        mask = _first_lanes(builder, args[3], vector.lanes)
        name = f"v{vector.lanes}f64.p0"
        return call(builder, f"llvm.masked.load.{name}", kind, address, INT32(8), mask, kind(None))

    return vector(array, index, lanes, types.int64), generate


@operation
def store_part(typing, array, index, vector, count):
    """Write at most `count` lanes of a float64 vector at `array[index]`."""

    def generate(context, builder, signature, args):
        address = address_of(context, builder, signature, args)
        mask = _first_lanes(builder, args[3], vector.lanes)
        name = f"v{vector.lanes}f64.p0"
        call(builder, f"llvm.masked.store.{name}", ir.VoidType(), args[2], address, INT32(8), mask)

    return types.void(array, index, vector, types.int64), generate


@operation
def splat(typing, value, lanes):
    """A vector with `value` in every lane."""
    vector = Vector(types.unliteral(value), lanes.literal_value)

    def generate(context, builder, signature, args):
        single = builder.insert_element(context.get_value_type(vector)(None), args[0], INT32(0))
        return shuffle(builder, single, single, [0] * vector.lanes)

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
    """`left * right + addend` on float vectors, fused where the CPU can."""

    def generate(context, builder, signature, args):
        return call(
            builder, f"llvm.fmuladd.v{left.lanes}f{left.dtype.bitwidth}", args[0].type, *args
        )

    return left(left, left, left), generate


@operation
def square_root(typing, vector):
    """Of each float lane."""
    name = f"llvm.sqrt.v{vector.lanes}f{vector.dtype.bitwidth}"
    return vector(vector), lambda _, builder, __, args: call(builder, name, args[0].type, args[0])


@operation
def total(typing, vector):
    """The sum of a vector's lanes, by adding its halves until one lane is left."""

    def generate(context, builder, signature, args):
        add = builder.fadd if isinstance(vector.dtype, types.Float) else builder.add
        sums = args[0]
        half = vector.lanes // 2
        while half:
            parts = (shuffle(builder, sums, sums, list(range(i, i + half))) for i in (0, half))
            sums = add(*parts)
            half = half // 2
        return builder.extract_element(sums, INT32(0))

    return vector.dtype(vector), generate


@operation
def convert(typing, vector, dtype):
    """Widen unsigned lanes to a larger integer type, or turn signed ones into floats."""
    result = Vector(dtype.dtype, vector.lanes)

    def generate(context, builder, signature, args):
        widen = builder.sitofp if isinstance(result.dtype, types.Float) else builder.zext
        return widen(args[0], context.get_value_type(result))

    return result(vector, dtype), generate


def _plus_power(builder: Any, lanes: Any, power: int) -> Any:
    """The floats 2**power + lanes * 2**(power - 52), for lanes under 2**52."""
    bits = builder.or_(lanes, lanes.type((1023 + power) << 52))
    return builder.bitcast(bits, ir.VectorType(ir.DoubleType(), lanes.type.count))


@operation
def small_to_floats(typing, vector):
    """`convert` for int64 lanes from 0 to under 2**52. AVX2 would convert them one by one."""

    def generate(context, builder, signature, args):
        floats = _plus_power(builder, args[0], 52)
        return builder.fsub(floats, floats.type(2.0**52))

    return Vector(types.float64, vector.lanes)(vector), generate


@operation
def to_floats(typing, vector):
    """The same for any int64 lanes, as the sum of their halves."""

    def generate(context, builder, signature, args):
        kind = args[0].type
        raised = builder.xor(args[0], kind(-(2**63)))
        high = _plus_power(builder, builder.lshr(raised, kind(32)), 84)
        low = _plus_power(builder, builder.and_(raised, kind(2**32 - 1)), 52)
        return builder.fadd(builder.fsub(high, high.type(2.0**84 + 2.0**63 + 2.0**52)), low)

    return Vector(types.float64, vector.lanes)(vector), generate


@operation
def truncate(typing, vector):
    """The whole parts of float lanes, as int32."""
    result = Vector(types.int32, vector.lanes)

    def generate(context, builder, signature, args):
        return builder.fptosi(args[0], context.get_value_type(result))

    return result(vector), generate


@operation
def reinterpret(typing, vector, dtype):
    """The same bits, as lanes of another type of that width."""
    result = Vector(dtype.dtype, vector.lanes)

    def generate(context, builder, signature, args):
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(vector, dtype), generate


@operation
def swap_lanes(typing, vector, mask):
    """Lane i gets the value of lane `i ^ mask`, for a constant mask."""
    lanes = [lane ^ mask.literal_value for lane in range(vector.lanes)]

    def generate(context, builder, signature, args):
        return shuffle(builder, args[0], args[0], lanes)

    return vector(vector, mask), generate


@operation
def order_lanes(typing, vector, mask):
    """Put the floats in each pair of lanes i and `i ^ mask` in order, for a constant mask.
    None may be NaN."""
    partners = [lane ^ mask.literal_value for lane in range(vector.lanes)]
    chosen = [lane + vector.lanes * (lane > partner) for lane, partner in enumerate(partners)]

    def generate(context, builder, signature, args):
        pair = args[0], shuffle(builder, args[0], args[0], partners)
        # LLVM would merge two selects and the shuffle into one slow select.
        lows, highs = (
            call(builder, f"llvm.{name}.v{vector.lanes}f64", args[0].type, *pair)
            for name in ("minnum", "maxnum")
        )
        lows.fastmath.add("nnan")
        highs.fastmath.add("nnan")
        return shuffle(builder, lows, highs, chosen)

    return vector(vector, mask), generate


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


def _compare(builder: Any, vector: Vector, sign: str, left: Any, right: Any) -> Any:
    if isinstance(vector.dtype, types.Float):
        return builder.fcmp_ordered(sign, left, right)
    return builder.icmp_unsigned(sign, left, right)


@operation
def where_less(typing, left, right, chosen, otherwise):
    """For unsigned or float vectors: `chosen` in the lanes where `left < right`, and `otherwise`
    elsewhere."""

    def generate(context, builder, signature, args):
        return builder.select(_compare(builder, left, "<", *args[:2]), *args[2:])

    return left(left, left, left, left), generate


@operation
def where_set(typing, word, chosen, otherwise):
    """For vectors of up to 64 lanes: `chosen` where the word's bit is set, and `otherwise`
    elsewhere."""

    def generate(context, builder, signature, args):
        lanes = args[1].type.count
        bits = builder.trunc(args[0], ir.IntType(lanes))
        return builder.select(builder.bitcast(bits, ir.VectorType(ir.IntType(1), lanes)), *args[1:])

    return chosen(types.int64, chosen, chosen), generate


def _define_running_sum(first_step: int) -> Any:
    @operation
    def running(typing, vector):
        lanes = vector.lanes

        def generate(context, builder, signature, args):
            add = builder.fadd if isinstance(vector.dtype, types.Float) else builder.add
            total = args[0]
            step = first_step
            while step < lanes:
                moved = [lane - step if lane >= step else lanes for lane in range(lanes)]
                total = add(total, shuffle(builder, total, total.type(None), moved))
                step *= 2
            return total

        return vector(vector), generate

    return running


running_sum = _define_running_sum(1)  # each lane plus the lanes before it
running_pair_sum = _define_running_sum(2)  # the same for pairs of lanes


@operation
def first_lane(typing, vector):
    """As a number."""
    return vector.dtype(vector), lambda _, builder, __, args: builder.extract_element(
        args[0], INT32(0)
    )


@operation
def last_lane(typing, vector):
    """In every lane."""
    lanes = [vector.lanes - 1] * vector.lanes
    return vector(vector), lambda _, builder, __, args: shuffle(builder, args[0], args[0], lanes)


@operation
def last_pair(typing, vector):
    """The last two lanes, in every pair of lanes."""
    lanes = [vector.lanes - 2, vector.lanes - 1] * (vector.lanes // 2)
    return vector(vector), lambda _, builder, __, args: shuffle(builder, args[0], args[0], lanes)


def _define_comparison(sign: str) -> Any:
    @operation
    def compare(typing, left, right):
        def generate(context, builder, signature, args):
            bits = builder.bitcast(_compare(builder, left, sign, *args), ir.IntType(left.lanes))
            return builder.zext(bits, INT64)

        return types.int64(left, left), generate

    return compare


# For up to 64 unsigned or float lanes: a word whose bit i compares `left[i]` with `right[i]`.
less = _define_comparison("<")
at_most = _define_comparison("<=")
equal = _define_comparison("==")


@operation
def count_ones(typing, word):
    """The number of set bits in an int64, or in each lane of a vector of them."""
    if isinstance(word, Vector):
        name = f"llvm.ctpop.v{word.lanes}i64"
        return word(word), lambda _, builder, __, args: call(builder, name, args[0].type, args[0])
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])
