"""Explains a missing optional library."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Around the imports of the libraries in an extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(
            f'This needs {error.name}. In fastml\'s source folder, run: pip install ".[{name}]"'
        ) from error
