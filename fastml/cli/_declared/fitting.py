"""The commands that fit a model to a file."""

from typing import Any

import click

from fastml._core.registry import FAMILIES
from fastml.cli._declared.shared import (
    CUMULATIVE,
    DATE_FORMAT,
    EXPLAIN,
    FILE,
    FUTURE,
    JSON,
    NEW_MODEL,
    OUTPUT,
    QUANTILES,
    SHARE,
    TABLE,
    WEIGHT,
    WINDOWS,
    Command,
    file_options,
)


@click.command(cls=Command)
def demo() -> None:
    """Predict the bundled house prices, and tell wide rectangles from tall ones."""
    from fastml.cli import _regress

    _regress.demo()


@click.command(cls=Command)
@click.argument("file", type=FILE)
@click.option("--target", required=True, help="The column to predict.")
@click.option(
    "--columns", required=True, help="The columns to predict it from, with commas between."
)
@click.option("--test", type=SHARE, default=0.1, help="The share of rows set aside for validation.")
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
@click.option("--plot", type=OUTPUT, help="Draw the fit to a .png, .svg, .pdf, .html or .gp file.")
@file_options
def regress(**options: Any) -> None:
    """Fit a linear equation to a CSV file, by default by plain gradient descent.

    \b
    Example:
      fastml regress houses.csv --target SalePrice --columns YearBuilt,GrLivArea
    """
    from fastml.cli import _regress

    _regress.regress(**options)


@click.command(cls=Command)
@click.argument("file", type=TABLE)
@click.option(
    "--target", required=True, multiple=True, help="The column to predict. May be repeated."
)
@click.option(
    "--model",
    type=click.Choice(FAMILIES),
    default="boosting",
    help="auto is boosting that chooses its own settings and pairs. For series, each row is one.",
)
@NEW_MODEL
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="By default, as the target suggests.",
)
@click.option("--columns", metavar="PATTERNS", help="Use only these columns.")
@click.option("--ignore", metavar="PATTERNS", help="Leave these columns out.")
@click.option("--categorical", metavar="PATTERNS", help="Read these columns as categories.")
@click.option("--text", metavar="PATTERNS", help="Read only these as free text; '' for none.")
@DATE_FORMAT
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
@WEIGHT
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
@JSON
@file_options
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


@click.command(cls=Command)
@click.argument("file", type=TABLE)
@click.option("--time", default="ds", help="The column of dates, or of whole numbers of steps.")
@click.option("--target", default="y", help="The column to forecast.")
@click.option("--series", metavar="NAMES", multiple=True, help="The columns that name a series.")
@click.option("--horizon", required=True, type=click.IntRange(1), help="How many steps ahead.")
@click.option("--out", required=True, type=OUTPUT, help="The CSV file of forecasts to write.")
@click.option("--plot", type=OUTPUT, help="Also draw the largest series, to a .png, .svg or .pdf.")
@click.option("--save", type=OUTPUT, help="Also write the model, for predict, score and show.")
@click.option("--season", default="auto", help="Its length in steps, or several, such as 24,168.")
@click.option("--every", help="Sum a log's rows by this period, such as 1h, 1d, 1w or 1mo.")
@click.option("--known", metavar="NAMES", multiple=True, help="Columns whose future is known.")
@FUTURE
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
@QUANTILES
@CUMULATIVE
@EXPLAIN
@click.option(
    "--absent",
    type=click.Choice(["auto", "zero", "unknown"]),
    default="auto",
    help="What a period with no row means.",
)
@WINDOWS
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0)
@DATE_FORMAT
@file_options
def forecast(**options: Any) -> None:
    """Forecast the series of a file that has a row for each series and time.

    \b
    Example:
      fastml forecast sales.csv --time day --series shop --target units --horizon 14 --out next.csv
    """
    from fastml.cli import _forecast

    _forecast.forecast(**options)


COMMANDS = demo, regress, fit, forecast
