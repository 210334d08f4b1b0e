# mypy: disable-error-code="no-untyped-def"
"""Turns 32 rows of bytes into columns, with the shuffles that stay within 16-byte lanes."""

from typing import Any

from llvmlite import ir
from numba import types

from .intrinsics import INT64, address_of, operation
from .simd import shuffle


def _interleave(width: int, half: int) -> list[int]:
    """Alternate runs of `width` bytes from one half of each 16-byte lane of two 32-byte vectors."""
    return [
        32 * source + lane + 8 * half + run + byte
        for lane in (0, 16)
        for run in range(0, 8, width)
        for source in (0, 1)
        for byte in range(width)
    ]


def _read_lanes(builder: Any, origin: Any, offsets: list[Any]) -> Any:
    """One vector of the 16 bytes at each of two offsets."""
    pointer = ir.VectorType(ir.IntType(8), 16).as_pointer()
    addresses = [builder.bitcast(builder.gep(origin, [offset]), pointer) for offset in offsets]
    low, high = (builder.load(address, align=1) for address in addresses)
    return shuffle(builder, low, high, list(range(32)))


def _write_columns(builder: Any, vectors: list[Any], width: int, origin: Any, stride: Any) -> None:
    """The vectors hold runs of `width` bytes from one column. Each round merges neighbouring
    vectors, and doubles the runs."""
    parts = [vectors]
    while width < 16:
        parts = [
            [
                shuffle(builder, one, other, _interleave(width, half))
                for one, other in zip(part[::2], part[1::2], strict=True)
            ]
            for part in parts
            for half in (0, 1)
        ]
        width *= 2
    for column, (vector,) in enumerate(parts):
        pointer = builder.gep(origin, [builder.mul(stride, INT64(column))])
        builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), align=1)


@operation
def transpose_bytes(typing, source, offset, starts, target, index, stride):
    """Turn a block of 32 rows of 16 bytes: row r, at `source[offset + starts[r]]`, becomes column r
    of the block whose rows lie at `target[index + stride * c]`."""

    def generate(context, builder, signature, args):
        origin = address_of(context, builder, signature, args)
        row_starts = context.make_array(starts)(context, builder, args[2]).data
        output = context.make_array(target)(context, builder, args[3]).data
        offsets = [builder.load(builder.gep(row_starts, [INT64(row)])) for row in range(32)]
        vectors = [_read_lanes(builder, origin, offsets[row::16]) for row in range(16)]
        _write_columns(builder, vectors, 1, builder.gep(output, [args[4]]), args[5])

    return types.void(source, types.intp, starts, target, types.intp, types.intp), generate


@operation
def transpose_words(typing, source, offset, target, index, stride):
    """Likewise for 32 rows of 8 bytes, which follow each other from `source[offset]`."""
    paired = [lane + byte + row for lane in (0, 16) for byte in range(8) for row in (0, 8)]

    def generate(context, builder, signature, args):
        origin = address_of(context, builder, signature, args)
        output = context.make_array(target)(context, builder, args[2]).data
        vectors = []
        for first in range(0, 128, 16):
            two_rows = _read_lanes(builder, origin, [INT64(first), INT64(first + 128)])
            vectors.append(shuffle(builder, two_rows, two_rows, paired))
        _write_columns(builder, vectors, 2, builder.gep(output, [args[3]]), args[4])

    return types.void(source, types.intp, target, types.intp, types.intp), generate
