"""The command line. Only `main` is public.

This file declares the commands, and imports their work when one runs, so that help is instant.
"""

import re
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import click

from fastml import __version__
from fastml._names import printable

__all__ = ["main"]

_FILE = click.Path(exists=True, dir_okay=False)
_OUTPUT = click.Path(dir_okay=False, writable=True)
_SHARE = click.FloatRange(0, 0.5, min_open=True)


def _file_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--skip-rows", type=click.IntRange(0), help="Lines above a CSV's header."),
        click.option("--encoding", default="utf-8-sig", help="Such as cp1252. [default: UTF-8]"),
        click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
        click.option(
            "--delimiter",
            callback=lambda _, __, value: "\t" if value in ("tab", r"\t") else value,
            help="What separates cells: a character, or 'tab'.",
        ),
    ):
        command = option(command)
    return command


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__)
def _commands() -> None:
    """Exact decision trees, forests, boosting and linear regression, from a table in a file."""


@_commands.command()
def demo() -> None:
    """Predict the bundled house prices, and tell wide rectangles from tall ones."""
    from fastml.cli import _regress

    _regress.demo()


@_commands.command()
@click.argument("file", type=_FILE)
@click.option("--target", required=True, help="The column to predict.")
@click.option(
    "--columns", required=True, help="The columns to predict it from, with commas between."
)
@click.option(
    "--test", type=_SHARE, default=0.1, help="The share of rows set aside for validation."
)
@click.option(
    "--alpha", type=click.FloatRange(0, min_open=True), default=1e-7, help="The step size."
)
@click.option("--steps", type=click.IntRange(0), default=10_000, help="The number of steps.")
@click.option("--plot", type=_OUTPUT, help="Draw the fit to a .png, .svg, .pdf, .html or .gp file.")
@_file_options
def regress(**options: Any) -> None:
    """Fit a linear equation to a CSV file by plain gradient descent.

    \b
    Example:
      fastml regress houses.csv --target SalePrice --columns YearBuilt,GrLivArea
    """
    from fastml.cli import _regress

    _regress.regress(**options)


def _tell(kind: str, message: object) -> None:
    """One line on standard error, with Python's arguments spelt as this program's options."""
    arguments = r"\b(delimiter|decimal|encoding|skip_rows|alpha)=|\bcategorical_features\b"
    text = re.sub(
        arguments,
        lambda match: f"--{match[1].replace('_', '-')}=" if match[1] else "--categorical",
        str(message),
    )
    click.echo(f"{kind}: {printable(' '.join(text.splitlines()))}", err=True)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's mistake is one line, and a non-zero exit."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _tell("Warning", message)
        try:
            _commands.main(arguments, "fastml", standalone_mode=False)
        except click.exceptions.NoArgsIsHelpError as error:
            click.echo(error.format_message())
        except click.ClickException as error:
            _tell("Error", " ".join(error.format_message().split()))
            sys.exit(error.exit_code)
        except click.Abort:
            sys.exit(130)
        except (ValueError, OSError, ImportError, MemoryError) as error:
            _tell("Error", str(error) or "Out of memory.")
            sys.exit(1)
