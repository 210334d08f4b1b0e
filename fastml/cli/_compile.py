"""`fastml compile`."""

from click import echo
from tqdm import tqdm

from fastml._core import threads
from fastml._core.names import printable
from fastml.kernels.everything import all_jobs, compile_all
from fastml.kernels.runtime import cache
from fastml.kernels.runtime.levels import LEVEL


def compile_kernels() -> None:
    """Compile whatever the cache lacks, on all the cores."""
    jobs = [job for job in all_jobs() if not job.is_saved]
    if not jobs:
        echo(f"The kernels for {LEVEL.name} are all compiled already.")
        return
    with tqdm(total=len(jobs), desc=f"Compiling for {LEVEL.name}", mininterval=2) as bar:
        compile_all(jobs, threads.count(None), lambda n_begun: bar.update(n_begun - bar.n))
        bar.update(len(jobs) - bar.n)
    name = jobs[0].unit.file_name(jobs[0].signature)
    folder = next(folder for folder in cache.folders() if (folder / name).exists())
    echo(printable(f"The kernels are in {folder}"))
