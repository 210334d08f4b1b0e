"""Reads a column as categories of text, and matches other spellings to them as `predict` does."""

import unicodedata
from collections import defaultdict
from typing import Any

from fastml._data.categories import TRUTHS, as_number, loose_key
from fastml._data.numerals import MISSING_WORDS
from fastml._io.sql.cells import Cell
from fastml._trees.sql_text import case, double, listed, literal

_SPACES = "\t\n\r\u00a0\u202f"  # which the query reads as plain ones
_ODD_SPACES = [
    char for char in map(chr, range(0x3001)) if char.isspace() and char not in _SPACES + " "
]
_DIGITS = "0123456789"
_DUCKDB_TRUTHS = {"true": ("true", "t", "yes", "y"), "false": ("false", "f", "no", "n")}


def _as_shown(word: str) -> set[str]:
    """How the engines show a category that they have loaded as a number or a truth value."""
    bare = word.strip().lower()
    spellings = {shown for shown, words in _DUCKDB_TRUTHS.items() if bare in words}
    number = TRUTHS.get(bare, as_number(bare))
    if isinstance(number, int):
        spellings.add(str(number))
    elif number is not None:
        spellings |= {repr(number).removesuffix(".0"), f"{number:.15g}"}
    return spellings


def _folded(text: str) -> str:
    """In lower case, which in SQLite is only for A to Z, and with single spaces."""
    for space in _SPACES:
        text = f"REPLACE({text}, '{space}', ' ')"
    return f"LOWER(REPLACE(REPLACE(REPLACE({text}, ' ', '⟨⟩'), '⟩⟨', ''), '⟨⟩', ' '))"


def _in_any_case(spelling: str) -> str | None:
    """A GLOB pattern, if the spelling has letters that SQLite cannot lower."""
    pieces = [
        f"[{char}{char.upper()}]"
        if char > "~" and char.islower() and len(char.upper()) == 1
        else char
        for char in spelling
    ]
    is_needed = pieces != list(spelling) and set(spelling).isdisjoint("*?[]\\")
    return "".join(pieces) if is_needed else None


def _is_number(cell: Cell, text: str) -> str:
    """Whether some trimmed text is a sign, digits with any point, and any exponent."""
    body = f"LTRIM({text}, '+-')"
    tail = f"LOWER(LTRIM({body}, '{_DIGITS}.'))"
    has_digits = f"({cell.matches(body, '[0-9]*')} OR {cell.matches(body, '.[0-9]*')})"
    has_exponent = f"RTRIM({tail}, '{_DIGITS}') IN ('e', 'e+', 'e-')"
    has_exponent += f" AND {cell.matches(tail, '*[0-9]')}"
    is_plain = f"{text} NOT LIKE '%.%.%' AND LENGTH({text}) - LENGTH({body}) < 2"
    return f"{has_digits} AND {is_plain} AND ({tail} = '' OR {has_exponent})"


def _matched(cell: Cell, text: str, words: list[str], blank: str | None) -> str:
    """The one category that some trimmed text spells in another way, or else the blank or NULL."""
    by_key = defaultdict(list)
    for word in words:
        by_key[loose_key(word)].append(word)
    meanings = {key: literal(own[0]) for key, own in by_key.items() if len(own) == 1}
    spellings = {}
    if blank is not None:
        capitals = [mark.upper().encode().lower().decode() for mark in cell.marks]  # in SQLite
        spellings = dict.fromkeys([*MISSING_WORDS, *cell.marks, *capitals], literal(blank))
    spellings |= {name: meanings[number] for name, number in TRUTHS.items() if number in meanings}
    for key, meaning in meanings.items():
        if isinstance(key, str) and key:
            word = unicodedata.normalize("NFC", " ".join(by_key[key][0].split()))
            for spelling in key, word.lower(), word.upper().lower():
                for form in "NFC", "NFD":
                    spellings[unicodedata.normalize(form, spelling)] = meaning
    folded = _folded(text)
    patterns = ((_in_any_case(spelling), meaning) for spelling, meaning in spellings.items())
    others = [(cell.matches(folded, each), meaning) for each, meaning in patterns if each]
    refusal = cell.refusal(
        "holds a category that SQL cannot match. Spell it as in training", "TEXT"
    )
    numbers = [
        (double(key), meaning if abs(key) < 2**53 else refusal)
        for key, meaning in meanings.items()
        if not isinstance(key, str) and abs(key) < 1e308
    ]
    if numbers:
        others.append((_is_number(cell, text), case(numbers, "NULL", f"CAST({text} AS DOUBLE)")))
    has_odd_space = " + ".join(f"INSTR({cell.text}, '{space}')" for space in _ODD_SPACES)
    others.append((f"{has_odd_space} > 0", refusal))
    arms = [(literal(spelling), meaning) for spelling, meaning in spellings.items()]
    match = case(arms, case(others, "NULL"), folded)
    if shared := [word for own in by_key.values() if len(own) > 1 for word in own]:
        return case([(f"{text} IN {listed(shared)}", text)], match)
    return match


def word_of(cell: Cell, categories: list[Any], blank: str | None) -> str:
    """A category's own spelling, any text that stands for the `blank`, or something else."""
    words = list(map(str, categories))
    has_quotes = any('"' in (word[:1], word[-1:]) for word in words)
    trimmed = f"TRIM({cell.text}, {literal(' ' + _SPACES + chr(34) * (not has_quotes))})"
    is_text = f"{cell.type} IN ('text', 'VARCHAR', 'UUID') OR {cell.type} LIKE 'ENUM%'"
    arms = [] if blank is None else [(f"{cell.source} IS NULL", literal(blank))]
    arms.append((f"({is_text}) AND {cell.text} IN {listed(words)}", cell.text))
    arms.append((is_text, _matched(cell, trimmed, words, blank)))
    refusal = cell.refusal("holds categories, so load it as text", "TEXT")
    meanings = defaultdict(list)
    for word in words:
        for spelling in _as_shown(word):
            meanings[spelling].append(word)
    if not meanings:
        return case(arms, refusal)
    if blank is not None:
        meanings |= {mark: [blank] for mark in ("nan", *cell.marks)}
    aliases = [
        (literal(spelling), literal(meant[0]) if len(meant) == 1 else refusal)
        for spelling, meant in sorted(meanings.items())
        if meant != [spelling]
    ]
    shown = f"RTRIM(REPLACE({cell.text} || ' ', '.0 ', ''))"
    arms.append((f"{cell.text} LIKE '%e+%' OR {cell.text} LIKE '%e-%'", refusal))
    return case(arms, case(aliases, shown, subject=shown))
