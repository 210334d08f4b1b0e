"""`fastml drift`."""

from typing import Any

from click import echo

from fastml._base.capabilities import must
from fastml._base.load import load
from fastml._core.names import printable
from fastml._data.files import read_table
from fastml.cli import _words

_SHARES = "missing", "missing_in_training", "unknown", "out_of_range"


def drift(
    model_file: str,
    file: str,
    date_format: str | None,
    as_json: bool,
    max_bytes: int,
    reading: dict[str, Any],
) -> None:
    """Print how each column differs from training, from the most changed down."""
    model = load(model_file, max_bytes=max_bytes)
    must(model, "drift")
    model.date_format = date_format or model.date_format
    table = read_table(file, **reading)
    if not len(table):
        raise ValueError(f"{file} has no rows.")
    rows = model.drift(table).to_pylist()
    if as_json:
        echo(_words.as_json({"rows": len(table), "columns": rows}))
        return
    echo(f"{len(table):,} rows against training. A PSI over 0.25 is usually taken as much change.")
    echo(f"{'PSI':>8}{'missing':>13}{'in training':>13}{'unknown':>13}{'out of range':>13}  column")
    for row in sorted(rows, key=lambda row: -row["psi"]):
        shares = "".join(f"{row[name]:13.1%}" for name in _SHARES)
        echo(f"{row['psi']:8.3f}{shares}  {printable(row['column'])}")
