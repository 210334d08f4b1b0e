"""A small neural network that weighs the candidates, and gives a mean and some quantiles.

It has two hidden layers of rectified units. The first unit of each layer is always 1, and serves as
the bias. The last layer gives two sets of weights for the candidates, one for the mean and one for
the median; a correction for each; and the logarithms of the gaps between the quantiles. The hidden
layers are too narrow to follow each candidate, so the last also gives *gains*: how far a candidate
loses weight by its own past error, and by its own distance from the base.
"""

import numpy as np

from ..runtime.atomics import claim_blocks
from ..runtime.bundle import Array, Bundle, Counter, Float32s, Float32s2D, Floats2D, Int64s
from ..runtime.exponential import exp
from ..runtime.jit import helper, kernel, part
from ..runtime.levels import VECTOR
from ..runtime.simd import fma, load, splat, store
from .records import FIRST_AMOUNT, FIRST_ERROR, N_CANDIDATES, N_INPUTS, Rows

WIDTHS = np.array([N_INPUTS, 128, 64, 192])  # each a multiple of `_LANES`
STARTS = np.append(0, np.cumsum(WIDTHS[:-1] * WIDTHS[1:]))  # of each layer's weights, then the end
N_WEIGHTS = int(STARTS[-1])
BATCH = 128
_LAST = len(WIDTHS) - 1
_LANES = 64 if VECTOR == 8 else 16  # so that four rows of sums stay in the registers

CHANCES = np.array([0.005, 0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975, 0.995])
_IMPORTANCE = np.array([2.0, 1.5, 1.0, 0.7, 3.0, 0.7, 1.0, 1.5, 2.0])  # of each in the loss
N_QUANTILES = len(CHANCES)
MIDDLE = N_QUANTILES // 2
MEAN = N_QUANTILES  # its place in a row of results, after the quantiles
_CORRECTIONS = 2 * N_CANDIDATES
_SPREAD = _CORRECTIONS + 2
_GAPS = _SPREAD + 1
_GAINS = _GAPS + N_QUANTILES - 1  # two for the mean, and two for the median
_GAP_SIZES = np.array([2.0, 0.8, 0.5, 0.5, 0.5, 0.5, 0.8, 2.0])


class Layers(Bundle):
    """One thread's working space for a batch of rows."""

    values: Float32s2D  # layers x (rows x units)
    slopes: Float32s2D  # likewise: of the loss
    turned: Float32s  # one layer's weights, transposed
    results: Floats2D  # rows x the quantiles and the mean


class Descent(Bundle):
    """The state of Adam (Kingma and Ba 2015)."""

    weights: Float32s
    gradients: Float32s
    means: Float32s
    squares: Float32s


@part
def multiply(
    left: Float32s,
    row_stride: int,
    column_stride: int,
    right: Float32s,
    out: Float32s,
    shape: tuple[int, int, int],
) -> None:
    """The product of matrices that are given flat. `shape` is its height, depth and width."""
    height, depth, width = shape
    for start in range(0, width, _LANES):
        for top in range(0, height, 4):
            a = b = c = d = splat(np.float32(0), _LANES)
            for inner in range(depth):
                row = load(right, inner * width + start, _LANES)
                at = np.uint64(top * row_stride + inner * column_stride)
                stride = np.uint64(row_stride)
                a = fma(splat(left[at], _LANES), row, a)
                b = fma(splat(left[at + stride], _LANES), row, b)
                c = fma(splat(left[at + stride + stride], _LANES), row, c)
                d = fma(splat(left[at + stride + stride + stride], _LANES), row, d)
            store(out, top * width + start, a)
            store(out, (top + 1) * width + start, b)
            store(out, (top + 2) * width + start, c)
            store(out, (top + 3) * width + start, d)


@helper
def _forward(weights: Array, layers: Layers) -> None:
    for layer in range(_LAST):
        depth, width = WIDTHS[layer], WIDTHS[layer + 1]
        out = layers.values[layer + 1]
        multiply(
            layers.values[layer], depth, 1, weights[STARTS[layer] :], out, (BATCH, depth, width)
        )
        if layer + 1 < _LAST:
            for index in range(BATCH * width):
                out[index] = max(out[index], np.float32(0))
            for row in range(BATCH):
                out[row * width] = 1.0


@helper
def _backward(descent: Descent, layers: Layers) -> None:
    for layer in range(_LAST - 1, -1, -1):
        depth, width = WIDTHS[layer], WIDTHS[layer + 1]
        values, slopes = layers.values[layer], layers.slopes[layer + 1]
        multiply(
            values, 1, depth, slopes, descent.gradients[STARTS[layer] :], (depth, BATCH, width)
        )
        if not layer:
            return
        weights, earlier = descent.weights[STARTS[layer] :], layers.slopes[layer]
        for unit in range(depth):
            for column in range(width):
                layers.turned[column * depth + unit] = weights[unit * width + column]
        multiply(slopes, width, 1, layers.turned, earlier, (BATCH, width, depth))
        for index in range(BATCH * depth):
            earlier[index] = earlier[index] if values[index] > 0 else np.float32(0)
        for row in range(BATCH):
            earlier[row * depth] = 0.0


@helper
def _weigh(inputs: Array, gains: Array, outputs: Array, candidates: Array) -> float:
    """Turn the first outputs into weights that sum to 1, and return the weighted candidates."""
    for index in range(N_CANDIDATES):
        outputs[index] -= (1 + gains[0]) * inputs[FIRST_ERROR + index]
        outputs[index] -= gains[1] * abs(inputs[FIRST_AMOUNT + index])
    largest = outputs[0]
    for index in range(N_CANDIDATES):
        largest = max(largest, outputs[index])
    for index in range(N_CANDIDATES):
        outputs[index] = exp(max(np.float64(outputs[index] - largest), -30.0))
    total = weighted = 0.0
    for index in range(N_CANDIDATES):
        total += outputs[index]
        weighted += outputs[index] * candidates[index]
    for index in range(N_CANDIDATES):
        outputs[index] *= np.float32(1 / total)
    return weighted / total


@helper
def spread_of(quantiles: Array) -> float:
    """About a standard deviation."""
    return (quantiles[6] - quantiles[2]) / 4 + (quantiles[8] - quantiles[0]) / 14


@helper
def _write_results(inputs: Array, outputs: Array, candidates: Array, results: Array) -> None:
    """The outputs are left as the candidates' weights, the corrections and the gaps."""
    gaps = outputs[_GAPS:]
    for index in range(N_QUANTILES - 1):
        gaps[index] = _GAP_SIZES[index] * exp(
            min(max(outputs[_SPREAD] / 2 + gaps[index] / 4, -15.0), 9.0)
        )
    results[MIDDLE] = 0.0
    for index in range(MIDDLE):
        results[MIDDLE - 1 - index] = results[MIDDLE - index] - gaps[MIDDLE - 1 - index]
        results[MIDDLE + 1 + index] = results[MIDDLE + index] + gaps[MIDDLE + index]
    mean = _weigh(inputs, outputs[_GAINS:], outputs, candidates)
    median = _weigh(inputs, outputs[_GAINS + 2 :], outputs[N_CANDIDATES:], candidates)
    results[MEAN] = mean + outputs[_CORRECTIONS] / 4
    median += outputs[_CORRECTIONS + 1] / 4
    for index in range(N_QUANTILES):
        results[index] += median


@helper
def _write_slopes(
    inputs: Array, outputs: Array, candidates: Array, results: Array, targets: Array, slopes: Array
) -> None:
    """Of the pinball loss of the quantiles, and of the squared error of the mean. A row counts by
    one over its spread, which is taken as fixed. An error far beyond the quantiles counts less."""
    spread = spread_of(results)
    gaps = outputs[_GAPS:]
    of_median = 0.0
    slopes[_SPREAD : WIDTHS[_LAST]] = 0.0
    for index in range(N_QUANTILES):
        slope = (targets[1] < results[index]) - CHANCES[index]
        slope *= _IMPORTANCE[index] / (spread + 0.15)
        of_median += slope
        for gap in range(min(index, MIDDLE), max(index, MIDDLE)):
            slopes[_GAPS + gap] += slope * gaps[gap] * np.sign(index - MIDDLE) / 4
            slopes[_SPREAD] += slope * gaps[gap] * np.sign(index - MIDDLE) / 2
    limit = 2 * (results[N_QUANTILES - 1] - results[0]) + 8 / (1 + spread)
    of_mean = min(max(results[MEAN] - targets[0], -limit), limit)
    of_mean *= targets[2] / (spread + 0.7) ** 2

    for head, slope, result in (0, of_mean, results[MEAN]), (1, of_median, results[MIDDLE]):
        weighted = np.float32(result - outputs[_CORRECTIONS + head] / 4)
        weights, out = outputs[head * N_CANDIDATES :], slopes[head * N_CANDIDATES :]
        of_errors = of_amounts = np.float32(0)
        for index in range(N_CANDIDATES):
            out[index] = np.float32(slope) * weights[index] * (candidates[index] - weighted)
            of_errors -= out[index] * inputs[FIRST_ERROR + index]
            of_amounts -= out[index] * abs(inputs[FIRST_AMOUNT + index])
        slopes[_GAINS + 2 * head] = of_errors
        slopes[_GAINS + 2 * head + 1] = of_amounts
        slopes[_CORRECTIONS + head] = slope / 4


@helper
def _load_inputs(inputs: Array, row: int, layers: Layers, place: int) -> None:
    source = inputs[row]
    for start in range(0, N_INPUTS, 16):
        store(layers.values[0], place * N_INPUTS + start, load(source, start, 16))


@kernel
def predict(
    counter: Counter,
    weights: Float32s,
    inputs: Float32s2D,
    candidates: Float32s2D,
    layers: Layers,
    results: Floats2D,
) -> None:
    """Each row's quantiles, and then its mean."""
    for top in claim_blocks(counter, len(inputs), BATCH):
        count = min(BATCH, len(inputs) - top)
        for place in range(count):
            _load_inputs(inputs, top + place, layers, place)
        _forward(weights, layers)
        for place in range(count):
            outputs = layers.values[_LAST, place * WIDTHS[_LAST] :]
            row = top + place
            _write_results(inputs[row], outputs, candidates[row], results[row])


@part
def write_gradients(rows: Rows, batch: Int64s, descent: Descent, layers: Layers) -> None:
    """Of the loss of the rows with those numbers."""
    for place in range(BATCH):
        _load_inputs(rows.inputs, batch[place], layers, place)
    _forward(descent.weights, layers)
    for place in range(BATCH):
        outputs = layers.values[_LAST, place * WIDTHS[_LAST] :]
        slopes = layers.slopes[_LAST, place * WIDTHS[_LAST] :]
        candidates, results = rows.candidates[batch[place]], layers.results[place]
        inputs = rows.inputs[batch[place]]
        _write_results(inputs, outputs, candidates, results)
        _write_slopes(inputs, outputs, candidates, results, rows.targets[batch[place]], slopes)
    _backward(descent, layers)


@kernel
def descend(
    rows: Rows, order: Int64s, rate: float, n_earlier: int, descent: Descent, layers: Layers
) -> None:
    """Take a step for each batch of the rows in that order, after so many earlier steps."""
    weights, gradients = descent.weights, descent.gradients
    means, squares = descent.means, descent.squares
    for number in range(len(order) // BATCH):
        write_gradients(rows, order[number * BATCH :], descent, layers)
        size = np.float32(rate * np.sqrt(1 - 0.995 ** (n_earlier + number + 1.0)))
        for index in range(N_WEIGHTS):
            gradient = gradients[index] + np.float32(1e-12)  # denormal numbers would be slow
            means[index] += np.float32(0.1) * (gradient - means[index])
            squares[index] += np.float32(0.005) * (gradient * gradient - squares[index])
            weights[index] -= size * means[index] / (np.sqrt(squares[index]) + np.float32(1e-2))
