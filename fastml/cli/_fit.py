"""`fastml fit`."""

import os
from typing import Any

import numpy as np
from click import echo
from sklearn.model_selection import KFold

import fastml
from fastml._base.estimator import name_target
from fastml._core.names import printable
from fastml._core.phrases import counting_rows
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.dataset import Dataset
from fastml._data.files import Table, header_of, read_table, select
from fastml._data.frames import Frame
from fastml._data.inputs import Checked, read_floats, read_training
from fastml.cli._scores import score_held_out
from fastml.cli._settings import asked, build, picked_columns, task_of
from fastml.cli._target import read_targets
from fastml.cli._words import as_json, column_types


def _choose_columns(table: Table, targets: list[str], options: dict[str, Any]) -> list[str]:
    header = header_of(table)
    names = [name for name in header if name]
    if len(names) < len(header):
        warn("Columns with no name, such as row numbers, are left out.")
    ignored = set(picked_columns(header, options["ignore"] or "", "--ignore")) | set(targets)
    if options["columns"]:
        names = picked_columns(names, options["columns"], "--columns")
    elif index := sorted({header[i] for i in Frame(table, header).index} - ignored):
        warn(f"The index, {', '.join(index)}, is left out. To learn from it, pass --columns '*'.")
        ignored |= set(index)
    if not (names := [name for name in names if name not in ignored]):
        raise ValueError("No column is left to predict the target from.")
    return names


def _hold_out(n_rows: int, options: dict[str, Any]) -> Array:
    held = np.zeros(n_rows, np.bool_)
    n_held = max(1, int(options["test"] * n_rows)) if options["test"] else 0
    order = np.arange(n_rows)
    if not options["test_last"]:
        order = np.random.default_rng(options["seed"]).permutation(n_rows)
    held[order[n_rows - n_held :]] = True
    return held


def _choose_depth(tree: Any, X: Any, y: Any, rows: Array, seed: int) -> int:
    folds = KFold(shuffle=True, random_state=seed).split(rows)
    cv = [(rows[train], rows[test]) for train, test in folds]
    return fastml.choose_depth(tree, X, y, cv).depth


def _read(estimator: Any, table: Table, rows: Array, is_linear: bool) -> Any:
    """The rows, through input validation once for all the fits."""
    if not isinstance(table, Dataset):
        table = table.replace_schema_metadata()  # which would mark an index that was asked for
    read = read_floats if is_linear else read_training
    values, schema = read(table, estimator.categorical_features, estimator.date_format)
    return Checked(values[rows], schema)


def fit(
    file: str,
    target: tuple[str, ...],
    model: str,
    out: str,
    reading: dict[str, Any],
    **options: Any,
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
    target_columns = select(table, list(target), "--target")
    targets = header_of(target_columns)
    if len(set(targets)) < len(targets):
        raise ValueError(f"--target names a column twice: {targets}.")
    names = _choose_columns(table, targets, options)
    settings = asked(names, options)
    task = options["task"] or task_of(settings)
    goal = read_targets(target_columns, task, model == "linear")
    y = goal.values
    n_rows = len(goal.rows)
    quoted = " or ".join(map(repr, targets))
    if n_rows < 2:
        raise ValueError(f"{quoted} has a value in {n_rows} row(s), and a fit needs two.")
    if n_rows < len(table):
        warn(f"{len(table) - n_rows:,} row(s) with no {quoted} are left out.")
    estimator = build(model, goal.task, settings, options)
    reason = "" if task else f", as {goal.why} (--task overrides this)"
    say(f"Task: {goal.task} of {', '.join(targets)}{reason}")
    X = _read(estimator, select(table, names, file), goal.rows, model == "linear")

    held = _hold_out(n_rows, options)
    if model == "tree" and estimator.max_depth is None and (~held).sum() >= 50:
        estimator.max_depth = _choose_depth(estimator, X, y, np.flatnonzero(~held), options["seed"])
        say(f"Depth: {estimator.max_depth}, by cross-validation (--set max_depth=N overrides this)")
    report: dict[str, Any] = {
        "task": goal.task,
        "model": model,
        "target": targets if len(targets) > 1 else targets[0],
        "rows": n_rows,
        "rows_without_target": len(table) - n_rows,
        "columns": len(names),
        "held_out_rows": int(held.sum()),
        "out": out,
    }
    if held.any():
        with counting_rows(goal.rows.item):
            estimator.fit(X, y, 1.0 - held)
        scores = score_held_out(estimator, X, y, held)
        reports = dict(zip(targets, (each.report() for each in scores), strict=True))
        report |= {"targets": reports} if len(targets) > 1 else reports[targets[0]]
        for name, each in zip(targets, scores, strict=True):
            for line in each.lines(report["held_out_rows"]):
                say(f"{name}: {line}" if len(targets) > 1 else line)
    with counting_rows(goal.rows.item):
        estimator.fit(X, y)
    if len(targets) == 1:
        name_target(estimator, targets[0])
    if "verbose" in vars(estimator):
        estimator.verbose = False
    estimator.save(out)
    report["column_types"] = X.schema.types()
    say(column_types(report["column_types"]))
    say(f"Saved to {out}: {model}, fitted on all {n_rows:,} rows and {len(names):,} column(s)")
    if options["as_json"]:
        echo(as_json(report))
