"""What is compiled, when, and by which compiler."""

import shutil
import subprocess
import sys

import pytest
from fastml.kernels.everything import all_jobs
from fastml.kernels.runtime import cache as cache_files
from processes import NOTING, posix, run

from fastml.cli import main

SMALL_TREE = """
import fastml
tree = fastml.TreeRegressor(n_jobs={}).fit([[0.5], [1.5], [2.5]], [1, 2, 4])
assert tree.predict([[1.4]]) == 2
"""


@pytest.fixture
def full_cache(capsys, request):
    """A folder with just the files that `fastml compile` is there to make."""
    main(["compile"])
    assert "The kernels" in capsys.readouterr().out
    folder = request.getfixturevalue("cache")
    folder.mkdir()
    for job in all_jobs():
        name = job.unit.file_name(job.signature)
        places = cache_files.PREBUILT, *cache_files.folders()
        shutil.copy(next(each / name for each in places if (each / name).exists()), folder)
    return folder


def test_compile_leaves_nothing_for_later(full_cache):
    script = """
import fastml, numpy as np, pandas as pd
from scipy.sparse import csr_array
rng = np.random.default_rng(0)
X, y = rng.random((9000, 20)), rng.integers(0, 2, 9000)
frame = pd.DataFrame(X).mask(X < 0.1).assign(k="a", t=pd.date_range("1999", periods=9000))
for table in X, X.astype("f4").round(2), (X * 99).astype("u1"), frame:
    for kind in "Tree", "Forest", "Boosting":
        for task in "Classifier", "Regressor":
            model = getattr(fastml, kind + task)(groups=[[0, 1]], max_depth=2)
            model.fit(table, y).predict(table)
            model.explain(table[:1])
fastml.TreeClassifier(criterion="entropy", splitter="random").fit(X, y, X[:, 0])
fastml.BoostingRegressor(2, monotonic_cst=[1] * 20).fit(csr_array(X), y).predict(csr_array(X))
fastml.ForestRegressor(2, categorical_features=[0], oblique=True).fit(X[:999].round(1), y[:999])
fastml.AutoRegressor(loss="absolute_error").fit(X[:300], y[:300])
fastml.ForestRegressor(2, max_bins=20).fit(X, y).predict(X[:1])
fastml.LinearRegressor().fit(pd.DataFrame(X), pd.Series(X[:, 0])).predict(X)
"""
    assert run(NOTING + script) == ""


def test_compile_makes_what_is_missing(full_cache):
    missing = sorted(full_cache.glob("predict.structure.*"))
    for file in missing:
        file.unlink()
    assert str(full_cache) in run("from fastml.cli import main; main(['compile'])")
    assert sorted(full_cache.glob("predict.structure.*")) == missing


def test_a_fit_compiles_only_what_it_reaches_and_shares_that_out(cache):
    own = run(NOTING + SMALL_TREE.format(2)).split()
    saved = {file.name.partition("-")[0].rpartition(".")[2] for file in cache.iterdir()}
    assert {"sweep_from_the_left", "sort_entries"} <= saved
    assert not {"screen_keys", "sweep_from_both_ends", "evaluate_sums", "evaluate_drawn"} & saved
    assert len(own) < len(saved)  # another process compiled the rest


def test_an_interrupt_while_a_part_compiles_ends_the_fit_and_no_more(full_cache):
    script = """
import fastml
from fastml.kernels.runtime import parts
link = parts.link
def interrupt(name):
    raise KeyboardInterrupt
parts.link = interrupt
try:
    fastml.TreeRegressor().fit([[0.5], [1.5]], [1, 2])
except KeyboardInterrupt:
    print("interrupted")
parts.link = link
"""
    assert run(script + SMALL_TREE.format(1)) == "interrupted"


COMPILER = """
import numpy as np
from fastml.kernels.binning.dense import read_features
from fastml.kernels.runtime.compiler import fast_compiler
from fastml.kernels.splits import kinds, records
sums = records.Sums(*[np.zeros(1, "i8")] * 2, *[np.zeros(0)] * 3)
hours = np.zeros((1, 1))
tests = np.array([(kinds.HOUR, 0, 0, 0)], records.CANDIDATE)
read_features(np.array([[7200.0]]), tests, sums, hours)
print(hours.item(), "fast" if fast_compiler() else "plain")
"""


@pytest.mark.parametrize(
    ("change", "compiler"),
    [
        ("numba.__version__ = '9.0.0'", "fast"),
        ("del numba.core.untyped_passes.LiteralPropagationSubPipelinePass", "plain"),
        ("numba.core.compiler.CompilerBase = object", "plain"),
    ],
)
def test_any_numba_gets_the_fast_compiler_if_that_works(cache, monkeypatch, change, compiler):
    monkeypatch.delenv("FASTML_PLAIN_NJIT", raising=False)
    assert run(f"import numba; {change}" + COMPILER) == f"2.0 {compiler}"


WHILE_COMPILING = """
import os, signal, threading, numpy as np
from fastml.kernels.predict.structure import multiply_down
from fastml.kernels.runtime import compiler
compile_function, started = compiler.compile_function, threading.Event()
def compile_and(*arguments):
    {}
    return compile_function(*arguments)
compiler.compile_function = compile_and
def call():
    amounts = np.array([3.0, 5.0])
    multiply_down(np.array([-1, 0]), amounts)
    return int(amounts[1])
"""


@posix
def test_ctrl_c_waits_for_the_unit_that_is_compiling(cache):
    script = """
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    call()
except KeyboardInterrupt:
    print("interrupted", call())
"""
    start = WHILE_COMPILING.format("signal.raise_signal(signal.SIGINT)")
    assert run(start + script) == "interrupted 15"


@posix
def test_a_fork_while_another_thread_compiles(cache):
    script = """
threading.Thread(target=call).start()
started.wait()
if os.fork() == 0:
    signal.alarm(60)
    os._exit(call())
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run(WHILE_COMPILING.format("started.set()") + script) == "15"


def test_a_compiling_process_ends_and_cleans_up_when_its_parent_does(tmp_path):
    claims = tmp_path / "claims"
    claims.mkdir()
    script = (
        "import pathlib, sys; from fastml.kernels.runtime import ahead; "
        "print('ready', flush=True); ahead._end_with_parent(pathlib.Path(sys.argv[1]))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, claims], **pipes) as child:
        assert child.stdout.readline().strip() == b"ready"
        assert claims.exists()
        child.stdin.close()  # as the system does when the parent ends
        assert child.wait(60) == 0
    assert not claims.exists()
