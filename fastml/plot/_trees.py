"""Pictures of tree models."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastml._core.atomic import FilePath
from fastml._core.settings import whole_number
from fastml._trees.rules import condition
from fastml.plot._figures import BLUE, ORANGE, bars, finish, literal, new_figure
from fastml.tree._base import BaseTree

MAX_LEAVES = 128


def tree(model: BaseTree, path: FilePath | None = None, *, depth: int = 3) -> Any:
    """The top levels of a tree. A row goes down to the left where the test holds."""
    if not isinstance(model, BaseTree):
        raise ValueError(f"Only a single tree can be drawn, not a {type(model).__name__}.")
    top = model.truncate(depth)
    if top.get_n_leaves() > MAX_LEAVES:
        raise ValueError(
            f"depth={depth} gives {top.get_n_leaves():,} leaves, and a picture holds {MAX_LEAVES}."
        )
    nodes = top._trees
    outcomes = top._outcomes()
    tests = {node: condition(nodes, node, top._schema) for node in nodes.splits.tolist()}
    leaves = np.ones(len(outcomes))
    starts = np.zeros(len(outcomes))
    for node, (_, holds, fails) in reversed(tests.items()):
        leaves[node] = leaves[holds] + leaves[fails]
    for node, (_, holds, fails) in tests.items():
        starts[holds], starts[fails] = starts[node], starts[node] + leaves[holds]
    levels = np.repeat(np.arange(nodes.depth + 1), np.diff(nodes.level_starts))
    places = np.column_stack([starts + leaves / 2, -levels])

    figure = new_figure(max(4, 1.3 * leaves[0]), 1.2 * (nodes.depth + 1))
    axes = figure.add_subplot(xlim=(0, leaves[0]), ylim=(-nodes.depth - 0.5, 0.5))
    axes.set_axis_off()
    for node, place in enumerate(places):
        text, *children = tests.get(node, (outcomes[node],))
        for child, answer in zip(children, ("yes", "no"), strict=False):
            axes.plot(*places[[node, child]].T, color="grey", linewidth=1)
            backing = {"facecolor": "white", "linewidth": 0, "pad": 1}
            axes.text(
                *places[[node, child]].mean(axis=0), answer, size=7, ha="center", bbox=backing
            )
        lines = textwrap.wrap(text, 28 if children else 14, max_lines=3, placeholder=" ...")
        box = {"boxstyle": "round", "facecolor": "white", "edgecolor": BLUE if children else ORANGE}
        label = "\n".join([*map(literal, lines), f"{nodes.sizes[node]:,} rows"])
        axes.text(*place, label, size=8, ha="center", va="center", bbox=box)
    return finish(figure, path)


def depth_scores(scores: Any, path: FilePath | None = None) -> Any:
    """Score against depth: what `score_by_depth` or `choose_depth` gives, or a dict of those."""
    figure = new_figure()
    axes = figure.add_subplot(xlabel="depth", ylabel="score")
    axes.xaxis.get_major_locator().set_params(integer=True)
    curves = scores if isinstance(scores, Mapping) else {"": scores}
    lines = []
    for curve in curves.values():
        folds = np.atleast_2d(curve.scores if hasattr(curve, "scores") else curve)
        lines += axes.plot(folds.mean(axis=0), marker=".")
        colour = lines[-1].get_color()
        axes.fill_between(
            range(folds.shape[1]), folds.min(0), folds.max(0), color=colour, alpha=0.15
        )
        if hasattr(curve, "depth"):
            axes.axvline(curve.depth, color=colour, linestyle=":")
    if isinstance(scores, Mapping):
        axes.legend(lines, [literal(str(name)) for name in curves])
    return finish(figure, path)


def importances(
    model: Any, path: FilePath | None = None, *, shape: Sequence[int] | None = None, top: int = 20
) -> Any:
    """The `top` tests' shares of the gain; or, given an image's `shape`, each pixel's share."""
    if shape is None:
        shares = list(model.test_importances_.items())[: whole_number("top", top, 1)]
        return bars(shares, "share of the gain", path)
    pixels = model.feature_importances_
    figure = new_figure()
    if len(shape) != 2 or shape[0] * shape[1] != len(pixels):
        raise ValueError(f"shape {shape} is no (height, width) of the {len(pixels)} columns.")
    image = figure.add_subplot().imshow(pixels.reshape(shape), cmap="magma")
    figure.colorbar(image, label="share of the gain")
    return finish(figure, path)
