"""`fastml forecast`, and `predict`, `score` and `show` for a saved forecaster."""

import math
import os
import re
from typing import Any

import pyarrow as pa
from click import echo

import fastml
from fastml._core.names import printable
from fastml._data.files import read_table
from fastml._forecast.backtest import TooShortError
from fastml._forecast.description import describe
from fastml._forecast.forecaster import fit_of
from fastml.cli import _words
from fastml.cli._output import opened, refuse_other_formats, write
from fastml.cli._words import names_in

_USUAL_LEVEL, _OUTLIER_LEVEL = 0.8, 0.99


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


def _read_holidays(text: str) -> Any:
    """A country's code, or the table in a file."""
    if re.fullmatch(r"[A-Za-z]{2,3}(-\w+)?", text) and not os.path.isfile(text):
        return text
    return read_table(text)


def _backtest(model: fastml.Forecaster, table: Any, n_windows: int, **wanted: Any) -> str:
    """With as many of the windows as the history allows."""
    for count in range(n_windows, 0, -1):
        try:
            return str(model.backtest(table, count, **wanted))
        except TooShortError:
            continue
    return "The history is too short for a backtest."


def _writable(cells: Any) -> Any:
    """Times need no fraction of a second, unless they have one."""
    if pa.types.is_timestamp(cells.type):
        whole = cells.cast(pa.timestamp("s", cells.type.tz), safe=False)
        return whole if whole.cast(cells.type).equals(cells) else cells
    return cells


def _check_outputs(out: str | None, *others: str | None) -> None:
    refuse_other_formats(out)
    for path in filter(None, (out, *others)):
        if not os.path.isdir(os.path.dirname(path) or "."):
            raise ValueError(f"There is no folder {os.path.dirname(path)}.")


def _forecasts(model: Any, table: Any, future: Any, explain: bool, wanted: dict[str, Any]) -> Any:
    if explain and wanted["cumulative"]:
        raise ValueError("--explain is for single steps, so it does not go with --cumulative.")
    forecasts = model.predict(table, future, **wanted)
    if explain:
        explained = model.explain(table, future)
        for name in explained.column_names[explained.column_names.index("prediction") + 1 :]:
            forecasts = forecasts.append_column(name, explained[name])
    return forecasts


def _write(forecasts: Any, out: str | None, as_json: bool) -> None:
    with opened(out) as output:
        write(
            output, forecasts.column_names, list(map(_writable, forecasts.columns)), True, as_json
        )
        output.flush()


def _draw(model: Any, table: Any, forecasts: Any, path: str | None) -> None:
    if path:
        settings = {"target": model.target, "date_format": model.date_format, "every": model.every}
        fastml.plot.forecast(table, forecasts, path, **settings)


def forecast(
    file: str,
    out: str,
    future: str | None,
    plot: str | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Report a backtest, fit on all the rows, and write the forecasts."""
    _check_outputs(out, plot, options["save"])
    if options["known"] and not future:
        raise ValueError("--known and --future go together: the columns, and their future values.")
    model = fastml.Forecaster(
        horizon=options["horizon"],
        time=options["time"],
        target=options["target"],
        series=[name for names in options["series"] for name in names_in(names)],
        hierarchy=options["hierarchy"],
        season=_read_seasons(options["season"]),
        known=[name for names in options["known"] for name in names_in(names)],
        holidays=list(map(_read_holidays, options["holidays"])) or None,
        every=options["every"],
        absent=options["absent"],
        date_format=options["date_format"],
        random_state=options["seed"],
    )
    table = read_table(file, **reading)
    known = read_table(future, **reading) if future else None
    wanted = {
        "level": options["interval"],
        "quantiles": _read_quantiles(options["quantiles"]),
        "cumulative": options["cumulative"],
    }
    forecasts = _forecasts(model.fit(table), table, known, options["explain"], wanted)
    n_series = len(forecasts) // model.horizon
    seasons = ", ".join(map(str, model.seasons_)) or "none"
    echo(f"{n_series:,} series, in steps of {model.spacing_}. Seasons: {seasons}")
    _write(forecasts, out, False)
    if options["save"]:
        model.save(options["save"])
    if options["windows"]:
        echo(_backtest(model, table, options["windows"], **wanted))
    echo(printable(f"Wrote {len(forecasts):,} forecasts to {out}"))
    if plot and options["cumulative"]:
        forecasts = model.predict(table, known, options["interval"])  # to go on from the history
    _draw(model, table, forecasts, plot)


def predict(
    model: Any,
    file: str,
    out: str | None,
    interval: float | None,
    future: str | None,
    quantiles: str | None,
    cumulative: bool,
    explain: bool,
    fitted: bool,
    last: int | None,
    plot: str | None,
    date_format: str | None,
    as_json: bool,
    reading: dict[str, Any],
) -> None:
    """Write the forecasts that follow a history, or those of its own rows."""
    _check_outputs(out, plot)
    if fitted and (future or quantiles or cumulative or explain):
        raise ValueError(
            "--fitted takes none of --future, --quantiles, --cumulative and --explain."
        )
    if last and not fitted:
        raise ValueError("--last goes with --fitted.")
    model.date_format = date_format or model.date_format
    table = read_table(file, **reading)
    known = read_table(future, **reading) if future else None
    level = interval or (_OUTLIER_LEVEL if fitted else _USUAL_LEVEL)
    if fitted:
        forecasts = model.fitted(table, level, last=last)
    else:
        wanted = {"level": level, "quantiles": _read_quantiles(quantiles), "cumulative": cumulative}
        forecasts = _forecasts(model, table, known, explain, wanted)
    _write(forecasts, out, as_json)
    if plot and cumulative:
        forecasts = model.predict(table, known, level)  # to go on from the history
    _draw(model, table, forecasts, plot)


def score(
    model: Any,
    file: str,
    interval: float | None,
    quantiles: str | None,
    cumulative: bool,
    windows: int,
    date_format: str | None,
    as_json: bool,
    reading: dict[str, Any],
) -> None:
    """Score a saved model on the times after those of its fit."""
    model.date_format = date_format or model.date_format
    found = model.backtest(
        read_table(file, **reading),
        windows,
        interval or _USUAL_LEVEL,
        quantiles=_read_quantiles(quantiles),
        cumulative=cumulative,
        refit=False,
    )
    report = vars(found) | {"forecasts": len(found.forecasts)}
    echo(_words.as_json(report) if as_json else str(found))


def _factor_lines(heading: str, factors: dict[str, float], top: int) -> list[str]:
    """The largest effects, in their own order."""
    largest = sorted(factors, key=lambda name: -abs(math.log(factors[name] + 1e-300)))[:top]
    lines = [f"{factors[name] - 1:+10.1%}  {name}" for name in factors if name in largest]
    return ["", heading, *lines] if lines else []


def show(model: Any, top: int, as_json: bool) -> None:
    """Print what a saved model reads, and the effects that its series share."""
    report = describe(fit_of(model))
    if as_json:
        echo(_words.as_json(report))
        return
    seasons = ", ".join(map(str, report["seasons"])) or "none"
    series = (" > " if report["hierarchy"] else ", ").join(report["series"]) or "one"
    lines = [
        f"Forecaster of {report['target']}, for {report['horizon']} steps of {report['spacing']}",
        f"Time: {report['time']}{', summed by period' * report['sums_rows']}. Series: {series}",
        f"Seasons: {seasons}. A period with no row: {report['absent']}",
    ]
    if report["last_time"]:
        lines.append(f"Fitted on {report['n_series']:,} series, up to {report['last_time']}")
    for name, factors in report["known_factors"].items():
        lines += _factor_lines(f"Effect of {name}, against its usual value", factors, top)
    lines += _factor_lines("Effect of a holiday on an ordinary day", report["holiday_factors"], top)
    echo("\n".join(map(printable, lines)))
