"""Forks, interrupts and the compile cache, each in a process of its own."""

import os
import subprocess
import sys

import pytest

SETUP = """
import os, signal, threading, numpy as np, fastml
rng = np.random.default_rng(0)
X, y = rng.random((20_000, 20)), rng.integers(0, 2, 20_000)
def fit():
    kinds = fastml.TreeClassifier, fastml.BoostingClassifier
    return [kind(max_depth=4, n_jobs=2).fit(X, y).test_importances_ for kind in kinds]
"""
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def run(script):
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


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
@pytest.mark.parametrize(
    "model",
    [
        "TreeClassifier(groups=[range(1000)], pair_split='difference')",
        "ForestClassifier(10**6)",
        "BoostingClassifier(10**6)",
    ],
)
def test_ctrl_c_ends_a_fit(model):
    """The fit would outlast the time-out."""
    script = f"""
first = fit()
signal.signal(signal.SIGINT, signal.default_int_handler)
tree = fastml.{model}
wide = rng.random((20_000, 1000))
threading.Timer(3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    tree.fit(wide, y)
except KeyboardInterrupt:
    print(hasattr(tree, "classes_"), fit() == first)
"""
    assert run(SETUP + script) == "False True"


def test_a_later_process_compiles_nothing():
    run(SETUP + "fit()")
    script = """
from numba.core import event
with event.install_recorder("numba:compile") as recorder:
    fit()
print(len(recorder.buffer))
"""
    assert run(SETUP + script) == "0"


def test_no_writable_cache_folder():
    script = """
import tempfile, numpy as np
def refuse(*args, **kwargs):
    raise PermissionError
tempfile.TemporaryFile = refuse  # how Numba tries each folder
from fastml.kernels import arrange
target = np.zeros((2, 1))
arrange.transpose(np.zeros(1, np.int64), np.array([[1.0, 2.0]]), target)
print(arrange.transpose.stats.cache_path, target.ravel())
"""
    assert run(script) == "None [1. 2.]"
