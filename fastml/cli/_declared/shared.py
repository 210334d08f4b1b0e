"""The options that several commands have."""

import functools
import itertools
import os
from collections.abc import Callable
from typing import Any

import click

from fastml.cli._words import names_in

READING = "delimiter", "decimal", "encoding", "skip_rows", "missing", "header"  # of `from_csv`

FILE = click.Path(exists=True, dir_okay=False)
TABLE = click.Path(exists=True)  # or a folder of Parquet parts
OUTPUT = click.Path(dir_okay=False, writable=True)
SHARE = click.FloatRange(0, 0.5, min_open=True)

JSON = click.option("--json", "as_json", is_flag=True, help="Print JSON, for a program to read.")
DATE_FORMAT = click.option(
    "--date-format",
    callback=lambda _, __, text: dict([text.split("=", 1)]) if "=" in (text or "") else text,
    help="How dates are spelt, if the cells do not show it: such as %d/%m/%Y, or sold=excel.",
)
INTERVAL = click.option(
    "--interval",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="Add the bounds that hold the target with this chance, such as 0.9.",
)
WEIGHT = click.option("--weight", metavar="NAME", help="A column of how much each row counts.")
MODEL = click.argument("model_file", metavar="MODEL", type=FILE)
MAX_BYTES = click.option(
    "--max-bytes",
    type=click.IntRange(1),
    default=2**31,
    help="Refuse a model that unpacks to more.",
)
TRUTH = click.option(
    "--target", multiple=True, help="The true values. By default, the column of training."
)
NEW_MODEL = click.option("--out", required=True, type=OUTPUT, help="The model file to write.")
FUTURE = click.option(
    "--future",
    type=TABLE,
    help="For forecasts: a file of the known columns at the times ahead, and of any new series.",
)
QUANTILES = click.option(
    "--quantiles", metavar="CHANCES", help="For forecasts: add these, such as 0.5,0.95."
)
CUMULATIVE = click.option(
    "--cumulative", is_flag=True, help="For forecasts: all is for the sums from the first step."
)
EXPLAIN = click.option(
    "--explain", is_flag=True, help="For forecasts: add the parts that each one is the sum of."
)
WINDOWS = click.option(
    "--windows",
    type=click.IntRange(0, 100),
    default=3,
    help="For forecasts: how many of the last stretches to score. 0 skips a backtest.",
)


def _split_marks(context: click.Context, _: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [mark for value in values for mark in names_in(value)]


def file_options(run: Callable[..., None]) -> Callable[..., None]:
    """Add the arguments of `Dataset.from_csv`, and pass them on as `reading`."""

    @functools.wraps(run)
    def command(**options: Any) -> None:
        reading = {name: options.pop(name) for name in READING}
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


class Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        """Run the command, unless it would write over a file that it reads."""
        sources = [ctx.params.get(name) or "" for name in ("file", "model_file", "future")]
        sources += ctx.params.get("holidays", ())
        for output, source in itertools.product(("out", "plot", "save"), sources):
            paths = [ctx.params.get(output) or "", source]
            if all(map(os.path.isfile, paths)) and os.path.samefile(*paths):
                raise ValueError(f"--{output} would overwrite {paths[1]}. Give it another name.")
        return super().invoke(ctx)
