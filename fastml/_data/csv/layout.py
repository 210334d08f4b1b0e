"""Works out from a CSV file's first lines where its header is, and what separates its cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastml._core.phrases import ARGUMENT
from fastml._core.warn import warn
from fastml._data.categories import as_number
from fastml._data.numerals import SAMPLED_CELLS, Notation, is_word, marks_of, shown_mark

_DELIMITERS = "\t;|,"  # a tie goes to the one that is least at home inside a cell
_BLANK = _DELIMITERS + " \r\n"
_NO_VALUE = re.compile(r"\W*|\s*[(\[].*[)\]]\s*|(?i:units?)")
_COMMENT = re.compile('"?#')


class _Row(NamedTuple):
    start: int  # its lines, from 0
    end: int
    cells: list[str]
    ends_quoted: bool  # which shows that an empty last cell is meant
    is_quoted: bool  # at both ends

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
class CsvLayout:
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
                last = lines[end - 1].rstrip()
                is_quoted = lines[start].startswith('"') and last.endswith('"')
                rows.append(_Row(start, end, cells, last.endswith('""'), is_quoted))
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
    doubt = ""
    if (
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


def _columns(rows: list[_Row]) -> list[tuple[str, ...]]:
    """The first of them."""
    return list(zip(*(row.cells[:100] for row in rows), strict=False))


def _starts_with_units(body: list[_Row]) -> bool:
    """Whether the first row has several words where the rest have numbers, and no other value."""
    columns = [cells for cells in _columns(body[:20]) if len(cells) > 2]
    units = [cells[0] for cells in columns if all(map(marks_of, cells[1:]))]
    others = [cells[0] for cells in columns if not all(map(marks_of, cells[1:]))]
    if any(map(marks_of, units)) or not all(_NO_VALUE.fullmatch(cell) for cell in others):
        return False
    return len(set(filter(is_word, units))) > 1


def _repeats_below(first: _Row, body: list[_Row]) -> bool:
    """Whether each cell of a line is also a value of its column."""
    columns = _columns([row for row in body if row.cells != first.cells])
    pairs = zip(first.cells, columns, strict=False)
    return len(columns) > 1 and len(body) >= 20 and all(top in cells for top, cells in pairs)


def _values(cells: Iterable[str]) -> list[float]:
    """Roughly: the marks between thousands are not understood."""
    numbers = (as_number(cell.replace(",", ".")) for cell in cells if marks_of(cell))
    return [float(number) for number in numbers if number is not None and abs(number) < 1e300]


def _is_in_order(cells: list[str]) -> bool:
    steps = np.sign(np.diff(_values(cells)))
    return len(steps) > 2 and abs(steps.sum()) == len(steps)


def _is_data(name: str, first: _Row, body: list[_Row]) -> bool:
    """Whether a first line has numbers like those below it, and not wavelengths, years or codes."""
    pairs = list(zip(first.cells, _columns(body), strict=False))
    numeric = [(top, values) for top, cells in pairs if (values := _values(cells[:50]))]
    tops = [top for top, _ in numeric if marks_of(top)]
    if not numeric:
        return _repeats_below(first, body)
    if not tops or any(is_word(top) for top, _ in numeric) or first.is_quoted > body[0].is_quoted:
        return False
    if _are_years(tops) and not _are_years(body[0].cells):
        return False
    fits = [
        min(values) - np.ptp(values) <= top <= max(values) + np.ptp(values)
        for cell, values in numeric
        for top in _values([cell])
    ]
    if _are_labels(tops) or _is_in_order(tops):
        return all(fits) and len(fits) > 3 and all(_is_in_order(row.cells) for row in body[:5])
    words = [(top, cells) for top, cells in pairs if is_word(top)]
    has_name = any(top not in cells and 10 * len(set(cells)) < len(cells) for top, cells in words)
    is_like_rest = 2 * sum(fits) >= len(fits) if len(body) >= 5 else not first.is_quoted
    if is_like_rest and (has_name or (first.is_quoted and not words)):
        raise ValueError(
            f"{name}, line {first.start + 1} has numbers like those below it, so it could be names "
            f"or data. Say which with {ARGUMENT.header}."
        )
    return is_like_rest


def find_layout(
    name: str,
    lines: list[str],
    delimiter: str | None,
    decimal: str | None,
    skip_rows: int | None,
    missing: tuple[str, ...],
    has_header: bool | None,
) -> CsvLayout:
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
    names = [cell.strip() for cell in header.cells]
    first_line = header.end
    if has_header is None:
        has_header = not _is_data(name, header.without(missing), body)
        if not has_header:
            warn(
                f"{name}, line {header.start + 1} is like the lines below it, so it is read as "
                f"data. To confirm or change that, use {ARGUMENT.header}."
            )
    if not has_header:
        n_named = len(names) - (len(names) > 1 and not any(row.cells[-1] for row in rows[index:]))
        names = [f"x{i}" if i < n_named else "" for i in range(len(names))]
        first_line = header.start
        body.insert(0, header.without(missing))
    elif _starts_with_units(body):
        warn(
            f"{name}, line {body[0].start + 1} has words where later rows have numbers, so it is "
            f"left out as a row of units. If it is the real header, pass {ARGUMENT.skip_rows}=."
        )
        first_line = body.pop(0).end
    else:
        _warn_of_odd_header(name, header, body)
    sample = body[: 1 + SAMPLED_CELLS // len(header.cells)]
    shown = shown_mark(cell for row in sample for cell in row.cells)
    if delimiter == ";" and shown == "." and not decimal:
        _warn_of_points(name, header, sample)
    line = lines[header.start].rstrip()
    padded = line.count(f"{delimiter} ") == line.count(delimiter) >= len(header.cells) - 1 > 0
    notation = Notation(decimal, shown, delimiter == ",", missing=missing)
    return CsvLayout(delimiter, names, first_line, padded, header.ends_quoted, notation)
