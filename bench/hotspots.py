"""Where one thread's time goes in a tree's fit, and how far the main steps are from a bare loop.

Needs Linux's `perf` and `nm`. The kernels are compiled apart from the usual cache, with the main
steps left out of line so that samples can be told apart.
"""

import os
import re
import signal
import subprocess
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep
from timeit import repeat
from typing import Any
from unittest.mock import patch

import numba
import numpy as np
import workloads
from fastml.kernels.runtime import fast_compiler, jit, units

import fastml

STEPS = {
    "_count_strip",
    "split_list",
    "read_keys",
    "lay_out",
    "_gather",
    "numbers_to_keys",
}
STEPS |= {"count_moments", "_add_classes", "_add_classes_in_registers"}
STEPS |= {"cost_bins"}
SECONDS = 5


def keep_steps_apart() -> None:
    """Must come before the first import of a kernel."""
    inline = jit.inline
    optimise = fast_compiler._Whole._optimize_final_module

    def without_merging(library: Any) -> None:
        for function in library._final_module.functions:
            if step_of(function.name) in STEPS:
                function.add_function_attribute("noinline")
        optimise(library)

    jit.inline = lambda function: (jit.helper if function.__name__ in STEPS else inline)(function)
    jit.helper = partial(apart, jit.helper)
    jit.part = partial(apart, jit.part)
    fast_compiler._Whole._optimize_final_module = without_merging


def apart(helper: Callable[[Any], Any], function: Any) -> Any:
    STEPS.add(function.__name__)
    return helper(function)


def step_of(symbol: str) -> str:
    """A function's name from its mangled one, in which it stands last before a tag."""
    match = re.match(r"_ZN6fastml7kernels\w*?\d+([a-z_]+)B\d", symbol)
    return match[1] if match else "other kernels"


def name_addresses(folder: Path) -> Path:
    """Write the file from which `perf` names code that was compiled in memory."""
    lines, binary = [], folder / "kernel.o"
    for compiled in (version for unit in units.ALL for version in unit._ready.values()):
        binary.write_bytes(compiled.library._get_compiled_object())
        listing = subprocess.check_output(["nm", "-S", binary], text=True)
        symbols = {
            name: (int(start, 16), size)
            for start, size, name in re.findall(r"(\w+) (\w+) [TtW] (.*)", listing)
        }
        entry = compiled.fndesc.llvm_func_name
        base = compiled.library.get_pointer_to_function(entry) - symbols[entry][0]
        lines += [f"{base + at:x} {size} {step_of(name)}\n" for name, (at, size) in symbols.items()]
    path = Path(f"/tmp/perf-{os.getpid()}.map")
    path.write_text("".join(lines))
    return path


def sample(fit: Callable[[], Any], folder: Path) -> Counter[str]:
    """The seconds that one fit spends in each step."""
    fit()
    names = name_addresses(folder)
    data = folder / "perf.data"
    with subprocess.Popen(["perf", "record", "-q", "-o", data, "-p", str(os.getpid())]) as perf:
        sleep(1)
        start, n_fits = perf_counter(), 0
        while (elapsed := perf_counter() - start) < SECONDS:
            fit()
            n_fits += 1
        perf.send_signal(signal.SIGINT)
    report = ["perf", "report", "-q", "-i", data, "--sort", "dso,sym", "-t", ";"]
    seconds: Counter[str] = Counter()
    for share, owner, name in re.findall(
        r"([\d.]+)% *;(.*);\[.\] (.*\S)", subprocess.check_output(report, text=True)
    ):
        outside = "the operating system" if "kallsyms" in owner else "Python and NumPy"
        seconds[name if "JIT" in owner else outside] += float(share) / 100 * elapsed / n_fits
    names.unlink()
    return seconds


def histogram_work(fit: Callable[[], Any], X: np.ndarray) -> tuple[int, int]:
    """The bytes that a fit's full histograms count, and the counts that it evaluates."""
    from fastml._exact.subtraction import FullHistograms

    hand_down, non_zeros, work = FullHistograms._hand_down, np.count_nonzero(X, axis=1), [0, 0]

    def counting(self: Any, tree: Any, nodes: list[int]) -> np.ndarray:
        jobs = hand_down(self, tree, nodes)
        for start, size in tree.summaries[jobs["source"]][["start", "size"]]:
            work[0] += non_zeros[tree.rows[start : start + size]].sum()
        work[1] += np.count_nonzero(tree.values[jobs["node"]]) * 255 * X.shape[1]
        return jobs

    with patch.object(FullHistograms, "_hand_down", counting):
        fit()
    return work[0], work[1]


@numba.njit
def increment(counts: np.ndarray, keys: np.ndarray) -> None:
    for key in keys:
        counts[key] += 1


def main(folder: Path) -> None:
    images, floats, friedman = workloads.images(), workloads.floats(), workloads.friedman()

    def fitting(data: Any, kind: Any = fastml.TreeClassifier, **tests: Any) -> Callable[[], Any]:
        return lambda: kind(n_jobs=1, **tests).fit(data.X, data.y)

    fits = {
        "MNIST": fitting(images),
        "FLOATS": fitting(floats),
        "regression": fitting(friedman, fastml.TreeRegressor),
        "MNIST with differences": fitting(images, groups=workloads.PAIRS, pair_split="difference"),
        "MNIST with windows": fitting(images, windows=workloads.BOXES),
    }
    seconds = {name: sample(fit, folder) for name, fit in fits.items()}
    for name, steps in seconds.items():
        shares = (f"{step} {spent / steps.total():.0%}" for step, spent in steps.most_common(10))
        print(f"{name}, {steps.total():.2f} s: {', '.join(shares)}")

    counted, evaluated = histogram_work(fits["MNIST"], images.X)
    nodes = fits["FLOATS"]()._trees
    listed = nodes.sizes[nodes.splits].sum() * floats.X.shape[1]
    words = np.random.default_rng(0).integers(2**62, size=len(floats.X))
    room, keys, counts = words.copy(), words.astype(np.uint8), np.zeros(256, np.uint16)
    histogram = np.ones(10 * 256 * images.X.shape[1], np.uint16)
    for name, step, items, bare, job, size in (
        ("MNIST", "_count_strip", counted, "increment", lambda: increment(counts, keys), keys),
        ("MNIST", "_evaluate_columns", evaluated, "read", histogram.max, histogram),
        ("FLOATS", "sort_entries", floats.X.size, "sort", lambda: np.sort(words), words),
        ("FLOATS", "sweep_from_the_left", listed, "read", words.max, words),
        ("FLOATS", "split_list", listed, "copy", lambda: np.copyto(room, words), words),
    ):
        ours, least = seconds[name][step] / items, min(repeat(job, number=1, repeat=50)) / len(size)
        print(f"{step}: {ours * 1e9:.2f} ns an item, to {least * 1e9:.2f} for a bare {bare}")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        os.environ["NUMBA_CACHE_DIR"] = temporary
        numba.core.config.reload_config()
        keep_steps_apart()
        main(Path(temporary))
