"""`fastml export`."""

from click import echo

from fastml._base.capabilities import must
from fastml._base.load import load
from fastml._core.atomic import replacing
from fastml._core.names import printable
from fastml.cli._words import names_in


def export(
    model_file: str,
    out: str,
    table: str,
    keep: str | None,
    interval: float | None,
    dialect: str | None,
    max_bytes: int,
) -> None:
    """Write the format that the name's ending asks for, and say which."""
    model = load(model_file, max_bytes=max_bytes)
    must(model, "export")
    if out.lower().endswith(".sql"):
        query = model.to_sql(
            table, keep=names_in(keep or ""), level=interval, dialect=dialect or "sqlite"
        )
        with replacing(out) as file:
            file.write(f"{query}\n".encode())
        echo(printable(f"Wrote SQL to {out}. It reads the table {table!r}."))
    elif keep or dialect or table != "data":
        raise ValueError(
            "--table, --keep and --dialect are for SQL. Give --out a name that ends in .sql."
        )
    else:
        model.to_onnx(out, level=interval)
        echo(printable(f"Wrote ONNX to {out}."))
