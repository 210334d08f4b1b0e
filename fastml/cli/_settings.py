"""Turns the options of `fastml fit` into an estimator."""

import ast
import fnmatch
import sys
from typing import Any

from sklearn.model_selection import TimeSeriesSplit

from fastml._base.capabilities import must
from fastml._core import registry
from fastml._core.names import find_columns
from fastml._core.peers import hint_for
from fastml.cli._words import names_in


def _picked(names: list[str], pattern: str, option: str) -> list[str]:
    if pattern in names:
        return [pattern]
    found = [name for name in names if fnmatch.fnmatchcase(name.casefold(), pattern.casefold())]
    return found or [names[find_columns(names, [pattern], option)[0]]]


def picked_columns(names: list[str], patterns: str, option: str) -> list[str]:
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
    numbers: dict[str, float] = {}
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
    groups = [picked_columns(names, patterns, "--group") for patterns in options]
    if lone := [group for group in groups if len(group) < 2]:
        raise ValueError(f"A --group needs two columns or more, but one picks only {lone[0]}.")
    return groups


def _window(names: list[str], terms: str) -> list[str] | dict[str, float]:
    if "=" in terms and not any("=" in name for name in names):
        return _numbered(names, terms, "--window")
    return picked_columns(names, terms, "--window")


def _objective(names: list[str], options: dict[str, Any]) -> dict[str, Any]:
    """The parameters that say what boosting is to fit."""
    plain = "loss", "power", "offset", "exposure", "scoring", "pair_split"
    settings = {name: options[name] for name in plain if options[name] is not None}
    if options["quantile"]:
        settings = {"loss": "quantile", "quantile": _value(options["quantile"])} | settings
    if options["exposure"] and options["task"] != "classification":
        settings = {"loss": "tweedie" if options["power"] else "poisson"} | settings
    if options["scoring"]:
        settings["early_stopping"] = True
    if options["monotonic_cst"]:
        terms = "\n".join(options["monotonic_cst"])
        settings["monotonic_cst"] = _numbered(names, terms, "--monotonic-cst")
    if options["interaction_cst"] in (("pairwise",), ("no_interactions",)):
        settings["interaction_cst"] = options["interaction_cst"][0]
    elif options["interaction_cst"]:
        groups = options["interaction_cst"]
        picked = [picked_columns(names, each, "--interaction-cst") for each in groups]
        settings["interaction_cst"] = picked
    return settings


def asked(names: list[str], options: dict[str, Any]) -> dict[str, Any]:
    """The parameters that the user has given."""
    settings = _objective(names, options)
    if options["group"]:
        settings["groups"] = _groups(names, options["group"])
    if options["window"]:
        settings["windows"] = [_window(names, terms) for terms in options["window"]]
    if options["categorical"]:
        patterns = options["categorical"]
        settings["categorical_features"] = picked_columns(names, patterns, "--categorical")
    if options["text"] is not None:
        settings["text_features"] = picked_columns(names, options["text"], "--text")
    if options["linear"]:
        settings["linear"] = True
    if options["intervals"]:
        settings["intervals"] = True
    if options["date_format"]:
        settings["date_format"] = options["date_format"]
    for setting in options["set"]:
        name, equals, text = setting.partition("=")
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, not {setting!r}.")
        settings[name.strip().replace("-", "_")] = _value(text.strip())
    return settings


def task_of(settings: dict[str, Any]) -> str | None:
    """The one that a loss or another setting implies."""
    if "loss" not in settings:
        is_for_numbers = settings.get("criterion") in ("absolute_error", "poisson")
        return "regression" if is_for_numbers or settings.get("intervals") else None
    return "classification" if settings["loss"] == "log_loss" else "regression"


def build(kind: str, task: str, settings: dict[str, Any], options: dict[str, Any]) -> Any:
    """An estimator of that kind, with the settings that were `asked` for."""
    if (kind, task) not in registry.ESTIMATORS:
        raise ValueError(
            f"--model {kind} is not for {task}. If the target holds classes, pass --task "
            "classification."
        )
    model = registry.find(registry.ESTIMATORS[kind, task])()
    known = model.get_params()
    usual = {
        "random_state": options["seed"],
        "verbose": sys.stderr.isatty(),
        "cv": TimeSeriesSplit() if options["test_last"] else None,
    }
    if options["group"] or options["window"]:
        must(model, "pairs")
    if options["cluster"]:
        must(model, "summary")
    if unknown := [name for name in settings if name not in known]:
        raise ValueError(
            f"--model {kind} has no setting {unknown[0]}. {hint_for(unknown[0], known)}"
        )
    return model.set_params(**{name: usual[name] for name in usual if name in known} | settings)
