"""Writes docs/api.md from the docstrings."""

import textwrap
from pathlib import Path

from public import CALLABLES, RESULTS, methods_of

from fastml._core.docstrings import entries_of, sections_of

PATH = Path(__file__).parents[1] / "docs" / "api.md"


def as_markdown(docstring):
    blocks = []
    for title, section in sections_of(docstring).items():
        if not title:
            blocks.append(section)
        elif title == "Examples":
            blocks.append(f"```pycon\n{section}\n```")
        else:
            entries = (entry.partition("\n") for entry in entries_of(section).values())
            lines = (f"- `{first}`: {' '.join(rest.split())}" for first, _, rest in entries)
            blocks.append(f"**{title}**\n\n" + "\n".join(lines))
    return "\n\n".join(blocks)


def text():
    """A method that several classes share stands under the first, and the others link to it."""
    everything = CALLABLES | RESULTS
    contents = ", ".join(f"[`{name}`](#{name.lower().replace('.', '')})" for name in everything)
    blocks = [
        "# API",
        "This page is made from the docstrings, which `help()` also shows. A method that several\n"
        "classes share is described once, under the first of them. `Explanation` and `Report` are\n"
        "what methods return, and are not imported.",
        textwrap.fill(contents, 160),
    ]
    homes = {}
    for name, thing in everything.items():
        blocks += f"## {name}", as_markdown(thing.__doc__)
        methods = methods_of(thing)
        own = {key: method for key, method in methods.items() if method not in homes}
        homes |= {method: f"{name}{key}".lower() for key, method in own.items()}
        if methods:
            links = (f"[`{key}`](#{homes[method]})" for key, method in methods.items())
            blocks.append(f"**Methods:** {', '.join(links)}")
        for key, method in own.items():
            blocks += f"### {name}.{key}", as_markdown(method.__doc__)
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PATH.write_text(text(), encoding="utf-8")
