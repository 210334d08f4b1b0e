"""The table of the kinds of test. kernels/splits/kinds.py gives the number that each reads."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._model.symbols import Symbol
from fastml.kernels.exact.records import BYTE, BYTE_DIFFERENCE, BYTE_SUM, NO_KEYS
from fastml.kernels.splits import calendar
from fastml.kernels.splits import kinds as codes
from fastml.kernels.splits.records import SUBSET, THRESHOLD, TRUTH, Cycles, Sums


class Reads(Enum):
    """What a test's `first` and `second` stand for."""

    COLUMN = auto()  # `first` is a column
    PAIR = auto()  # both are
    SUM = auto()  # `first` is the number of a sum of columns


@dataclass(frozen=True)
class Kind:
    """All that the code outside the kernels needs to know of a kind of test."""

    code: int  # in nodes and model files
    reads: Reads
    wording: str  # of its number, given the names of what it reads
    export: Callable[..., str]  # its number in an ONNX graph, given the tensors of what it reads
    cut: int = THRESHOLD
    keys: int = NO_KEYS  # a short cut for the exact search of bytes, if there is one
    pair_split: str | None = None  # the setting that asks for it
    period: float = 0  # of a part of a date: its cycle, in days
    labels: tuple[str, ...] = ()  # of its codes, if it has its own
    slopes: tuple[int, int] = (
        0,
        0,
    )  # 1 if its number always rises with that column, -1 if it falls


def _unchanged(graph: Any, value: str) -> str:
    return value


def _operator(name: str) -> Callable[..., str]:
    return lambda graph, one, other: graph(name, one, other)


def _compare(graph: Any, one: str, other: str) -> str:
    """Not by subtracting, which fails on two equal infinities."""
    is_missing = graph("Or", graph("IsNaN", one), graph("IsNaN", other))
    return graph("Where", is_missing, np.nan, graph.as_floats(graph("Greater", one, other)))


def _divide(graph: Any, one: str, other: str) -> str:
    """Abs makes a divisor of -0.0 a plain zero."""
    return graph("Div", one, graph("Where", graph("Less", other, 0.0), other, graph("Abs", other)))


def _of_days(part: Callable[[Any], Any]) -> Callable[..., str]:
    return lambda graph, seconds: part(Symbol(graph, graph("Floor", seconds)) // 86_400).name


def _hour(graph: Any, seconds: str) -> str:
    return calendar.remainder(Symbol(graph, graph("Floor", seconds)) // 3600, 24).name


_WEEKDAYS = "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"
_MONTHS = "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"

# In the order that breaks ties.
KINDS = (
    Kind(codes.COLUMN, Reads.COLUMN, "{}", _unchanged, keys=BYTE, slopes=(1, 0)),
    Kind(
        codes.COMPARISON,
        Reads.PAIR,
        "{} <= {}",
        _compare,
        TRUTH,
        BYTE_DIFFERENCE,
        "compare",
        slopes=(1, -1),
    ),
    Kind(
        codes.DIFFERENCE,
        Reads.PAIR,
        "{} - {}",
        _operator("Sub"),
        THRESHOLD,
        BYTE_DIFFERENCE,
        "difference",
        slopes=(1, -1),
    ),
    Kind(codes.RATIO, Reads.PAIR, "{} / {}", _divide, pair_split="ratio"),
    Kind(codes.PRODUCT, Reads.PAIR, "{} * {}", _operator("Mul"), pair_split="product"),
    Kind(codes.SUM, Reads.SUM, "{}", _unchanged, keys=BYTE_SUM),
    Kind(codes.CATEGORY, Reads.COLUMN, "{}", _unchanged, SUBSET),
    Kind(codes.HOUR, Reads.COLUMN, "hour({})", _hour, period=1),
    Kind(
        codes.WEEKDAY,
        Reads.COLUMN,
        "weekday({})",
        _of_days(calendar.weekday),
        SUBSET,
        period=7,
        labels=_WEEKDAYS,
    ),
    Kind(codes.DAY_OF_MONTH, Reads.COLUMN, "day({})", _of_days(calendar.day_of_month), period=31),
    Kind(
        codes.MONTH,
        Reads.COLUMN,
        "month({})",
        _of_days(calendar.month),
        SUBSET,
        period=365,
        labels=_MONTHS,
    ),
    Kind(
        codes.DAY_OF_YEAR,
        Reads.COLUMN,
        "day_of_year({})",
        _of_days(calendar.day_of_year),
        period=365,
    ),
    Kind(codes.ENCODING, Reads.COLUMN, "{}", _unchanged),  # only boosting offers it
)
PAIR_KINDS = {kind.pair_split: kind for kind in KINDS if kind.pair_split}
_BY_CODE = {kind.code: kind for kind in KINDS}


def kind_of(code: int) -> Kind:
    """The kind with that code."""
    if code not in _BY_CODE:
        raise ValueError(f"there is no kind of test with the code {code}")
    return _BY_CODE[code]


def _by_code(of_kind: Callable[[Kind], Any], dtype: type = np.bool_) -> Array:
    return np.array([of_kind(kind_of(code)) for code in range(len(KINDS))], dtype)


_READING = {reads: _by_code(lambda kind, reads=reads: kind.reads is reads) for reads in Reads}  # type: ignore[misc]
_HAS_SUBSET = _by_code(lambda kind: kind.cut == SUBSET)
_N_LABELS = _by_code(lambda kind: len(kind.labels), np.int64)
_SLOPES = _by_code(lambda kind: kind.slopes, np.int64)
_CYCLES = _by_code(lambda kind: kind.period * 86_400, np.float64)
_KEYS = _by_code(lambda kind: kind.keys, np.uint8)


def _look_up(table: Array, tests: Array) -> Array:
    try:
        return table.take(tests["kind"].astype(np.uint32))
    except IndexError:
        raise ValueError("there is no kind of test with some node's code") from None


def reading(tests: Array, reads: Reads) -> Array:
    """Which of some nodes or candidates read that."""
    return _look_up(_READING[reads], tests)


def has_subset(tests: Array) -> Array:
    """Which of the tests are of a subset of categories, weekdays or months."""
    return _look_up(_HAS_SUBSET, tests)


def is_encoding(tests: Array) -> Array:
    """Which of the tests are of the scores of a column's categories."""
    return tests["kind"] == codes.ENCODING


def count_codes(tests: Array, n_categories: Array) -> Array:
    """For tests of subsets, how many codes each may meet. `n_categories` is by column."""
    own = _look_up(_N_LABELS, tests)
    return np.where(own > 0, own, n_categories[tests["first"]])


def cycles_of(candidates: Array) -> Cycles:
    """Which of the candidates are parts of a date, and the candidate that tests each one's date."""
    seconds = _look_up(_CYCLES, candidates)
    parts = np.flatnonzero(seconds)
    if not len(parts):
        return Cycles(seconds[:0], parts, parts)
    columns = np.flatnonzero(candidates["kind"] == codes.COLUMN)
    date_of = np.full(len(candidates), -1)
    date_of[parts] = columns[
        np.searchsorted(candidates["first"][columns], candidates["first"][parts])
    ]
    date_of[date_of[parts]] = date_of[parts]
    return Cycles(seconds, date_of, np.unique(date_of[parts]))


def key_forms(tests: Array) -> Array:
    """Each test's short cut for bytes."""
    return _look_up(_KEYS, tests)


def slopes_of(tests: Array) -> Array:
    """For each test, how its number moves with `first` and with `second`: 1, -1, or 0 for any
    way."""
    return _SLOPES[tests["kind"]]


def subjects(tests: Array) -> Array:
    """For each test, a row of its kind, `first` and `second` that is equal only for tests that read
    the same number."""
    second = np.where(reading(tests, Reads.PAIR) | is_encoding(tests), tests["second"], 0)
    return np.column_stack([tests["kind"], tests["first"], second]).astype(np.int64)


def reads_column(tests: Array, column: int, sums: Sums) -> Array:
    """Which of the tests read that column, alone or among others."""
    is_sum = reading(tests, Reads.SUM)
    holding = np.searchsorted(sums.starts, np.flatnonzero(sums.columns == column), "right") - 1
    is_first = np.where(is_sum, np.isin(tests["first"], holding), tests["first"] == column)
    return is_first | (reading(tests, Reads.PAIR) & (tests["second"] == column))


def members_of(code: int, first: int, second: int, sums: Sums) -> tuple[list[int], Array]:
    """The columns that a test reads, and each one's share of what the test is credited with."""
    columns = columns_of(code, first, second, sums)
    spans = np.ones(len(columns))
    if kind_of(code).reads is Reads.SUM and sums.spans[sums.starts[first] :][: len(columns)].any():
        spans = sums.spans[sums.starts[first] :][: len(columns)]
        spans = spans / spans.max()
    return columns, spans / spans.sum()


def columns_of(code: int, first: int, second: int, sums: Sums) -> list[int]:
    """The columns that a test reads."""
    reads = kind_of(code).reads
    if reads is Reads.SUM:
        return sums.columns[sums.starts[first] : sums.starts[first + 1]].tolist()
    return [first, second] if reads is Reads.PAIR else [first]
