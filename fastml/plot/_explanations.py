"""Pictures of what `explain` returns."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from fastml._core.atomic import FilePath
from fastml._core.docstrings import documented
from fastml._core.names import find_columns
from fastml._core.settings import whole_number
from fastml._core.types import Array
from fastml._model.explanation import Explanation, reason_for, type_of, word_for
from fastml.plot._figures import BLUE, ORANGE, bars, finish, name_rows, new_figure, plain_text

MAX_POINTS = 2000  # more rows are sampled
_MOST_CATEGORIES = 25


def _check(e: Any) -> None:
    if not isinstance(e, Explanation):
        raise ValueError(f"Pass what model.explain(X) returns, not a {type(e).__name__}.")


def _one_output(e: Explanation, output: Any, usual: int) -> tuple[Array, Array, str]:
    """Its values and bases, and what to call it."""
    if e.output_names is None:
        if output is not None:
            raise ValueError("output picks among several raw outputs, and this model has one.")
        return e.values, e.base_values, "the raw output"
    if output is not None and output not in e.output_names:
        raise ValueError(f"output must be one of {e.output_names}, not {output!r}.")
    index = usual if output is None else e.output_names.index(output)
    title = plain_text(f"the output for {e.output_names[index]}")
    return e.values[:, :, index], e.base_values[:, index], title


def _sample(n_rows: int) -> Array:
    return np.random.default_rng(0).permutation(n_rows)[:MAX_POINTS]


def _largest(sizes: Array, top: int) -> Array:
    count = min(whole_number("top", top, 1), max(np.count_nonzero(sizes), 1))
    return np.argsort(-sizes, kind="stable")[:count]


def _spread(values: Array) -> Array:
    """Heights that pile points up where they are dense."""
    shares = values / (np.abs(values).max() or 1)
    bins = ((shares - shares.min()) / max(np.ptp(shares), 1e-9) * 39.999).astype(np.intp)
    density = np.bincount(bins)[bins]
    heights = np.random.default_rng(0).uniform(-0.4, 0.4, len(values))
    return heights * np.sqrt(density / density.max())


def _all_rows(e: Explanation, output: Any, top: int, path: FilePath | None) -> Any:
    if output is None and len(e.output_names or ()) > 2:
        sizes = np.abs(e.values).mean(axis=(0, 2))
        named = [(e.feature_names[i], sizes[i]) for i in _largest(sizes, top)]
        return bars(named, "mean size of the effect, over rows and outputs", path)
    values, _, title = _one_output(e, output, -1)
    features = _largest(np.abs(values).mean(axis=0), top)
    rows = _sample(len(values))
    figure = new_figure(path, 7.5, 1.5 + 0.35 * len(features))
    axes = figure.add_subplot(xlabel=f"effect on {title}")
    axes.axvline(0, color="grey", linewidth=0.8)
    levels = name_rows(axes, [e.feature_names[i] for i in features])
    for height, feature in zip(levels, features, strict=True):
        shown = values[rows, feature]
        ranks = rankdata(e.data[rows, feature], nan_policy="omit") - 0.5
        ranks /= max(np.count_nonzero(ranks == ranks), 1)
        is_plain = np.isnan(ranks) | (type_of(e, feature) == "category")
        heights = height + _spread(shown)
        axes.scatter(shown[is_plain], heights[is_plain], 7, "grey", linewidths=0)
        points = shown[~is_plain], heights[~is_plain]
        dots = axes.scatter(*points, 7, ranks[~is_plain], cmap="coolwarm", vmin=0, vmax=1, lw=0)
    scale = figure.colorbar(dots, label="own value (grey: none)", aspect=40)
    scale.set_ticks([0, 1], labels=["low", "high"])
    return finish(figure, path)


def _one_row(e: Explanation, row: int, output: Any, top: int, path: FilePath | None) -> Any:
    row = whole_number("row", row, 0, len(e.values) - 1)
    highest = int(np.argmax(e.base_values[row] + e.values[row].sum(axis=0)))
    values, bases, title = _one_output(e, output, highest)
    features = _largest(np.abs(values[row]), top)
    names = [reason_for(e, row, feature) for feature in features]
    steps = values[row, features]
    if n_others := np.count_nonzero(np.delete(values[row], features)):
        names.append(f"{n_others:,} more")
        steps = np.append(steps, np.delete(values[row], features).sum())
    figure = new_figure(path, 7.5, 1.5 + 0.3 * len(names))
    heading = f"Row {row}: from a base of {bases[row]:.4g} to {bases[row] + steps.sum():.4g}"
    axes = figure.add_subplot(xlabel=title, title=heading)
    starts = bases[row] + np.cumsum(steps[::-1])[::-1] - steps
    colours = np.where(steps > 0, ORANGE, BLUE)
    drawn = axes.barh(name_rows(axes, names), steps, left=starts, color=colours)
    axes.bar_label(drawn, [f"{step:+.3g}" for step in steps], padding=3, size=8)
    axes.axvline(bases[row], color="grey", linewidth=0.8, linestyle=":")
    axes.use_sticky_edges = False
    axes.margins(x=0.15)
    return finish(figure, path)


@documented
def explanation(
    e: Explanation,
    path: FilePath | None = None,
    *,
    row: int | None = None,
    output: Any = None,
    top: int = 12,
) -> Any:
    """Draw what each feature adds to the rows' predictions, or to one row's.

    Of more than 2,000 rows, a sample is drawn.

    Parameters
    ----------
    e : Explanation
        What `model.explain(X)` returned.
    row : int
        The position of the one row to draw. None draws them all.
    output : class or quantile
        Which output to draw, if there are several. For one row, None takes its highest. For all the
        rows, it takes the second of two, and averages more.

    Returns
    -------
    matplotlib.figure.Figure
        The picture.

    Examples
    --------
    >>> import fastml
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> explained = fastml.BoostingRegressor().fit(X, y).explain(X)
    >>> figure = fastml.plot.explanation(explained, "reasons.png", row=0)
    """
    _check(e)
    return _all_rows(e, output, top, path) if row is None else _one_row(e, row, output, top, path)


def _positions(e: Explanation, feature: int, numbers: Array, axes: Any) -> Any:
    """Where a feature's numbers, which are not missing, go along the axes."""
    if type_of(e, feature) == "date":
        return numbers.astype("datetime64[s]")
    if type_of(e, feature) == "number":
        return numbers
    codes, indices, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    if type_of(e, feature) == "ordered":
        order[:_MOST_CATEGORIES].sort()
    commonest = codes[order[:_MOST_CATEGORIES]]
    words = [plain_text(word_for(e, feature, code)[:20]) for code in commonest]
    words += ["all others"] * (len(codes) > _MOST_CATEGORIES)
    axes.set_xticks(range(len(words)), words, rotation=45, ha="right")
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(indices))
    return np.minimum(np.argsort(order)[indices], _MOST_CATEGORIES) + jitter


@documented
def effect(
    e: Explanation, column: int | str, path: FilePath | None = None, *, output: Any = None
) -> Any:
    """Draw what one feature adds to each row's prediction, against the feature's own value.

    Parameters
    ----------
    e : Explanation
        What `model.explain(X)` returned.
    column : str or int
        The feature, by name or position.
    output : class or quantile
        Which output to draw, if there are several. None takes the last.

    Returns
    -------
    matplotlib.figure.Figure
        The picture.

    Examples
    --------
    >>> import fastml
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1000, random_state=0)
    >>> explained = fastml.BoostingRegressor().fit(X, y).explain(X)
    >>> figure = fastml.plot.effect(explained, 3, "effect.png")
    """
    _check(e)
    if isinstance(column, str):
        column = find_columns(e.feature_names, [column], "column")[0]
    feature = whole_number("column", column, 0, len(e.feature_names) - 1)
    values, _, title = _one_output(e, output, -1)
    rows = _sample(len(values))
    numbers = e.data[rows, feature]
    shown = values[rows, feature]
    is_missing = np.isnan(numbers)
    figure = new_figure(path)
    name = plain_text(e.feature_names[feature])
    axes = figure.add_subplot(xlabel=name, ylabel=f"effect on {title}")
    positions = _positions(e, feature, numbers[~is_missing], axes)
    axes.scatter(positions, shown[~is_missing], 9, BLUE, alpha=0.6, linewidths=0)
    axes.axhline(0, color="grey", linewidth=0.8)
    if is_missing.any():
        mean = shown[is_missing].mean()
        axes.axhline(mean, color=ORANGE, linestyle=":", label="mean where missing")
        axes.legend()
    return finish(figure, path)
