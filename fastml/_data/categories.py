"""A column's categories, and how later cells are matched to them.

If training had missing values in a column with no order, they are its first category, `BLANK`. A
cell that matches no category has no code, and is NaN. The models score that like a rare category.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fastml._core.names import folded
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.columns import Column, Words, is_null
from fastml._data.numerals import MISSING_WORDS, flags

BLANK = None
MAX_CATEGORIES = 1_000_000
TRUTHS = {"false": 0, "true": 1}

_IDENTIFYING = 0.9  # distinct words to a row, past which a column only names its rows
_FEW_WORDS = 50  # which are never taken for that
_RARE_SPELLING = 0.05  # of the rows of the usual one
FEW_KNOWN = 0.2  # the share of a column's filled cells, up to which a warning says so


def as_number(word: str) -> int | float | None:
    """The number that a word spells, if it does."""
    if "_" not in word:  # Python would read 1_000 as a number
        for number in int, float:
            with suppress(ValueError):
                return number(word)
    return None


def as_plain_numbers(words: Iterable[str]) -> list[int | float] | None:
    """The numbers, if every word is one and would be written back as it is spelt."""
    numbers = []
    for word in words:
        number = as_number(word)
        if number is None or repr(number) != word or not np.isfinite(float(number)):
            return None
        numbers.append(int(number) if number == int(number) else number)
    return numbers


def loose_spelling(word: str) -> str:
    """In one letter case and one Unicode form, with single spaces."""
    return folded(unicodedata.normalize("NFC", word))


def loose_key(word: Any) -> Any:
    """What a word is matched by if its own spelling is unknown: 7, 7.0 and "07" are one, as are
    True and "true", and "New York" and "NEW  YORK"."""
    if not isinstance(word, str):
        return word
    number = as_number(word)
    loose = loose_spelling(word)
    return TRUTHS.get(loose, loose) if number is None else number


def _plain(word: Any) -> Any:
    if isinstance(word, np.str_):
        return str(word)
    return word if isinstance(word, str | Real) else str(word)


def _means_missing(word: Any, marks: tuple[str, ...]) -> bool:
    return is_null(word) or str(word).strip().lower() in MISSING_WORDS + marks


def as_typed(number: float) -> float:
    """The short decimal that a float32 stands for, such as 0.1; any other number as it is."""
    if not 1e-37 < abs(number) < 2**24 or float(np.float32(number)) != number:
        return number
    return float(str(np.float32(number)))


def in_order(words: set[Any]) -> list[Any]:
    """Numbers in order, then text in order."""
    texts = {word for word in words if isinstance(word, str)}
    return sorted(words - texts) + sorted(texts)


def _tidy(word: str) -> str:
    return " ".join(unicodedata.normalize("NFC", word).split())


def _are_cases_of_a_word(loose: str, words: list[str], fewest_letters: int) -> bool:
    """As "high", "High" and "HIGH" are. Codes have digits, capitals within, or one letter again."""
    n_letters = len(set(filter(str.isalpha, loose)))
    cases = (str.lower, str.upper, str.title, str.capitalize)
    are_plain = all(any(case(word) == word for case in cases) for word in map(_tidy, words))
    return are_plain and n_letters >= fewest_letters and not any(map(str.isdigit, loose))


def misspellings(counts: Mapping[Any, int]) -> dict[str, str]:
    """The words that are a commoner one typed in another way, each with that one. Letter case alone
    may tell short codes apart, so there it takes a rare spelling to be a slip."""
    families: dict[str, list[str]] = defaultdict(list)
    for word in counts:
        if isinstance(word, str):
            families[loose_spelling(word)].append(word)
    families = {loose: words for loose, words in families.items() if len(words) > 1}
    is_careless = any(_are_cases_of_a_word(*family, 3) for family in families.items())
    found: dict[str, str] = {}
    for loose, words in families.items():
        usual, *others = sorted(words, key=lambda word: (-counts[word], len(word), word))
        is_rare = all(counts[word] < _RARE_SPELLING * counts[usual] for word in others)
        is_a_word = is_careless and _are_cases_of_a_word(loose, words, 2)
        if is_a_word or is_rare or len(set(map(_tidy, words))) == 1:
            found |= dict.fromkeys(others, usual)
    return found


def look_alikes(categories: list[Any]) -> tuple[str, str] | None:
    """The first two that may be one word, typed in two ways."""
    seen: dict[str, str] = {}
    for word in categories:
        if not isinstance(word, str):
            continue
        bare = folded(unicodedata.normalize("NFKC", word)).removesuffix(".")
        if bare in seen:
            return seen[bare], word
        seen[bare] = word
    return None


def _levels(column: Words) -> tuple[Any, ...]:
    if not column.is_listed or len(column.words) > MAX_CATEGORIES:
        return ()
    return tuple(dict.fromkeys(_plain(word) for word in column.words if not is_null(word)))


def words_of(categories: list[Any]) -> list[Any]:
    """Without any `BLANK`."""
    return categories[1:] if categories and categories[0] is BLANK else categories


def with_blank(words: list[Any], has_missing: bool) -> list[Any]:
    """The categories of a column with no order. If it has no word, it has none."""
    return [BLANK, *words] if words and has_missing else words


def name_of(category: Any) -> str:
    """As a reader would have it."""
    return "missing" if category is BLANK else str(category)


def with_more(known: list[Any], strangers: list[Any], levels: tuple[Any, ...]) -> list[Any]:
    """Some categories, in their own order, and further ones from a column with those levels."""
    every = {*known, *strangers}
    new = set(strangers)
    for order in [level for level in levels if level in every], in_order(every):
        if [word for word in order if word not in new] == known and len(order) == len(every):
            return order
    return known + strangers


@dataclass(frozen=True)
class Vocabulary:
    """The words of a column, or of some of its rows."""

    words: Counter[Any]  # with their rows; or none, if they are past the limit
    n_words: int
    doubtful: set[str]  # "NA", which is a word only beside empty cells
    has_blanks: bool
    has_missing: bool  # values, of any spelling
    n_rows: int
    declared: bool
    untyped: bool
    levels: tuple[Any, ...] = ()  # all that its type lists, in the user's order
    is_ordered: bool = False

    @classmethod
    def of(cls, column: Column) -> "Vocabulary":
        """That of one column."""
        coded = column.as_words()
        used = coded.counts > 0
        is_null = flags(coded.text.is_null())
        spelt = pc.ascii_lower(pc.utf8_trim_whitespace(coded.text))
        is_word = ~is_null if coded.declared else flags(coded.filled.is_valid())
        kept = np.flatnonzero(used & is_word).tolist()
        doubtful = np.flatnonzero(used & flags(pc.equal(spelt, "na"))).tolist()
        if "na" in coded.notation.missing:
            doubtful = []
        words: Counter[Any] = Counter()
        if len(kept) <= MAX_CATEGORIES:
            for index, count in zip(kept, coded.counts[kept].tolist(), strict=True):
                words[_plain(coded.words[index])] += count
        return cls(
            words=words,
            n_words=len(kept),
            doubtful={coded.text[i].as_py() for i in doubtful},
            has_blanks=bool((used & (is_null | flags(pc.equal(spelt, "")))).any()),
            has_missing=bool((used & ~is_word).any()),
            n_rows=len(column),
            declared=coded.declared,
            untyped=coded.untyped,
            levels=_levels(coded),
            is_ordered=coded.is_ordered and len(coded.words) <= MAX_CATEGORIES,
        )

    def __add__(self, other: "Vocabulary") -> "Vocabulary":
        words = self.words + other.words
        are_listed = max(self.n_words, other.n_words) <= MAX_CATEGORIES
        n_words = len(words) if are_listed else self.n_words + other.n_words
        return Vocabulary(
            words if n_words <= MAX_CATEGORIES else Counter(),
            n_words,
            self.doubtful | other.doubtful,
            self.has_blanks or other.has_blanks,
            self.has_missing or other.has_missing,
            self.n_rows + other.n_rows,
            self.declared,
            self.untyped,
            self.levels if self.levels == other.levels else (),
            self.is_ordered and other.is_ordered and self.levels == other.levels,
        )

    @property
    def identifies(self) -> bool:
        """Whether it is text with a new value in nearly every row."""
        return not self.declared and self.n_words > max(_IDENTIFYING * self.n_rows, _FEW_WORDS)

    def categories(self, label: str) -> list[Any]:
        """Each once, in the declared order or else sorted. An ordered type keeps its unused ones,
        which keep their rank in the order."""
        if self.n_words + len(self.doubtful) > MAX_CATEGORIES:
            raise ValueError(
                f"X: {label} has {self.n_words:,} categories, and the limit is "
                f"{MAX_CATEGORIES:,}. Leave it out, or merge its rare categories."
            )
        if self.levels:
            return [level for level in self.levels if self.is_ordered or level in self.words]
        if self.untyped and (numbers := as_plain_numbers(self.words)):
            return sorted(set(numbers))
        return in_order({*self.words, *self.doubtful} if self.has_blanks else {*self.words})


class CodeBook:
    """Finds each category's code: its index among the categories."""

    def __init__(self, categories: list[Any]) -> None:
        self._exact = {category: code for code, category in enumerate(categories)}
        self._blank = self._exact.pop(BLANK, np.nan)
        self._rounded: dict[Any, dict[float, list[Any]]] = {}  # by the type of float

    @cached_property
    def _loose(self) -> dict[Any, float]:
        """A key that several categories share matches none of them."""
        codes: dict[Any, float] = {}
        for category, code in self._exact.items():
            key = loose_key(category)
            codes[key] = np.nan if key in codes else code
        for category, code in self._exact.items():
            if isinstance(category, float):
                codes.setdefault(as_typed(category), code)
        return codes

    def _look_up(self, word: Any) -> float:
        if word in self._exact:
            return self._exact[word]
        if is_null(word):
            return np.nan
        word = _plain(word)
        bare = word.strip() if isinstance(word, str) else word
        for spelling in word, bare:
            if spelling in self._exact:
                return self._exact[spelling]
        return np.nan if bare == "" else self._loose.get(loose_key(word), np.nan)

    def _rounding_to(self, number: float, dtype: Any) -> list[Any]:
        """The categories that a type of float would hold as that number."""
        if dtype not in self._rounded:
            rounded = defaultdict(list)
            for category in self._exact:
                key = loose_key(category)
                if not isinstance(key, str) and abs(key) < float(np.finfo(dtype).max):
                    rounded[float(dtype.type(key))].append(category)
            self._rounded[dtype] = rounded
        return self._rounded[dtype].get(number, [])

    def _look_up_in(self, column: Words, word: Any) -> float:
        dtype = column.rounded_to
        if dtype is None or (
            isinstance(word, int) and abs(word) < 2 ** (np.finfo(dtype).nmant + 1)
        ):
            return self.code_of(word, column.notation.missing)
        matches = self._rounding_to(float(word), dtype)
        if len({loose_key(match) for match in matches}) > 1:
            raise ValueError(
                f"{column.label} holds {word!r} as a {dtype}, which cannot tell the categories "
                f"{matches[0]!r} and {matches[1]!r} apart. Pass it as text, or as integers of a "
                "type that allows missing values, such as pandas' Int64."
            )
        return self._exact[matches[0]] if len(matches) == 1 else self.code_of(word)

    def code_of_integer(self, number: float) -> int | None:
        """That of a known category which is an integer that even float32 holds exactly; or None."""
        is_small_integer = abs(number) < 2**24 and number == int(number)
        return self._exact.get(number) if is_small_integer else None

    def strangers(self, words: list[Any]) -> list[Any]:
        """Those that match no category."""
        return [word for word in words if np.isnan(self._look_up(word))]

    def code_of(self, word: Any, marks: tuple[str, ...] = ()) -> float:
        """That of one cell, as in `codes`, given the marks for a missing value."""
        code = self._look_up(word)
        return self._blank if code != code and _means_missing(word, marks) else code

    def codes(self, column: Column) -> Array:
        """Each cell's code, or NaN if no category matches it."""
        coded = column.as_words()
        words = coded.words
        found = np.full(len(words) + 1, self._blank, np.float32)  # the last is for null cells
        if len(coded) < len(words):
            for index in set(coded.cells.tolist()) - {-1}:
                found[index] = self._look_up_in(coded, words[index])
        else:
            found[:-1] = [self._look_up_in(coded, word) for word in words]
        codes = found[coded.cells]
        if codes.max(initial=0) <= 255:  # and so none is NaN
            return codes.astype(np.uint8)
        if self._exact:
            self._warn_of_strangers(coded, np.isnan(codes) | (codes == self._blank))
        return codes

    def _warn_of_strangers(self, column: Words, has_no_code: Array) -> None:
        n_known = np.count_nonzero(~has_no_code)
        if n_known > FEW_KNOWN * len(column):
            return
        indices, counts = np.unique(column.cells[has_no_code], return_counts=True)
        strangers = {
            column.words[index]: count
            for index, count in zip(indices.tolist(), counts.tolist(), strict=True)
            if index >= 0 and not _means_missing(column.words[index], column.notation.missing)
        }
        if not strangers or n_known > FEW_KNOWN * (n_known + sum(strangers.values())):
            return
        how_many, outcome = ("few", "most of it") if n_known else ("none", "it")
        warn(
            f"{column.label} holds {how_many} of the categories that the model knows, so {outcome} "
            f"is scored as rare ones are. It has {next(iter(strangers))!r:.80}; training had "
            f"{next(iter(self._exact))!r:.80}."
        )
