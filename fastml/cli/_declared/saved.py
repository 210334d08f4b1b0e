"""The commands that use a saved model."""

import inspect
from collections.abc import Callable
from typing import Any

import click

from fastml.cli._declared.shared import (
    CUMULATIVE,
    DATE_FORMAT,
    EXPLAIN,
    FUTURE,
    INTERVAL,
    JSON,
    MAX_BYTES,
    MODEL,
    NEW_MODEL,
    OUTPUT,
    QUANTILES,
    TABLE,
    TRUTH,
    WEIGHT,
    WINDOWS,
    Command,
    file_options,
)


def _run_on_model(
    for_rows: Callable[..., None], for_series: Callable[..., None], options: dict[str, Any]
) -> None:
    """Load the model, and run the function for its kind. An option that is not its is refused."""
    from fastml._base.capabilities import can
    from fastml._base.load import load

    model = load(options.pop("model_file"), max_bytes=options.pop("max_bytes"))
    run = for_rows if can(model, "rows") else for_series
    context, taken = click.get_current_context(), inspect.signature(run).parameters
    for option in context.command.params:
        name = option.name or ""
        is_given = context.get_parameter_source(name) != click.core.ParameterSource.DEFAULT
        if is_given and name in options and name not in taken:
            raise ValueError(f"{option.opts[0]} is not for a {type(model).__name__}. See --help.")
    run(model, **{name: value for name, value in options.items() if name in taken})


@click.command(cls=Command)
@MODEL
@click.argument("file", type=TABLE)
@click.option("--out", type=OUTPUT, help="The CSV file to write. By default, standard output.")
@click.option("--keep", metavar="NAMES", help="Copy these columns, such as an ID, to the output.")
@click.option("--proba", is_flag=True, help="Add each class's probability.")
@INTERVAL
@click.option(
    "--reasons",
    type=click.IntRange(0, 1000),
    default=0,
    help="Add each row's largest reasons, this many.",
)
@click.option(
    "--reasons-by",
    type=click.Choice(["column", "pair", "test"]),
    default="pair",
    help="What a reason may name: a column; also a pair; or also a window or a sum.",
)
@FUTURE
@QUANTILES
@CUMULATIVE
@EXPLAIN
@click.option("--fitted", is_flag=True, help="For forecasts: write the past rows, with outliers.")
@click.option("--last", type=click.IntRange(1), help="With --fitted: only so many latest periods.")
@click.option("--plot", type=OUTPUT, help="For forecasts: also draw the largest series.")
@DATE_FORMAT
@JSON
@MAX_BYTES
@file_options
def predict(**options: Any) -> None:
    """Predict each row of a CSV or Parquet file of any size.

    Columns are matched by name, so their order and any extra ones do not matter. A forecaster
    takes the file as its history, and forecasts what follows.

    \b
    Example:
      fastml predict rain.fastml today.csv --keep station --out rain.csv
    """
    from fastml.cli import _forecast, _predict

    _run_on_model(_predict.predict, _forecast.predict, options)


@click.command(cls=Command)
@MODEL
@click.argument("file", type=TABLE)
@TRUTH
@WEIGHT
@INTERVAL
@QUANTILES
@CUMULATIVE
@WINDOWS
@DATE_FORMAT
@JSON
@MAX_BYTES
@file_options
def score(**options: Any) -> None:
    """Score a saved model on a CSV or Parquet file that has the true targets.

    A forecaster is scored on the times after those of its fit.

    \b
    Example:
      fastml score rain.fastml last_month.csv
    """
    from fastml.cli import _forecast, _score

    _run_on_model(_score.score, _forecast.score, options)


@click.command(cls=Command)
@MODEL
@click.argument("file", type=TABLE)
@NEW_MODEL
@TRUTH
@WEIGHT
@DATE_FORMAT
@MAX_BYTES
@file_options
def calibrate(**options: Any) -> None:
    """Correct a model's probabilities or intervals, on rows that it has not seen.

    \b
    Example:
      fastml calibrate rain.fastml last_month.csv --out calibrated.fastml
    """
    from fastml.cli import _decide

    _decide.calibrate(**options)


@click.command(cls=Command)
@MODEL
@click.argument("file", type=TABLE)
@NEW_MODEL
@click.option("--costs", metavar="NUMBERS", help="Of a false alarm and of a miss, such as 1,20.")
@click.option("--recall", type=float, help="The share of the positive rows to flag.")
@click.option("--precision", type=float, help="The share of the flagged rows to be positive.")
@click.option("--positive", metavar="CLASS", help="The class to flag, if that is not plain.")
@TRUTH
@WEIGHT
@DATE_FORMAT
@MAX_BYTES
@file_options
def threshold(**options: Any) -> None:
    """Choose the threshold of two classes, on rows that the model has not seen.

    \b
    Example:
      fastml threshold rain.fastml last_month.csv --costs 1,20 --out wary.fastml
    """
    from fastml.cli import _decide

    _decide.threshold(**options)


@click.command(cls=Command)
@MODEL
@click.argument("file", type=TABLE)
@DATE_FORMAT
@JSON
@MAX_BYTES
@file_options
def drift(**options: Any) -> None:
    """Compare a file's columns, and the predictions for it, with those of training.

    \b
    Example:
      fastml drift rain.fastml today.csv
    """
    from fastml.cli import _drift

    _drift.drift(**options)


@click.command(cls=Command)
@MODEL
@click.option("--plot", type=OUTPUT, help="Draw it to a .png, .svg or .pdf file instead.")
@click.option("--depth", type=click.IntRange(0), help="Of a tree: by default all, or 3 in a plot.")
@click.option("--importances", is_flag=True, help="Of a tree: these instead of its rules.")
@click.option("--robust", is_flag=True, help="Of a linear model: robust standard errors.")
@click.option(
    "--shape", type=(int, int), help="The height and width of an image that the columns are."
)
@click.option("--top", type=click.IntRange(1), default=20, help="How many importances to show.")
@JSON
@MAX_BYTES
def show(**options: Any) -> None:
    """Show a tree's rules, an ensemble's importances, or a summary of another model."""
    from fastml.cli import _forecast, _show

    _run_on_model(_show.show, _forecast.show, options)


@click.command(cls=Command)
@MODEL
@click.option(
    "--out",
    required=True,
    type=OUTPUT,
    help="The file to write: SQL if it ends in .sql, or else ONNX.",
)
@click.option("--table", default="data", help="The table that the SQL reads.")
@click.option("--keep", metavar="NAMES", help="Columns, such as an ID, that the SQL passes on.")
@click.option(
    "--dialect",
    type=click.Choice(["sqlite", "duckdb", "postgres"]),
    help="The database of the SQL. By default it is for the first two.",
)
@INTERVAL
@MAX_BYTES
def export(**options: Any) -> None:
    """Write a model as an ONNX graph, or as a SQL query."""
    from fastml.cli import _export

    _export.export(**options)


COMMANDS = predict, score, calibrate, threshold, drift, show, export
