"""Points with their fitted line or plane."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastml._base.capabilities import can
from fastml._base.predictor import model_of, read_rows
from fastml._core.atomic import FilePath, replacing
from fastml._core.docstrings import documented
from fastml._core.extras import extra
from fastml._core.names import printable
from fastml._core.types import Array
from fastml._data.inputs import read_floats, require_finite
from fastml._data.target_columns import read_quantities
from fastml._linear.base import equation_of
from fastml.plot._figures import BLUE, IMAGES, ORANGE, finish, new_figure, plain_text, suffix

_SCRIPTS = (".gp", ".gnuplot", ".plt")
FORMATS = (*IMAGES, ".html", *_SCRIPTS)
_CAMERA = {"eye": {"x": 1.55, "y": 1.55, "z": 0.9}, "center": {"z": -0.15}}  # shows every axis
_VIEW = {"aspectmode": "cube", "camera": _CAMERA}
MAX_POINTS = 20_000  # more are sampled


@dataclass(frozen=True)
class _Scene:
    """Points and a fit, each as one array for each axis; the last axis is the value."""

    points: list[Array]
    fit: list[Array]
    names: list[str]


def _image(scene: _Scene, path: FilePath | None) -> Any:
    flat = len(scene.points) == 2
    figure = new_figure(path, 7, 4.5 if flat else 6)
    axes = figure.add_subplot(projection=None if flat else "3d")
    axes.scatter(*scene.points, s=8, color=BLUE, alpha=0.5, linewidths=0)
    if flat:
        axes.plot(*scene.fit, color=ORANGE, linewidth=2)
    else:
        axes.plot_surface(*scene.fit, color=ORANGE, alpha=0.4, shade=False)
        axes.set_box_aspect(None, zoom=0.88)  # or the last label is cut off
        axes.tick_params(axis="z", pad=7)
        axes.zaxis.labelpad = 16
    for axis, name in zip("xyz", scene.names, strict=False):
        axes.set(**{f"{axis}label": plain_text(name)})
    return figure


def _page(scene: _Scene) -> str:
    with extra("plot"):
        from plotly import graph_objects as go
    points, fit = (dict(zip("xyz", part, strict=False)) for part in (scene.points, scene.fit))
    axes = {  # Plotly reads some HTML tags in a title
        f"{axis}axis": {"title": {"text": html.escape(printable(name), quote=False)}}
        for axis, name in zip("xyz", scene.names, strict=False)
    }
    dots = {"mode": "markers", "name": "data", "marker": {"color": BLUE, "size": 3}}
    if len(points) == 2:
        line = go.Scatter(**fit, mode="lines", name="fit", line={"color": ORANGE})
        figure = go.Figure([go.Scatter(**points, **dots), line], axes)
    else:
        colours = [[0, ORANGE], [1, ORANGE]]
        plane = go.Surface(**fit, name="fit", colorscale=colours, showscale=False, opacity=0.5)
        figure = go.Figure([go.Scatter3d(**points, **dots), plane], {"scene": axes | _VIEW})
    figure.update_layout(margin=dict.fromkeys("lrtb", 20), legend={"x": 0, "y": 1})
    plot = figure.to_html(full_html=False, default_height="100vh", config={"displaylogo": False})
    head = '<head><meta charset="utf-8"><title>Linear regression</title></head>'
    return f'<!DOCTYPE html>\n<html>{head}<body style="margin: 0">{plot}</body></html>\n'


def _script(scene: _Scene) -> str:
    def block(name: str, *runs: Array) -> str:
        lines = ("\n".join(" ".join(map(repr, row)) for row in run.tolist()) for run in runs)
        return f"${name} << END\n" + "\n\n".join(lines) + "\nEND"

    flat = len(scene.points) == 2
    fit = np.stack(scene.fit, axis=-1)
    # Between single quotes gnuplot runs no backquoted command, and expands no macro.
    quoted = ("'" + printable(name).replace("'", "''") + "'" for name in scene.names)
    lines = [
        "# Run with: gnuplot --persist THIS_FILE",
        "set encoding utf8",
        *(f"set {axis}label {name} noenhanced" for axis, name in zip("xyz", quoted, strict=False)),
        *([] if flat else ["set zlabel rotate parallel offset -3", "set xyplane 0"]),
        block("points", np.column_stack(scene.points)),
        block("fit", *([fit] if flat else fit)),
        f"{'plot' if flat else 'splot'} $points with points pt 7 ps 0.4 lc rgb '{BLUE}' title "
        f"'data', $fit with lines lc rgb '{ORANGE}' title 'fit'",
    ]
    return "\n".join(lines) + "\n"


@documented
def regression(
    model: Any, X: Any, y: Any, path: FilePath | None = None, *, names: Sequence[str] | None = None
) -> Any:
    """Draw the points with their fitted line, or for two columns with their fitted plane.

    Of more than 20,000 rows, a sample is drawn.

    Parameters
    ----------
    model : LinearRegressor or Matrix
        A fitted model, or the `W` that `fastml.regression` returns.
    path : str or path
        The file to write: an image, a page that works offline (.html), or a gnuplot script (.gp).
        With None, the figure is only returned.
    names : list of str
        The names of the columns and then of the target. None takes them from the data.

    Returns
    -------
    matplotlib.figure.Figure or None
        The picture, unless a page or a script was written.

    Examples
    --------
    >>> import fastml
    >>> X, y = [[1], [2], [3]], [3, 5, 8]
    >>> figure = fastml.plot.regression(fastml.LinearRegressor().fit(X, y), X, y, "line.png")
    """
    ending = None if path is None else suffix(path, FORMATS)
    if can(model, "save"):
        equation, loss = equation_of(model), model_of(model).loss
        if equation.offset or len(equation.pairs) or (loss and loss.has_log_link):
            raise ValueError("This plot draws a line or a plane, with no link, offset or product.")
        table, schema = read_rows(model, X), equation.schema
        coefficients = np.append(equation.additive.slopes, equation.intercept)
    else:
        table, schema = read_floats(X)
        table = np.asarray(table)
        coefficients = np.asarray(model, float).ravel()
    if schema.categories:
        raise ValueError(
            f"A plot needs numbers, but {schema.label(min(schema.categories))} holds categories."
        )
    require_finite(table, schema)
    width = table.shape[1]
    if width > 2 or len(coefficients) != width + 1:
        raise ValueError(
            f"A plot shows one or two attributes, but X has {width} and the model has "
            f"{len(coefficients) - 1}."
        )
    if names is None:
        value = getattr(y, "header", None) or [getattr(y, "name", None) or "y"]
        names = [*map(schema.name, range(width)), str(value[0])]
    if len(names) != width + 1:
        raise ValueError(f"names must hold {width + 1} names, not {names!r}.")
    shown = np.sort(np.random.default_rng(0).permutation(len(table))[:MAX_POINTS])
    points = [*table[shown].T, read_quantities(y, len(table))[shown]]
    grid = np.meshgrid(*(np.linspace(column.min(), column.max(), 11) for column in table.T))
    fitted = np.stack(grid, axis=-1) @ coefficients[:-1] + coefficients[-1]
    scene = _Scene(points, [*grid, fitted], list(names))
    if path is None or ending in IMAGES:
        return finish(_image(scene, path), path)
    with replacing(path) as file:
        file.write((_page if ending == ".html" else _script)(scene).encode())
    return None
