import sys
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, default=80, help="generated cases to a property test")
    parser.addoption("--first-case", type=int, default=0, help="the seed of the first of them")


def pytest_generate_tests(metafunc):
    """A `slow_case` takes some tenths of a second, so there are fewer of those."""
    first, count = map(metafunc.config.getoption, ("--first-case", "--cases"))
    for name, own_count in ("case", count), ("slow_case", count * 2 // 5):
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, range(first, first + own_count))


@pytest.fixture
def houses():
    return Path(__file__).parents[1] / "datasets" / "houseds.csv"


@pytest.fixture
def saved(tmp_path):
    """Write text to a file, byte for byte, and return its path."""

    def save(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty folder for the compiled kernels of the processes that a test starts."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return tmp_path / "fastml"


@pytest.fixture(autouse=True)
def _no_kernel_met_types_that_it_does_not_declare():
    """`fastml compile` would have missed those."""
    yield
    if units := sys.modules.get("fastml.kernels.runtime.units"):
        met = units.undeclared.copy()
        units.undeclared.clear()
        assert met == []
