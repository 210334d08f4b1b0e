# mypy: disable-error-code="no-untyped-def"
"""Named arrays and numbers that a kernel receives as one pointer.

Numba passes a NamedTuple of arrays word by word, seven words to an array, at every call. For the
tree's forty arrays that doubles the time to compile, and shows in the time to run.
"""

import dataclasses
from typing import Annotated, Any, ClassVar, Self, dataclass_transform, get_args

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)
from numba.np.arrayobj import populate_array
from numba.np.numpy_support import as_dtype

Array = np.ndarray[Any, np.dtype[Any]]

Floats = Annotated[Array, types.float64[::1]]
Floats2D = Annotated[Array, types.float64[:, ::1]]
Int64s = Annotated[Array, types.int64[::1]]
Int64s2D = Annotated[Array, types.int64[:, ::1]]
Int32s = Annotated[Array, types.int32[::1]]
UInt32s = Annotated[Array, types.uint32[::1]]
UInt16s = Annotated[Array, types.uint16[::1]]
Bytes = Annotated[Array, types.uint8[::1]]
Bytes2D = Annotated[Array, types.uint8[:, ::1]]

_SCALARS: dict[Any, Any] = {int: types.int64, float: types.float64, bool: types.boolean}
_WORDS = 3  # to a field: an address and up to two lengths, or a number


def aligned(length: int, dtype: Any) -> Array:
    """Zeros that start on a cache line."""
    size = length * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype)


class BundleType(types.Type):
    """The Numba type of one subclass of `Bundle`."""

    def __init__(self, name: str, fields: dict[str, types.Type]) -> None:
        self.fields = fields
        super().__init__(name)


def _describe(cls: Any) -> BundleType:
    declared = {field.name: field.type for field in dataclasses.fields(cls)}
    fields = {name: _SCALARS.get(kind) or get_args(kind)[1] for name, kind in declared.items()}
    return BundleType(cls.__name__, fields)


@dataclass_transform(frozen_default=True)
class Bundle:
    """A frozen dataclass whose fields are int, float, bool, or one of the array types above."""

    _numba_type_: ClassVar[BundleType]
    _layout: ClassVar[
        list[tuple[str, np.dtype[Any], int]]
    ]  # each field's name, type and dimensions

    def __init_subclass__(cls) -> None:
        cls._numba_type_ = _describe(dataclasses.dataclass(frozen=True, eq=False)(cls))
        cls._layout = [
            (name, as_dtype(getattr(kind, "dtype", kind)), getattr(kind, "ndim", 0))
            for name, kind in cls._numba_type_.fields.items()
        ]

    def __post_init__(self) -> None:
        words: list[Any] = []
        for name, dtype, ndim in self._layout:
            value = getattr(self, name)
            if not ndim:
                words += np.float64(value).view(np.int64) if dtype == np.float64 else value, 0, 0
            elif value.dtype != dtype or value.ndim != ndim or not value.flags.c_contiguous:
                raise TypeError(f"{name} must be a contiguous {ndim}-dimensional array of {dtype}")
            else:
                words += value.ctypes.data, value.shape[0], value.shape[-1]
        block = np.array(words, np.int64)
        vars(self).update(_block=block, _address=block.ctypes.data)

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        """A copy has its arrays at other addresses, so it is built anew."""
        return type(self), tuple(getattr(self, name) for name in self._numba_type_.fields)


@register_model(BundleType)
class _BundleModel(models.PrimitiveModel):
    def __init__(self, manager: Any, bundle: BundleType) -> None:
        super().__init__(manager, bundle, ir.IntType(64).as_pointer())


@unbox(BundleType)
def _unbox(bundle, instance, c):
    address = c.pyapi.object_getattr_string(instance, "_address")
    pointer = c.builder.bitcast(c.pyapi.long_as_voidptr(address), ir.IntType(64).as_pointer())
    c.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _BundleFields(AttributeTemplate):
    key = BundleType

    def generic_resolve(self, bundle, name):
        return bundle.fields.get(name)


@lower_getattr_generic(BundleType)
def _read_field(context, builder, bundle, block, name):
    kind, first = bundle.fields[name], _WORDS * list(bundle.fields).index(name)

    def word(offset):
        value = builder.load(builder.gep(block, [ir.IntType(64)(first + offset)]))
        # No store can change it, which lets LLVM move the load out of loops.
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if kind == types.float64:
        return builder.bitcast(word(0), ir.DoubleType())
    if not isinstance(kind, types.Array):
        return context.cast(builder, word(0), types.int64, kind)
    array = context.make_array(kind)(context, builder)
    item = ir.IntType(64)(as_dtype(kind.dtype).itemsize)
    shape = [word(1), word(2)][: kind.ndim]
    strides = [builder.mul(shape[-1], item), item][-kind.ndim :]
    populate_array(array, builder.inttoptr(word(0), array.data.type), shape, strides, item, None)
    return array._getvalue()
