"""Forks, interrupts and the compile cache, each in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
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
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=600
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


TRANSPOSE = """
import numpy as np
from fastml.kernels.linalg.transpose import transpose
for dtype in {}:
    target = np.zeros((2, 1), dtype)
    transpose(np.zeros(1, np.int64), np.array([[1, 2]], dtype), target)
    assert target.tolist() == [[1], [2]]
print(sum(transpose.stats.cache_hits.values()))
"""
FLOATS = TRANSPOSE.format(["f8"])


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return tmp_path / "fastml"


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_cache_file_is_made_again(cache, kept):
    run(FLOATS)
    (file,) = cache.glob("*transpose*")
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    assert [run(FLOATS), run(FLOATS)] == ["0", "1"]


@posix
def test_a_full_disk_runs_uncached_but_reads_what_is_there(cache):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    run(FLOATS)
    assert run(full + TRANSPOSE.format(["f8", "f4"])) == "1"
    assert len(list(cache.glob("*transpose*"))) == 1


def test_no_cache_folder_can_be_made(cache):
    cache.touch()
    assert [run(FLOATS), run(FLOATS)] == ["0", "0"]


def test_two_first_runs_at_once(cache):
    scripts = [TRANSPOSE.format([dtype]) for dtype in ("f4", "f8")]
    for process in [subprocess.Popen([sys.executable, "-c", script]) for script in scripts]:
        assert process.wait() == 0
    assert run(TRANSPOSE.format(["f4", "f8"])) == "2"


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


COMPILER = (
    TRANSPOSE.format(["f8"])
    + """
from fastml.kernels.runtime import jit
print("fast" if jit.FAST_COMPILER else "plain")
"""
)


@pytest.mark.parametrize(
    "mishap",
    [
        "numba.__version__ = '9.0.0'",
        "del numba.core.untyped_passes.LiteralPropagationSubPipelinePass",
        "numba.core.compiler.CompilerBase = object",
    ],
)
def test_plain_njit_takes_over_from_the_fast_compiler(cache, mishap):
    assert run(f"import numba; {mishap}" + COMPILER).endswith("plain")


def test_numba_without_its_compiler_gets_a_message(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    done = subprocess.run([sys.executable, "-c", SETUP + "fit()"], capture_output=True, text=True)
    assert "RuntimeError: NUMBA_DISABLE_JIT is set" in done.stderr


def test_compile_leaves_no_kernel_for_later(cache):
    run("from fastml.cli import main; main(['compile'])")
    source = "".join(path.read_text() for path in (ROOT / "kernels").rglob("*.py"))
    compiled = {file.name.partition("-")[0] for file in cache.glob("fastml.*")}
    assert len(compiled - {"fastml.kernels.runtime.jit._probe"}) == source.count("\n@kernel\n")
    script = """
import pandas as pd
from numba.core import event
from scipy.sparse import csr_array
with event.install_recorder("numba:compile") as recorder:
    fit()
    for table in X, X.astype("f4").round(2), (X * 99).astype("u1"), pd.DataFrame(X).assign(k="a"):
        for kind in "Tree", "Forest", "Boosting":
            model = getattr(fastml, kind + "Classifier")(groups=[[0, 1]], max_depth=2)
            model.fit(table, y).predict_proba(table)
            model.explain(table[:1])
    fastml.BoostingRegressor(2).fit(csr_array(X), y).predict(csr_array(X))
    fastml.ForestRegressor(2, categorical_features=[0], oblique=True).fit(X[:999].round(1), y[:999])
    fastml.AutoRegressor(loss="absolute_error").fit(X[:300], y[:300])
    fastml.ForestRegressor(2, max_bins=20).fit(X, y).predict(X[:1])
    fastml.LinearRegressor().fit(X, y).predict(X)
print(len(recorder.buffer))
"""
    assert run(SETUP + script) == "0"


def test_compiling_is_announced_only_on_a_terminal(cache):
    def errors(on_terminal, dtypes):
        script = f"import sys; sys.stderr.isatty = lambda: {on_terminal}" + TRANSPOSE.format(dtypes)
        return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr

    assert errors(False, ["f8"]) == errors(True, ["f8"]) == ""
    assert errors(True, ["f4", "u1"]).count("compiling kernels") == 1
