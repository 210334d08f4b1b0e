"""Runs and trains the network that turns a row of features into a mean and quantiles."""

from collections.abc import Sequence

import numpy as np

from fastml._core import threads
from fastml._core.types import Array
from fastml.kernels.forecast import network as kernels
from fastml.kernels.forecast.network import BATCH, MEAN, N_WEIGHTS, WIDTHS, Descent, Layers
from fastml.kernels.forecast.records import Features, Rows
from fastml.kernels.runtime.bundle import aligned

_N_COPIES = 2  # of the network, that learn side by side
_ROUND = 16  # steps, after which their weights are averaged
ROWS_IN_ROUND = _N_COPIES * _ROUND * BATCH
_LARGEST_TARGET = 1000.0  # in scales
_ZERO_ZONE = 0.3  # in scales, times the root of the share of zeros


def _new_layers() -> Layers:
    size = BATCH * int(WIDTHS.max())
    values, slopes = aligned(2 * len(WIDTHS) * size, np.float32).reshape(2, len(WIDTHS), size)
    return Layers(values, slopes, aligned(N_WEIGHTS, np.float32), np.empty((BATCH, MEAN + 1)))


def zero_zones(features: Features) -> Array:
    """A quantile within this distance of 0 is 0. Without it, a quantile that should be exactly 0
    would be a little above or below, and a band would miss every period with no sales."""
    return _ZERO_ZONE * features.scales * np.sqrt(features.zero_shares)


def as_rows(features: Features, targets: Array, rng: np.random.Generator) -> Rows:
    """For the quantiles, the zeros are spread over their zone, and the other targets make room.

    For the mean, a row counts by the mean size of its window's sales, over that with the target. A
    few sales that were small by chance give a small scale, which would push all such means up.
    """
    sides = np.where(targets == 0, rng.uniform(-1, 1, len(targets)), np.sign(targets))
    both = np.column_stack([targets, targets + sides * zero_zones(features)])
    scaled = (both - features.bases[:, None]) / features.scales[:, None]
    totals, counts = features.totals + features.scales, features.counts + 1
    importances = (totals / counts) / ((totals + np.abs(targets)) / (counts + (targets != 0)))
    columns = np.column_stack([scaled.clip(-_LARGEST_TARGET, _LARGEST_TARGET), importances])
    return Rows(features.inputs, features.candidates, columns.astype(np.float32))


def join_rows(parts: Sequence[Rows]) -> Rows:
    """End to end."""
    names = "inputs", "candidates", "targets"
    return Rows(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


def run(weights: Array, rows: Features | Rows, n_threads: int) -> Array:
    """Each row's quantiles and then its mean, less its base and over its scale."""
    results = np.empty((len(rows.inputs), MEAN + 1))
    own = aligned(N_WEIGHTS, np.float32)
    own[:] = weights

    def job(counter: Array, _: int) -> None:
        kernels.predict(counter, own, rows.inputs, rows.candidates, _new_layers(), results)

    threads.share(job, n_threads, rows.inputs.size)
    return results


def train(
    weights: Array, rows: Rows, order: Array, rates: tuple[float, float], n_threads: int
) -> Array:
    """The weights after a pass over the rows in that order, at a rate that goes from the
    first to the second."""
    copies = [Descent(*aligned(4 * N_WEIGHTS, np.float32).reshape(4, -1)) for _ in range(_N_COPIES)]
    layers = [_new_layers() for _ in copies]
    n_used = len(order) // ROWS_IN_ROUND * ROWS_IN_ROUND
    rounds = order[:n_used].reshape(-1, _N_COPIES, _ROUND * BATCH)
    for number, parts in enumerate(rounds):
        rate = rates[0] + (rates[1] - rates[0]) * number / len(rounds)
        for copy in copies:
            copy.weights[:] = weights
        jobs = [
            (rows, part, rate, number * _ROUND, copy, own)
            for part, copy, own in zip(parts, copies, layers, strict=True)
        ]
        threads.each(lambda job, _: kernels.descend(*job), jobs, n_threads)
        weights = np.mean([copy.weights for copy in copies], axis=0)
    return weights
