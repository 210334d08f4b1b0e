from pathlib import Path

import pytest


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
