"""Reads which series and which time each row of a long table has."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastml._core.names import find_columns
from fastml._core.phrases import ARGUMENT
from fastml._core.types import Array
from fastml._data.dates import EXCEL, date_part
from fastml._data.frames import Frame
from fastml._data.inputs import MAX_ROWS
from fastml._forecast.footers import without_footer
from fastml._forecast.keys import Keys, read_keys
from fastml._forecast.spacing import Gaps
from fastml._forecast.times import DAY, HOUR, Times, read_times

RESULTS = "prediction", "lower", "upper", "origin"  # the columns that are added


def _names(argument: str, value: Any) -> tuple[str, ...]:
    names = [] if value is None else [value] if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise ValueError(f"{argument} must be a column's name or a list of them, not {value!r}.")
    return tuple(names)


def refuse_taken(names: Iterable[str], taken: Container[str]) -> None:
    """The user's columns stand beside those of the results."""
    for name in names:
        if name in taken:
            raise ValueError(f"The forecasts have a column {name!r} of their own. Rename yours.")


@dataclass(frozen=True)
class ColumnRoles:
    """The names of the columns, by their roles."""

    time: str
    target: str
    series: tuple[str, ...]
    known: tuple[str, ...]
    date_format: str | None = None

    @classmethod
    def read(
        cls, time: Any, target: Any, series: Any, known: Any, date_format: Any
    ) -> "ColumnRoles":
        """From the user's arguments."""
        for argument, value in ("time", time), ("target", target):
            if not isinstance(value, str):
                raise ValueError(f"{argument} must be the name of one column, not {value!r}.")
        if date_format is not None and not (
            isinstance(date_format, str) and ("%" in date_format or date_format == EXCEL)
        ):
            raise ValueError(f"date_format must be such as '%d/%m/%Y', not {date_format!r}.")
        roles = cls(time, target, _names("series", series), _names("known", known), date_format)
        refuse_taken((*roles.series, time, target), RESULTS)
        return roles


@dataclass(frozen=True)
class LongTable:
    """A table with a row for each series and time."""

    frame: Frame
    argument: str  # what messages call it
    keys: Keys
    series: Array  # each row's index in `keys`
    times: Times  # the distinct ones, in order
    codes: Array  # each row's index in `times`

    @classmethod
    def read(
        cls,
        table: Any,
        roles: ColumnRoles,
        argument: str,
        spelling: str = "",
        has_sums: bool = False,
    ) -> "LongTable":
        """`spelling` is that of an earlier table's dates. Sums of series have empty names."""
        frame = Frame.of(table)
        if frame is None:
            raise ValueError(
                f"{argument} must be a table with named columns, such as a pandas or polars frame "
                f"or a Dataset, and not a {type(table).__name__}."
            )
        if not 0 < len(frame) <= MAX_ROWS:
            raise ValueError(f"{argument} has {len(frame):,} rows, and needs 1 to {MAX_ROWS:,}.")
        in_index = set(getattr(getattr(table, "index", None), "names", ())) - set(frame.header)
        if hidden := in_index & {roles.time, *roles.series}:
            raise ValueError(f"{argument} has {min(hidden)!r} in its index. Use reset_index().")
        time, *others = find_columns(frame.labels, [roles.time, *roles.series], argument)
        asked = roles.date_format and date_part(roles.date_format)
        frame, column = without_footer(frame, time, asked)
        times, codes = read_times(column, asked, spelling)
        keys, series = read_keys([frame.column(index, True) for index in others], codes, has_sums)
        return cls(frame, argument, keys, series, times, codes)

    def select(self, names: tuple[str, ...]) -> Frame:
        """Some of the columns."""
        return self.frame.select(find_columns(self.frame.labels, names, self.argument))

    def describe(self, row: int) -> str:
        """A row's series and time, for a message."""
        return f"{self.keys.label(self.series[row])} at {self.times.spell(self.codes[row])}"

    def gaps(self) -> Gaps:
        """It refuses two rows for one series and time."""
        places = self.series.astype(np.int64)
        places <<= 32
        places |= self.codes
        if (places[:-1] > places[1:]).any():
            places.sort()
        codes = places.astype(np.int32)
        series = np.right_shift(places, 32, out=places)
        pairs = codes[:-1].astype(np.int64)
        pairs <<= 32
        pairs |= codes[1:]
        pairs[series[:-1] != series[1:]] = -1
        distinct, counts = (part.to_numpy() for part in pc.value_counts(pa.array(pairs)).flatten())
        distinct, counts = distinct[distinct >= 0], counts[distinct >= 0]
        earlier, later = np.divmod(distinct, 2**32)

        def owner(gap: int) -> str:
            return self.keys.label(series[np.argmax(pairs == distinct[gap])])

        def describe(gap: int) -> str:
            start, end = self.times.spell(earlier[gap]), self.times.spell(later[gap])
            return f"{owner(gap)} goes from {start} to {end}"

        if (is_repeat := earlier == later).any():
            gap = int(is_repeat.argmax())
            raise ValueError(
                f"{self.argument} has two rows for {owner(gap)} at {self.times.spell(later[gap])}. "
                + self._advice_on_repeats(self.times[later[is_repeat]])
            )
        return Gaps(self.times[earlier], self.times[later], counts, describe)

    def _advice_on_repeats(self, repeated: Times) -> str:
        advice = (
            f"To sum the rows by period, set {ARGUMENT.every}, such as to '1d'. Otherwise name "
            f"every column that tells the series apart in {ARGUMENT.series}."
        )
        are_at_night = ((repeated.clock + HOUR) % DAY < 5 * HOUR).all()
        has_hours = self.times.are_dates and len(np.unique(self.times.days)) < len(self.times)
        if has_hours and not self.times.zone and are_at_night:
            advice += " If the clocks went back then, give the times their zone or offset."
        return advice
