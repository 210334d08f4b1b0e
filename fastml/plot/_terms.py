"""Pictures of additive models and scorecards."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter

from fastml._additive.axes import Axis
from fastml._additive.term import Term
from fastml._additive.wording import labels_of
from fastml._base.capabilities import can, must
from fastml._base.predictor import model_of
from fastml._core.atomic import FilePath
from fastml._core.docstrings import documented
from fastml._core.names import find_columns, number
from fastml._core.settings import whole_number
from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._model.model import Model
from fastml._trees.wording import threshold_text
from fastml.kernels.splits.kinds import COLUMN
from fastml.plot._figures import BLUE, ORANGE, finish, new_figure, plain_text

MAX_TERMS = 60
_ACROSS = 3
_MOST_BARS = 16
_FEW_RANGES = 4  # up to which a curve is drawn as bars
_MOST_TICKS = 7
_OUTER = 0.06  # of a curve's width, for each of its two open bins
_SKEWED = 0.1  # of a curve's width, which holds most rows


def _short(text: str, width: int = 24) -> str:
    return plain_text(text if len(text) <= width else f"{text[: width - 3]}...")


def _has_words(axis: Axis, schema: Schema) -> bool:
    return axis.has_categories or (axis.test[0] == COLUMN and axis.test[1] in schema.ordered)


def _cut_words(axis: Axis, cuts: Array, schema: Schema) -> list[str]:
    if axis.test[1] in schema.dates:
        return [threshold_text(*axis.test, cut, schema) for cut in cuts]
    for digits in range(3, 18):
        words = [number(float(f"{cut:.{digits}g}")) for cut in cuts]
        if len(set(words)) == len(words):
            break
    return words


def _draw_bars(axes: Any, term: Term, schema: Schema, unit: str) -> None:
    """The commonest bins. Categories that have no order of their own go by their effects."""
    (axis,) = term.axes
    effects = term.effects[:, 0]
    is_card = unit == "points"
    n_filled = len(term.rows) if is_card else np.count_nonzero(term.rows)
    shown = np.sort(np.argsort(-term.rows, kind="stable")[: min(n_filled, _MOST_BARS)])
    if axis.has_categories and not axis.kind.labels:
        shown = shown[np.argsort(-effects[shown], kind="stable")]
    labels = labels_of(axis, schema)
    heights = -np.arange(len(shown))
    spreads = term.spreads[shown, 0]
    bars = axes.barh(heights, effects[shown], color=BLUE, xerr=spreads if spreads.any() else None)
    if is_card:
        axes.bar_label(bars, fmt="%d", padding=2, size=8)
    axes.set_yticks(heights, [f"{_short(labels[own])}, n={term.rows[own]:,}" for own in shown])
    axes.set_ylim(min(-len(shown), -3) + 0.4, 0.6)
    axes.axvline(0, color="grey", linewidth=0.8)
    if n_filled > len(shown):
        unit += f" ({n_filled - len(shown):,} rarer bins are left out)"
    axes.set_xlabel(unit)


def _stretch(cuts: Array, rows: Array) -> tuple[float, float]:
    """The middle and the width of the part of a skewed curve that has most rows; or no width."""
    shares = np.cumsum(rows[:-1]) / rows.sum()
    low, middle, high = np.interp([0.1, 0.5, 0.9], shares, cuts)
    width = max(high - low, np.diff(cuts).min())
    return middle, width / 4 if width < _SKEWED * np.ptp(cuts) else 0.0


def _draw_curve(axes: Any, term: Term, schema: Schema, unit: str) -> None:
    """With the rows' density below it. The tails of a skewed column are drawn shorter."""
    (axis,) = term.axes
    effects, spreads, rows = term.effects[:-1, 0], term.spreads[:-1, 0], term.rows[:-1]
    cuts = np.clip(axis.cuts, axis.cuts[np.isfinite(axis.cuts)].min(), None)
    middle, width = _stretch(cuts, rows)
    places = np.arcsinh((cuts - middle) / width) if width else cuts
    margin = _OUTER * np.ptp(places)
    edges = np.r_[places[0] - margin, places, places[-1] + margin]
    has_dates = axis.test[1] in schema.dates
    if width or has_dates:
        wanted = np.linspace(places[0], places[-1], 3 if has_dates else 5)
        ticks = np.unique(np.searchsorted(places, wanted))
        axes.set_xticks(places[ticks], _cut_words(axis, cuts[ticks], schema))
    axes.stairs(
        effects + spreads, edges, baseline=effects - spreads, fill=True, color=BLUE, alpha=0.25
    )
    axes.stairs(effects, edges, baseline=None, color=BLUE, linewidth=1.5)
    axes.axhline(0, color="grey", linewidth=0.8)
    if term.rows[-1]:
        label = f"missing, n={term.rows[-1]:,}"
        axes.axhline(term.effects[-1, 0], color=ORANGE, linestyle="--", linewidth=1, label=label)
        axes.legend(fontsize=7, frameon=False)
    axes.set(
        ylabel=unit, xlim=edges[[0, -1]], xlabel="the tails are drawn shorter" if width else ""
    )
    even = np.linspace(edges[0], edges[-1], 41)
    density = np.diff(np.interp(even, edges, np.append(0, np.cumsum(rows))))
    below = axes.get_xaxis_transform()
    axes.stairs(
        0.18 * density / density.max(), even, fill=True, color="0.85", transform=below, zorder=0
    )


def _name_bins(ticks: Any, axis: Axis, shown: Array, schema: Schema) -> None:
    """Along one side of a grid: ranges at their cuts, and any other bin at its middle."""
    labels = labels_of(axis, schema)
    n_ranges = 0 if _has_words(axis, schema) else np.count_nonzero(shown < axis.n_ordered)
    if n_ranges <= _FEW_RANGES:
        n_ranges = 0
    step = 1 + n_ranges // _MOST_TICKS
    places: list[float] = list(range(1, n_ranges - (step - 1) * (n_ranges < len(shown)), step))
    cuts = axis.cuts[shown[np.array(places, np.intp) - 1]]
    words = _cut_words(axis, cuts, schema)
    for place in range(n_ranges, len(shown), 1 + (len(shown) - n_ranges) // _MOST_BARS):
        places.append(place + 0.5)
        words.append(_short(labels[shown[place]], 14))
    ticks.set_ticks(places, words)
    ticks.set_label_text(_short(axis.name(schema), 40))


def _draw_grid(axes: Any, term: Term, schema: Schema, unit: str) -> None:
    """Every bin is equally wide, and the parts with no training rows are pale."""
    across, up = np.flatnonzero(term.rows.sum(axis=1)), np.flatnonzero(term.rows.sum(axis=0))
    effects = term.effects[across][:, up, 0].T
    near = [3 if axis.n_ordered > _FEW_RANGES else 1 for axis in term.axes]
    has_rows = maximum_filter(term.rows[across][:, up], near).T > 0
    reach = np.abs(effects[has_rows]).max()
    colours = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach, "origin": "lower", "aspect": "auto"}
    extent = 0, len(across), 0, len(up)
    image = axes.imshow(effects, extent=extent, alpha=np.where(has_rows, 1, 0.4), **colours)
    axes.figure.colorbar(image, label=unit).ax.tick_params(labelsize=8)
    _name_bins(axes.xaxis, term.axes[0], across, schema)
    _name_bins(axes.yaxis, term.axes[1], up, schema)
    for label in axes.get_xticklabels():
        label.set(rotation=40, horizontalalignment="right")


def _one_output(fitted: Model, every: Sequence[Term], output: Any) -> tuple[list[Term], str]:
    """The terms with only that output's effects, and what those are in."""
    names = fitted.link.outputs
    if output is not None and output not in (names or ()):
        raise ValueError(f"output must be one of {names or [None]}, not {output!r}.")
    index = -1 if output is None else names.index(output)
    unit = "effect on the logarithm" if fitted.loss and fitted.loss.has_log_link else "effect"
    if names:
        unit = f"effect for {names[index]}"
    elif fitted.target.classes is not None:
        unit = f"log-odds of {fitted.target.classes[1]}"
    own = [
        replace(term, effects=term.effects[..., [index]], spreads=term.spreads[..., [index]])
        for term in every
    ]
    return own, _short(unit, 32)


def _choose(every: list[Term], names: Any, top: int, schema: Schema) -> list[Term]:
    if names is None:
        ranked = sorted(every, key=lambda term: -term.importance)
        n_used = max(sum(term.importance > 0 for term in every), 1)
        chosen = ranked[: min(whole_number("top", top, 1), n_used)]
    else:
        known = [term.name(schema) for term in every]
        wanted = [names] if isinstance(names, str) else names
        chosen = [every[index] for index in find_columns(known, wanted, "names")]
    if not 0 < len(chosen) <= MAX_TERMS:
        raise ValueError(f"A picture holds from 1 to {MAX_TERMS} terms, and not {len(chosen)}.")
    return chosen


@documented
def terms(
    model: Any,
    path: FilePath | None = None,
    *,
    top: int = 12,
    names: Sequence[str] | None = None,
    output: Any = None,
) -> Any:
    """Draw the terms of an additive model, or a scorecard's points, from the most important down.

    A curve has its spread over the folds as a band, and the rows' density below it. Categories are
    bars, each with its number of rows. A pair is a heat map. The curves and the bars share one
    scale.

    Parameters
    ----------
    model : AdditiveClassifier, AdditiveRegressor or Scorecard
        A fitted model.
    names : list of str
        The terms to draw, as `term_importances_` names them. None draws the `top` ones.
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
    >>> model = fastml.AdditiveRegressor().fit(X, y)
    >>> figure = fastml.plot.terms(model, "terms.png", top=3)
    """
    must(model, "terms")
    fitted: Any = model_of(model)
    schema = fitted.schema
    every, unit = _one_output(fitted, fitted.part.terms, output)
    if is_card := can(model, "points"):
        every, unit = fitted.part.whole.terms, "points"
    chosen = _choose(every, names, top, schema)
    n_across = min(len(chosen), _ACROSS)
    n_down = -(-len(chosen) // n_across)
    figure = new_figure(path, 4.4 * n_across, 3 * n_down)
    singles = [term.effects[term.rows > 0, 0] for term in chosen if len(term.axes) == 1]
    ends = np.concatenate([[0], *singles])
    span = np.ptp(ends) or 1
    for place, term in enumerate(chosen, 1):
        axes = figure.add_subplot(n_down, n_across, place)
        axes.set_title(textwrap.fill(_short(term.name(schema), 80), 40), size=10)
        axes.tick_params(labelsize=8)
        axis = term.axes[0]
        if len(term.axes) == 2:
            _draw_grid(axes, term, schema, unit)
        elif is_card or _has_words(axis, schema) or axis.n_ordered <= _FEW_RANGES:
            _draw_bars(axes, term, schema, unit)
            axes.set_xlim(ends.min() - 0.05 * span, ends.max() + 0.1 * span)
        else:
            _draw_curve(axes, term, schema, unit)
            axes.set_ylim(ends.min() - 0.25 * span, ends.max() + 0.08 * span)
    return finish(figure, path)
