"""Pictures of tree models."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastml._base.capabilities import must
from fastml._base.predictor import model_of
from fastml._core.atomic import FilePath
from fastml._core.docstrings import documented
from fastml._core.settings import whole_number
from fastml._core.types import Array
from fastml._model.rules import class_shares, outcomes_of
from fastml._trees.kinds import Reads
from fastml._trees.node_tests import reading
from fastml._trees.one_tree import OneTree
from fastml._trees.wording import condition
from fastml.kernels.splits.records import Sums
from fastml.plot._figures import BLUE, bars, finish, new_figure, plain_text

MAX_LEAVES = 128
_MOST_UPRIGHT = 10  # leaves


def _check_shape(shape: Sequence[int], n_columns: int) -> None:
    if len(shape) != 2 or shape[0] * shape[1] != n_columns:
        raise ValueError(f"shape {shape} is no (height, width) of the {n_columns} columns.")


def _lay_out(nodes: OneTree, tests: dict[int, tuple[str, int, int]]) -> Array:
    """Each node's position. Leaves are 1 apart, and so are levels."""
    leaves = np.ones(len(nodes.nodes))
    starts = np.zeros(len(nodes.nodes))
    for node, (_, holds, fails) in reversed(tests.items()):
        leaves[node] = leaves[holds] + leaves[fails]
    for node, (_, holds, fails) in tests.items():
        starts[holds] = starts[node]
        starts[fails] = starts[node] + leaves[holds]
    levels = np.repeat(np.arange(nodes.depth + 1), np.diff(nodes.level_starts))
    return np.column_stack([starts + leaves / 2, -levels])


def _fills(nodes: OneTree, has_classes: bool) -> Array:
    """A colour for each node: of its class, paler the less sure it is; or from blue to red by its
    mean."""
    from matplotlib import colormaps

    if has_classes:
        even = 1 / max(nodes.n_outputs, 2)
        strength = 0.1 + 0.55 * (nodes.predictions.max(axis=1, keepdims=True) - even) / (1 - even)
        return 1 - strength * (1 - colormaps["tab10"](nodes.majorities % 10))
    offsets = nodes.predictions[:, 0] / 2 - nodes.predictions[0, 0] / 2
    return np.asarray(colormaps["RdBu_r"](0.5 + 0.3 * offsets / (np.abs(offsets).max() or 1)))


def _draw_sum(axes: Any, position: Array, sums: Sums, number: int, shape: Sequence[int]) -> None:
    """Red pixels raise the sum and blue ones lower it, by as much as each matters."""
    terms = slice(sums.starts[number], sums.starts[number + 1])
    pixels = np.zeros(shape[0] * shape[1])
    pixels[sums.columns[terms]] = np.copysign(sums.spans[terms], sums.weights[terms])
    inset = axes.inset_axes([*(position - 0.3), 0.6, 0.6], transform=axes.transData, zorder=5)
    inset.set(xticks=[], yticks=[])
    reach = np.abs(pixels).max()
    inset.imshow(pixels.reshape(shape), cmap="RdBu_r", vmin=-reach, vmax=reach)


def _leaf_lines(text: str, size: str, shares: list[str], is_cut: bool, is_flat: bool) -> list[str]:
    """A flat box has two lines."""
    ending = ["(...)"] if is_cut else []
    if not is_flat:
        return [*textwrap.wrap(text, 14, max_lines=3, placeholder=" ..."), size, *shares, *ending]
    outcome = text if len(text) <= 22 else f"{text[:19]}..."
    lines = f"{outcome}  ({size})", "  ".join([*shares[:2], *ending])
    return list(filter(None, lines))


@documented
def tree(
    model: Any,
    path: FilePath | None = None,
    *,
    depth: int = 3,
    shape: Sequence[int] | None = None,
) -> Any:
    """Draw the top levels of a tree, up to 128 leaves.

    A row follows "yes" where the test holds. A branch that goes on below the picture has a dashed
    box that ends in "(...)". More than 10 leaves are drawn from left to right, so that a tree of
    depth 4 fits a slide.

    Parameters
    ----------
    model : TreeClassifier or TreeRegressor
        A fitted tree.
    depth : int
        How many levels of tests to draw.
    shape : (int, int)
        If the columns are the pixels of an image, its height and width. Each window or sum is then
        drawn as an image.

    Returns
    -------
    matplotlib.figure.Figure
        The picture.

    Examples
    --------
    >>> import fastml
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> tree = fastml.TreeClassifier().fit(X, y)
    >>> figure = fastml.plot.tree(tree, "tree.png", depth=2)
    """
    must(model, "rules")
    fitted: Any = model_of(model)
    nodes = fitted.part.trees.truncate(whole_number("depth", depth, 0))
    n_leaves = len(nodes.splits) + 1
    if n_leaves > MAX_LEAVES:
        raise ValueError(
            f"depth={depth} gives {n_leaves:,} leaves, and a picture holds {MAX_LEAVES}."
        )
    if shape is not None:
        _check_shape(shape, model.n_features_in_)
    outcomes = outcomes_of(nodes, fitted.link)
    tests = {node: condition(nodes, node, fitted.schema) for node in nodes.splits.tolist()}
    positions = _lay_out(nodes, tests)
    is_sideways = n_leaves > _MOST_UPRIGHT and shape is None
    if is_sideways:
        positions = -positions[:, ::-1]
        figure = new_figure(path, 2.6 * (nodes.depth + 1), 0.45 * n_leaves)
        axes = figure.add_subplot(xlim=(-0.45, nodes.depth + 0.55), ylim=(-n_leaves, 0))
    else:
        figure = new_figure(path, max(4, 1.3 * n_leaves), 1.3 * (nodes.depth + 1))
        axes = figure.add_subplot(xlim=(0, n_leaves), ylim=(-nodes.depth - 0.5, 0.5))
    fills = _fills(nodes, fitted.target.classes is not None)
    axes.set_axis_off()
    is_sum = reading(nodes.nodes, Reads.WINDOW)
    goes_on = (
        fitted.part.trees.nodes["left"][: len(positions)] > 0
    )  # the top is a prefix of the nodes
    for node, position in enumerate(positions):
        text, *children = tests.get(node, (outcomes[node],))
        for child, answer in zip(children, ("yes", "no"), strict=False):
            axes.plot(*positions[[node, child]].T, color="grey", linewidth=1)
            backing = {"facecolor": "white", "linewidth": 0, "pad": 1}
            middle = positions[[node, child]].mean(axis=0)
            axes.text(*middle, answer, size=7, ha="center", bbox=backing)
        if shape is not None and is_sum[node]:
            _draw_sum(axes, position, nodes.sums, nodes.nodes["first"][node], shape)
            caption = f"sum <= {nodes.nodes['threshold'][node]:.4g}\n{nodes.sizes[node]:,} rows"
            axes.text(position[0] + 0.33, position[1], caption, size=7, va="center")
            continue
        is_cut = goes_on[node] and not children
        size = f"{nodes.sizes[node]:,} rows"
        if children:
            lines = [*textwrap.wrap(text, 28, max_lines=3, placeholder=" ..."), size]
        else:
            shares = []
            if fitted.target.classes is not None:
                shares = class_shares(nodes.predictions[node], fitted.target.classes.astype("U12"))
            lines = _leaf_lines(text, size, shares, is_cut, is_sideways)
        box = {
            "linestyle": "--" if is_cut else "-",
            "boxstyle": "round",
            "facecolor": "white" if children else fills[node],
            "edgecolor": BLUE if children else "grey",
        }
        label = "\n".join(map(plain_text, lines))
        axes.text(*position, label, size=8, ha="center", va="center", bbox=box)
    return finish(figure, path)


@documented
def depth_scores(scores: Any, path: FilePath | None = None) -> Any:
    """Draw a tree's score against its depth.

    Parameters
    ----------
    scores : array, DepthChoice, or dict of them by name
        What `score_by_depth` or `choose_depth` returned.

    Returns
    -------
    matplotlib.figure.Figure
        The picture.

    Examples
    --------
    >>> import fastml
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> tree = fastml.TreeClassifier().fit(X, y)
    >>> figure = fastml.plot.depth_scores(tree.score_by_depth(X, y), "depths.png")
    """
    figure = new_figure(path)
    axes = figure.add_subplot(xlabel="depth", ylabel="score")
    axes.xaxis.get_major_locator().set_params(integer=True)
    curves = scores if isinstance(scores, Mapping) else {"": scores}
    lines = []
    for curve in curves.values():
        folds = np.atleast_2d(curve.scores if hasattr(curve, "scores") else curve)
        lines += axes.plot(folds.mean(axis=0), marker=".")
        colour = lines[-1].get_color()
        depths = range(folds.shape[1])
        axes.fill_between(depths, folds.min(0), folds.max(0), color=colour, alpha=0.15)
        if hasattr(curve, "depth"):
            axes.axvline(curve.depth, color=colour, linestyle=":")
    if isinstance(scores, Mapping):
        axes.legend(lines, [plain_text(str(name)) for name in curves])
    return finish(figure, path)


@documented
def importances(
    model: Any, path: FilePath | None = None, *, shape: Sequence[int] | None = None, top: int = 20
) -> Any:
    """Draw each test's share of what the splits gained.

    Parameters
    ----------
    model : estimator
        A fitted tree, forest or boosted model.
    shape : (int, int)
        If the columns are the pixels of an image, its height and width. Each pixel's share is then
        drawn on that image.

    Returns
    -------
    matplotlib.figure.Figure
        The picture.

    Examples
    --------
    >>> import fastml
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> tree = fastml.TreeClassifier().fit(X, y)
    >>> figure = fastml.plot.importances(tree, "importances.png")
    """
    must(model, "importances")
    if shape is None:
        shares = list(model.test_importances_.items())[: whole_number("top", top, 1)]
        return bars(shares, "share of the gain", path)
    pixels = model.feature_importances_
    _check_shape(shape, len(pixels))
    figure = new_figure(path)
    image = figure.add_subplot().imshow(pixels.reshape(shape), cmap="magma")
    figure.colorbar(image, label="share of the gain")
    return finish(figure, path)
