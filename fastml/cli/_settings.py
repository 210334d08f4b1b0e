"""Turns the options of `fastml fit` into an estimator."""

import ast
import fnmatch
import sys
from typing import Any

from sklearn.model_selection import TimeSeriesSplit

import fastml
from fastml._core.names import find_columns
from fastml.cli._words import names_in


def _picked(names: list[str], pattern: str, option: str) -> list[str]:
    if pattern in names:
        return [pattern]
    found = [name for name in names if fnmatch.fnmatchcase(name.casefold(), pattern.casefold())]
    return found or [names[find_columns(names, [pattern], option)[0]]]


def matching(names: list[str], patterns: str, option: str) -> list[str]:
    """The columns that some patterns or names, with commas between them, pick."""
    picked = (name for pattern in names_in(patterns) for name in _picked(names, pattern, option))
    return list(dict.fromkeys(picked))


def _value(text: str) -> Any:
    if text.lower() in ("true", "false", "none"):
        text = text.capitalize()
    try:
        return ast.literal_eval(text)
    except (SyntaxError, TypeError, ValueError):
        return text


def _numbered(names: list[str], terms: str, option: str) -> dict[str, float]:
    """The number of each column, from terms like PATTERN=NUMBER with commas between them."""
    numbers = {}
    for term in names_in(terms):
        pattern, _, text = term.rpartition("=")
        number = _value(text.strip())
        if not pattern or not isinstance(number, int | float):
            raise ValueError(f"{option} takes PATTERN=NUMBER, not {term!r}.")
        numbers |= dict.fromkeys(_picked(names, pattern.strip(), option), number)
    return numbers


def _groups(names: list[str], options: tuple[str, ...]) -> list[list[str]] | str:
    if options == ("auto",):
        return "auto"
    groups = [matching(names, patterns, "--group") for patterns in options]
    if lone := [group for group in groups if len(group) < 2]:
        raise ValueError(f"A --group needs two columns or more, but one picks only {lone[0]}.")
    return groups


def _window(names: list[str], terms: str) -> list[str] | dict[str, float]:
    if "=" in terms and not any("=" in name for name in names):
        return _numbered(names, terms, "--window")
    return matching(names, terms, "--window")


def _asked(names: list[str], options: dict[str, Any]) -> dict[str, Any]:
    """The parameters that the user has given."""
    settings: dict[str, Any] = {}
    if options["pair_split"] != "compare":
        settings["pair_split"] = options["pair_split"]
    if options["group"]:
        settings["groups"] = _groups(names, options["group"])
    if options["window"]:
        settings["windows"] = [_window(names, terms) for terms in options["window"]]
    if options["categorical"]:
        settings["categorical_features"] = matching(names, options["categorical"], "--categorical")
    if options["date_format"]:
        settings["date_format"] = options["date_format"]
    for setting in options["set"]:
        name, equals, text = setting.partition("=")
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, not {setting!r}.")
        settings[name.strip().replace("-", "_")] = _value(text.strip())
    return settings


def build(kind: str, task: str, names: list[str], options: dict[str, Any]) -> Any:
    """An estimator of that kind, for a table with those columns."""
    if kind == "linear" and task == "classification":
        raise ValueError("--model linear predicts numbers, not classes. Use --model boosting.")
    if kind == "linear" and (options["group"] or options["window"] or options["categorical"]):
        raise ValueError("--group, --window and --categorical need a tree, a forest or boosting.")
    suffix = "Classifier" if task == "classification" else "Regressor"
    model = getattr(fastml, kind.title() + suffix)()
    known = model.get_params()
    usual = {
        "random_state": options["seed"],
        "verbose": sys.stderr.isatty(),
        "cv": TimeSeriesSplit() if options["test_last"] else None,
    }
    settings = _asked(names, options)
    if kind == "linear":
        settings.pop("pair_split", None)
    if unknown := [name for name in settings if name not in known]:
        raise ValueError(f"--model {kind} has no setting {unknown[0]}. It has: {', '.join(known)}.")
    return model.set_params(**{name: usual[name] for name in usual if name in known} | settings)
