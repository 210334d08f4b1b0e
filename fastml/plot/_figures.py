"""Makes and saves Matplotlib figures, with no global state and no window."""

from pathlib import Path
from typing import Any

from fastml._core.atomic import FilePath, replacing
from fastml._core.extras import extra
from fastml._core.names import printable

IMAGES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
BLUE, ORANGE = "#2a6fb0", "#e07b27"


def literal(text: str) -> str:
    """Text in which Matplotlib finds no formula."""
    return printable(text).replace("$", r"\$")


def suffix(path: FilePath, allowed: tuple[str, ...]) -> str:
    """The ending of a plot's name, which picks its format."""
    if (ending := Path(path).suffix.lower()) not in allowed:
        raise ValueError(
            f"The plot's name, {str(path)!r}, must end in one of {', '.join(allowed)}."
        )
    return ending


def new_figure(width: float = 7, height: float = 4.5) -> Any:
    """An empty figure, sized in inches."""
    with extra("plot"):
        from matplotlib.figure import Figure
    return Figure(figsize=(width, height), layout="constrained")


def finish(figure: Any, path: FilePath | None) -> Any:
    """Save the figure if there is a path, and return it."""
    if path is not None:
        ending = suffix(path, IMAGES)
        with replacing(path) as file:
            figure.savefig(file, format=ending[1:], dpi=130)
    return figure


def bars(values: list[tuple[str, float]], label: str, path: FilePath | None) -> Any:
    """A bar for each named value, from the top down."""
    figure = new_figure(7, 1.2 + 0.2 * len(values))
    axes = figure.add_subplot(xlabel=label)
    places = range(0, -len(values), -1)
    axes.barh(places, [value for _, value in values], color=BLUE)
    axes.set_yticks(
        places, [literal(name if len(name) <= 44 else f"{name[:41]}...") for name, _ in values]
    )
    return finish(figure, path)
