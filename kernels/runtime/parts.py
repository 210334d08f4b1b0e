# mypy: disable-error-code="no-untyped-def"
"""Parts: functions that kernels call, but that are compiled apart and only once they are reached.

A call goes through a slot that starts out empty. The first call takes the GIL, asks `link` for the
part's address, and keeps it in the slot. So a fit compiles and loads only the code that it runs.
"""

from collections.abc import Mapping
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer, infer_global
from numba.extending import lower_builtin

from .signatures import result_of
from .units import Job, Unit

_ADDRESS = cgutils.voidptr_t
_addresses: dict[str, int] = {}


def link(name: str) -> int:
    """The address of a part's code. Compiled code calls this."""
    if name not in _addresses:
        job = Job.named(name)
        result = job.unit.ready(job.signature)
        _addresses[name] = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
    return _addresses[name]


def _linker(context: Any, module: Any) -> Any:
    """A function from a name to what `link` returns; or to null, with Python's error set."""
    function = cgutils.get_or_insert_function(
        module, ir.FunctionType(_ADDRESS, [_ADDRESS]), "fastml_link"
    )
    if not function.is_declaration:
        return function
    function.linkage = "linkonce_odr"
    function.attributes.add("noinline")
    function.attributes.add("cold")
    builder = ir.IRBuilder(function.append_basic_block())
    python = context.get_python_api(builder)
    address = cgutils.alloca_once_value(builder, _ADDRESS(None))
    gil = python.gil_ensure()
    here = python.import_module(context.insert_const_string(module, __name__))
    with builder.if_then(cgutils.is_not_null(builder, here)):
        name = python.string_from_string(function.args[0])
        found = python.call_method(here, "link", [name])
        with builder.if_then(cgutils.is_not_null(builder, found)):
            builder.store(python.long_as_voidptr(found), address)
        for reference in found, name, here:
            python.decref(reference)
    python.gil_release(gil)
    builder.ret(builder.load(address))
    return function


def _call(context: Any, builder: Any, part: "Part", given: Any, arguments: Any) -> Any:
    job = part.job_for(given)
    assert job is not None  # or the call would not have been typed
    slot = cgutils.add_global_variable(builder.module, _ADDRESS, builder.module.get_unique_name())
    slot.linkage = "internal"
    slot.initializer = _ADDRESS(None)
    address = cgutils.alloca_once_value(builder, builder.load_atomic(slot, "acquire", 8))
    with builder.if_then(cgutils.is_null(builder, builder.load(address)), likely=False):
        name = context.insert_const_string(builder.module, str(job))
        found = builder.call(_linker(context, builder.module), [name])
        with builder.if_then(cgutils.is_null(builder, found)):
            context.call_conv.return_exc(builder)
        builder.store_atomic(found, slot, "release", 8)
        builder.store(found, address)
    result = result_of(job.unit.function)
    kind = context.call_conv.get_function_type(result, job.signature)
    code = builder.bitcast(builder.load(address), kind.as_pointer())
    status, value = context.call_conv.call_function(builder, code, result, job.signature, arguments)
    with builder.if_then(status.is_error, likely=False):
        context.call_conv.return_status_propagate(builder, status)
    return value


def _declare(callee: Any, typing: Any, lowering: Any) -> None:
    @infer
    class _Typing(AbstractTemplate):
        key = callee

        def generic(self, arguments, keywords):
            return typing(arguments)

    infer_global(callee, types.Function(_Typing))
    lower_builtin(callee, types.VarArg(types.Any))(lowering)


class Part(Unit):
    """A unit that only kernels and other parts can call, with the types that it declares."""

    is_part = True

    def signature_for(self, given: Any) -> Any:
        """That of a call, or None if it takes no such arguments."""
        job = self.job_for(given)
        return job and result_of(self.function)(*job.signature)

    def register(self) -> None:
        """Let compiled code call it."""

        def lower(context, builder, signature, arguments):
            return _call(context, builder, self, signature.args, arguments)

        _declare(self, self.signature_for, lower)


class Switch:
    """Some parts that return nothing. A call names one by its code, before its arguments."""

    def __init__(self, parts: Mapping[int, Part]) -> None:
        self._parts = parts

    def _signature_for(self, given: Any) -> Any:
        signature = next(iter(self._parts.values())).signature_for(given[1:])
        return signature and types.none(types.int64, *signature.args)

    def _lower(self, context, builder, signature, arguments):
        code, *others = arguments
        for number, part in self._parts.items():
            with builder.if_then(builder.icmp_signed("==", code, code.type(number))):
                _call(context, builder, part, signature.args[1:], others)
        return context.get_dummy_value()

    def register(self) -> None:
        """Let compiled code call it."""
        _declare(self, self._signature_for, lambda *arguments: self._lower(*arguments))
