"""Reads the table that a forecaster learns from, and the later ones that it forecasts from."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fastml._core.names import find_columns
from fastml._core.phrases import ARGUMENT
from fastml._core.settings import one_of, whole_number
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.inputs import read_like, read_training
from fastml._data.schema import Schema
from fastml._forecast.absent import MEANINGS, fill_absent, fill_shut_days, warn_of_guessed_known
from fastml._forecast.hierarchy import refuse_own_totals, up_to_common_end
from fastml._forecast.holidays import Holidays, read_holidays
from fastml._forecast.logs import by_period, known_by_period, read_every, sums_by
from fastml._forecast.long_table import ColumnRoles, LongTable
from fastml._forecast.moved import evenly_spaced
from fastml._forecast.panel import Panel, lay_out, read_targets
from fastml._forecast.spacing import Spacing, check_spacing, find_spacing
from fastml._forecast.span import Span

MAX_SEASON = 10**7


def _finite(values: Array) -> Array:
    values = values.astype(np.float64, copy=False)
    return np.where(np.abs(values) < 1e100, values, np.nan)


def read_known(table: LongTable, schema: Schema) -> Array:
    """The known columns of a later table."""
    if not schema.names:
        return np.empty((len(table.series), 0))
    return _finite(read_like(table.select(schema.names), schema, "Forecaster"))


def _learn_known(table: LongTable, roles: ColumnRoles) -> tuple[Array, Schema]:
    """The known columns of the table of a fit, and how to read them in later ones."""
    values, schema = np.empty((len(table.series), 0)), Schema(0, None, {})
    if roles.known:
        values, schema = read_training(table.select(roles.known), None, roles.date_format)
    for name, cells in zip(roles.known, values.T, strict=True):
        if (cells == cells[0]).all():
            warn(f"The known column {name!r} never changes, so it has no effect to learn.")
    return _finite(values), replace(schema, names=roles.known)


def _read_seasons(season: Any, spacing: Spacing) -> list[int]:
    """From the shortest."""
    if isinstance(season, str) and season == "auto":
        return spacing.usual_seasons
    listed = season if np.ndim(season) and np.size(season) else [season]
    return sorted({whole_number("season", each, 1, MAX_SEASON) for each in listed} - {1}) or [1]


@dataclass(frozen=True)
class Reading:
    """How a forecaster reads tables. The table of its fit settles that."""

    roles: ColumnRoles
    spacing: Spacing
    spelling: str  # of the dates in training, if they were text
    absent: str | None  # what a period with no row means; None leaves that to each table
    known: Schema
    seasons: list[int]
    is_log: bool = False  # whether the rows in a period are summed
    has_hierarchy: bool = False
    holidays: Holidays | None = field(default=None, compare=False)

    def seasons_within(self, length: int) -> list[int]:
        """Those that a series of that length has shown the whole of."""
        return [season for season in self.seasons if 1 < season <= length]


@dataclass(frozen=True)
class History:
    """A user's table, and its series."""

    given: Any
    reading: Reading
    table: LongTable
    panel: Panel

    @property
    def time_label(self) -> str:
        """As the table spells it."""
        return self.table.select((self.reading.roles.time,)).labels[0]

    @property
    def target_label(self) -> str:
        """Likewise."""
        return self.table.select((self.reading.roles.target,)).labels[0]

    @classmethod
    def _of(
        cls, given: Any, reading: Reading, table: LongTable, known: Array, span: Span | None = None
    ) -> "History":
        spacing = reading.spacing
        targets = read_targets(table, reading.roles)
        if reading.is_log:
            span = span or Span.of_log(table.times, np.bincount(table.codes), spacing)
            log, (table, rows) = table, by_period(table, spacing)
            targets = span.without_incomplete_rows(table, sums_by(rows, targets), spacing)
            known = known_by_period(log, rows, known, reading.known, spacing)
        else:
            span = span or Span(int(spacing.periods(table.times).max()))
        panel = lay_out(table, targets, known, spacing, reading.is_log)
        seasons = [*reading.seasons, *spacing.usual_seasons]
        if reading.absent is None and reading.holidays and spacing.has_calendar:
            panel = fill_shut_days(
                panel, np.isin(spacing.days_of(panel.periods()), reading.holidays.days)
            )
        panel, meaning = fill_absent(panel, reading.absent, seasons, table.keys, span.last)
        panel = span.without_incomplete_end(panel)
        if reading.has_hierarchy:
            panel = up_to_common_end(panel, table.keys, meaning)
            refuse_own_totals(panel, table.keys)
        return cls(given, replace(reading, absent=meaning), table, panel)

    @classmethod
    def for_fit(
        cls,
        given: Any,
        roles: ColumnRoles,
        season: Any,
        absent: Any,
        every: Any,
        hierarchy: Any,
        holidays: Any,
    ) -> "History":
        """With the user's settings."""
        one_of("absent", absent, ("auto", *MEANINGS))
        if not isinstance(hierarchy, bool | np.bool_):
            raise ValueError(f"hierarchy must be True or False, not {hierarchy!r:.80}.")
        if hierarchy and not roles.series:
            raise ValueError(
                f"A hierarchy needs {ARGUMENT.series}, with its columns from the top level down."
            )
        spacing = read_every(every)
        is_log = spacing is not None
        table = LongTable.read(given, roles, "table")
        names = [roles.time, roles.target, *roles.known]
        indices = find_columns(table.frame.labels, names, "table")
        if len(set(indices)) < len(indices) or roles.target in roles.series:
            raise ValueError("The time, the target and the known columns must all differ.")
        meaning = None if absent == "auto" else absent
        if spacing is None:
            table, gaps = evenly_spaced(table)
            spacing = find_spacing(table.times, gaps, absent == "zero")
        else:
            meaning = meaning or "zero"
        seasons = _read_seasons(season, spacing)
        known, schema = _learn_known(table, roles)
        reading = Reading(
            roles, spacing, table.times.spelling, meaning, schema, seasons, is_log, bool(hierarchy)
        )
        reading = replace(reading, holidays=read_holidays(holidays, table.times, roles.date_format))
        history = cls._of(given, reading, table, known)
        warn_of_guessed_known(history.panel, roles.known)
        return history

    @classmethod
    def like(cls, given: Any, reading: Reading, span: Span | None = None) -> "History":
        """A later table, which is read as that of the fit was. If it is a part of a larger one,
        `span` is that one's."""
        table = LongTable.read(given, reading.roles, "history", reading.spelling)
        if not reading.is_log:
            table, gaps = evenly_spaced(table)
            check_spacing(reading.spacing, table.times, gaps, reading.absent == "zero")
        return cls._of(given, reading, table, read_known(table, reading.known), span)
