"""Lists the parts that every boosting fit reaches, so that they compile side by side."""

from typing import Any

from fastml._model.losses import Loss
from fastml.kernels.binning.dense import bin_rows, read_features
from fastml.kernels.boosting import growth, pruning, scheduler, shards, splitting
from fastml.kernels.runtime.ahead import expect


def warm_up(loss: Loss, dtype: Any, n_threads: int) -> None:
    """For a dense table of that type."""
    parts = [splitting.scan, growth.choose, scheduler.run, bin_rows, read_features, shards.fill]
    parts += shards.partition, shards.plant, shards.update, shards.differentiate, loss.kernel
    parts += pruning.prune, shards.sum_squares
    expect(parts, n_threads, dtype=dtype)
