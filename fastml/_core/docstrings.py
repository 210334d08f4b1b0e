"""Completes numpydoc docstrings, so that a shared parameter is described once and shown everywhere.

A class takes its parameters and attributes from its own docstring and from those of its bases. A
function or method takes any parameter that it does not describe from `_Arguments`. Each default
comes from the signature.
"""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

Documented = TypeVar("Documented", bound=Callable[..., Any])

_ORDER = "", "Parameters", "Returns", "Attributes", "Examples"


class _Arguments:
    """The arguments that many functions share.

    Parameters
    ----------
    X : table
        The rows: an array, a list of lists or of dicts, a sparse matrix, a pandas or polars frame,
        an Arrow table or a `Dataset`. Columns may hold numbers, text, dates, money and missing
        values. A fitted model matches named columns by name, and ignores any others. A model of
        series takes series, as in its `fit`.
    y : array, series or table
        Each row's target: a class label for a classifier, and a number for a regressor. Several
        columns are several targets.
    sample_weight : array of shape (n_rows,)
        How much each row counts. A row of weight 0 has no effect. None gives each row a weight of
        1.
    groups : array of shape (n_rows,)
        A label for each row, such as its customer. Wherever rows are held out or drawn, those of
        one label stay together, as copies of a row always do.
    depth : int
        Answer as if the tree ended at this depth. None uses the whole tree.
    path : str or path
        The image to write, whose name ends in .png, .svg, .pdf or .jpg. With None, the figure is
        only returned.
    top : int
        How many of the largest to show.
    """


def sections_of(docstring: str | None) -> dict[str, str]:
    """The text under each heading, and under "" the text above the first."""
    parts = re.split(r"^(\w+)\n-+\n", inspect.cleandoc(docstring or ""), flags=re.MULTILINE)
    return dict(zip(["", *parts[1::2]], (part.strip() for part in parts[::2]), strict=True))


def entries_of(section: str) -> dict[str, str]:
    """Each entry of a section such as Parameters, by its name."""
    entries = re.findall(r"^\S.*(?:\n .*)*", section, flags=re.MULTILINE)
    return {entry.split()[0].lstrip("*"): entry for entry in entries}


def _gather(sources: list[Any], title: str) -> dict[str, str]:
    """The entries under one heading. An earlier source overrides a later one."""
    entries: dict[str, str] = {}
    for source in sources:
        for name, entry in entries_of(sections_of(source.__doc__).get(title, "")).items():
            entries.setdefault(name, entry)
    return entries


def _with_default(entry: str, default: Any) -> str:
    first, newline, rest = entry.partition("\n")
    if default is inspect.Parameter.empty or "default=" in first:
        return entry
    return f"{first}, default={default!r}{newline}{rest}"


def _complete(thing: Any, sources: list[Any]) -> None:
    sections = sections_of(thing.__doc__)
    entries = _gather([*sources, _Arguments], "Parameters")
    parameters = inspect.signature(thing).parameters.values()
    described = [_with_default(entries[p.name], p.default) for p in parameters if p.name in entries]
    sections["Parameters"] = "\n".join(described)
    sections["Attributes"] = "\n".join(_gather(sources, "Attributes").values())
    titles = filter(sections.get, _ORDER)
    blocks = [f"{title}\n{'-' * len(title)}\n{sections[title]}" for title in titles]
    thing.__doc__ = "\n\n".join(blocks).strip()


def documented(thing: Documented) -> Documented:
    """Complete the docstring of a function, or of a class and its public methods."""
    ancestors = getattr(thing, "__mro__", ())
    bases = [each for each in ancestors if each.__module__.startswith("fastml.")]
    _complete(thing, bases or [thing])
    for base in bases:
        for name, member in vars(base).items():
            function = getattr(member, "__func__", member)  # of a class method
            function = getattr(function, "fn", function)  # or of one that is `available_if`
            if inspect.isfunction(function) and not name.startswith("_"):
                _complete(function, [function])
    return thing
