"""Tells a few words among numbers or dates, which are missing values, from categories."""

import numpy as np
import pyarrow.compute as pc

from fastml._core.phrases import ARGUMENT
from fastml._core.types import Array
from fastml._data.columns import Words
from fastml._data.numerals import NUMERAL, flags

_FEW_WORDS = 5  # such as "unknown" and "refused", however many rows hold them
FEW_ROWS = 0.05  # of the others, whatever they hold


def strays_among(column: Words, is_stray: Array) -> tuple[str, ...]:
    """Those entries of the text, as marks of a missing value; or none, if they are too many or are
    themselves numbers."""
    n_strays = column.counts[is_stray].sum()
    n_others = column.counts[flags(column.filled.is_valid()) & ~is_stray].sum()
    if not 0 < n_strays <= n_others:
        return ()
    words = column.filled.filter(is_stray)
    has_digits = flags(pc.match_substring_regex(words, r"\d"))
    if flags(pc.match_substring_regex(words, NUMERAL, ignore_case=True)).any():
        return ()
    are_few_words = len(words) <= _FEW_WORDS and np.count_nonzero(has_digits) <= 2
    if not are_few_words and n_strays > FEW_ROWS * n_others:
        return ()
    return tuple(sorted(set(pc.utf8_lower(words).to_pylist())))


def note_of_strays(column: Words, is_stray: Array, what: str) -> str:
    """For a warning."""
    return (
        f"{column.first_of(is_stray)}, which is not a {what}. It counts as missing, in "
        f"{column.counts[is_stray].sum():,} row(s) with its like. If the column holds categories, "
        f"name it in {ARGUMENT.categorical_features}."
    )
