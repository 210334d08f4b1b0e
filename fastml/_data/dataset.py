"""An immutable table of text."""

import gzip
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property
from itertools import accumulate
from numbers import Real
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastml._core.atomic import FilePath, replacing
from fastml._core.docstrings import documented
from fastml._core.names import find_columns
from fastml._data.csv.numeric import NumericFile, read_numeric
from fastml._data.csv.reader import open_csv
from fastml._data.csv.totals import without_totals
from fastml._data.csv.writer import write_csv
from fastml._data.numerals import SAMPLED_CELLS, Notation, shown_mark

_BATCH_CELLS = 2**16  # converted at once: they stay in the cache until they are turned into rows


@documented
class Dataset:
    """An immutable table of text cells with a header, which every model can read.

    Most come from a file, by `Dataset.from_csv`.

    Parameters
    ----------
    rows : list of lists of str
        The header, and then the data rows.

    Attributes
    ----------
    header : list of str
        The names of the columns.
    rows : sequence of lists of str
        The data rows, without the header.

    Examples
    --------
    >>> import fastml
    >>> table = fastml.Dataset([["area", "price"], ["50", "120"]])
    >>> table.select_column("Price").rows
    [['120']]
    """

    _header: tuple[str, ...]
    _notation: Notation
    _numeric: NumericFile | None = None  # if it holds only numbers, whose text is made on demand

    def __init__(self, rows: Iterable[Sequence[str]]) -> None:
        listed = [] if rows is None or isinstance(rows, str | os.PathLike) else list(rows)
        if not listed or (isinstance(listed[0], Collection) and not len(listed[0])):
            raise ValueError("rows must start with a header. For a file, use Dataset.from_csv.")
        for number, row in enumerate(listed):
            if (
                isinstance(row, str | Mapping)
                or not isinstance(row, Collection)
                or not all(isinstance(cell, str) for cell in row)
            ):
                raise ValueError(f"rows[{number}] must be a list of strings, not {row!r:.80}.")
            if len(row) != len(listed[0]):
                raise ValueError(
                    f"rows[{number}] has {len(row)} cell(s), but the header has {len(listed[0])}."
                )
        columns = [pa.array(cells[1:], pa.string()) for cells in zip(*listed, strict=True)]
        self._header = tuple(name.strip() for name in listed[0])
        self._table = pa.table(columns, self._header)
        sample = listed[1 : 2 + SAMPLED_CELLS // len(self._header)]
        self._notation = Notation(shown=shown_mark(cell for row in sample for cell in row))

    @cached_property
    def _table(self) -> pa.Table:
        assert self._numeric
        return self._numeric.text()

    @classmethod
    def _of(cls, header: Iterable[str], table: pa.Table | NumericFile, notation: Notation) -> Self:
        dataset = cls.__new__(cls)
        dataset._header = tuple(header)
        if isinstance(table, NumericFile):
            dataset._numeric = table
        else:
            dataset._table = table
        dataset._notation = notation
        return dataset

    @classmethod
    def from_csv(
        cls,
        path: FilePath,
        *,
        delimiter: str | None = None,
        decimal: str | None = None,
        encoding: str = "utf-8-sig",
        skip_rows: int | None = None,
        missing: Sequence[str | float] | str | None = None,
        header: bool | None = None,
    ) -> Self:
        """Read a CSV file, or a gzipped one.

        Parameters
        ----------
        path : str or path
            The file.
        delimiter : str
            The character between cells. None recognises a comma, a semicolon, a tab or a bar.
        decimal : {".", ","}
            The decimal mark. None takes it from the cells, and is an error where they do not show
            it.
        encoding : str
            The file's encoding, which is never guessed.
        skip_rows : int
            The number of lines above the header. None skips any title, notes and comments.
        missing : list of str
            Further marks for a missing value, such as "-999", in any letter case. The cells keep
            their text. A model that is fitted on this table remembers the marks.
        header : bool
            Whether the first line holds names. If it is data, the columns are named x0, x1 and so
            on. None takes it for data if it has numbers like those below it.

        Returns
        -------
        Dataset
            The file's header and rows.
        """
        with open_csv(path, delimiter, decimal, encoding, skip_rows, missing, header) as reader:
            if numeric := read_numeric(os.fspath(path), reader.layout, reader.first_lines):
                return cls._of(reader.header, numeric, reader.layout.notation)
            table = pa.concat_tables(reader)
            names = reader.header
        width = len(names)  # less what trailing delimiters make
        while (
            width > 1
            and not (reader.layout.keeps_empty or names[width - 1])
            and pc.max(table[width - 1]).as_py() == ""
        ):
            width -= 1
        table = without_totals(os.fspath(path), table.select(range(width)), reader.layout.notation)
        return cls._of(names[:width], table, reader.layout.notation)

    def to_csv(self, path: FilePath) -> None:
        """Write a CSV file that `from_csv` reads back equal.

        Parameters
        ----------
        path : str or path
            The file, which is gzipped if its name ends in .gz.
        """
        notation = self._notation
        had_commas = notation.commas_separate and notation.given is None
        delimiter = "," if notation.points_are_decimal or had_commas else ";"
        zipped = os.fspath(path).lower().endswith(".gz")
        with replacing(path) as file:
            stream: Any = gzip.GzipFile("", "wb", fileobj=file) if zipped else nullcontext(file)
            with stream as output:
                write_csv(output, self._header, self._table.columns, delimiter)

    @property
    def header(self) -> list[str]:
        """The names of the columns."""
        return list(self._header)

    @property
    def rows(self) -> Sequence[list[str]]:
        """The data rows, each made when it is asked for."""
        return _Rows(self._table)

    def __len__(self) -> int:
        return len(self._numeric.column(0) if self._numeric else self._table)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Dataset):
            return NotImplemented
        return self._header == other._header and self._table.columns == other._table.columns

    def __hash__(self) -> int:
        return hash((self._header, len(self)))

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} rows: {str(self.header)[1:-1]:.200}>"

    def select_column(self, name: str) -> Self:
        """Pick one column.

        Parameters
        ----------
        name : str
            Its name. Letter case and spaces need not match.

        Returns
        -------
        Dataset
            A table of that column.
        """
        return self.select_columns([name])

    def select_columns(self, names: Iterable[str]) -> Self:
        """Pick some columns.

        Parameters
        ----------
        names : list of str
            Their names. Letter case and spaces need not match.

        Returns
        -------
        Dataset
            A table of those columns, in that order.
        """
        indices = [] if isinstance(names, str) else find_columns(self._header, names, "Dataset")
        if not indices:
            raise ValueError(f"names must be a list of at least one column, not {names!r}.")
        header = (self._header[index] for index in indices)
        return self._of(header, (self._numeric or self._table).select(indices), self._notation)

    def _take(self, rows: np.ndarray) -> Self:
        return self._of(self._header, self._table.take(rows), self._notation)

    def split(self, percentage: float, *, order: str = "text") -> tuple[Self, Self]:
        """Sort the rows by the first column, and set aside an evenly spread share of them.

        Parameters
        ----------
        percentage : float
            The share to set aside, up to 0.5. A share of 1 / k is every k-th row.
        order : {"text", "numeric"}
            How to sort. As text, "10" comes before "2".

        Returns
        -------
        train, validation : Dataset
            The other rows, and those that were set aside.
        """
        train, validation = self._split_indices(percentage, order)
        return self._take(train), self._take(validation)

    def _split_indices(self, percentage: float, order: str) -> tuple[np.ndarray, np.ndarray]:
        if not isinstance(percentage, Real) or not 0 < float(percentage) <= 0.5:
            raise ValueError(f"percentage must be above 0 and at most 0.5, not {percentage!r}.")
        if order == "text":
            ranked = pc.sort_indices(self._table[0].cast(pa.large_string())).to_numpy()
        elif order == "numeric":
            ranked = np.argsort(self._column_numbers(0), kind="stable")
        else:
            raise ValueError(f'order must be "text" or "numeric", not {order!r}.')
        n_aside = np.floor(np.arange(len(self) + 1) * (float(percentage) * (1 + 1e-14)))
        aside = np.diff(n_aside) > 0
        return ranked[~aside], ranked[aside]

    def _column_numbers(self, index: int) -> np.ndarray:
        label = f"column {self._header[index]!r}"
        cells = self._table[index]
        values, words, _ = self._notation.read(cells, label)
        if (bad := np.isnan(values)).any():
            row = int(bad.argmax())
            raise ValueError(
                f"Data row {row + 1}, {label}: {cells[row].as_py()!r:.80} is "
                f"{'not a number' if words[row] else 'missing'}. Correct the cell, or leave out "
                "the column."
            )
        return values

    def _numbers(self) -> np.ndarray:
        """All the cells as float64, none of them missing."""
        from fastml._core import threads  # which loads Numba
        from fastml._data.by_column import by_row

        width = len(self._header)
        if self._numeric:
            values = by_row(list(map(self._numeric.column, range(width))), len(self))
            if not np.isnan(values.min()):
                return values
        values = np.empty(self._table.shape)
        batches = self._table.to_batches(max(_BATCH_CELLS // width, 256))

        def convert(batch: pa.RecordBatch, start: int) -> bool:
            block = self._notation.plain(pa.concat_arrays(batch.columns))
            if block is not None:
                cells = block.to_numpy(zero_copy_only=False)
                values[start : start + len(batch)] = cells.reshape(width, -1).T
            return block is not None and not np.isnan(values[start : start + len(batch)]).any()

        waiting = iter(list(zip(batches, accumulate(map(len, batches), initial=0), strict=False)))
        converted = []

        def job(counter: np.ndarray, _: int) -> None:
            for batch, start in waiting:
                converted.append(not threads.stopped(counter) and convert(batch, start))

        threads.share(job, threads.count(None), 10 * values.size)
        if not all(converted):
            for index in range(width):
                values[:, index] = self._column_numbers(index)
        return values


class _Rows(Sequence[Any]):
    """A table's rows as lists of strings."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table

    @cached_property
    def _columns(self) -> list[Any]:
        return self._table.columns

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[row] for row in range(len(self))[index]]
        return [cells[index].as_py() for cells in self._columns]

    def __iter__(self) -> Any:
        for batch in self._table.to_batches(1024):
            yield from map(list, zip(*(cells.to_pylist() for cells in batch.columns), strict=True))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence):
            return NotImplemented
        return list(self) == [list(row) for row in other]

    def __repr__(self) -> str:
        return repr(self[:10]) if len(self) <= 10 else f"{repr(self[:10])[:-1]}, ...]"
