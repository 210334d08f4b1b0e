"""`fastml forecast`."""

import os
from typing import Any

import pyarrow as pa
from click import echo

import fastml
from fastml._core.atomic import replacing
from fastml._core.names import printable
from fastml._data.csv.writer import write_csv
from fastml._data.files import is_parquet, read_table
from fastml._forecast.backtest import TooShortError
from fastml.cli._words import names_in


def _read_seasons(text: str) -> Any:
    if text == "auto":
        return text
    if not all(part.strip().isdecimal() for part in text.split(",")):
        raise ValueError(f"--season must be auto, or whole numbers such as 24,168, not {text!r}.")
    return list(map(int, text.split(",")))


def _read_quantiles(text: str | None) -> list[float]:
    try:
        return [float(part) for part in text.split(",")] if text else []
    except ValueError:
        raise ValueError(f"--quantiles must be such as 0.5,0.95, not {text!r}.") from None


def _backtest(model: fastml.Forecaster, table: Any, n_windows: int, level: float) -> str:
    """With as many of the windows as the history allows."""
    for count in range(n_windows, 0, -1):
        try:
            return str(model.backtest(table, count, level))
        except TooShortError:
            continue
    return "The history is too short for a backtest."


def _writable(cells: Any) -> Any:
    """Times need no fraction of a second, unless they have one."""
    if pa.types.is_timestamp(cells.type):
        whole = cells.cast(pa.timestamp("s", cells.type.tz), safe=False)
        return whole if whole.cast(cells.type).equals(cells) else cells
    return cells


def forecast(
    file: str,
    out: str,
    future: str | None,
    plot: str | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Report a backtest, fit on all the rows, and write the forecasts."""
    if is_parquet(out) or out.lower().endswith((".gz", ".xlsx")):
        raise ValueError("--out is written as plain text. Give it a name that ends in .csv.")
    for path in filter(None, (out, plot, options["save"])):
        if not os.path.isdir(os.path.dirname(path) or "."):
            raise ValueError(f"There is no folder {os.path.dirname(path)}.")
    if bool(options["known"]) != bool(future):
        raise ValueError("--known and --future go together: the columns, and their future values.")
    model = fastml.Forecaster(
        horizon=options["horizon"],
        time=options["time"],
        target=options["target"],
        series=[name for names in options["series"] for name in names_in(names)],
        season=_read_seasons(options["season"]),
        known=[name for names in options["known"] for name in names_in(names)],
        every=options["every"],
        absent=options["absent"],
        date_format=options["date_format"],
        random_state=options["seed"],
    )
    table = read_table(file, **reading)
    known = read_table(future, **reading) if future else None
    quantiles = _read_quantiles(options["quantiles"])
    forecasts = model.fit(table).predict(table, known, options["interval"], quantiles=quantiles)
    n_series = len(forecasts) // model.horizon
    seasons = ", ".join(map(str, model.seasons_)) or "none"
    echo(f"{n_series:,} series, in steps of {model.spacing_}. Seasons: {seasons}")
    with replacing(out) as output:
        write_csv(output, forecasts.column_names, list(map(_writable, forecasts.columns)))
    if options["save"]:
        model.save(options["save"])
    if options["windows"]:
        echo(_backtest(model, table, options["windows"], options["interval"]))
    echo(printable(f"Wrote {len(forecasts):,} forecasts to {out}"))
    if plot:
        fastml.plot.forecast(
            table, forecasts, plot, target=model.target, date_format=model.date_format
        )
