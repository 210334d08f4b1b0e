"""The manual's examples run as written."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from public import CALLABLES, methods_of

from fastml.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return "".join(re.findall(f"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S))


@pytest.fixture(autouse=True)
def _in_a_copy_of_the_source_folder(tmp_path, monkeypatch, houses):
    (tmp_path / "datasets").mkdir()
    shutil.copy(houses, tmp_path / "datasets")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python(page):
    Path("example.py").write_text(blocks(page, "python"), encoding="utf-8")
    if page.name == "dask.md":  # its workers import the main script
        subprocess.run([sys.executable, "example.py"], check=True)
    else:
        runpy.run_path("example.py")


@pytest.mark.parametrize("name", ["README.md", "docs/command-line.md"])
def test_commands(name):
    commands = re.findall(r"(?:^|\.venv/bin/)fastml (.*)", blocks(ROOT / name, "sh"), re.M)
    for command in commands:
        main(shlex.split(command))  # exits on an error
    assert Path("prices.csv").read_text().count("\n") == 1461


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), (name, anchor)


def test_the_manual_builds_with_a_page_for_each_public_name():
    shutil.copytree(ROOT / "docs", "docs", ignore=shutil.ignore_patterns("generated"))
    subprocess.run([sys.executable, "-m", "sphinx", "-qW", "docs", "site"], check=True)
    for name, thing in CALLABLES.items():
        page = Path(f"site/generated/fastml.{name}.html").read_text(encoding="utf-8")
        assert all(f'id="fastml.{name}.{method}"' in page for method in methods_of(thing)), name
