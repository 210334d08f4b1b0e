"""Finds columns by name, and shows names safely."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Sequence


def folded(name: str) -> str:
    """In one letter case, with single spaces."""
    return " ".join(name.split()).casefold()


def find_columns(header: Sequence[str], names: Iterable[str], asker: str) -> list[int]:
    """The index of each name: where it stands exactly or, failing that, but for case and spaces."""
    exact = defaultdict(list)
    loose = defaultdict(list)
    for index, name in enumerate(header):
        exact[name].append(index)
        loose[folded(name)].append(index)
    found = []
    for name in names:
        indices = exact.get(str(name)) or loose.get(folded(str(name)))
        if not indices:
            near = difflib.get_close_matches(folded(str(name)), loose, cutoff=0.5)
            shown = [header[loose[match][0]] for match in near] or list(header[:10])
            hint = "Near matches" if near else "The columns start"
            raise ValueError(f"{asker}: there is no column {name!r}. {hint}: {str(shown)[1:-1]}.")
        if len(indices) > 1:
            raise ValueError(
                f"{asker}: {len(indices)} columns are named {name!r}. Rename all but one of them."
            )
        found.append(indices[0])
    return found


def number(value: float) -> str:
    """The shortest text that reads back as the same float."""
    return repr(float(value)).removesuffix(".0")


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that it cannot steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
