"""Lists the parts that every boosting fit reaches, so that they compile side by side."""

from typing import Any

from fastml._model.losses import Loss
from fastml.kernels.binning.dense import bin_rows, read_features
from fastml.kernels.boosting import (
    derivatives,
    growth,
    histograms,
    pruning,
    requests,
    routing,
    sampling,
    scheduler,
    splitting,
    steps,
)
from fastml.kernels.runtime.ahead import expect


def warm_up(loss: Loss, dtype: Any, n_threads: int) -> None:
    """For a dense table of that type."""
    parts = [splitting.scan, growth.choose, scheduler.run, bin_rows, read_features]
    parts += routing.route, pruning.prune, histograms.fill, histograms.partition, sampling.plant
    parts += derivatives.differentiate, loss.kernel, routing.update, requests.request_tree
    parts += steps.settle_steps, steps.propose_steps
    expect(parts, n_threads, dtype=dtype)
