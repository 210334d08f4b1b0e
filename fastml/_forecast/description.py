"""Says what a fitted forecaster reads, and which effects its series share."""

from typing import Any

import numpy as np

from fastml._data.schema import Schema
from fastml._forecast.curves import Curve
from fastml._forecast.file import Fitted
from fastml._forecast.model import PanelModel


def _factors_by_value(curve: Curve, schema: Schema, column: int) -> dict[str, float]:
    """Over that of the column's usual value."""
    if column in schema.categories:
        words = schema.categories[column]
        names = [
            str(words[code]) if code < len(words) else "other" for code in curve.knots.astype(int)
        ]
    else:
        names = [f"{knot:.6g}" for knot in curve.knots]
    return dict(zip(names, np.exp(curve.heights[:-1]).tolist(), strict=True))


def describe(fitted: Fitted) -> dict[str, Any]:
    """As plain data."""
    reading, model = fitted.reading, fitted.model
    effects: dict[str, dict[str, float]] = {}
    holidays: dict[str, float] = {}
    if isinstance(model, PanelModel) and model.effects.known:
        for index, curve in enumerate(model.effects.known.curves):
            effects[reading.roles.known[index]] = _factors_by_value(curve, reading.known, index)
    if isinstance(model, PanelModel) and model.effects.holidays:
        holidays = model.effects.holidays.factors_by_name(fitted.last_period or 0)
    return {
        "model": "Forecaster",
        "target": reading.roles.target,
        "time": reading.roles.time,
        "series": list(reading.roles.series),
        "known": list(reading.roles.known),
        "n_series": None if fitted.checksums is None else len(fitted.checksums),
        "last_time": fitted.last_time,
        "horizon": fitted.horizon,
        "spacing": str(reading.spacing),
        "seasons": [season for season in fitted.seasons if season > 1],
        "sums_rows": reading.is_log,
        "absent": reading.absent or "auto",
        "hierarchy": reading.has_hierarchy,
        "known_factors": effects,
        "holiday_factors": holidays,
    }
