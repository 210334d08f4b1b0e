"""`fastml fit`."""

import ast
import fnmatch
import json
import os
import sys
import warnings
from typing import Any

import numpy as np
from click import echo
from sklearn.model_selection import KFold

import fastml
from fastml._core.names import find_columns, printable
from fastml._core.types import Array
from fastml._data.columns import Column
from fastml._data.files import Table, header_of, read_table, select
from fastml._data.frames import read_columns
from fastml._data.targets import read_labels, read_numbers
from fastml.cli._words import amount, names_in

_MAX_NUMBERED_CLASSES = 20


def _read_target(table: Table, task: str | None, linear: bool) -> tuple[Array, str, str]:
    """The target, the task, and why that is the task."""
    column: Column = (read_columns(table, f"the target {header_of(table)[0]!r}") or ((), []))[1][0]
    numbers, words = (column.cells, np.zeros(1)) if column.is_number else column._parsed()
    mostly_text = column.declared or words.sum() > np.count_nonzero(numbers == numbers)
    priced = not column.is_number and not column.is_text and not column.declared  # such as $20
    if task != "regression" and not (priced and linear) and (mostly_text or (task and words.any())):
        return read_labels(table, len(table)), "classification", "it holds text"
    column.numbers()  # names a stray word
    values = read_numbers(table, len(table))
    count = len(np.unique(values))
    whole = bool((values == values.round()).all() and np.abs(values).max() < 2**53)
    few = whole and count <= min(_MAX_NUMBERED_CLASSES, len(values) / 2) and not linear
    why = f"it holds {count:,} distinct {'whole ' * whole}numbers"
    if task == "regression" or not (task or few):
        return values, "regression", why
    return (
        values.astype(np.int64) if whole else read_labels(values.astype(str), len(values)),
        "classification",
        why,
    )


def _matches(names: list[str], patterns: str, option: str) -> list[str]:
    """The columns that some patterns or names, with commas between them, pick."""
    picked = []
    for pattern in names_in(patterns):
        found = (
            [pattern]
            if pattern in names
            else [
                name for name in names if fnmatch.fnmatchcase(name.casefold(), pattern.casefold())
            ]
        )
        picked += found or [names[find_columns(names, [pattern], option)[0]]]
    return list(dict.fromkeys(picked))


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(
            text.capitalize() if text.lower() in ("true", "false", "none") else text
        )
    except (SyntaxError, TypeError, ValueError):
        return text


def _build(kind: str, task: str, names: list[str], options: dict[str, Any]) -> Any:
    if kind == "linear" and task == "classification":
        raise ValueError("--model linear predicts numbers, not classes. Use --model boosting.")
    model = getattr(
        fastml, kind.title() + ("Classifier" if task == "classification" else "Regressor")
    )()
    known = model.get_params()
    if kind == "linear" and (options["group"] or options["window"] or options["categorical"]):
        raise ValueError("--group, --window and --categorical need a tree, a forest or boosting.")
    settings: dict[str, Any] = {
        name: value
        for name, value in [("random_state", options["seed"]), ("verbose", sys.stderr.isatty())]
        if name in known
    }
    if "pair_split" in known:
        settings["pair_split"] = options["pair_split"]
    if options["group"]:
        settings["groups"] = [_matches(names, patterns, "--group") for patterns in options["group"]]
        if lone := [group for group in settings["groups"] if len(group) < 2]:
            raise ValueError(f"A --group needs two columns or more, but one picks only {lone[0]}.")
    if options["window"]:
        settings["windows"] = [
            _matches(names, patterns, "--window") for patterns in options["window"]
        ]
    if options["categorical"]:
        settings["categorical_features"] = _matches(names, options["categorical"], "--categorical")
    for setting in options["set"]:
        name, equals, text = setting.partition("=")
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, not {setting!r}.")
        settings[name.strip().replace("-", "_")] = _value(text.strip())
    if unknown := [name for name in settings if name not in known]:
        raise ValueError(f"--model {kind} has no setting {unknown[0]}. It has: {', '.join(known)}.")
    return model.set_params(**settings)


def _held_out_scores(predictions: Array, y: Array, held: Array, task: str) -> dict[str, Any]:
    if task == "classification":
        labels, counts = np.unique(y[~held], return_counts=True)
        score, baseline = (
            np.mean(guess == y[held]) for guess in (predictions[held], labels[counts.argmax()])
        )
        return {"metric": "accuracy", "score": float(score), "baseline": float(baseline)}
    score, baseline = (
        np.hypot.reduce(guess - y[held], initial=0) / np.sqrt(held.sum())
        for guess in (predictions[held], y[~held].mean())
    )
    return {"metric": "rmse", "score": float(score), "baseline": float(baseline)}


def fit(
    file: str, target: str, model: str, out: str, reading: dict[str, Any], **options: Any
) -> None:
    """Score a model on held-out rows, fit it again on all the rows, and save it."""

    def say(line: str) -> None:
        if not options["as_json"]:
            echo(printable(line))

    if not os.path.isdir(os.path.dirname(out) or "."):
        raise ValueError(f"--out: there is no folder {os.path.dirname(out)}.")
    table = read_table(file, **reading)
    if len(table) < 2:
        raise ValueError(f"{file} has {len(table)} data row(s), and a fit needs at least two.")
    target_column = select(table, [target], "--target")
    target = header_of(target_column)[0]
    names = [name for name in header_of(table) if name]
    if len(names) < len(header_of(table)):
        warnings.warn("Columns with no name, such as row numbers, are left out.", stacklevel=1)
    if options["columns"]:
        names = _matches(names, options["columns"], "--columns")
    ignored = set(_matches(header_of(table), options["ignore"] or "", "--ignore")) | {target}
    if not (names := [name for name in names if name not in ignored]):
        raise ValueError("No column is left to predict the target from.")
    X = select(table, names, file)
    try:
        y, task, why = _read_target(target_column, options["task"], model == "linear")
    except ValueError as error:
        raise ValueError(str(error).replace("y is missing", f"{target!r} is missing")) from error
    estimator = _build(model, task, names, options)
    say(
        f"Task: {task} of {target}"
        + ("" if options["task"] else f", as {why} (--task overrides this)")
    )

    held = np.zeros(len(y), np.bool_)
    n_held = max(1, int(options["test"] * len(y))) if options["test"] else 0
    order = (
        np.arange(len(y))
        if options["test_last"]
        else np.random.default_rng(options["seed"]).permutation(len(y))
    )
    held[order[len(y) - n_held :]] = True
    weights = 1.0 - held
    if model == "tree" and estimator.max_depth is None and weights.sum() >= 50:
        rows = np.flatnonzero(weights)
        folds = [
            (rows[train], rows[test])
            for train, test in KFold(shuffle=True, random_state=options["seed"]).split(rows)
        ]
        estimator.max_depth = fastml.choose_depth(estimator, X, y, folds).depth
        say(f"Depth: {estimator.max_depth}, by cross-validation (--set max_depth=N overrides this)")
    report: dict[str, Any] = {
        "task": task,
        "model": model,
        "target": target,
        "rows": len(y),
        "columns": len(names),
        "held_out_rows": n_held,
        "out": out,
    }
    if n_held:
        report |= _held_out_scores(estimator.fit(X, y, weights).predict(X), y, held, task)
        metric, guess = (
            ("Accuracy", "commonest class")
            if task == "classification"
            else ("Root mean squared error", "mean")
        )
        score, baseline = (amount(report[key]) for key in ("score", "baseline"))
        say(
            f"{metric} on {n_held:,} held-out rows: {score} "
            f"(always guessing the {guess}: {baseline})"
        )
    estimator.fit(X, y)._target_name = target
    if "verbose" in vars(estimator):
        estimator.verbose = False
    estimator.save(out)
    say(f"Saved to {out}: {model}, fitted on all {len(y):,} rows and {len(names):,} column(s)")
    if options["as_json"]:
        echo(json.dumps(report))
