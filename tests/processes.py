"""Runs a script in a process of its own."""

import os
import subprocess
import sys

import pytest

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def run(script):
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


# Prints the names of the functions that the process compiled itself.
NOTING = """
import atexit
from fastml.kernels.runtime import units
compiled, build = [], units.Unit.build
units.Unit.build = lambda unit, types: compiled.append(unit.function.__name__) or build(unit, types)
atexit.register(lambda: print(*compiled))
"""
