"""Fits the line that comes before the trees.

Its slopes are those of a ridge regression under the model's link. That regression also has terms
for the other columns and for the cycles of dates, which are then left to the trees. Without them, a
wave or a category that goes with a column would tilt its slope.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from fastml._booster.parameters import Parameters
from fastml._core import threads
from fastml._core.scales import tame_scale, tame_weights
from fastml._core.types import Array
from fastml._data.dates import DAY
from fastml._data.labelled import Labelled
from fastml._data.outliers import ordinary_range
from fastml._data.schema import Schema
from fastml._model.line import Line

MOST_COLUMNS = 1000
_SAMPLE_CELLS, _FEWEST_SAMPLED = 1_000_000, 5000
_MOST_CATEGORIES = 100  # that have terms, in all the columns
_FEWEST_IN_CATEGORY = 10  # rows
_CYCLES = (1, 4), (7, 3), (365.2425, 4)  # their days, and their harmonics
_FEWEST_CYCLES = 1.5
# How far the line goes on beyond a column's range, as a multiple of it. A number that is further
# off is more likely a glitch.
_REACH_OF_NUMBERS, _REACH_OF_DATES = 3.0, 100.0
_OUTLYING = 4.0  # times the median residual, from which one counts by its size and not its square
_N_STEPS = 8
_GLITCH_WEIGHT = 1e-12


def _shapes(cells: Array, weights: Array, are_dates: Array) -> Array:
    """For each column: the ends of its ordinary range, its bounds, its centre and its spread. The
    line does not follow a long tail. A column with no spread has only zeros."""
    shapes = np.zeros((6, cells.shape[1]))
    for index, column in enumerate(cells.T):
        is_present = np.abs(column) < 1e100
        if is_present.any():
            low, high, *are_tails = ordinary_range(column[is_present])
            reach = _REACH_OF_DATES if are_dates[index] else _REACH_OF_NUMBERS
            reaches = np.where(are_tails, 0, reach * (high - low))
            tame = column[is_present].clip(low, high)
            centre = np.average(tame, weights=weights[is_present])
            spread = np.sqrt(np.average((tame - centre) ** 2, weights=weights[is_present]))
            shapes[:, index] = low, high, low - reaches[0], high + reaches[1], centre, spread
    shapes[5, shapes[1] - shapes[0] < 1e-100] = 0
    return shapes


def _other_terms(values: Array, schema: Schema) -> Array:
    """Rows x the cycles of the dates, and the commonest categories."""
    terms = []
    for column, dates in schema.dates.items():
        for n_days, n_harmonics in _CYCLES:
            if dates.last - dates.first >= _FEWEST_CYCLES * n_days * DAY:
                turns = 2 * np.pi / (n_days * DAY) * values[:, column].astype(np.float64)
                angles = np.outer(np.arange(1, n_harmonics + 1), turns)
                terms += [*np.nan_to_num(np.sin(angles)), *np.nan_to_num(np.cos(angles))]
    counted = []
    for column in schema.categories:
        codes, counts = np.unique(values[:, column], return_counts=True)
        counted += [(-count, column, code) for code, count in zip(codes, counts, strict=True)]
    for count, column, code in sorted(counted)[:_MOST_CATEGORIES]:
        if -count >= _FEWEST_IN_CATEGORY:
            terms.append(values[:, column] == code)
    return np.array(terms, np.float64).reshape(-1, len(values)).T


@threads.blas_on_one_thread()
def _regress(
    design: Array, targets: Array, weights: Array, offsets: Array, parameters: Parameters
) -> tuple[Array, float]:
    """By reweighted least squares: the coefficients, of which the last is the intercept, and the
    mean curvature of the loss. The penalty is that of one row."""
    loss = parameters.loss
    coefficients = np.zeros(design.shape[1])
    if loss.has_log_link:
        coefficients[-1] = np.log(weights @ targets / (weights @ np.exp(offsets)) + 1e-300)
    elif not loss.n_classes:
        coefficients[-1] = np.median(targets - offsets)
    penalties = np.append(np.ones(len(coefficients) - 1), 1e-9)
    for _ in range(_N_STEPS):
        scores = design @ coefficients + offsets
        if loss.n_classes:
            means = expit(scores)
            residuals, curvatures = targets - means, means * (1 - means) + 1e-9
        elif loss.has_log_link:
            means = np.exp(scores.clip(-300, 300))
            curvatures = means ** (2 - loss.parameters[0])
            residuals = np.minimum(targets / means - 1, 30) * curvatures
        else:
            limit = _OUTLYING * np.quantile(np.abs(targets - scores), 0.8) + 1e-300
            curvatures = limit / np.maximum(np.abs(targets - scores), limit)
            residuals = (targets - scores) * curvatures
        curvature = float(np.mean(weights * curvatures))
        hessian = design.T * (weights * curvatures) @ design + np.diag(curvature * penalties)
        step = np.linalg.solve(
            hessian, (weights * residuals) @ design - curvature * penalties * coefficients
        )
        if loss.n_classes or loss.has_log_link:
            step /= max(np.quantile(np.abs(design @ step), 0.99) / 3, 1)
        coefficients += step
    return coefficients, curvature


def _goals(rows: Labelled, parameters: Parameters) -> tuple[list[Array], float]:
    """The target of each regression, and their unit. One of many classes is against the rest."""
    loss = parameters.loss
    if loss.n_classes > 2:
        return [1.0 * (rows.targets == each) for each in range(loss.n_classes)], 1.0
    unit = 1.0 if loss.n_classes else parameters.target_unit(rows.targets)
    return [rows.targets / unit], unit


def fit_line(rows: Labelled, schema: Schema, parameters: Parameters) -> Line | None:
    """On those of `parameters.lined` that vary; or None. A slope against a constraint is 0."""
    n_rows = len(rows)
    columns = np.setdiff1d(schema.quantities, parameters.offset.columns)
    if len(columns) > MOST_COLUMNS:
        raise ValueError(f"linear=True takes up to {MOST_COLUMNS:,} columns of numbers and dates.")
    size = max(_SAMPLE_CELLS // (len(columns) + 20), _FEWEST_SAMPLED)
    if n_rows > size:
        rows = rows[np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))]
    weights = tame_weights(rows.weights)
    weights = weights / weights.mean()
    cells = rows.values[:, columns].astype(np.float64)
    shapes = _shapes(cells, weights, np.isin(columns, list(schema.dates)))
    is_lined = np.isin(columns, parameters.lined) & (shapes[5] > 0)
    if not is_lined.any():
        return None
    low, high, lows, highs, centres, spreads = shapes
    spreads = np.where(spreads > 0, spreads, np.inf)
    standard = np.nan_to_num(cells.clip(low, high) - centres) / spreads
    design = np.column_stack([standard, _other_terms(rows.values, schema), np.ones(len(rows))])
    goals, unit = _goals(rows, parameters)
    offsets = parameters.offset.of(rows.values) / unit
    fits = [_regress(design, goal, weights, offsets, parameters) for goal in goals]
    slopes = np.column_stack([coefficients[: len(columns)] for coefficients, _ in fits])
    if parameters.constraints:
        slopes *= slopes * parameters.constraints.signs[columns, None] >= 0
    mean_weight = float(np.mean(rows.weights / tame_scale(rows.weights)))
    rate = min(parameters.rate, 1)  # at which trees would have found the same gain again and again
    gains = (
        slopes**2
        * [curvature for _, curvature in fits]
        * n_rows
        * mean_weight
        / (rate * (2 - rate))
    )
    shape = len(columns), parameters.loss.n_outputs
    tables = (np.broadcast_to(each, shape) for each in (slopes * unit / spreads[:, None], gains))
    return Line(*(each[is_lined] for each in (columns, centres, lows, highs, *tables)))


def without_glitches(rows: Labelled, line: Line) -> Labelled:
    """A wild cell puts its row far along the line, and the trees must not try to bring it back."""
    is_glitch = np.zeros(len(rows), np.bool_)
    for column, low, high in zip(line.columns, line.lows, line.highs, strict=True):
        cells = rows.values[:, column].astype(np.float64).clip(low, high)
        present = cells[~np.isnan(cells)]
        if len(present):
            least, most, *_ = ordinary_range(present)
            is_glitch |= (cells < least) | (cells > most)
    if not is_glitch.any():
        return rows
    return replace(rows, weights=np.where(is_glitch, _GLITCH_WEIGHT * rows.weights, rows.weights))
