"""Tells numbers that spell dates, such as 202401 or a spreadsheet's 45292, from steps."""

import numpy as np
import pyarrow as pa

from fastml._core.phrases import ARGUMENT
from fastml._core.types import Array
from fastml._data.dates import DAY, EXCEL, Stamps

_SPELLINGS_BY_WIDTH = {
    4: ("%y%m",),
    5: ("%Y%q",),
    6: ("%Y%m", "%m%Y", "%G%V", "%y%m%d", "%d%m%y", "%m%d%y"),
    7: ("%Y%j", "%Y0%m"),
    8: ("%Y%m%d", "%d%m%Y", "%m%d%Y"),
    10: ("%Y%m%d%H",),
    12: ("%Y%m%d%H%M",),
    14: ("%Y%m%d%H%M%S",),
}
_SERIAL_DAYS = 32_874, 54_789  # the years 1990 to 2049
_SECONDS = -170 * 365 * DAY, 130 * 365 * DAY  # the years 1800 to 2100
_MOST_READ = 2000
_FEWEST_DATES = 0.9  # as a share of the numbers. The others are then refused as mistyped.
_MUCH_THE_SAME = 1.15
_NEW_YEAR = 89  # from a December such as 2412 to its January


def as_digits(numbers: Array) -> list[str]:
    """Sorted numbers as text, with the leading zeros that they may have lost."""
    if (numbers != np.floor(numbers)).any():
        return list(map(str, numbers.tolist()))
    width = len(str(int(numbers[-1])))
    return [str(int(number)).zfill(width) for number in numbers.tolist()]


def _emptiness(times: Array) -> float:
    """Their span, over the one that they would have at their shortest common gap."""
    gaps = np.diff(np.unique(times))
    return float(gaps.mean() / np.quantile(gaps, 0.2)) if len(gaps) else 1.0


def spelling_of_numbers(numbers: Array, label: str, usual: str) -> str | None:
    """The one under which some sorted numbers are the most evenly spaced, or None if they are
    steps. `usual` is that of an earlier table."""
    if usual == EXCEL or _SERIAL_DAYS[0] <= numbers[0] <= numbers[-1] < _SERIAL_DAYS[1]:
        return EXCEL
    if not 0 < numbers[0] <= numbers[-1] < 2**53 or (numbers != np.floor(numbers)).any():
        return None
    if any(usual in spellings for spellings in _SPELLINGS_BY_WIDTH.values()):
        return usual
    numbers = numbers[-_MOST_READ:]
    if numbers[-1] < 10_000 and not (np.diff(numbers) == _NEW_YEAR).any():
        return None  # such as years
    digits = as_digits(numbers)
    stamps = Stamps(pa.array(digits, pa.large_string()))
    scores = {}
    for spelling in _SPELLINGS_BY_WIDTH.get(len(digits[0]), ()):
        seconds = stamps.read(spelling)
        seconds = seconds[(seconds >= _SECONDS[0]) & (seconds < _SECONDS[1])]
        if len(seconds) >= _FEWEST_DATES * len(digits):
            scores[spelling] = _emptiness(seconds) + (len(seconds) < len(digits)) / 2
    least = min([_emptiness(numbers), *scores.values()])
    best = [spelling for spelling, score in scores.items() if score <= _MUCH_THE_SAME * least]
    if len(best) > 1:
        raise ValueError(
            f"{label} holds numbers such as {digits[0]}, which are dates in more than one way. Set "
            f"{ARGUMENT.date_format} to {' or '.join(map(repr, best))}."
        )
    return best[0] if best else None
