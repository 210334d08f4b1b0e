import sys
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, default=100, help="generated cases to a property test")
    parser.addoption("--first-case", type=int, default=0, help="the seed of the first of them")


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        first, count = map(metafunc.config.getoption, ("--first-case", "--cases"))
        metafunc.parametrize("case", range(first, first + count))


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
