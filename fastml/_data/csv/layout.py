"""Works out from a CSV file's first lines where its header is, and what separates its cells."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastml._core.phrases import ARGUMENT
from fastml._core.warn import warn
from fastml._data.numerals import SAMPLED_CELLS, Notation, is_word, marks_of, shown_mark

_DELIMITERS = "\t;|,"  # a tie goes to the one that is least at home inside a cell
_BLANK = _DELIMITERS + " \r\n"
_COMMENT = re.compile('"?#')


class _Row(NamedTuple):
    start: int  # its lines, from 0
    end: int
    cells: list[str]
    ends_quoted: bool  # which shows that an empty last cell is meant

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def has_number(self) -> bool:
        return any(map(marks_of, self.cells))

    def without(self, marks: tuple[str, ...]) -> "_Row":
        """With NaN for the cells that mark a missing value."""
        if not marks:
            return self
        cells = ["NaN" if cell.strip().lower() in marks else cell for cell in self.cells]
        return self._replace(cells=cells)

    @property
    def reads_as_names(self) -> bool:
        """Whether its cells are words, and perhaps a run of years or the like."""
        cells = [cell.strip() for cell in self.cells if cell.strip()]
        numbers = [cell for cell in cells if not is_word(cell)]
        if not numbers:
            return bool(cells)
        return len(numbers) > 1 and _are_labels(numbers)


@dataclass(frozen=True)
class Layout:
    """How a file is laid out."""

    delimiter: str
    header: list[str]
    first_line: int  # of the data, from 0
    padded: bool  # a space follows each delimiter
    keeps_empty: bool  # an empty, unnamed last column is meant
    notation: Notation


def _parse(lines: list[str], first: int, delimiter: str) -> list[_Row]:
    """The rows that hold something, up to the first fault, which the full read reports."""
    reader = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True, strict=True)
    rows: list[_Row] = []
    start = first
    try:
        for cells in reader:
            is_meant = lines[start].startswith('"') and (not rows or len(cells) == 1)
            if "".join(cells).strip() or is_meant:
                end = first + reader.line_num
                rows.append(_Row(start, end, cells, lines[end - 1].rstrip().endswith('""')))
            start = first + reader.line_num
    except csv.Error:
        pass
    return rows


def _usual_width(rows: list[_Row]) -> tuple[int, int]:
    """How many rows have the commonest width above 1, and that width."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _header_index(rows: list[_Row]) -> int:
    """The first full row, if it reads as names and what stands above it as a title; else 0."""
    width = _usual_width(rows)[1]
    fullest = max(row.filled for row in rows)
    full = (i for i, row in enumerate(rows) if len(row.cells) == width and 2 * row.filled > fullest)
    index = next(full, 0) if width > 1 else int(len(rows) > 2 and rows[0].end < rows[1].start)
    if not (index and rows[index].reads_as_names) or (
        rows[0].ends_quoted and len(rows[0].cells) == width
    ):
        return 0
    set_apart = rows[index - 1].end < rows[index].start and width > 1
    if rows[index].has_number and len(rows[0].cells) == width and rows[0].filled > 1:
        set_apart = set_apart and _are_years(rows[index].cells)  # or it may be a row of data
    titles = all(row.filled == 1 and row.cells[0].strip() for row in rows[:index])
    numbers_below = any(row.has_number for row in rows[index + 1 :])
    return index if set_apart or (titles and numbers_below) else 0


def _find_delimiter(lines: list[str], first: int, titled: bool) -> str:
    def fit(delimiter: str) -> tuple[bool, bool, int]:
        rows = _parse(lines, first, delimiter)
        rows = rows[_header_index(rows) if titled and rows else 0 :]
        width = len(rows[0].cells) if rows else 0
        alike = sum(len(row.cells) == width for row in rows) if width > 1 else 0
        return width > 1, 2 * alike > len(rows), alike or _usual_width(rows)[0]

    best = max(_DELIMITERS, key=fit)
    if fit(best)[0]:
        return best
    # One column: its commas are decimal if that is all they can be, and otherwise a fault.
    commas = [line for line in lines[first:] if "," in line]
    if commas and all(map(marks_of, commas)):
        return ";"
    return best if 2 * fit(best)[2] > len(lines) - first and best == "\t" else ","


def _past_comments(lines: list[str], first: int, delimiter: str | None) -> int:
    """The first line after those that start with #. The last of them may be the header itself."""
    end = first
    last = None
    while end < len(lines) and (_COMMENT.match(lines[end]) or not lines[end].strip(_BLANK)):
        if _COMMENT.match(lines[end]):
            last = end
        end += 1
    if last is None:
        return first
    delimiter = delimiter or _find_delimiter(lines, end, titled=True)
    comment = _parse(lines[: last + 1], last, delimiter)
    rows = _parse(lines, end, delimiter)
    if not rows:
        return first
    names_follow = rows[0].reads_as_names and any(row.has_number for row in rows[1:])
    is_spaced = re.match(r"#+\s+\S", lines[last]) is not None
    if comment and len(comment[0].cells) == len(rows[0].cells):
        is_full = 2 * comment[0].filled > rows[0].filled
        is_prose = names_follow and (is_spaced or not rows[0].has_number)
        if is_full and not is_prose:
            return last
    return end


def _are_years(cells: list[str]) -> bool:
    """Whether the numbers among some cells are two or more years, in order."""
    numbers = [cell.strip() for cell in cells if marks_of(cell)]
    if len(numbers) < 2 or not all(re.fullmatch(r"(18|19|20)\d\d", each) for each in numbers):
        return False
    return numbers in (sorted(set(numbers)), sorted(set(numbers), reverse=True))


def _are_labels(numbers: list[str]) -> bool:
    """Whether numbers step along evenly, as years, lags or wavelengths that name columns do."""
    try:
        steps = np.diff([float(number.replace(",", ".")) for number in numbers])
    except ValueError:
        return False
    if _are_years(numbers):
        return True
    if len(steps) < 2:
        return numbers == ["0"] or np.abs(steps).tolist() == [1]
    return bool(steps[0] * steps.sum() > 0 and np.ptp(steps) <= np.abs(steps).min())


def _warn_of_points(name: str, header: _Row, body: list[_Row]) -> None:
    """Semicolons suggest decimal commas, so another column's points are no proof."""
    for label, *cells in zip(header.cells, *(row.cells for row in body), strict=False):
        dotted = [cell for cell in cells if "." in cell or "," in cell]
        if dotted and all(len(marks_of(cell)) == 2 for cell in dotted):
            warn(
                f"{name}: {dotted[0]!r} in column {label!r} is read with a point as the decimal "
                f"mark, as other columns are. Pass {ARGUMENT.decimal}= to confirm or change that."
            )
            return


def _warn_of_odd_header(name: str, header: _Row, body: list[_Row]) -> None:
    columns = list(zip(*(row.cells[:100] for row in body[:20]), strict=False))
    above = [
        (name, any(map(marks_of, cells)))
        for name, cells in zip(header.cells, columns, strict=False)
    ]
    numbers = [name for name, numeric in above if numeric]
    doubt = ""
    if numbers and all(map(marks_of, numbers)) and not _are_labels(numbers):
        doubt = "has numbers for names. If it is a row of data, add a header above it"
    elif (
        body
        and 2 * header.filled <= body[0].filled <= len(header.cells)
        and header.cells[0].strip()
    ):
        doubt = f"names few of the columns. If it is a title, pass {ARGUMENT.skip_rows}="
    elif (
        len(header.cells) == 1
        and len(body) > 1
        and all(
            " " in row.cells[0].strip() and (row.has_number or row is header)
            for row in (header, *body)
        )
    ):
        doubt = (
            f'is read as one name. If spaces separate the columns, pass {ARGUMENT.delimiter}=" "'
        )
    if doubt:
        warn(f"{name}, line {header.start + 1} {doubt}.")
    numeric = [cells[0] for cells in columns if len(cells) > 2 and all(map(marks_of, cells[1:]))]
    if sum(map(is_word, numeric)) > 1 and not any(map(marks_of, numeric)):
        warn(
            f"{name}, line {body[0].start + 1} has words where later rows have numbers. If it is "
            f"the real header, pass {ARGUMENT.skip_rows}=; if it is a row of units, delete it."
        )


def find_layout(
    name: str,
    lines: list[str],
    delimiter: str | None,
    decimal: str | None,
    skip_rows: int | None,
    missing: tuple[str, ...],
) -> Layout:
    """The layout of the file that starts with `lines`. Arguments that are None are worked out."""
    first = skip_rows or 0
    if not first and lines and (told := re.fullmatch(r"sep=(.)\s*", lines[0])):  # a hint for Excel
        delimiter = delimiter or told[1]
        first = 1
    if skip_rows is None:
        first = _past_comments(lines, first, delimiter)
    delimiter = delimiter or _find_delimiter(lines, first, titled=skip_rows is None)
    rows = _parse(lines, first, delimiter)
    if not rows:
        if "".join(lines[first:]).strip(delimiter + " \t\r\n"):
            raise ValueError(f"{name}, line {first + 1}: a quote is not closed, or a cell is huge.")
        raise ValueError(f"{name} has no header: it is empty from line {first + 1} on.")
    index = _header_index(rows) if skip_rows is None else 0
    header = rows[index]
    body = [row.without(missing) for row in rows[index + 1 :]]
    if any(row.filled > 1 for row in rows[:index]):
        warn(
            f"{name}: took line {header.start + 1} as the header, and skipped what stands above "
            f"it. Pass {ARGUMENT.skip_rows}= to say otherwise."
        )
    _warn_of_odd_header(name, header, body)
    sample = body[: 1 + SAMPLED_CELLS // len(header.cells)]
    shown = shown_mark(cell for row in sample for cell in row.cells)
    if delimiter == ";" and shown == "." and not decimal:
        _warn_of_points(name, header, sample)
    line = lines[header.start].rstrip()
    padded = line.count(f"{delimiter} ") == line.count(delimiter) >= len(header.cells) - 1 > 0
    names = [cell.strip() for cell in header.cells]
    notation = Notation(decimal, shown, delimiter == ",", missing=missing)
    return Layout(delimiter, names, header.end, padded, header.ends_quoted, notation)
