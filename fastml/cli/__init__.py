"""The command line. Only `main` is public.

This file declares the commands, and imports their work when one runs, so that help is instant.
"""

import functools
import inspect
import itertools
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import click

from fastml import __version__
from fastml._core.names import printable
from fastml._core.phrases import for_command_line
from fastml._core.registry import FAMILIES
from fastml.cli._words import names_in

__all__ = ["main"]

# The arguments of Python's interface that a message may name, with their flags.
_READING = "delimiter", "decimal", "encoding", "skip_rows", "missing", "header"  # of `from_csv`
_FORECASTING = "absent", "every", "series", "holidays", "future"
_ARGUMENTS = *_READING, *_FORECASTING, "alpha", "positive", "max_bytes", "date_format"
_FLAGS = {name: "--" + name.replace("_", "-") for name in _ARGUMENTS}
_FLAGS["categorical_features"] = "--categorical"
_FLAGS["text_features"] = "--text"
_FLAGS["header"] = "--header or --no-header"

_FILE = click.Path(exists=True, dir_okay=False)
_TABLE = click.Path(exists=True)  # or a folder of Parquet parts
_OUTPUT = click.Path(dir_okay=False, writable=True)
_SHARE = click.FloatRange(0, 0.5, min_open=True)

_JSON = click.option("--json", "as_json", is_flag=True, help="Print JSON, for a program to read.")
_DATE_FORMAT = click.option(
    "--date-format",
    callback=lambda _, __, text: dict([text.split("=", 1)]) if "=" in (text or "") else text,
    help="How dates are spelt, if the cells do not show it: such as %d/%m/%Y, or sold=excel.",
)
_INTERVAL = click.option(
    "--interval",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="Add the bounds that hold the target with this chance, such as 0.9.",
)
_WEIGHT = click.option("--weight", metavar="NAME", help="A column of how much each row counts.")
_MODEL = click.argument("model_file", metavar="MODEL", type=_FILE)
_MAX_BYTES = click.option(
    "--max-bytes",
    type=click.IntRange(1),
    default=2**31,
    help="Refuse a model that unpacks to more.",
)
_TRUTH = click.option(
    "--target", multiple=True, help="The true values. By default, the column of training."
)
_NEW_MODEL = click.option("--out", required=True, type=_OUTPUT, help="The model file to write.")
_FUTURE = click.option(
    "--future",
    type=_TABLE,
    help="For forecasts: a file of the known columns at the times ahead, and of any new series.",
)
_QUANTILES = click.option(
    "--quantiles", metavar="CHANCES", help="For forecasts: add these, such as 0.5,0.95."
)
_CUMULATIVE = click.option(
    "--cumulative", is_flag=True, help="For forecasts: all is for the sums from the first step."
)
_EXPLAIN = click.option(
    "--explain", is_flag=True, help="For forecasts: add the parts that each one is the sum of."
)
_WINDOWS = click.option(
    "--windows",
    type=click.IntRange(0, 100),
    default=3,
    help="For forecasts: how many of the last stretches to score. 0 skips a backtest.",
)


def _split_marks(context: click.Context, _: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [mark for value in values for mark in names_in(value)]


def _file_options(run: Callable[..., None]) -> Callable[..., None]:
    """Add the arguments of `Dataset.from_csv`, and pass them on as `reading`."""

    @functools.wraps(run)
    def command(**options: Any) -> None:
        reading = {name: options.pop(name) for name in _READING}
        run(reading=reading, **options)

    for option in (
        click.option(
            "--missing",
            metavar="MARKS",
            multiple=True,
            callback=_split_marks,
            help="Further marks for a missing value in a CSV file, such as -999,k.A.",
        ),
        click.option(
            "--header/--no-header",
            default=None,
            help="Whether a CSV's first line holds names. If not, they are x0, x1 and so on.",
        ),
        click.option("--skip-rows", type=click.IntRange(0), help="Lines above a CSV's header."),
        click.option("--encoding", default="utf-8-sig", help="Of a CSV, such as cp1252."),
        click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
        click.option(
            "--delimiter",
            callback=lambda _, __, value: "\t" if value in ("tab", r"\t") else value,
            help="What separates cells: a character, or 'tab'.",
        ),
    ):
        command = option(command)
    return command


class _Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        """Run the command, unless it would write over a file that it reads."""
        sources = [ctx.params.get(name) or "" for name in ("file", "model_file", "future")]
        sources += ctx.params.get("holidays", ())
        for output, source in itertools.product(("out", "plot", "save"), sources):
            paths = [ctx.params.get(output) or "", source]
            if all(map(os.path.isfile, paths)) and os.path.samefile(*paths):
                raise ValueError(f"--{output} would overwrite {paths[1]}. Give it another name.")
        return super().invoke(ctx)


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


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__)
def _commands() -> None:
    """Exact decision trees, forests, boosting, linear models and forecasts, from a file."""


@_commands.command(cls=_Command)
def demo() -> None:
    """Predict the bundled house prices, and tell wide rectangles from tall ones."""
    from fastml.cli import _regress

    _regress.demo()


@_commands.command(cls=_Command)
@click.argument("file", type=_FILE)
@click.option("--target", required=True, help="The column to predict.")
@click.option(
    "--columns", required=True, help="The columns to predict it from, with commas between."
)
@click.option(
    "--test", type=_SHARE, default=0.1, help="The share of rows set aside for validation."
)
@click.option(
    "--alpha",
    type=click.FloatRange(0, min_open=True),
    help="The step size: 1e-7 or, with --scale, half the largest stable one.",
)
@click.option(
    "--solver",
    type=click.Choice(["gd", "exact"]),
    default="gd",
    help="Gradient descent, or least squares.",
)
@click.option("--scale", is_flag=True, help="Descend on standardised columns.")
@click.option("--steps", type=click.IntRange(0), default=10_000, help="The number of steps.")
@click.option("--plot", type=_OUTPUT, help="Draw the fit to a .png, .svg, .pdf, .html or .gp file.")
@_file_options
def regress(**options: Any) -> None:
    """Fit a linear equation to a CSV file, by default by plain gradient descent.

    \b
    Example:
      fastml regress houses.csv --target SalePrice --columns YearBuilt,GrLivArea
    """
    from fastml.cli import _regress

    _regress.regress(**options)


@_commands.command(cls=_Command)
@click.argument("file", type=_TABLE)
@click.option(
    "--target", required=True, multiple=True, help="The column to predict. May be repeated."
)
@click.option(
    "--model",
    type=click.Choice(FAMILIES),
    default="boosting",
    help="auto is boosting that chooses its own settings and pairs. For series, each row is one.",
)
@_NEW_MODEL
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="By default, as the target suggests.",
)
@click.option("--columns", metavar="PATTERNS", help="Use only these columns.")
@click.option("--ignore", metavar="PATTERNS", help="Leave these columns out.")
@click.option("--categorical", metavar="PATTERNS", help="Read these columns as categories.")
@click.option("--text", metavar="PATTERNS", help="Read only these as free text; '' for none.")
@_DATE_FORMAT
@click.option(
    "--group",
    metavar="PATTERNS",
    multiple=True,
    help="Let a split test any pair of these columns. May be repeated. 'auto' finds pairs.",
)
@click.option(
    "--pair-split",
    type=click.Choice(["compare", "difference", "ratio", "product"]),
    help="Whether a pair's test is a <= b, a - b <= t, a / b <= t or a * b <= t.",
)
@click.option(
    "--window",
    metavar="PATTERNS",
    multiple=True,
    help="Let a split test the mean of these columns, or a sum like a=1,b=-0.5. May be repeated.",
)
@click.option("--loss", help="What boosting or a linear model minimises, such as huber or poisson.")
@click.option(
    "--quantile", metavar="NUMBERS", help="Predict these quantiles, such as 0.05,0.5,0.95."
)
@click.option("--power", type=float, help="Of the tweedie loss: above 1, and up to 2.")
@click.option("--offset", metavar="NAME", help="A column to add to the raw score.")
@click.option(
    "--exposure",
    metavar="NAME",
    help="A column that the prediction is in proportion to. The default loss is then poisson.",
)
@click.option(
    "--monotonic-cst",
    metavar="PATTERN=SIGN",
    multiple=True,
    help="The prediction may only rise (1) or fall (-1) with these columns. May be repeated.",
)
@click.option(
    "--interaction-cst",
    metavar="PATTERNS",
    multiple=True,
    help="These columns may interact with each other, and with no others. May be repeated.",
)
@_WEIGHT
@click.option(
    "--cluster", metavar="NAME", help="For linear: make the errors cluster-robust, by this."
)
@click.option("--linear", is_flag=True, help="For boosting: fit a line first, to follow a trend.")
@click.option("--intervals", is_flag=True, help="Also calibrate, for `predict --interval`.")
@click.option("--scoring", help="Stop early by this score, such as loss or roc_auc.")
@click.option(
    "--set",
    metavar="NAME=VALUE",
    multiple=True,
    help="A parameter of the model, such as max_depth=4. May be repeated.",
)
@click.option(
    "--test",
    type=click.FloatRange(0, 0.5),
    default=0.2,
    help="The share of rows held out for the score; 0 for none.",
)
@click.option(
    "--split-by",
    metavar="NAME",
    help="Keep the rows of each value of this column, such as a customer, together.",
)
@click.option("--test-last", is_flag=True, help="The rows are in time order: hold out later ones.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0)
@_JSON
@_file_options
def fit(**options: Any) -> None:
    """Fit a model to a CSV or Parquet file, score it, and save it.

    The score is on held-out rows; the saved model is then fitted on all the rows. PATTERNS are
    names or patterns such as 'temp_*', with commas between them.

    \b
    Example:
      fastml fit weather.csv --target rain --group 'temp_*' --out rain.fastml
    """
    from fastml.cli import _fit

    _fit.fit(**options)


@_commands.command(cls=_Command)
@_MODEL
@click.argument("file", type=_TABLE)
@click.option("--out", type=_OUTPUT, help="The CSV file to write. By default, standard output.")
@click.option("--keep", metavar="NAMES", help="Copy these columns, such as an ID, to the output.")
@click.option("--proba", is_flag=True, help="Add each class's probability.")
@_INTERVAL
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
@_FUTURE
@_QUANTILES
@_CUMULATIVE
@_EXPLAIN
@click.option("--fitted", is_flag=True, help="For forecasts: write the past rows, with outliers.")
@click.option("--last", type=click.IntRange(1), help="With --fitted: only so many latest periods.")
@click.option("--plot", type=_OUTPUT, help="For forecasts: also draw the largest series.")
@_DATE_FORMAT
@_JSON
@_MAX_BYTES
@_file_options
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


@_commands.command(cls=_Command)
@_MODEL
@click.argument("file", type=_TABLE)
@_TRUTH
@_WEIGHT
@_INTERVAL
@_QUANTILES
@_CUMULATIVE
@_WINDOWS
@_DATE_FORMAT
@_JSON
@_MAX_BYTES
@_file_options
def score(**options: Any) -> None:
    """Score a saved model on a CSV or Parquet file that has the true targets.

    A forecaster is scored on the times after those of its fit.

    \b
    Example:
      fastml score rain.fastml last_month.csv
    """
    from fastml.cli import _forecast, _score

    _run_on_model(_score.score, _forecast.score, options)


@_commands.command(cls=_Command)
@_MODEL
@click.argument("file", type=_TABLE)
@_NEW_MODEL
@_TRUTH
@_WEIGHT
@_DATE_FORMAT
@_MAX_BYTES
@_file_options
def calibrate(**options: Any) -> None:
    """Correct a model's probabilities or intervals, on rows that it has not seen.

    \b
    Example:
      fastml calibrate rain.fastml last_month.csv --out calibrated.fastml
    """
    from fastml.cli import _decide

    _decide.calibrate(**options)


@_commands.command(cls=_Command)
@_MODEL
@click.argument("file", type=_TABLE)
@_NEW_MODEL
@click.option("--costs", metavar="NUMBERS", help="Of a false alarm and of a miss, such as 1,20.")
@click.option("--recall", type=float, help="The share of the positive rows to flag.")
@click.option("--precision", type=float, help="The share of the flagged rows to be positive.")
@click.option("--positive", metavar="CLASS", help="The class to flag, if that is not plain.")
@_TRUTH
@_WEIGHT
@_DATE_FORMAT
@_MAX_BYTES
@_file_options
def threshold(**options: Any) -> None:
    """Choose the threshold of two classes, on rows that the model has not seen.

    \b
    Example:
      fastml threshold rain.fastml last_month.csv --costs 1,20 --out wary.fastml
    """
    from fastml.cli import _decide

    _decide.threshold(**options)


@_commands.command(cls=_Command)
@_MODEL
@click.argument("file", type=_TABLE)
@_DATE_FORMAT
@_JSON
@_MAX_BYTES
@_file_options
def drift(**options: Any) -> None:
    """Compare a file's columns, and the predictions for it, with those of training.

    \b
    Example:
      fastml drift rain.fastml today.csv
    """
    from fastml.cli import _drift

    _drift.drift(**options)


@_commands.command(cls=_Command)
@_MODEL
@click.option("--plot", type=_OUTPUT, help="Draw it to a .png, .svg or .pdf file instead.")
@click.option("--depth", type=click.IntRange(0), help="Of a tree: by default all, or 3 in a plot.")
@click.option("--importances", is_flag=True, help="Of a tree: these instead of its rules.")
@click.option("--robust", is_flag=True, help="Of a linear model: robust standard errors.")
@click.option(
    "--shape", type=(int, int), help="The height and width of an image that the columns are."
)
@click.option("--top", type=click.IntRange(1), default=20, help="How many importances to show.")
@_JSON
@_MAX_BYTES
def show(**options: Any) -> None:
    """Show a tree's rules, an ensemble's importances, or a summary of another model."""
    from fastml.cli import _forecast, _show

    _run_on_model(_show.show, _forecast.show, options)


@_commands.command(cls=_Command)
@_MODEL
@click.option(
    "--out",
    required=True,
    type=_OUTPUT,
    help="The file to write: SQL if it ends in .sql, or else ONNX.",
)
@click.option("--table", default="data", help="The table that the SQL reads.")
@click.option("--keep", metavar="NAMES", help="Columns, such as an ID, that the SQL passes on.")
@click.option(
    "--dialect",
    type=click.Choice(["sqlite", "duckdb", "postgres"]),
    help="The database of the SQL. By default it is for the first two.",
)
@_INTERVAL
@_MAX_BYTES
def export(**options: Any) -> None:
    """Write a model as an ONNX graph, or as a SQL query."""
    from fastml.cli import _export

    _export.export(**options)


@_commands.command(cls=_Command)
@click.argument("file", type=_TABLE)
@click.option("--time", default="ds", help="The column of dates, or of whole numbers of steps.")
@click.option("--target", default="y", help="The column to forecast.")
@click.option("--series", metavar="NAMES", multiple=True, help="The columns that name a series.")
@click.option("--horizon", required=True, type=click.IntRange(1), help="How many steps ahead.")
@click.option("--out", required=True, type=_OUTPUT, help="The CSV file of forecasts to write.")
@click.option("--plot", type=_OUTPUT, help="Also draw the largest series, to a .png, .svg or .pdf.")
@click.option("--save", type=_OUTPUT, help="Also write the model, for predict, score and show.")
@click.option("--season", default="auto", help="Its length in steps, or several, such as 24,168.")
@click.option("--every", help="Sum a log's rows by this period, such as 1h, 1d, 1w or 1mo.")
@click.option("--known", metavar="NAMES", multiple=True, help="Columns whose future is known.")
@_FUTURE
@click.option(
    "--holidays",
    metavar="CODE|FILE",
    multiple=True,
    help="A country, such as DE or US-IL, or a file of dates and names. May be repeated.",
)
@click.option("--hierarchy", is_flag=True, help="Also forecast the levels above, and the total.")
@click.option(
    "--interval",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.8,
    help="The chance with which a band is to hold the target.",
)
@_QUANTILES
@_CUMULATIVE
@_EXPLAIN
@click.option(
    "--absent",
    type=click.Choice(["auto", "zero", "unknown"]),
    default="auto",
    help="What a period with no row means.",
)
@_WINDOWS
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0)
@_DATE_FORMAT
@_file_options
def forecast(**options: Any) -> None:
    """Forecast the series of a file that has a row for each series and time.

    \b
    Example:
      fastml forecast sales.csv --time day --series shop --target units --horizon 14 --out next.csv
    """
    from fastml.cli import _forecast

    _forecast.forecast(**options)


@_commands.command("compile", cls=_Command)
def compile_kernels() -> None:
    """Compile all the kernels now, as for a container image, so that no later run has to."""
    from fastml.cli import _compile

    _compile.compile_kernels()


def _tell(kind: str, message: object) -> None:
    """One line on standard error."""
    click.echo(f"{kind}: {printable(' '.join(str(message).splitlines()))}", err=True)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's mistake is one line, and a non-zero exit."""
    with warnings.catch_warnings(), for_command_line(_FLAGS):
        warn_once = functools.cache(lambda text: _tell("Warning", text))
        warnings.showwarning = lambda message, *_, **__: warn_once(str(message))
        try:
            _commands.main(arguments, "fastml", standalone_mode=False, windows_expand_args=False)
        except click.exceptions.NoArgsIsHelpError as error:
            click.echo(error.format_message())
        except click.ClickException as error:
            _tell("Error", " ".join(error.format_message().split()))
            sys.exit(error.exit_code)
        except click.Abort:
            sys.exit(130)
        except (ValueError, OSError, ImportError, MemoryError, RuntimeError) as error:
            _tell("Error", str(error) or "Out of memory.")
            sys.exit(1)
