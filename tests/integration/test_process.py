"""Forks, interrupts and threads, each in a process of its own."""

import subprocess
import sys

import pytest
from processes import posix, run

SETUP = """
import os, signal, threading, numpy as np, fastml
rng = np.random.default_rng(0)
X, y = rng.random((20_000, 20)), rng.integers(0, 2, 20_000)
def fit():
    kinds = fastml.TreeClassifier, fastml.BoostingClassifier
    return [kind(max_depth=4, n_jobs=2).fit(X, y).test_importances_ for kind in kinds]
"""


@posix
def test_fit_after_fork():
    script = """
first = fit()
if os.fork() == 0:
    os._exit(7 if fit() == first else 1)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run(SETUP + script) == "7"


@posix
def test_ctrl_c_ends_a_fit():
    """Each fit would outlast the time-out."""
    script = """
first = fit()
signal.signal(signal.SIGINT, signal.default_int_handler)
wide = rng.random((20_000, 1000))
for model in [
    fastml.TreeClassifier(groups=[range(1000)], pair_split="difference"),
    fastml.ForestClassifier(10**6),
    fastml.BoostingClassifier(10**6),
]:
    threading.Timer(3, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        model.fit(wide, y)
    except KeyboardInterrupt:
        print(hasattr(model, "classes_"), fit() == first)
"""
    assert run(SETUP + script).splitlines() == ["False True"] * 3


def test_a_fit_outlives_the_main_thread():
    script = """
def later():
    threading.main_thread().join()
    rows = fastml.Dataset([["a"], *[["1"]] * 200_000])
    print(len(fit()), fastml.Matrix(rows).height)
threading.Thread(target=later).start()
"""
    assert run(SETUP + script) == "2 200000"


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT"])
def test_limits_on_threads_are_honoured(variable, monkeypatch):
    """joblib reads the second as it reads a container's quota."""
    monkeypatch.setenv(variable, "1")
    script = """
for kind in fastml.ForestClassifier, fastml.BoostingClassifier:
    kind(4).fit(X, y).predict(X)
print(sum(thread.name == "fastml" for thread in threading.enumerate()))
"""
    assert run(SETUP + script) == "1"


def test_numba_without_its_compiler_gets_a_message(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    done = subprocess.run([sys.executable, "-c", SETUP + "fit()"], capture_output=True, text=True)
    assert "RuntimeError: NUMBA_DISABLE_JIT is set" in done.stderr
