"""Runs fastml beside its peers, and prints the ratios."""

import json
import platform
import subprocess
import sys
from itertools import chain, repeat
from pathlib import Path
from time import perf_counter, sleep

import numba
import pytest
import workloads
from threadpoolctl import threadpool_limits

ALL = numba.config.NUMBA_NUM_THREADS
RACES, FIGURES = [], []


def pytest_addoption(parser):
    parser.addoption("--tables", type=Path, help="a folder of tables with a manifest.json")
    parser.addoption(
        "--fashion", type=Path, default=workloads.FASHION, help="Fashion-MNIST's folder"
    )
    parser.addoption("--suite", type=Path, help="another such folder, which holds `letter`")
    parser.addoption("--flights", type=Path, help="the Parquet file of flights")
    parser.addoption("--machine", default=platform.machine(), help="the processor's short name")
    parser.addoption("--results", type=Path, help="a JSON file to record the results in")


@pytest.fixture
def tables(request):
    return request.config.getoption("--tables") or pytest.skip("needs --tables")


@pytest.fixture
def load(request):
    """A workload by its name."""

    def by_name(name):
        if name != "Fashion-MNIST":
            return {"MNIST": workloads.images, "FLOATS": workloads.floats}[name]()
        if not (folder := request.config.getoption("--fashion")).is_dir():
            pytest.skip("needs --fashion")
        return workloads.images(folder)

    return by_name


def best_time(job):
    """The least time of repeated calls, and the result: a second's worth, or five within 5 s."""
    sleep(0.5)  # the idle threads of OpenBLAS and OpenMP spin for a while
    times = []
    while sum(times) < (5 if len(times) < 5 else 1):
        start = perf_counter()
        result = job()
        times.append(perf_counter() - start)
    return min(times), result


@pytest.fixture
def race(benchmark):
    """Time `ours(threads)` and each `peer(threads)`, and record the ratio to the fastest peer.

    `score` turns a result into its accuracy; a peer may be a pair of its job and its own `score`.
    The `serial` peers have no threads, and run once. Returns our last score and the best peer's.
    """

    warm_ups = chain([benchmark.pedantic], repeat(lambda job, arguments: job(*arguments)))

    def run(title, ours, peers, score=None, *, threads=(1, ALL), serial=()):
        next(warm_ups)(ours, (ALL,))  # compiles; pytest-benchmark takes only a test's first job
        timed = {}
        for count in dict.fromkeys(threads):
            with threadpool_limits(count):
                seconds, result = best_time(lambda count=count: ours(count))
                for name, peer in peers.items():
                    if name in serial and name in timed:
                        continue
                    job, judge = peer if isinstance(peer, tuple) else (peer, score)
                    time, theirs = best_time(lambda job=job, count=count: job(count))
                    timed[name] = time, judge and judge(theirs)
            best = min(timed, key=lambda name: timed[name][0])
            scores = score and score(result), timed[best][1]
            row = {"work": title, "threads": count, "seconds": seconds, "peer": best}
            RACES.append(row | {"peer_seconds": timed[best][0], "scores": scores})
            RACES[-1]["others"] = {name: result for name, result in timed.items() if name != best}
        return scores

    return run


@pytest.fixture
def figure():
    """Record a figure that is no race."""
    return lambda what, value: FIGURES.append({"what": what, "value": value})


@pytest.fixture
def apart():
    """Run some code in a new process after `setup`. Returns its seconds and added peak MB."""

    def run(setup, code, env=None):
        script = f"""
import re, time, numpy as np, workloads, fastml
{setup}
def megabytes(field):
    return int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6
open("/proc/self/clear_refs", "w").write("5")  # resets the peak
before, start = megabytes("VmRSS"), time.perf_counter()
{code}
print(time.perf_counter() - start, megabytes("VmHWM") - before)
"""
        if sys.platform != "linux":
            pytest.skip("reads memory from /proc")
        command = [sys.executable, "-c", script]
        output = subprocess.check_output(command, cwd=Path(__file__).parent, env=env, text=True)
        return tuple(map(float, output.split()[-2:]))

    return run


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.section("fastml beside the fastest peer")
    for row in RACES:
        scores = (
            "" if row["scores"][0] is None else ", score {:.4g} to {:.4g}".format(*row["scores"])
        )
        terminalreporter.line(
            f"{row['peer_seconds'] / row['seconds']:7.2f}x  {row['work']}, "
            f"{row['threads']} thread(s): "
            f"{row['seconds']:.3g} s to {row['peer']}'s {row['peer_seconds']:.3g} s{scores}"
        )
        for name, (seconds, score) in row["others"].items():
            terminalreporter.line(f"{seconds / row['seconds']:12.2f}x  {name}, score {score}")
    for row in FIGURES:
        terminalreporter.line(f"{row['what']}: {row['value']}")
    if path := config.getoption("--results"):
        results = {"races": RACES, "figures": FIGURES, "machine": config.getoption("--machine")}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(results, indent=1))
