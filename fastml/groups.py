"""Builders for the `groups` and `windows` arguments of the tree models."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import islice
from numbers import Integral
from typing import TypeVar

import numpy as np

from fastml._core.docstrings import documented

__all__ = ["boxes", "grid", "matching", "neighbours", "runs"]

_Column = TypeVar("_Column", int, str)

_MAX_PAIRS = 1_000_000
_MAX_MEMBERS = 10_000_000  # of all the groups, or of all the windows


def _positive(name: str, value: int) -> int:
    if not isinstance(value, Integral) or value < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")
    return int(value)


def _refuse_past(limit: int, count: int, what: str, advice: str) -> None:
    if count > limit:
        raise ValueError(f"That makes {count:,} {what}, and the limit is {limit:,}. {advice}")


def _listed(columns: Iterable[_Column]) -> list[_Column]:
    listed = list(islice(columns, _MAX_MEMBERS + 1))
    if len(listed) > _MAX_MEMBERS:
        raise ValueError(f"columns holds more than the limit of {_MAX_MEMBERS:,}.")
    return listed


def _image(shape: Sequence[int]) -> np.ndarray:
    if len(shape) != 2:
        raise ValueError(f"shape must be (height, width), not {shape!r}.")
    height, width = (_positive("Each side in shape", side) for side in shape)
    _refuse_past(_MAX_MEMBERS, height * width, "pixels", "Shrink the images.")
    return np.arange(height * width).reshape(height, width)


def _lines(name: str, chosen: Iterable[int] | None, count: int) -> list[int]:
    lines = list(range(count) if chosen is None else chosen)
    for line in lines:
        if not isinstance(line, Integral) or not 0 <= line < count:
            raise ValueError(f"{name} holds {line!r}, but the image's {name} are 0 to {count - 1}.")
    return lines


@documented
def grid(
    shape: Sequence[int],
    rows: Iterable[int] | None = None,
    columns: Iterable[int] | None = None,
    along: str = "both",
) -> list[list[int]]:
    """Make a group of each row and each column of an image, or of a part of it.

    Parameters
    ----------
    shape : (int, int)
        The image's height and width. The table's columns are its pixels, row by row.
    rows : list of int
        The image's rows that the part covers. None means all.
    columns : list of int
        The image's columns that the part covers. None means all.
    along : {"both", "rows", "columns"}
        Which lines become groups. A line of one pixel makes none.

    Returns
    -------
    list of lists
        A value for `groups`.

    Examples
    --------
    >>> from fastml import groups
    >>> groups.grid((2, 3))
    [[0, 1, 2], [3, 4, 5], [0, 3], [1, 4], [2, 5]]
    """
    if along not in ("both", "rows", "columns"):
        raise ValueError(f'along must be "both", "rows" or "columns", not {along!r}.')
    image = _image(shape)
    part = image[_lines("rows", rows, shape[0])][:, _lines("columns", columns, shape[1])]
    lines = part.tolist() if along != "columns" else []
    lines += part.T.tolist() if along != "rows" else []
    return [line for line in lines if len(line) > 1]


@documented
def neighbours(columns: Iterable[_Column], reach: int = 1) -> list[list[_Column]]:
    """Make a pair of each two columns that stand close together.

    Parameters
    ----------
    columns : list of names or positions
        The columns, in order.
    reach : int
        How far apart the two may be.

    Returns
    -------
    list of lists
        A value for `groups`.

    Examples
    --------
    >>> from fastml import groups
    >>> groups.neighbours(["mon", "tue", "wed"])
    [['mon', 'tue'], ['tue', 'wed']]
    """
    listed = _listed(columns)
    reach = min(_positive("reach", reach), len(listed))
    count = reach * len(listed) - reach * (reach + 1) // 2
    _refuse_past(_MAX_PAIRS, count, "pairs", "Lower reach.")
    return [[one, other] for i, one in enumerate(listed) for other in listed[i + 1 : i + 1 + reach]]


@documented
def matching(names: Iterable[str], *patterns: str) -> list[list[str]]:
    """Make a group of the columns whose names fit each pattern.

    Parameters
    ----------
    names : list of str
        The names of all the columns.
    *patterns : str
        Patterns as in a shell, such as "temp_*".

    Returns
    -------
    list of lists
        A value for `groups` or `windows`.

    Examples
    --------
    >>> from fastml import groups
    >>> groups.matching(["temp_0", "wind", "temp_1"], "temp_*")
    [['temp_0', 'temp_1']]
    """
    listed = list(names)
    groups = [[name for name in listed if fnmatchcase(name, pattern)] for pattern in patterns]
    for pattern, group in zip(patterns, groups, strict=True):
        if not group:
            raise ValueError(f"The pattern {pattern!r} matches no column. They start {listed[:8]}.")
    return groups


@documented
def runs(
    columns: Iterable[_Column], lengths: int | Iterable[int], step: int = 1
) -> list[list[_Column]]:
    """Make windows of adjacent columns.

    Parameters
    ----------
    columns : list of names or positions
        The columns, in order.
    lengths : int or list of int
        The number of columns in a window.
    step : int
        How far apart two windows of one length start.

    Returns
    -------
    list of lists
        A value for `windows`.

    Examples
    --------
    >>> from fastml import groups
    >>> groups.runs(range(4), [2, 4], step=2)
    [[0, 1], [2, 3], [0, 1, 2, 3]]
    """
    listed = _listed(columns)
    step = _positive("step", step)
    windows = []
    n_members = 0
    if not isinstance(lengths, Iterable):
        lengths = [lengths]
    for length in lengths:
        if _positive("Each of lengths", length) > len(listed):
            raise ValueError(f"lengths holds {length}, but there are only {len(listed)} columns.")
        starts = range(0, len(listed) - length + 1, step)
        n_members += len(starts) * length
        _refuse_past(_MAX_MEMBERS, n_members, "members of windows", "Raise step.")
        windows += [listed[i : i + length] for i in starts]
    return windows


@documented
def boxes(shape: Sequence[int], sizes: Iterable[Sequence[int]], step: int = 1) -> list[list[int]]:
    """Make rectangular windows of an image.

    Parameters
    ----------
    shape : (int, int)
        The image's height and width. The table's columns are its pixels, row by row.
    sizes : list of (int, int)
        The height and the width of each kind of window.
    step : int
        How far apart two windows of one size start.

    Returns
    -------
    list of lists
        A value for `windows`.

    Examples
    --------
    >>> from fastml import groups
    >>> groups.boxes((2, 3), [(2, 2)])
    [[0, 1, 3, 4], [1, 2, 4, 5]]
    """
    image = _image(shape)
    step = _positive("step", step)
    windows = []
    n_members = 0
    for size in sizes:
        if np.shape(size) != (2,) or not all(0 < size[i] <= shape[i] for i in range(2)):
            raise ValueError(f"sizes holds {size!r}, which is no (height, width) within {shape}.")
        views = np.lib.stride_tricks.sliding_window_view(image, (size[0], size[1]))[::step, ::step]
        n_members += views.size
        _refuse_past(_MAX_MEMBERS, n_members, "members of windows", "Raise step.")
        windows += views.reshape(-1, size[0] * size[1]).tolist()
    return windows
