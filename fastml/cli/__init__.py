"""The command line. Only `main` is public."""

import functools
import sys
import warnings
from collections.abc import Sequence

import click

from fastml import __version__
from fastml._core.names import printable
from fastml._core.phrases import for_command_line
from fastml.cli._declared import fitting, saved
from fastml.cli._declared.shared import READING

__all__ = ["main"]

# The arguments of Python's interface that a message may name, with their flags.
_FORECASTING = "absent", "every", "series", "holidays", "future"
_ARGUMENTS = *READING, *_FORECASTING, "alpha", "positive", "max_bytes", "date_format"
_FLAGS = {name: "--" + name.replace("_", "-") for name in _ARGUMENTS}
_FLAGS["categorical_features"] = "--categorical"
_FLAGS["text_features"] = "--text"
_FLAGS["header"] = "--header or --no-header"


@click.group(
    commands=[*fitting.COMMANDS, *saved.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__)
def _commands() -> None:
    """Exact decision trees, forests, boosting, linear models and forecasts, from a file."""


@_commands.command("compile")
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
