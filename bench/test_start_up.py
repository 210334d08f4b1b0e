"""Whole new processes, beside scikit-learn's for the same fit."""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import pytest

BENCH = Path(__file__).parent
SMALL = 'X, y = [[3, 1], [1, 2], [5, 4], [6, 9]], ["wide", "tall", "wide", "tall"]'
MNIST = "import workloads; X, y, *_ = workloads.images()"
NORMAL = "import numpy as np; X = np.random.default_rng(0).normal(size=(5000, 10)); y = X[:, 0] > 0"
TREE = "import sklearn.tree as peer; peer.DecisionTreeClassifier().fit(X, y)"
COMPARISON_TREE = "import fastml; fastml.TreeClassifier(groups=[[0, 1]]).fit(X, y).rules()"
BOOSTING = "import sklearn.ensemble as peer; peer.HistGradientBoostingClassifier().fit(X, y)"
FIRST_FITS = {
    "a tree of four rows": (SMALL, COMPARISON_TREE, TREE),
    "an MNIST tree": (MNIST, "import fastml; fastml.TreeClassifier().fit(X, y)", TREE),
    "boosting, 5,000 x 10": (
        NORMAL,
        "import fastml; fastml.BoostingClassifier().fit(X, y)",
        BOOSTING,
    ),
}


def seconds(script, **settings):
    """With an empty cache, unless the settings name one."""
    with TemporaryDirectory() as empty:
        env = os.environ | {"NUMBA_CACHE_DIR": empty} | settings
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # an install has its bytecode
        start = perf_counter()
        subprocess.run([sys.executable, "-c", script], env=env, cwd=BENCH, check=True)
        return perf_counter() - start


def compare(data, ours, peer, repeats, **settings):
    """The medians of runs that take turns."""
    runs = [[seconds(f"{data}; {fit}", **settings) for fit in (ours, peer)] for _ in range(repeats)]
    own, peers = map(median, zip(*runs, strict=True))
    return f"{own / peers:.2f}x ({own:.1f} s / {peers:.1f} s)"


@pytest.mark.parametrize("name", FIRST_FITS)
def test_an_empty_cache(figure, name):
    figure(f"New process, empty cache: {name}", compare(*FIRST_FITS[name], 3))


def test_a_full_cache(figure, tmp_path):
    seconds(f"{SMALL}; {COMPARISON_TREE}", NUMBA_CACHE_DIR=str(tmp_path))
    ratio = compare(SMALL, COMPARISON_TREE, TREE, 11, NUMBA_CACHE_DIR=str(tmp_path))
    figure("New process, full cache: a tree of four rows", ratio)


def test_a_prebuilt_wheel(figure, tmp_path):
    """pip needs a package index to build it."""
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", tmp_path]
    subprocess.run([*install, BENCH.parent], env=os.environ | {"FASTML_PREBUILD": "1"}, check=True)
    ratio = compare(SMALL, COMPARISON_TREE, TREE, 11, PYTHONPATH=str(tmp_path))
    figure("New process, prebuilt wheel: a tree of four rows", ratio)


def test_compiling_everything(figure):
    script = "from fastml.cli import main; main(['compile'])"
    figure("`fastml compile`, from an empty cache", f"{seconds(script):.0f} s")
