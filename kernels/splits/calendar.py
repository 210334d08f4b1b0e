"""The parts of a date, from its whole days since 1970.

These use only +, -, * and //, so the exports run the same functions on symbols.
"""

from typing import Any

from ..runtime.jit import inline

_SINCE_MARCH_OF_0 = 719_468  # days, at the start of 1970
_SINCE_JANUARY_OF_1 = 719_162
_FOUR_CENTURIES = 146_097
_FOUR_YEARS = 1461


@inline
def remainder(number: Any, divisor: int) -> Any:
    """What is left of a whole number, never negative."""
    return number - number // divisor * divisor


@inline
def _from_march(days: Any) -> tuple[Any, Any]:
    """The year and the day in it from 0, for years that start in March, and so end in any leap
    day."""
    days = days + _SINCE_MARCH_OF_0
    centuries = (days * 4 + 3) // _FOUR_CENTURIES
    days = days - centuries * _FOUR_CENTURIES // 4
    years = (days * 4 + 3) // _FOUR_YEARS
    return centuries * 100 + years, days - years * _FOUR_YEARS // 4


@inline
def _months_from_march(day: Any) -> Any:
    """From March on, every five months have 153 days."""
    return (day * 5 + 2) // 153


@inline
def weekday(days: Any) -> Any:
    """Monday is 0."""
    return remainder(days + 3, 7)


@inline
def month(days: Any) -> Any:
    """January is 0."""
    return remainder(_months_from_march(_from_march(days)[1]) + 2, 12)


@inline
def day_of_month(days: Any) -> Any:
    """From 1."""
    day = _from_march(days)[1]
    return day - (_months_from_march(day) * 153 + 2) // 5 + 1


@inline
def day_of_year(days: Any) -> Any:
    """From 1."""
    year, day = _from_march(days)
    past = year + (_months_from_march(day) + 2) // 12 - 1  # the whole years since that January
    return days + (_SINCE_JANUARY_OF_1 + 1) - (past * 365 + past // 4 - past // 100 + past // 400)
