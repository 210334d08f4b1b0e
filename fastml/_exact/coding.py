"""Codes as bytes the columns that have few values, whatever their scale or type."""

from dataclasses import dataclass

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml.kernels.exact.bytes.coding import SLOTS, TOO_MANY, find_levels, renumber, to_bytes
from fastml.kernels.exact.records import STRIP, TOP
from fastml.kernels.runtime.bundle import aligned

WHOLE_BYTES = np.arange(TOP + 1.0)  # the levels of bytes that are their own values

_SAMPLE = 1024  # rows that show which columns are worth a full pass; smaller tables are not ranked
_FEWEST_COLUMNS = 16  # beside floats, fewer bytes do not repay transposing their strip


@dataclass(frozen=True)
class Coded:
    """Bytes whose rows each start a cache line and fill whole strips. See the kernels' `Table`."""

    bytes: Array
    is_coded: Array  # for each column
    levels: Array
    levels_of: Array
    missing: Array

    @classmethod
    def nothing(cls, n_columns: int) -> "Coded":
        """No column is coded."""
        return cls._of_whole_bytes(np.empty((0, 0), np.uint8), np.zeros(n_columns, np.bool_))

    @classmethod
    def _of_whole_bytes(cls, cells: Array, is_coded: Array) -> "Coded":
        levels_of = np.zeros(len(is_coded), np.int64)
        return cls(cells, is_coded, WHOLE_BYTES[None], levels_of, np.empty((0, 0), np.int64))

    def has_at_most(self, count: int, columns: Array) -> bool:
        """Whether the columns of a mask are all coded, with no byte of `count` or more."""
        return bool(self.is_coded[columns].all() and self.bytes.max() < count)

    def shared_levels(self, columns: Array) -> Array | None:
        """The levels, if those columns all have the same ones, and no missing values."""
        if not self.is_coded[columns].all() or np.ptp(self.levels_of[columns]):
            return None
        if len(self.missing) and _unpack(np.bitwise_or.reduce(self.missing))[columns].any():
            return None
        return self.levels[self.levels_of[columns[0]]]


def _pack(flags: Array) -> Array:
    """A word for each strip."""
    padded = np.zeros(-(-len(flags) // STRIP) * STRIP, np.bool_)
    padded[: len(flags)] = flags
    return np.packbits(padded, bitorder="little").view("<i8")


def _unpack(words: Array) -> Array:
    return np.unpackbits(words.astype("<i8").view(np.uint8), bitorder="little")


def blank_bytes(n_rows: int, n_columns: int) -> Array:
    """Zeros, laid out as `Coded.bytes`."""
    width = -(-n_columns // STRIP) * STRIP
    return aligned(n_rows * width, np.uint8).reshape(n_rows, width)


def _number(values: Array, commons: Array, wanted: Array, n_threads: int) -> Coded:
    """Number the wanted columns' values as they come. Unused levels are NaN."""
    cells = blank_bytes(*values.shape)
    missing = np.zeros((len(values), cells.shape[1] // STRIP), np.int64)
    levels = np.full((values.shape[1], TOP + 1), np.nan)
    levels[:, 0] = commons
    counts = np.where(wanted, 1, TOO_MANY)
    padded = np.append(commons, np.zeros(STRIP, values.dtype))

    def job(counter: Array, _: int) -> None:
        slots = np.empty((STRIP, SLOTS), np.uint8)
        find_levels(counter, slots, values, padded, levels, counts, cells, missing)

    threads.share(job, n_threads, values.size)
    return Coded(cells, counts != TOO_MANY, levels, np.arange(len(levels)), missing)


def _union(levels: Array) -> Array | None:
    """Levels that some columns can share, if they are few enough: whole bytes, if they can be."""
    distinct = np.unique(levels[~np.isnan(levels)])
    if len(distinct) > TOP + 1:
        return None
    if np.isin(distinct, WHOLE_BYTES).all():
        return WHOLE_BYTES
    return np.pad(distinct, (0, TOP + 1 - len(distinct)), constant_values=np.inf)


def _rank(found: Coded, related: Array, n_threads: int) -> Coded:
    """Turn the numbers into ranks, in place. Related columns get the same levels if they can."""
    order = np.argsort(found.levels, axis=1)
    levels = np.take_along_axis(found.levels, order, 1)
    levels[np.isnan(levels)] = np.inf
    ranks = np.zeros(order.shape, np.uint8)
    np.put_along_axis(ranks, order, np.arange(TOP + 1, dtype=np.uint8), axis=1)
    related = related[found.is_coded[related]]
    if len(related) and (shared := _union(found.levels[related])) is not None:
        ranks[related] = np.searchsorted(shared, found.levels[related]).clip(max=TOP)
        levels[related[0]] = shared
        found.levels_of[related] = related[0]
    ranks[~found.is_coded] = 0
    missing = found.missing & _pack(found.is_coded)
    moved = _pack(ranks[:, 0] > 0)
    threads.run(renumber, n_threads, found.bytes.size, found.bytes, ranks, moved, missing)
    if not missing.any():
        missing = missing[:0]
    return Coded(found.bytes, found.is_coded, levels, found.levels_of, missing)


def _repays(is_coded: Array) -> bool:
    count = np.count_nonzero(is_coded)
    return bool(count == len(is_coded) or count >= max(_FEWEST_COLUMNS, len(is_coded) / 2))


def code_bytes(values: Array, is_number: Array, related: Array, n_threads: int) -> Coded:
    """Code the columns of numbers that can be, if enough can. Pairs or sums read the `related`."""
    if not _repays(is_number):
        return Coded.nothing(len(is_number))
    cells = blank_bytes(*values.shape)
    fits = np.ones(1, np.bool_)
    threads.run(to_bytes, n_threads, values.size / 8, values, cells, fits)
    if fits[0]:
        cells[:, np.flatnonzero(~is_number)] = 0
        return Coded._of_whole_bytes(cells, is_number)
    if len(values) < _SAMPLE:
        return Coded.nothing(len(is_number))
    sample = np.ascontiguousarray(values[:: len(values) // _SAMPLE])
    commons = np.nan_to_num(np.fmin.reduce(sample), posinf=np.inf, neginf=-np.inf)
    found = _number(sample, commons, is_number, n_threads)
    if _repays(found.is_coded):
        found = _number(values, commons, found.is_coded, n_threads)
    if not _repays(found.is_coded):
        return Coded.nothing(len(is_number))
    return _rank(found, related, n_threads)


def has_few_values(values: Array, is_number: Array) -> bool:
    """Whether a sample of the rows suggests that `code_bytes` will code some columns."""
    sample = np.ascontiguousarray(values[:: max(len(values) // _SAMPLE, 1)])
    return bool(code_bytes(sample, is_number, np.empty(0, np.int64), 0).is_coded.any())
