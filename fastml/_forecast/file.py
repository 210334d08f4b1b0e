"""What a fitted forecaster holds, and what a model file says of that."""

import re
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._data.target import Target
from fastml._forecast.absent import MEANINGS
from fastml._forecast.calendar import N_KINDS
from fastml._forecast.curves import Curve
from fastml._forecast.effects import Effects
from fastml._forecast.history import MAX_SEASON, Reading
from fastml._forecast.holiday_effects import HolidayEffects
from fastml._forecast.holiday_kinds import count_kinds
from fastml._forecast.holidays import MAX_NAMES, Holidays, as_setting
from fastml._forecast.known import KnownEffects
from fastml._forecast.long_table import ColumnRoles
from fastml._forecast.model import PanelModel
from fastml._forecast.shut_days import N_WEEKDAYS
from fastml._forecast.spacing import UNITS, Spacing
from fastml._forecast.times import STEPS
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._migration.forecaster import Version3Model
from fastml.kernels.forecast.network import N_WEIGHTS

MAX_HORIZON = 10_000
_HOLIDAY_TABLES = "coefficients", "doubts", "variances"


@dataclass(frozen=True)
class Fitted:
    """All that `predict` needs."""

    reading: Reading
    horizon: int
    seasons: list[int]  # that the history was long enough for
    checksums: Array | None  # of the series' names
    model: PanelModel | Version3Model
    last_period: int | None = None  # in which the table of the fit had a target
    last_time: str | None = None  # of that table, in words


def _save_holidays(effects: HolidayEffects, saved: Saved) -> None:
    dates = effects.holidays
    saved.settings["holidays"] = as_setting(saved.settings["holidays"], dates)
    saved.numbers |= {
        "holiday_names": dates.labels,
        "n_public_holidays": dates.n_public,
        "last_holiday_day": dates.last_day,
        "holiday_shift": effects.shift,
        "rest_day": effects.rest_day,
        "usual_rest": effects.usual_rest,
    }
    saved.vectors["holidays/days"] = dates.days.astype(float)
    saved.vectors["holidays/names"] = dates.names.astype(float)
    for name in _HOLIDAY_TABLES:
        saved.vectors[f"holidays/{name}"] = getattr(effects, name).ravel()


def as_saved(fitted: Fitted, settings: dict[str, Any]) -> Saved:
    """With the estimator's settings. The file's columns are the known ones, and then the target."""
    model, reading = fitted.model, fitted.reading
    if isinstance(model, Version3Model):
        return replace(model.contents, settings=settings)
    schema = replace(model.known, n_columns=model.known.n_columns + 1, names=None, tags=None)
    saved = Saved("Forecaster", settings, schema, Target(), None)
    saved.numbers = {
        "layout": asdict(reading.roles),
        "spacing": asdict(reading.spacing),
        "spelling": reading.spelling,
        "absent": reading.absent,
        "is_log": reading.is_log,
        "has_hierarchy": reading.has_hierarchy,
        "last_period": fitted.last_period,
        "last_time": fitted.last_time,
        "horizon": fitted.horizon,
        "seasons": model.seasons,
        "seasons_seen": fitted.seasons,
        "usual_size": model.usual_size,
    }
    saved.vectors["network"] = model.weights
    saved.vectors["sum_network"] = model.sum_weights
    saved.vectors["series"] = np.asarray(fitted.checksums)
    if model.effects.calendar is not None:
        saved.vectors["calendar"] = model.effects.calendar
    if model.effects.shut_shares is not None:
        saved.vectors["shut_shares"] = model.effects.shut_shares
    if holidays := model.effects.holidays:
        _save_holidays(holidays, saved)
    if known := model.effects.known:
        saved.numbers["known_season"] = known.season
        saved.vectors["known/variances"] = known.variances
        for index, curve in enumerate(known.curves):
            saved.vectors[f"known/{index}/usual"] = np.array([curve.usual])
            for name in "knots", "heights", "runs", "slopes":
                saved.vectors[f"known/{index}/{name}"] = getattr(curve, name)
    return saved


def _read_seasons(seasons: Any) -> list[int]:
    require(all(type(season) is int and 0 < season <= MAX_SEASON for season in seasons), "seasons")
    return list(seasons)


def _positive(saved: Saved, name: str, length: int) -> Array:
    vector = saved.vector(name, length)
    require((vector > 1e-50) & (vector < 1e50), f"{name} values")
    return vector


def _read_curve(saved: Saved, index: int) -> Curve:
    knots = saved.vectors[f"known/{index}/knots"]
    require(np.isfinite(knots).all() and (knots[:-1] < knots[1:]).all(), "knots")
    heights = saved.vector(f"known/{index}/heights", len(knots) + 1)
    runs = saved.vector(f"known/{index}/runs", len(knots) + 1)
    slopes = saved.vector(f"known/{index}/slopes", 4)
    (usual,) = saved.vectors[f"known/{index}/usual"]
    curve = Curve(index in saved.schema.unordered, knots, usual, heights, runs, slopes)
    require((runs >= 0).all() and (np.isfinite(usual) or not curve.is_line), "curves")
    return curve


def _read_holidays(saved: Saved, spacing: Spacing) -> HolidayEffects:
    labels, days = saved.numbers["holiday_names"], saved.vectors["holidays/days"]
    require(type(labels) is list and all(type(label) is str for label in labels), "holidays")
    names = saved.vector("holidays/names", len(days))
    require((np.abs(days) < 2**31) & (names >= 0) & (names < len(labels)), "holidays")
    keys = "n_public_holidays", "last_holiday_day", "holiday_shift", "rest_day"
    n_public, last_day, shift, rest_day = (saved.number(key, int) for key in keys)
    require(0 <= n_public <= len(labels) <= MAX_NAMES and spacing.unit != "step", "holidays")
    require(0 <= shift < 2**31 and 0 <= rest_day < 7 and abs(last_day) <= 2**31, "holidays")
    dates = Holidays(days.astype(np.int64), names.astype(np.int64), labels, n_public, last_day)
    size = 2 * count_kinds(dates)
    tables = np.array([saved.vector(f"holidays/{name}", size) for name in _HOLIDAY_TABLES])
    require((np.abs(tables) < 1e50).all() and (tables[1:] >= 0).all(), "holidays")
    rest = rest_day, saved.number("usual_rest", float)
    return HolidayEffects(dates, spacing, shift, *rest, *tables.reshape(len(tables), -1, 2))


def _read_model(
    saved: Saved, roles: ColumnRoles, spacing: Spacing, seasons: list[int]
) -> PanelModel:
    schema = replace(saved.schema, n_columns=len(roles.known), names=roles.known)
    special = [*schema.categories, *schema.dates, *schema.styles, *schema.left_out]
    require(max(special, default=-1) < schema.n_columns == saved.schema.n_columns - 1, "columns")
    known = calendar = shut = None
    if roles.known:
        known = KnownEffects(
            curves=tuple(_read_curve(saved, index) for index in range(schema.n_columns)),
            season=_read_seasons([saved.numbers["known_season"]])[0],
            variances=_positive(saved, "known/variances", 2 * schema.n_columns),
        )
    if spacing.has_calendar:
        calendar = _positive(saved, "calendar", N_KINDS)
        shut = _positive(saved, "shut_shares", N_WEEKDAYS)
        require(shut < 1, "shut_shares values")
    usual_size = saved.number("usual_size", float)
    require(usual_size > 0, "numbers")
    weights = saved.vector("network", N_WEIGHTS)
    holidays = _read_holidays(saved, spacing) if "holiday_names" in saved.numbers else None
    effects = Effects(spacing, known, holidays, calendar, shut)
    return PanelModel(
        seasons, schema, effects, usual_size, weights, saved.vector("sum_network", N_WEIGHTS)
    )


def read_fitted(saved: Saved) -> Fitted:
    """The inverse of `as_saved`, for a file that may hold anything."""
    roles = ColumnRoles.read(**saved.numbers["layout"])
    spacing = Spacing(**saved.numbers["spacing"])
    require(spacing.unit in UNITS and type(spacing.size) is int, "spacings")
    require(0 < spacing.size < 2**62, "spacings")
    require(bool(re.fullmatch("(?=.*1)[01]{7}", spacing.weekdays)), "spacings")
    horizon, spelling = saved.number("horizon", int), saved.numbers["spelling"]
    require(0 < horizon <= MAX_HORIZON and type(spelling) is str, "numbers")
    seasons = _read_seasons(saved.numbers["seasons"])
    require(len(seasons) > 0, "seasons")
    if "network" not in saved.vectors:
        earlier = Version3Model.read(saved, roles.known, seasons)
        spelling = STEPS if spacing.unit == "step" else spelling
        reading = Reading(roles, spacing, spelling, "unknown", earlier.known, seasons)
        return Fitted(reading, horizon, seasons, None, earlier)
    absent, seen = saved.numbers["absent"], _read_seasons(saved.numbers["seasons_seen"])
    require(absent is None or absent in MEANINGS, "numbers")
    model = _read_model(saved, roles, spacing, seasons)
    is_log, has_hierarchy = saved.number("is_log", bool), saved.number("has_hierarchy", bool)
    require(bool(roles.series) or not has_hierarchy, "numbers")
    reading = Reading(roles, spacing, spelling, absent, model.known, seasons, is_log, has_hierarchy)
    if model.effects.holidays:
        reading = replace(reading, holidays=model.effects.holidays.holidays)
    ends = saved.number("last_period", int), str(saved.numbers["last_time"])
    return Fitted(reading, horizon, seen, saved.vectors["series"], model, *ends)
