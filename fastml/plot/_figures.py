"""Makes and saves Matplotlib figures."""

import sys
import threading
from pathlib import Path
from typing import Any

from fastml._core.atomic import FilePath, replacing
from fastml._core.names import printable

IMAGES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
BLUE, ORANGE = "#2a6fb0", "#e07b27"


def plain_text(text: str) -> str:
    """Text in which Matplotlib finds no formula."""
    return printable(text).replace("$", r"\$")


def suffix(path: FilePath, allowed: tuple[str, ...]) -> str:
    """The ending of a plot's name, which picks its format."""
    if (ending := Path(path).suffix.lower()) not in allowed:
        raise ValueError(
            f"The plot's name, {str(path)!r}, must end in one of {', '.join(allowed)}."
        )
    return ending


def new_figure(path: FilePath | None, width: float = 7, height: float = 4.5) -> Any:
    """An empty figure, sized in inches. Unless it is for a file, it joins pyplot's in a notebook or
    wherever pyplot is in use, so that it shows as those do."""
    from fastml.plot._canvas import Picture

    is_shown = "ipykernel" in sys.modules or "matplotlib.pyplot" in sys.modules
    if path is None and is_shown and threading.current_thread() is threading.main_thread():
        from matplotlib import pyplot

        return pyplot.figure(figsize=(width, height), layout="constrained", FigureClass=Picture)
    return Picture(figsize=(width, height), layout="constrained")


def finish(figure: Any, path: FilePath | None) -> Any:
    """Save the figure if there is a path, and return it."""
    if path is not None:
        ending = suffix(path, IMAGES)
        with replacing(path) as file:
            figure.savefig(file, format=ending[1:], dpi=130)
    return figure


def name_rows(axes: Any, names: list[str]) -> range:
    """Label a row for each name, from the top down, and return their heights."""
    heights = range(0, -len(names), -1)
    shortened = [name if len(name) <= 44 else f"{name[:41]}..." for name in names]
    axes.set_yticks(heights, list(map(plain_text, shortened)))
    return heights


def bars(
    values: list[tuple[str, float]], label: str, path: FilePath | None, margins: Any = None
) -> Any:
    """A bar for each named value, from the top down."""
    figure = new_figure(path, 7, 1.2 + 0.2 * len(values))
    axes = figure.add_subplot(xlabel=label)
    heights = name_rows(axes, [name for name, _ in values])
    axes.barh(heights, [value for _, value in values], color=BLUE, xerr=margins)
    return finish(figure, path)
