# mypy: disable-error-code="no-untyped-def"
"""Named arrays and numbers that a kernel receives as one pointer.

Numba passes a NamedTuple of arrays word by word, seven words to an array, at every call. For the
tree's forty arrays that doubles the time to compile, and shows in the time to run.
"""

import dataclasses
from collections.abc import Callable
from functools import cache, cached_property
from typing import Annotated, Any, ClassVar, Self, cast, dataclass_transform, get_args, get_origin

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
from numba.np.numpy_support import as_dtype

Array = np.ndarray[Any, np.dtype[Any]]

EPSILON = float(np.finfo(np.float64).eps)

# An annotation lists the types that a kernel is compiled for. A bundle's field has only one.
Floats = Annotated[Array, types.float64[::1]]
Floats2D = Annotated[Array, types.float64[:, ::1]]
Floats3D = Annotated[Array, types.float64[:, :, ::1]]
Float32s = Annotated[Array, types.float32[::1]]
Float32s2D = Annotated[Array, types.float32[:, ::1]]
Int16s2D = Annotated[Array, types.int16[:, ::1]]
Int64s = Annotated[Array, types.int64[::1]]
Int64s2D = Annotated[Array, types.int64[:, ::1]]
Int32s = Annotated[Array, types.int32[::1]]
Int32s2D = Annotated[Array, types.int32[:, ::1]]
UInt32s = Annotated[Array, types.uint32[::1]]
UInt32s2D = Annotated[Array, types.uint32[:, ::1]]
UInt16s = Annotated[Array, types.uint16[::1]]
Bytes = Annotated[Array, types.uint8[::1]]
Bytes2D = Annotated[Array, types.uint8[:, ::1]]
Flags = Annotated[Array, types.boolean[::1]]
Cells = Annotated[Array, types.float64[:, ::1], types.float32[:, ::1], types.uint8[:, ::1]]
FloatCells = Annotated[Array, types.float64[:, ::1], types.float32[:, ::1]]
Counter = Int64s  # one: the number of the next task, which threads claim

# A field that holds a class, whose constants and functions kernels may use. Whatever takes the
# bundle is compiled for each such class apart.
Variant = Annotated[Any, types.Module]

_SCALARS: dict[Any, Any] = {int: types.int64, float: types.float64, bool: types.boolean}
_WORDS = 3  # to a field: an address and up to two lengths, or a number


def aligned(length: int, dtype: Any) -> Array:
    """Zeros that start on a cache line."""
    size = length * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype)


class BundleType(types.Type):
    """The Numba type of one subclass of `Bundle`, for one variant if it has any."""

    def __init__(self, bundle: Any, variant: Any) -> None:
        self.bundle = bundle
        self.variant = variant
        name = f"{bundle.__module__}.{bundle.__name__}"
        super().__init__(f"{name}[{variant.__module__}.{variant.__name__}]" if variant else name)

    def __reduce__(self) -> tuple[Any, ...]:
        return BundleType, (self.bundle, self.variant)

    @cached_property
    def fields(self) -> dict[str, types.Type]:
        """The type of each."""
        declared: Any = dataclasses.fields(self.bundle)
        return {field.name: types_of(field.type, self.variant)[0] for field in declared}


def _is_bundle(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Bundle)


def _varies(annotation: Any) -> bool:
    return annotation == Variant or (_is_bundle(annotation) and annotation._varying is not None)


@cache
def types_of(annotation: Any, variant: Any = None) -> tuple[types.Type, ...]:
    """The Numba types that an annotation lists."""
    if annotation in _SCALARS:
        return (_SCALARS[annotation],)
    if annotation == Variant:
        return (types.Module(variant),)
    if _is_bundle(annotation):
        return (BundleType(annotation, variant if _varies(annotation) else None),)
    if get_origin(annotation) is tuple:
        return (types.BaseTuple.from_types([types_of(item)[0] for item in get_args(annotation)]),)
    if get_origin(annotation) is not Annotated:
        raise TypeError(f"{annotation} does not say which types to compile for.")
    return get_args(annotation)[1:]


def _packer(name: str, kind: types.Type) -> Callable[[Any], tuple[int, int, int]]:
    """The function that turns a field's value into its words."""
    if isinstance(kind, BundleType):
        return lambda bundle: (bundle._address, 0, 0)
    if isinstance(kind, types.Module):
        return lambda variant: (0, 0, 0)
    if kind == types.float64:
        return lambda value: (int(np.float64(value).view(np.int64)), 0, 0)
    if not isinstance(kind, types.Array):
        return lambda value: (value, 0, 0)
    dtype = as_dtype(kind.dtype)
    ndim = kind.ndim

    def pack(array: Array) -> tuple[int, int, int]:
        if array.dtype != dtype or array.ndim != ndim or not array.flags.c_contiguous:
            raise TypeError(f"{name} must be a contiguous {ndim}-dimensional array of {dtype}")
        shape = array.shape
        return array.ctypes.data if array.size else 0, shape[0], shape[-1]

    return pack


@dataclass_transform(frozen_default=True)
class Bundle:
    """A frozen dataclass whose fields are int, float, bool, the types above, or bundles."""

    _numba_type_: ClassVar[BundleType]
    _varying: ClassVar[str | None]  # the field that holds its variant, or a bundle that does
    _packers: ClassVar[dict[str, Callable[[Any], tuple[int, int, int]]]]

    def __init_subclass__(cls) -> None:
        declared = dataclasses.fields(cast(Any, dataclasses.dataclass(frozen=True, eq=False)(cls)))
        cls._varying = next((field.name for field in declared if _varies(field.type)), None)
        cls._numba_type_ = BundleType(cls, None)
        cls._packers = {name: _packer(name, kind) for name, kind in cls._numba_type_.fields.items()}

    def __post_init__(self) -> None:
        words: list[int] = []
        for name, pack in self._packers.items():
            words += pack(getattr(self, name))
        block = np.array(words, np.int64)
        vars(self).update(_block=block, _address=block.ctypes.data)
        if self._varying:
            held = getattr(self, self._varying)
            variant = held._numba_type_.variant if isinstance(held, Bundle) else held
            vars(self).update(_numba_type_=types_of(cast(Any, type(self)), variant)[0])

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        """A copy has its arrays at other addresses, so it is built anew."""
        return type(self), tuple(getattr(self, name) for name in self._packers)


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
    kind = bundle.fields[name]
    first = _WORDS * list(bundle.fields).index(name)

    def word(offset):
        value = builder.load(builder.gep(block, [ir.IntType(64)(first + offset)]))
        # No store can change it, which lets LLVM move the load out of loops.
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    if isinstance(kind, types.Module):
        return context.get_dummy_value()
    if isinstance(kind, BundleType):
        return builder.inttoptr(word(0), block.type)
    if kind == types.float64:
        return builder.bitcast(word(0), ir.DoubleType())
    if not isinstance(kind, types.Array):
        return context.cast(builder, word(0), types.int64, kind)
    item = ir.IntType(64)(as_dtype(kind.dtype).itemsize)
    shape = [word(1 + axis) for axis in range(kind.ndim)]
    strides = [item] if kind.ndim == 1 else [builder.mul(shape[1], item), item]
    size = shape[0] if kind.ndim == 1 else builder.mul(*shape)
    model = context.data_model_manager[kind]
    array = model.get_value_type()(None)
    data = builder.inttoptr(word(0), context.get_data_type(kind.dtype).as_pointer())
    for member, value in ("data", data), ("nitems", size), ("itemsize", item):
        array = builder.insert_value(array, value, model.get_field_position(member))
    for member, values in ("shape", shape), ("strides", strides):
        for axis, value in enumerate(values):
            array = builder.insert_value(array, value, [model.get_field_position(member), axis])
    return array
