"""Boosting on a local Dask cluster, beside a local fit and LightGBM's Dask estimator."""

import argparse
import resource
from collections.abc import Callable
from time import perf_counter
from typing import Any

import dask.array as da
import distributed
import lightgbm
import numpy as np
import psutil

import fastml

WIDTH, PARTITION = 28, 250_000


def generate(n_rows: int, seed: int) -> tuple[Any, Any]:
    """Lazy float32 rows, and two classes that depend on seven of the columns."""
    rng = da.random.default_rng(seed)
    X = rng.random((n_rows, WIDTH), dtype=np.float32, chunks=(PARTITION, WIDTH))
    signal = (
        da.sin(6 * X[:, 0] * X[:, 1])
        + 4 * (X[:, 2] - X[:, 3]) * (X[:, 4] - 0.5)
        + X[:, 5]
        - X[:, 6]
    )
    return X, (signal + rng.normal(0, 0.3, n_rows, chunks=PARTITION) > 0.4).astype(np.uint8)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--workers", type=int, default=2, help="each with one thread")
    options = parser.parse_args()
    rounds, workers = options.rounds, options.workers
    X_test, y_test = da.compute(*generate(100_000, 1))
    fastml.BoostingClassifier(1).fit(X_test, y_test).predict(X_test)  # compiles

    def report(name: str, fit: Callable[[], Any]) -> None:
        memory, sent, start = peak_megabytes(), psutil.net_io_counters().bytes_sent, perf_counter()
        model = fit()
        seconds, sent = perf_counter() - start, psutil.net_io_counters().bytes_sent - sent
        figures = (
            f"{seconds:.1f} s",
            f"{model.score(X_test, y_test):.2%}",
            f"{sent / rounds / 1e6:.1f} MB",
        )
        print(
            f"| {name} | {' | '.join(figures)} | {peak_megabytes() - memory:.0f} MB |", flush=True
        )

    print(
        "| fit | time | accuracy | sent a round | rise in the client's peak memory |\n"
        + "| --- " * 5
        + "|"
    )
    cluster = {
        "n_workers": workers,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.Client(**cluster) as client:
        for n_rows in (2 * workers * PARTITION, options.rows):
            X, y = client.persist(generate(n_rows, 0))
            distributed.wait([X, y])
            fastml.dask.fit(fastml.BoostingClassifier(1), X[::100], y[::100])  # loads the kernels
            report(
                f"Dask, {n_rows:,} rows",
                lambda X=X, y=y: fastml.dask.fit(fastml.BoostingClassifier(rounds), X, y),
            )
        peer = lightgbm.DaskLGBMClassifier(n_estimators=rounds, verbose=-1)
        report("LightGBM on Dask", lambda: peer.fit(X, y).to_local())
        rows, labels = da.compute(X, y)
    report("local", lambda: fastml.BoostingClassifier(rounds, n_jobs=workers).fit(rows, labels))


if __name__ == "__main__":
    main()
