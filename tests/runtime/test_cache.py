"""Compiled code on disk: damage, full disks, levels of the instruction set, and prebuilt files."""

import platform
import shutil
import subprocess
import sys

import pytest
from fastml.kernels.runtime.levels import LEVEL, X86_LEVELS
from processes import NOTING, posix, run

TRANSPOSE = (
    NOTING
    + """
import numpy as np
from fastml.kernels.linalg.transpose import transpose
for dtype in {}:
    target = np.zeros((2, 1))
    transpose(np.zeros(1, np.int64), np.array([[1, 2]], dtype), target)
    assert target.tolist() == [[1], [2]]
"""
)
FLOATS = TRANSPOSE.format(["f8"])
x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="has the only levels")


def on_processor(name, lacking=()):
    """The start of a script that takes this processor for another."""
    return f"""
from llvmlite import binding
features = binding.get_host_cpu_features()
features.update(dict.fromkeys({lacking}, False))
binding.get_host_cpu_name = lambda: {name!r}
binding.get_host_cpu_features = lambda: features
"""


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_file_is_made_again(cache, kept):
    run(FLOATS)
    (file,) = cache.glob("*transpose*")
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    assert [run(FLOATS), run(FLOATS)] == ["transpose", ""]


@posix
def test_a_full_disk_runs_uncached_but_reads_what_is_there(cache):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    run(FLOATS)
    assert run(full + TRANSPOSE.format(["f8", "f4"])) == "transpose"
    assert len(list(cache.glob("*transpose*"))) == 1


def test_no_cache_folder_can_be_made(cache):
    cache.touch()
    assert [run(FLOATS), run(FLOATS)] == ["transpose", "transpose"]


def test_two_first_runs_at_once(cache):
    scripts = [TRANSPOSE.format([dtype]) for dtype in ("f4", "f8")]
    for process in [subprocess.Popen([sys.executable, "-c", script]) for script in scripts]:
        assert process.wait() == 0
    assert run(TRANSPOSE.format(["f4", "f8"])) == ""


@x86
@pytest.mark.skipif(X86_LEVELS[0] == LEVEL, reason="needs a level to fall from")
def test_another_processor_shares_the_code_only_if_it_can_run_it(cache):
    run(FLOATS)
    assert run(on_processor("skylake", ["adx", "sha"]) + FLOATS) == ""
    assert run(on_processor("skylake", ["bmi2"]) + FLOATS) == "transpose"


@x86
def test_a_level_that_the_processor_lacks_is_refused(cache, monkeypatch):
    monkeypatch.setenv("FASTML_LEVEL", "x86-64-v3")
    with pytest.raises(AssertionError, match="cannot run FASTML_LEVEL=x86-64-v3"):
        run(on_processor("nehalem", ["avx2"]) + FLOATS)


@x86
@pytest.mark.skipif(not shutil.which("objdump"), reason="needs a disassembler")
@pytest.mark.parametrize(
    ("level", "registers"), [("x86-64", "x"), ("x86-64-v3", "xy"), ("x86-64-v4", "xyz")]
)
def test_a_levels_code_has_only_its_registers(cache, tmp_path, monkeypatch, level, registers):
    monkeypatch.setenv("FASTML_LEVEL", level)
    run(f"""
from fastml.kernels.linalg.matrix import multiply
(job,) = multiply.unit.jobs()
code = job.unit.build(job.signature).library._get_compiled_object()
open({str(tmp_path / "code.o")!r}, "wb").write(code)
""")
    listing = subprocess.check_output(["objdump", "-d", tmp_path / "code.o"], text=True)
    assert [size for size in "xyz" if f"%{size}mm" in listing][-1] == registers[-1]


def test_prebuilt_files_serve_only_whole_and_for_their_own_numba(cache, tmp_path):
    run(FLOATS)
    prebuilt = cache.rename(tmp_path / "prebuilt")
    start = f"""
import pathlib
from fastml.kernels.runtime import cache
cache.PREBUILT = pathlib.Path({str(prebuilt)!r})
"""
    assert run(start + FLOATS) == ""
    assert run("import numba; numba.__version__ = '9.0.0'" + start + FLOATS) == "transpose"
    (file,) = prebuilt.iterdir()
    file.write_bytes(file.read_bytes()[:-1] + b"?")
    assert run(start + FLOATS) == "transpose"


def test_compiling_is_announced_only_on_a_terminal(cache):
    def errors(on_terminal, dtypes):
        script = f"import sys; sys.stderr.isatty = lambda: {on_terminal}" + TRANSPOSE.format(dtypes)
        return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr

    assert errors(False, ["f8"]) == errors(True, ["f8"]) == ""
    assert errors(True, ["f4", "u1"]).count("compiling kernels") == 1


def test_code_is_not_saved_once_its_source_has_changed(cache):
    edit = "from fastml.kernels.runtime import cache; cache._stamp = lambda: 'edited'"
    assert [run(edit + FLOATS), run(FLOATS)] == ["transpose", "transpose"]


def test_a_build_for_debugging_is_kept_apart(cache, monkeypatch):
    run(FLOATS)
    monkeypatch.setenv("NUMBA_OPT", "0")
    assert run(FLOATS) == "transpose"


def test_free_threaded_python_does_not_load_the_other_builds_code(cache):
    run(FLOATS)
    sets_flag = "import numba, sys, sysconfig; sysconfig.get_config_vars(); sys.abiflags = 't'"
    assert run(sets_flag + FLOATS) == "transpose"
