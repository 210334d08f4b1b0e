"""Columns of free text: how one is told from labels and ids, and the terms in its cells.

A *term* is a word, or two words in a row. In scripts that have no spaces, each character is a word.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, vstack

from fastml._core.phrases import ARGUMENT, at_row
from fastml._core.types import Array
from fastml._data.columns import Words
from fastml._data.numerals import flags

MAX_CHARACTERS = 100_000  # of a cell
MAX_TERMS = 100_000
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{So}"
_SIGMA, _FINAL_SIGMA = "\u03c3", "\u03c2"
_BLOCK_BYTES = 2**22
_SAMPLE_BYTES = 2**25  # of distinct cells, whose terms are counted
_FEWEST_CELLS = 2  # distinct ones, that a term must be in

_SURVEYED, _SURVEYED_LENGTH = 1000, 300  # distinct cells, and the characters of each
_FEWEST_DISTINCT = 20
_RARE_CELL = 5  # rows, below which a cell says little as a category
_WORD_BYTES = 6  # of a usual word, with its space
_RARE_SHARE = 0.05  # of the rows, below which a column is of repeated labels
_PHRASE_SHARE = 0.3  # of the distinct cells
_FEWEST_SHARED = 0.8  # words to a cell, that other cells have too
_FEWEST_KINDS = 8  # of those words, unless the cells are sentences
_SENTENCE = 3.5  # such words to a cell


def _split(cells: Any) -> tuple[Any, Array]:
    """The words of some Arrow text, in lower case and end to end; and the cell that each is in."""
    cells = cells.fill_null("")
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.utf8_normalize(cells, "NFKD")
        cells = pc.replace_substring(cells, _FINAL_SIGMA, _SIGMA)  # as its capital becomes
        cells = pc.replace_substring_regex(cells, rf"[{_UNSPACED}]\pM*", r" \0 ")
    spaced = pc.replace_substring_regex(pc.utf8_lower(cells), r"[^\pL\pM\pN\p{So} ]+", " ")
    lists = pc.ascii_split_whitespace(spaced)
    words, owners = pc.list_flatten(lists), pc.list_parent_indices(lists)
    is_word = pc.not_equal(words, "")
    return words.filter(is_word), owners.filter(is_word).to_numpy()


def are_rare(cells: Any, counts: Array) -> Array:
    """Which distinct cells are in too few rows to be labels. The longer one is, the more likely it
    is that it was written once, and then repeated by a join."""
    n_bytes = pc.binary_length(cells).fill_null(0).to_numpy()
    return (n_bytes > 0) & (counts < np.maximum(n_bytes / _WORD_BYTES, _RARE_CELL))


def first_alike(cells: Any) -> Array:
    """For each of some cells, the first that differs from it only in letter case or spaces."""
    words = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(pc.utf8_lower(cells.fill_null(""))))
    codes = pc.binary_join(words, pa.scalar(" ", cells.type)).dictionary_encode().indices.to_numpy()
    return np.unique(codes, return_index=True)[1][codes]


def is_free_text(column: Words) -> bool:
    """Whether many rows hold phrases that few others do, of words that others do. Labels repeat,
    and ids have no such words."""
    counts = column.counts[:-1]
    if len(counts) < _FEWEST_DISTINCT:
        return False
    counts = counts * flags(column.filled.is_valid())[:-1]
    if counts[are_rare(column.text[:-1], counts)].sum() < _RARE_SHARE * counts.sum():
        return False
    sample = column.text.take(np.arange(0, len(counts), 1 + len(counts) // _SURVEYED))
    sample = pc.utf8_slice_codeunits(sample, 0, _SURVEYED_LENGTH)
    is_phrase = flags(pc.match_substring_regex(sample, rf"\S[\s,;|]+\S|[{_UNSPACED}]{{3}}"))
    if is_phrase.mean() < _PHRASE_SHARE:
        return False
    words, _ = _split(sample)
    counted = pc.value_counts(words.filter(pc.match_substring_regex(words, r"^\PN")))
    repeats = counted.field("counts").to_numpy()
    shared = repeats[repeats > 1]
    if len(shared) >= _FEWEST_KINDS:
        return bool(shared.sum() >= _FEWEST_SHARED * len(sample))
    return bool(shared.sum() >= _SENTENCE * len(sample))


def cells_of(column: Words) -> Any:
    """The distinct cells as Arrow text, and then a null. One that is too long is refused."""
    lengths = pc.utf8_length(column.text).fill_null(0).to_numpy()
    if (is_long := (lengths > MAX_CHARACTERS) & (column.counts > 0)).any():
        row = int(is_long[column.cells].argmax())
        raise ValueError(
            f"{column.label} holds a text of {lengths[column.cells[row]]:,} characters "
            f"{at_row(row)}, and the limit is {MAX_CHARACTERS:,}. Shorten it, or leave the column "
            f"out of {ARGUMENT.text_features}."
        )
    return column.text


def _running_bytes(cells: Any) -> Array:
    return np.cumsum(pc.binary_length(cells).fill_null(0).to_numpy() + 8)


def _blocks(cells: Any) -> Iterator[Any]:
    numbers = _running_bytes(cells) // _BLOCK_BYTES
    edges = [*np.flatnonzero(np.diff(numbers, prepend=-1)).tolist(), len(cells)]
    return (cells[first:end] for first, end in pairwise(edges))


def _pairs_in(codes: Array, owners: Array, n_words: int) -> tuple[Array, Array]:
    """A key for each two known words in a row, and their cell."""
    is_pair = (owners[1:] == owners[:-1]) & (codes[1:] >= 0) & (codes[:-1] >= 0)
    return codes[:-1][is_pair] * np.int64(n_words) + codes[1:][is_pair], owners[1:][is_pair]


def _commonest(keys: Array, owners: Array, most: int) -> Array:
    """In order: those that are in the most cells."""
    coded = pa.array(keys).dictionary_encode()
    distinct, codes = coded.dictionary.to_numpy(), coded.indices.to_numpy()
    by_cell = csr_array(
        (np.ones(len(codes), np.bool_), (owners, codes)), (owners.max(initial=0) + 1, len(distinct))
    )
    counts = np.bincount(by_cell.indices, minlength=len(distinct))
    kept = np.lexsort((distinct, -counts))[:most]
    return np.sort(distinct[kept[counts[kept] >= _FEWEST_CELLS]])


@dataclass(frozen=True, eq=False)
class Terms:
    """The words, and then the pairs."""

    words: Any  # Arrow text
    pairs: Array  # in order: the first word's index times the number of words, plus the second's

    @classmethod
    def of(cls, cells: Any) -> "Terms":
        """The commonest in some cells."""
        step = 1 + int(_running_bytes(cells)[-1]) // _SAMPLE_BYTES
        words, owners = _split(cells.take(np.arange(0, len(cells), step)))
        coded = words.dictionary_encode()
        kept = _commonest(coded.indices.to_numpy(), owners, MAX_TERMS // 2)
        known = coded.dictionary.take(kept)
        known = known.take(pc.sort_indices(known))
        codes = pc.index_in(words, known).fill_null(-1).to_numpy()
        return cls(known, _commonest(*_pairs_in(codes, owners, len(known)), MAX_TERMS - len(known)))

    def __len__(self) -> int:
        return len(self.words) + len(self.pairs)

    def name(self, term: int) -> str:
        """As it would be written."""
        n_words = len(self.words)
        indices = [term] if term < n_words else divmod(int(self.pairs[term - n_words]), n_words)
        words = self.words.take(list(indices))
        is_unspaced = pc.all(pc.match_substring_regex(words, rf"^[{_UNSPACED}]")).as_py()
        name = unicodedata.normalize("NFC", ("" if is_unspaced else " ").join(words.to_pylist()))
        return re.sub(rf"\B{_SIGMA}\b", _FINAL_SIGMA, name)

    def _in_block(self, cells: Any) -> csr_array:
        words, owners = _split(cells)
        codes = pc.index_in(words, self.words).fill_null(-1).to_numpy()
        keys, pair_owners = _pairs_in(codes, owners, len(self.words))
        pairs = pc.index_in(keys, pa.array(self.pairs)).fill_null(-1).to_numpy()
        rows = np.append(owners[codes >= 0], pair_owners[pairs >= 0]).astype(np.int32)
        terms = np.append(codes[codes >= 0], len(self.words) + pairs[pairs >= 0])
        return csr_array((np.ones(len(rows), np.bool_), (rows, terms)), (len(cells), len(self)))

    def found_in(self, cells: Any) -> csr_array:
        """Cells x terms: whether each holds each."""
        return vstack(list(map(self._in_block, _blocks(cells))), "csr")


def cell_factors(found: csr_array) -> Array:
    """What each cell's terms are multiplied by, so that long and short cells count alike."""
    return 1 / np.sqrt(np.diff(found.indptr).clip(1))


@dataclass(frozen=True, eq=False)
class TextReader:
    """Turns a cell into numbers: its scores, and then 1 or 0 for each of the `tested` terms."""

    terms: Terms
    weights: Array  # terms x scores
    tested: Array

    @property
    def n_scores(self) -> int:
        """Of a cell."""
        return int(self.weights.shape[1])

    def names(self, column: str) -> list[str]:
        """Of the numbers."""
        suffixes = [""] if self.n_scores == 1 else [f", {n}" for n in range(self.n_scores)]
        tests = [f'"{self.terms.name(term)}" in {column}' for term in self.tested.tolist()]
        return [*(f"score({column}{suffix})" for suffix in suffixes), *tests]

    def numbers(self, cells: Any, indices: Array) -> list[Array]:
        """A column of each, for the rows that have those of the cells."""
        used, indices = np.unique(indices % len(cells), return_inverse=True)
        if not len(used):
            return [np.zeros(0)] * (self.n_scores + len(self.tested))
        found = self.terms.found_in(cells.take(used))
        scores = (found @ self.weights) * cell_factors(found)[:, None]
        return [*scores[indices].T, *found[:, self.tested].toarray()[indices].T]

    def strongest(self, cells: Any, indices: Array, count: int) -> list[list[str]]:
        """For each row, the terms that do most for its score or, of several, for its highest."""
        used, indices = np.unique(indices % len(cells), return_inverse=True)
        found = self.terms.found_in(cells.take(used))
        name = cache(self.terms.name)
        lists = []
        for terms in np.split(found.indices, found.indptr[1:-1]):
            totals = self.weights[terms].sum(axis=0)
            amounts = self.weights[terms, totals.argmax()] * np.sign(totals.max())
            best = np.argsort(-amounts, kind="stable")[:count]
            lists.append(list(map(name, terms[best[amounts[best] > 0]].tolist())))
        return [lists[index] for index in indices]
