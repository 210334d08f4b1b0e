"""How messages name an argument and a row: for Python by default, or for the command line."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_flags: ContextVar[dict[str, str] | None] = ContextVar("flags", default=None)
_row_in_file: ContextVar[Callable[[int], int]] = ContextVar("row_in_file", default=int)


class _Arguments:
    """`ARGUMENT.skip_rows` is "skip_rows" in Python, and "--skip-rows" on the command line."""

    def __getattr__(self, name: str) -> str:
        return (_flags.get() or {}).get(name, name)


ARGUMENT = _Arguments()


def at_row(index: Any) -> str:
    """Where a row is: "at index 0" in Python, and "in data row 1" on the command line."""
    if _flags.get() is None:
        return f"at index {index}"
    return f"in data row {_row_in_file.get()(index) + 1}"


@contextmanager
def _setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def for_command_line(flags: dict[str, str]) -> Any:
    """A block in which messages name these flags, by their arguments, and count rows from 1."""
    return _setting(_flags, flags)


def counting_rows(row_in_file: Callable[[int], int]) -> Any:
    """A block that works on some of a file's rows, whose messages name the file's own."""
    return _setting(_row_in_file, row_in_file)
