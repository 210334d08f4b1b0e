"""The kinds of test. Each owns its wording, its monotone slopes and its exports.

kernels/splits/kinds.py gives the number that each reads from a row.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from fastml._core.names import number
from fastml._core.types import Array
from fastml._trees.sql_text import INFINITY, added, double, without_nan
from fastml._trees.symbols import Symbol
from fastml.kernels.exact.records import BYTE, BYTE_DIFFERENCE, BYTE_SUM, NO_KEYS
from fastml.kernels.splits import calendar
from fastml.kernels.splits import kinds as codes
from fastml.kernels.splits.records import SUBSET, THRESHOLD, TRUTH

_MOST_TERMS = 6  # of a sum, that its wording shows in full


class Reads(Enum):
    """What a test's `first` and `second` stand for."""

    COLUMN = auto()  # `first` is a column
    PAIR = auto()  # both are
    WINDOW = auto()  # `first` is the number of a list of weighted columns, among the `Sums`


class Members(NamedTuple):
    """The columns that a test reads: as names, as ONNX tensors, or as values of a query.

    In ONNX each has a column for each of several tests, and so have its weight and the divisor.
    """

    values: list[Any]
    weights: Any
    divisor: Any
    spans: Any  # how much each matters, beside the others


def _never_monotone(weights: Array) -> Array:
    return np.zeros(len(weights))


@dataclass(frozen=True)
class Kind:
    """All that the code outside the kernels needs to know of a kind of test."""

    code: int  # in nodes and model files
    reads: Reads
    wording: Callable[[Members], str]  # of its number
    onnx: Callable[[Any, Members], str]  # its number, in a graph
    sql: Callable[[Any, Members], str]  # and in a query
    # Given the members' weights: 1 for each that its number always rises with, -1 if it always
    # falls, and otherwise 0.
    slopes: Callable[[Array], Array] = _never_monotone
    cut: int = THRESHOLD
    keys: int = NO_KEYS  # a short cut for the exact search of bytes, if there is one
    pair_split: str | None = None  # the setting that asks for it
    period: float = 0  # of a part of a date: its cycle, in days
    labels: tuple[str, ...] = ()  # of its codes, if it has its own


def _template(text: str) -> Callable[[Members], str]:
    return lambda members: text.format(*members.values)


def _cell(code: int, **fields: Any) -> Kind:
    """A kind whose number is its column's: a value, a category, or a category's encoding."""

    def unchanged(_: Any, members: Members) -> str:
        return members.values[0]

    return Kind(code, Reads.COLUMN, _template("{}"), unchanged, unchanged, **fields)


def _pair(code: int, wording: str, onnx: Callable[..., str], sql: str, **fields: Any) -> Kind:
    """`onnx` takes the graph and the two tensors, and `sql` is a template."""
    return Kind(
        code,
        Reads.PAIR,
        _template(wording),
        onnx=lambda graph, members: onnx(graph, *members.values),
        sql=lambda _, members: without_nan(sql.format(*members.values)),
        **fields,
    )


def _opposed(_: Array) -> Array:
    return np.array([1, -1])


def _compare(graph: Any, one: str, other: str) -> str:
    """Not by subtracting, which fails on two equal infinities."""
    is_missing = graph("Or", graph("IsNaN", one), graph("IsNaN", other))
    return graph("Where", is_missing, np.nan, graph.as_floats(graph("Greater", one, other)))


def _divide(graph: Any, one: str, other: str) -> str:
    """Abs makes a divisor of -0.0 a plain zero."""
    return graph("Div", one, graph("Where", graph("Less", other, 0.0), other, graph("Abs", other)))


def _word_sum(members: Members) -> str:
    """A mean, or the terms of a weighted sum that matter most."""
    count = len(members.values)
    if members.divisor == count and (members.weights == 1).all():
        return f"mean({', '.join(members.values)})"
    shown = np.arange(count)
    if count > _MOST_TERMS:
        shown = np.argsort(-members.spans, kind="stable")[: _MOST_TERMS - 1]
    terms = []
    for index in shown:
        weight = members.weights[index] / members.divisor
        factor = "" if abs(weight) == 1 else f"{number(abs(weight))} * "
        terms.append(f"{'-' if weight < 0 else '+'} {factor}{members.values[index]}")
    if len(shown) < count:
        terms.append(f"+ {count - len(shown):,} more terms")
    return " ".join(terms).replace(" ", "", 1).removeprefix("+")


def _onnx_sum(graph: Any, members: Members) -> str:
    """The members are added one by one, in the kernels' order."""
    total = graph("Mul", members.values[0], members.weights[0])
    for value, weight in zip(members.values[1:], members.weights[1:], strict=True):
        total = graph("Add", total, graph("Mul", value, weight))
    return graph("Div", total, members.divisor)


def _sql_sum(query: Any, members: Members) -> str:
    terms = [
        f"{query.constant(double(weight), value)} * {value}"
        for value, weight in zip(members.values, members.weights, strict=True)
    ]
    return without_nan(f"({added(terms)}) / {double(members.divisor)}")


def _part_of_date(
    code: int, name: str, part: Callable[[Any], Any], period: float, **fields: Any
) -> Kind:
    """`part` is the kernels' own arithmetic on whole days or, for a period of one day, hours."""

    def arithmetic(graph: Any, members: Members) -> str:
        seconds = Symbol(graph, graph("Floor", members.values[0]))
        return part(seconds // (3600 if period == 1 else 86_400)).name

    def sql(query: Any, members: Members) -> str:
        text = arithmetic(query, members)
        return query.after([text], text)

    wording = _template(name + "({})")
    return Kind(code, Reads.COLUMN, wording, arithmetic, sql, period=period, **fields)


_WEEKDAYS = "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"
_MONTHS = "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"

# In the order that breaks ties.
KINDS = (
    _cell(codes.COLUMN, slopes=np.sign, keys=BYTE),
    _pair(
        codes.COMPARISON,
        "{} <= {}",
        _compare,
        "CAST(CAST({} > {} AS INTEGER) AS DOUBLE)",
        slopes=_opposed,
        cut=TRUTH,
        keys=BYTE_DIFFERENCE,
        pair_split="compare",
    ),
    _pair(
        codes.DIFFERENCE,
        "{} - {}",
        lambda graph, one, other: graph("Sub", one, other),
        "{} - {}",
        slopes=_opposed,
        keys=BYTE_DIFFERENCE,
        pair_split="difference",
    ),
    _pair(
        codes.RATIO,
        "{} / {}",
        _divide,
        "CASE WHEN {1} = 0 THEN {0} * " + INFINITY + " ELSE {0} / {1} END",
        pair_split="ratio",
    ),
    _pair(
        codes.PRODUCT,
        "{} * {}",
        lambda graph, one, other: graph("Mul", one, other),
        "{} * {}",
        pair_split="product",
    ),
    Kind(codes.SUM, Reads.WINDOW, _word_sum, _onnx_sum, _sql_sum, slopes=np.sign, keys=BYTE_SUM),
    _cell(codes.CATEGORY, cut=SUBSET),
    _part_of_date(codes.HOUR, "hour", lambda hours: calendar.remainder(hours, 24), 1),
    _part_of_date(codes.WEEKDAY, "weekday", calendar.weekday, 7, cut=SUBSET, labels=_WEEKDAYS),
    _part_of_date(codes.DAY_OF_MONTH, "day", calendar.day_of_month, 31),
    _part_of_date(codes.MONTH, "month", calendar.month, 365, cut=SUBSET, labels=_MONTHS),
    _part_of_date(codes.DAY_OF_YEAR, "day_of_year", calendar.day_of_year, 365),
    _cell(codes.ENCODING),  # only boosting offers it
)
PAIR_KINDS = {kind.pair_split: kind for kind in KINDS if kind.pair_split}
_BY_CODE = {kind.code: kind for kind in KINDS}


def kind_of(code: int) -> Kind:
    """The kind with that code."""
    if code not in _BY_CODE:
        raise ValueError(f"there is no kind of test with the code {code}")
    return _BY_CODE[code]
