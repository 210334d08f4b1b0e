"""Gives warnings that point at the user's own line."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType

_WRAPPERS = ("fastml", "contextlib", "functools")  # packages whose lines are not the caller's
_is_quiet = ContextVar("is_quiet", default=False)


def _is_inside(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] in _WRAPPERS


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the nearest line outside fastml, however deep the call is."""
    if _is_quiet.get():
        return
    frame = sys._getframe()
    level = 1
    while frame.f_back is not None and _is_inside(frame):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)  # noqa: TID251


@contextmanager
def quietly() -> Iterator[None]:
    """Give no warning on this thread. `warnings.catch_warnings` would silence the others too."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)
