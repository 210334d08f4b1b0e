"""Reads a CSV or Parquet file, whole or in batches, as a Dataset or an Arrow table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from fastml._core.names import find_columns
from fastml._data.csv.reader import open_csv
from fastml._data.csv.totals import warn_of_totals
from fastml._data.dataset import Dataset

Table = Any  # a Dataset or a pyarrow.Table
_BATCH_CELLS = 2**21


def is_parquet(path: str) -> bool:
    """Whether a file's name says Parquet."""
    return path.lower().endswith((".parquet", ".pq"))


@contextmanager
def _open_parquet(path: str) -> Iterator[Any]:
    from pyarrow import parquet

    try:
        with open(path, "rb") as file:
            yield parquet.ParquetFile(file, pre_buffer=False, buffer_size=2**16)
    except pa.ArrowInvalid as error:
        raise ValueError(f"{path} is not a whole Parquet file: {error}") from error


def _without_index(table: pa.Table) -> pa.Table:
    """Leave out the row numbers that pandas stores."""
    return table.drop_columns(
        [name for name in table.column_names if name.startswith("__index_level_")]
    )


def read_table(path: str, **reading: Any) -> Table:
    """The whole file. `reading` is for `Dataset.from_csv`."""
    if not is_parquet(path):
        return Dataset.from_csv(path, **reading)
    with _open_parquet(path) as file:
        return _without_index(file.read())


def read_batches(path: str, **reading: Any) -> Iterator[Table]:
    """The file as at least one table, each of some megabytes."""
    if is_parquet(path):
        with _open_parquet(path) as file:
            yield _without_index(file.schema_arrow.empty_table())
            for batch in file.iter_batches(1 + _BATCH_CELLS // max(len(file.schema), 1)):
                yield _without_index(pa.table(batch))
        return
    with open_csv(path, **reading) as reader:
        for table in reader:
            yield Dataset._of(reader.header, table, reader.layout.notation)
        warn_of_totals(path, table, reader.layout.notation)


def header_of(table: Table) -> list[str]:
    """The names of the columns."""
    return table.header if isinstance(table, Dataset) else table.column_names


def cells_of(table: Table) -> list[Any]:
    """The columns, as Arrow arrays."""
    return (table._table if isinstance(table, Dataset) else table).columns


def select(table: Table, names: Sequence[str], asker: str) -> Table:
    """Those columns, matched loosely. `asker` is named in an error."""
    places = find_columns(header_of(table), names, asker)
    if isinstance(table, Dataset):
        return table.select_columns(names)
    return table.select(places)
