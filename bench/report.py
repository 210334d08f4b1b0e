"""Runs the benchmarks, and rewrites the tables and the chart of docs/benchmarks.md.

Arguments go to pytest, such as `--tables FOLDER`. With `-k`, only the chosen rows are replaced.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from matplotlib.figure import Figure

BENCH = Path(__file__).parent
PAGE, CHART = BENCH.parent / "docs" / "benchmarks.md", BENCH.parent / "docs" / "speed.png"
CHARTED = (
    "Tree: MNIST",
    "Tree: Fashion",
    "Tree: FLOATS",
    "Tree: regression",
    "Forest",
    "Extra trees",
    "Boosting",
)

Row = list[str]


def race_row(race: dict[str, Any], machine: str) -> Row:
    scores = "" if race["scores"][0] is None else "{:.4g} / {:.4g}".format(*race["scores"])
    times = f"{race['seconds']:.3g} / {race['peer_seconds']:.3g}"
    ratio = race["peer_seconds"] / race["seconds"]
    others = [
        f"{name} {seconds / race['seconds']:.1f}x" + ("" if score is None else f" ({score:.4g})")
        for name, (seconds, score) in race["others"].items()
    ]
    return [
        race["work"],
        str(race["threads"]),
        race["peer"],
        f"{ratio:.{1 + (ratio < 2)}f}x",
        times,
        scores,
        ", ".join(others),
        machine,
    ]


def update(page: str, name: str, rows: list[Row], n_keys: int) -> tuple[str, list[Row]]:
    """Merge rows, by their first cells, into the table that follows a marker."""
    table = re.search(f"<!-- {name} -->\n.*\n.*\n((?:\\|.*\n)*)", page)
    if table is None:
        raise SystemExit(f"{PAGE} has no table marked {name}.")
    old = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table[1].splitlines()]
    merged = list({tuple(row[:n_keys]): row for row in old + rows}.values())
    text = "".join(f"| {' | '.join(row)} |\n" for row in merged)
    return page[: table.start(1)] + text + page[table.end(1) :], merged


def draw(rows: list[Row], machine: str) -> None:
    """The ratios of one machine's fits, each on the most threads that it ran on."""
    last_rows = {row[0]: row for row in rows}.values()
    fits = {
        f"{work.removesuffix(', fit')}  (vs {peer})": float(ratio[:-1])
        for work, _, peer, ratio, *_, processor in last_rows
        if processor == machine and work.startswith(CHARTED) and "predict" not in work
    }
    if not fits:
        return
    fits = dict(sorted(fits.items(), key=lambda fit: fit[1]))
    figure = Figure(figsize=(8, 0.8 + 0.24 * len(fits)), layout="constrained")
    axes = figure.add_subplot(xlabel="times as fast to fit as the peer named")
    axes.bar_label(
        axes.barh(list(fits), list(fits.values()), color="#2a6fb0"), fmt="%.1fx", padding=2
    )
    axes.margins(x=0.12, y=0.02)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(CHART, dpi=100)


def main() -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "results.json"
        command = [sys.executable, "-m", "pytest", str(BENCH), f"--results={path}", *sys.argv[1:]]
        status = subprocess.call([*command, "--benchmark-disable"])
        if not path.exists():
            sys.exit(status)
        results = json.loads(path.read_text())
    machine = results["machine"]
    rows = [race_row(race, machine) for race in results["races"]]
    page, races = update(PAGE.read_text(encoding="utf-8"), "races", rows, 2)
    figures = [[*row.values(), machine] for row in results["figures"]]
    start_up = [row for row in figures if row[0].startswith(("New process", "`fastml compile`"))]
    page, _ = update(page, "start-up", start_up, 1)
    page, _ = update(page, "figures", [row for row in figures if row not in start_up], 1)
    PAGE.write_text(page, encoding="utf-8")
    draw(races, machine)
    sys.exit(status)


if __name__ == "__main__":
    main()
