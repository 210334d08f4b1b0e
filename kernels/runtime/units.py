"""Units of compilation. Each is loaded from the cache, or else compiled, when it is first run."""

import os
import pickle
import pkgutil
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache as memoised
from typing import Any, NamedTuple, Self

from llvmlite import binding
from numba.core import serialize
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from . import cache, compiler
from .levels import LEVEL, host_features
from .signatures import Signature, accepts, declared_by, variant_in

ALL: list["Unit"] = []  # of the modules that have been imported
undeclared: list[str] = []  # signatures that had to be compiled although no annotation lists them

if hasattr(os, "register_at_fork"):  # or a child would wait forever for another thread's compiling
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


@memoised
def _check_processor() -> None:
    if not LEVEL.runs_on(host_features()):
        raise RuntimeError(f"This processor cannot run FASTML_LEVEL={LEVEL.name}. Unset it.")


@memoised
def say_compiling() -> None:
    """Once, and only on a terminal."""
    message = "compiling kernels, which takes some seconds. `fastml compile` does it ahead of time."
    if sys.stderr and sys.stderr.isatty():
        print(f"fastml: {message}", file=sys.stderr, flush=True)


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """LLVM calls back into Python, where an interrupt would be lost and leave the code unmade."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    held = []
    signal.signal(signal.SIGINT, lambda *arguments: held.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(*held[0])


def _path_of(thing: Any) -> str:
    return f"{thing.__module__}:{thing.__qualname__}"


def _packed(result: CompileResult) -> bytes:
    """Numba would add the LLVM code, to merge into callers. Loading reads only its symbols."""
    (name, kind, (code, bitcode)), *rest = result._replace(type_annotation="")._reduce()
    module = binding.parse_bitcode(bitcode)
    members = *module.functions, *module.global_variables
    defined = [each.name for each in members if each.name and not each.is_declaration]
    symbols = binding.parse_assembly("".join(f'@"{each}" = global i8 0\n' for each in defined))
    return serialize.dumps(((name, kind, (code, symbols.as_bitcode())), *rest))


class Unit:
    """A kernel or a part. With an `option`, it serves only the variants that declare that."""

    is_part = False
    option: str | None = None

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._ready: dict[Signature, CompileResult] = {}
        ALL.append(self)

    def jobs(self, variant: Any = None) -> list["Job"]:
        """One for each signature that it declares."""
        if self.option and not getattr(variant, self.option):
            return []
        declared = declared_by(self.function, variant)
        return [Job(self, variant_in(each), number) for number, each in enumerate(declared)]

    def job_for(self, given: Sequence[Any]) -> "Job | None":
        """That whose signature takes arguments of these types."""
        variant = variant_in(given)
        for number, declared in enumerate(declared_by(self.function, variant)):
            if accepts(declared, given):
                return Job(self, variant, number)
        return None

    def file_name(self, signature: Signature) -> str:
        """In the cache."""
        name = f"{self.function.__module__}.{self.function.__qualname__}"
        return cache.file_name(name.removeprefix("fastml.kernels."), str(signature))

    def build(self, signature: Signature) -> CompileResult:
        """Compile it and save it, even for a level that this processor cannot run."""
        with _ctrl_c_held_back():
            result = compiler.compile_function(self.function, signature, self.is_part)
            if not result.library.has_dynamic_globals:
                cache.write(self.file_name(signature), _packed(result))
            self._ready[signature] = result
        return result

    @global_compiler_lock
    def ready(self, signature: Signature) -> CompileResult:
        """Its code, to run."""
        _check_processor()
        if signature in self._ready:
            return self._ready[signature]
        if data := cache.read(self.file_name(signature)):
            context = compiler.target_context()
            with _ctrl_c_held_back():
                self._ready[signature] = CompileResult._rebuild(context, *pickle.loads(data))
            return self._ready[signature]
        say_compiling()
        return self.build(signature)


class Job(NamedTuple):
    """One of a unit's declared signatures. Its text names it to another process, or in code."""

    unit: Unit
    variant: Any
    number: int

    def __str__(self) -> str:
        variant = _path_of(self.variant) if self.variant else ""
        return f"{_path_of(self.unit.function)}/{variant}/{self.number}"

    @classmethod
    def named(cls, text: str) -> Self:
        """The inverse of `str`."""
        function, variant, number = text.split("/")
        found = pkgutil.resolve_name(function)
        unit = found.unit if isinstance(found, Kernel) else found
        return cls(unit, pkgutil.resolve_name(variant) if variant else None, int(number))

    @property
    def signature(self) -> Signature:
        """The types of its arguments."""
        return declared_by(self.unit.function, self.variant)[self.number]

    @property
    def is_saved(self) -> bool:
        """Whether the cache holds its code."""
        return cache.read(self.unit.file_name(self.signature)) is not None


class Kernel(CPUDispatcher):
    """What Python calls. Numba's dispatcher picks the code by the types of the arguments."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, targetoptions={"nopython": True})
        self.unit = Unit(function)

    @global_compiler_lock
    def compile(self, given: Signature) -> Any:
        if given not in self.overloads:
            job = self.unit.job_for(given)
            if job is None:
                undeclared.append(f"{self.py_func.__name__}{given}")
            result = self.unit.ready(job.signature if job else given)
            self.add_overload(result._replace(signature=result.signature.replace(args=given)))
        return self.overloads[given].entry_point
