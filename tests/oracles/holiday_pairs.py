"""The fit of one series' holidays, with dense matrices."""

import numpy as np


def _compare(values, effects, lag, variance):
    """Each cell's gradient and weight, and the variance that the pairs show."""
    later = np.array([t for t in range(lag, len(values)) if values[t] + values[t - lag] > 0], int)
    totals = values[later] + values[later - lag]
    seen, sizes = values[later] / totals, np.minimum(totals, 6)
    odds = np.exp(effects[later] - effects[later - lag])
    rises, falls = sizes @ (seen / (1 + odds)), sizes @ ((1 - seen) * odds / (1 + odds))
    odds = odds * (rises + 1e-9) / (falls + 1e-9)
    shares = odds / (1 + odds)
    spreads = shares * (1 - shares)
    squares = sizes * (seen - shares) ** 2 / spreads
    precisions = sizes / (3.5 * (variance + squares / 16))
    signs = np.eye(len(values))[later] - np.eye(len(values))[later - lag]
    shown = np.minimum(squares, 16 * variance).sum() / max(len(later), 1)
    shown += 1e-5 + 0.1 / (len(later) + 1) ** 2
    return (precisions * (seen - shares)) @ signs, (precisions * spreads) @ np.abs(signs), shown


def fit(values, design, stride, cell_weight, means, variances, n_rounds):
    """The coefficients. `design` is cells x those."""
    coefficients = means.copy()
    variance = _compare(values, design @ means, stride, np.inf)[2]
    for _ in range(n_rounds):
        each = [_compare(values, design @ coefficients, n * stride, variance) for n in (1, 2, 3)]
        gradients, weights, shown = zip(*each, strict=True)
        variance, start = max(shown), coefficients.copy()
        slopes = cell_weight * sum(gradients) @ design
        curvatures = cell_weight * design.T * sum(weights) @ design
        for index in 4 * list(range(len(means))):
            slope = slopes[index] - curvatures[index] @ (coefficients - start)
            slope -= (coefficients[index] - means[index]) / variances[index]
            step = slope / (curvatures[index, index] + 1 / variances[index])
            coefficients[index] += np.clip(step, -2, 2)
    return coefficients
