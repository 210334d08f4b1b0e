"""Reads a CSV or Parquet file, whole or in batches, as a Dataset or an Arrow table."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from fastml._core.names import find_columns
from fastml._data.csv.reader import open_csv
from fastml._data.csv.totals import without_totals
from fastml._data.dataset import Dataset
from fastml._data.frames import without_row_numbers

Table = Any  # a Dataset or a pyarrow.Table
_BATCH_CELLS = 2**21


def is_parquet(path: str) -> bool:
    """Whether a file's name says Parquet, or it is a folder, which must then hold its parts."""
    return path.lower().endswith((".parquet", ".pq")) or os.path.isdir(path)


def _in_natural_order(name: str) -> list[Any]:
    """So that part.2 comes before part.10."""
    return [int(piece) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", name)]


def _file_batches(path: str) -> Iterator[pa.Table]:
    from pyarrow import parquet

    with open(path, "rb") as stream:
        file = parquet.ParquetFile(stream, pre_buffer=False, buffer_size=2**16)
        yield file.schema_arrow.empty_table()
        yield from map(pa.table, file.iter_batches(1 + _BATCH_CELLS // max(len(file.schema), 1)))


def _folder_batches(path: str) -> Iterator[pa.Table]:
    from pyarrow import dataset

    folder = dataset.dataset(path, format="parquet", partitioning="hive")
    parts = sorted(folder.get_fragments(), key=lambda part: _in_natural_order(part.path))
    if not parts:
        raise ValueError(f"{path} is a folder with no Parquet files.")
    schemas = [folder.schema, *(part.physical_schema for part in parts)]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    yield schema.empty_table()
    for part in parts:
        batches = part.to_batches(schema, batch_size=1 + _BATCH_CELLS // max(len(schema), 1))
        yield from map(pa.table, batches)


def _parquet_batches(path: str) -> Iterator[pa.Table]:
    """An empty table, and then the rows."""
    batches = _folder_batches(path) if os.path.isdir(path) else _file_batches(path)
    try:
        yield from map(without_row_numbers, batches)
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise ValueError(
            f"{path} is not a whole Parquet file, or a folder of like ones: {error}"
        ) from error


def _refuse_marks(path: str, reading: dict[str, Any]) -> None:
    if reading.get("missing"):
        raise ValueError(f"--missing is for CSV files. Store nulls in {path} instead.")


def read_table(path: str, **reading: Any) -> Table:
    """The whole file. `reading` is for `Dataset.from_csv`."""
    if is_parquet(path):
        _refuse_marks(path, reading)
        return pa.concat_tables(_parquet_batches(path))
    return Dataset.from_csv(path, **reading)


def read_batches(path: str, **reading: Any) -> Iterator[Table]:
    """The file as at least one table, each of some megabytes."""
    if is_parquet(path):
        _refuse_marks(path, reading)
        yield from _parquet_batches(path)
        return
    with open_csv(path, **reading) as reader:
        notation = reader.layout.notation
        waiting: list[pa.Table] = []  # the last two, so that many rows stand above any totals
        is_whole = True
        for table in reader:
            if len(waiting) == 2:
                yield Dataset._of(reader.header, waiting.pop(0), notation)
                is_whole = False
            waiting.append(table)
        last = without_totals(path, pa.concat_tables(waiting), notation, is_whole)
        yield Dataset._of(reader.header, last, notation)


def take(table: Table, rows: Any) -> Table:
    """The rows with those numbers."""
    return table._take(rows) if isinstance(table, Dataset) else table.take(rows)


def header_of(table: Table) -> list[str]:
    """The names of the columns."""
    return table.header if isinstance(table, Dataset) else table.column_names


def cells_of(table: Table) -> list[Any]:
    """The columns, as Arrow arrays."""
    return (table._table if isinstance(table, Dataset) else table).columns


def select(table: Table, names: Sequence[str], asker: str) -> Table:
    """Those columns, matched loosely. `asker` is named in an error."""
    indices = find_columns(header_of(table), names, asker)
    if isinstance(table, Dataset):
        return table.select_columns(names)
    return table.select(indices)
