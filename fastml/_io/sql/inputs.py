"""The model's columns, as values of a query."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fastml._core.warn import warn
from fastml._data.categories import BLANK, as_typed, words_of
from fastml._data.dates import DAY, EXCEL, EXCEL_EPOCH, SPELLINGS, Calendar, Stamps
from fastml._data.numerals import Style
from fastml._data.schema import Schema
from fastml._io.sql.cells import Cell, number_of
from fastml._io.sql.dates import ASSUMED_UTC, can_parse, may_be_misloaded, read_seconds
from fastml._io.sql.query import Query
from fastml._io.sql.words import word_of
from fastml._trees.sql_text import INFINITY, case, double, literal

_HUGE = 1e307


def _as_dates(categories: list[Any]) -> tuple[Calendar, list[float]] | None:
    """If the categories are distinct dates that a query can read: their calendar and seconds."""
    words = pa.array(list(map(str, categories)), pa.large_string())
    spellings = [each for each in SPELLINGS if not Stamps(words[:1]).misfits(each).any()]
    if not spellings:
        return None
    stamps = Stamps(words)
    spellings = [each for each in spellings if not stamps.misfits(each).any()]
    if len(spellings) != 1 or not can_parse(spellings[0]):
        return None
    calendar = stamps.calendar(spellings[0])
    if not stamps.has_offsets(spellings[0]):
        calendar = replace(calendar, zone=ASSUMED_UTC)
    seconds = stamps.read(spellings[0]).tolist()
    return (calendar, seconds) if len(set(seconds)) == len(seconds) else None


class Inputs:
    """Each column is read when it is first asked for."""

    def __init__(self, query: Query, schema: Schema) -> None:
        self.query = query
        self.schema = schema
        self._values: dict[int, str] = {}

    def _name(self, column: int) -> str:
        return self.schema.tags[column] if self.schema.tags else self.schema.name(column)

    def _translated(self, value: str, keys: list[str], results: list[str], otherwise: str) -> str:
        constants = [self.query.constant(key, value) for key in keys]
        arms = zip(constants, results, strict=True)
        return self.query.after([value], case(arms, otherwise, value))

    def _blank(self, column: int) -> Any:
        """A value that is no category of a column, to stand for its blank; if it has one."""
        if self.schema.blank_codes[column] < 0:
            return None
        categories = self.schema.categories[column]
        if column not in self.schema.exported_as_text:
            return -_HUGE
        blank = ""
        while blank in categories:
            blank += "?"
        return blank

    def _read_text(self, cell: Cell, column: int) -> str:
        words = words_of(self.schema.categories[column])
        blank = self._blank(column)
        dates = _as_dates(words)
        if dates is None:
            return self.query.read(word_of(cell, words, blank), cell.name)
        seconds = read_seconds(self.query, cell, dates[0])
        ticks = self.query.after([seconds], f"ROUND({seconds} * 1e6)")
        keys = [double(np.rint(each * 1e6)) for each in dates[1]]
        unmatched = [] if blank is None else [(f"{ticks} IS NULL", literal(blank))]
        return self._translated(ticks, keys, list(map(literal, words)), case(unmatched, "NULL"))

    def _read_seconds(self, cell: Cell, calendar: Calendar) -> str:
        if calendar.spelling != EXCEL:
            return read_seconds(self.query, cell, calendar)
        days = f"{number_of(cell, Style())} - {EXCEL_EPOCH}"
        return self.query.read(f"ROUND(({days}) * {DAY})", cell.name)

    def _read(self, column: int) -> str:
        schema = self.schema
        marked = schema.missing_marks + schema.strays.get(column, ())
        cell = self.query.cell_class(self._name(column), marked)
        if column in schema.left_out:
            return self.query.read("0e0")
        if column in schema.dates:
            seconds = self._read_seconds(cell, schema.dates[column])
            marks = list(map(double, schema.missing_dates.get(column, ())))
            if not marks:
                return seconds
            return self._translated(seconds, marks, ["NULL"] * len(marks), seconds)
        if column in schema.exported_as_text:
            return self._read_text(cell, column)
        number = number_of(cell, schema.styles.get(column, Style()))
        if schema.blank_codes[column] >= 0:
            number = f"COALESCE({number}, {double(self._blank(column))})"
        number = self.query.read(number, cell.name)
        words = words_of(schema.categories.get(column, []))
        float32s = [each for each in words if as_typed(each) != each]
        if not float32s:
            return number
        keys = [double(as_typed(each)) for each in float32s]
        return self._translated(number, keys, list(map(double, float32s)), number)

    def value(self, column: int) -> str:
        """A number, a date's seconds, or a category."""
        if column not in self._values:
            self._values[column] = self._read(column)
        return self._values[column]

    def required(self, column: int, above: float, need: str) -> str:
        """A number that must be there, be finite, and exceed a bound."""
        value = self.value(column)
        is_sound = f"{value} > {double(above)} AND {value} < {INFINITY}"
        cell = f"COALESCE(CAST({value} AS TEXT), 'NULL')"
        refusal = self.query.cell_class.failure(
            f"Column {self._name(column)} must hold {need}.", cell
        )
        return self.query.after([value], case([(is_sound, value)], refusal))

    def number(self, column: int) -> str:
        """What a threshold cuts: the value, or an ordered category's rank."""
        if column not in self.schema.ordered:
            return self.value(column)
        return self.look_up(column, [np.nan, *range(len(self.schema.categories[column]))])

    def categories(self, column: int, codes: Any) -> list[str]:
        """As literals."""
        words = [self.schema.categories[column][code] for code in codes]
        words = [self._blank(column) if word is BLANK else word for word in words]
        if column in self.schema.exported_as_text:
            return [literal(str(word)) for word in words]
        return list(map(double, words))

    def look_up(self, column: int, amounts: Any) -> str:
        """The amount of a row's category. The first is that of an unknown one."""
        words = self.categories(column, range(len(self.schema.categories[column])))
        results = list(map(double, amounts[1 : 1 + len(words)]))
        otherwise = "NULL" if np.isnan(amounts[0]) else double(amounts[0])
        return self._translated(self.value(column), words, results, otherwise)

    def check(self) -> None:
        """Refuse names that SQL cannot tell apart, and warn of text that the query does not
        parse."""
        self.query.refuse_twins([self._name(column) for column in self._values])
        styles = {i: self.schema.styles[i] for i in self._values if i in self.schema.styles}
        dates = {i: self.schema.dates[i] for i in self._values if i in self.schema.dates}
        parsed = [i for i, style in styles.items() if not style.longest]
        parsed += [i for i, calendar in dates.items() if not can_parse(calendar.spelling)]
        self._warn(
            parsed,
            "Training read {} from text. The query needs plain numbers there, and dates as a date "
            "type or in ISO 8601. It fails on any other text.",
        )
        self._warn(
            [i for i, calendar in dates.items() if may_be_misloaded(calendar)],
            "DuckDB may load {} with its day, month and year in another order than training read. "
            "So the query takes only text there: as in training, or in ISO 8601.",
        )
        self._warn(
            [i for i, style in styles.items() if style.longest],
            "Training read {} as durations. The query needs their seconds, as numbers.",
        )

    def _warn(self, columns: list[int], message: str) -> None:
        if columns:
            warn(message.format(", ".join(repr(self._name(column)) for column in columns[:5])))
