"""`fastml fit`."""

import os
from typing import Any

from click import echo

import fastml
from fastml._base.capabilities import can
from fastml._base.predictor import check_rows, model_of, name_target
from fastml._core.names import printable
from fastml._core.phrases import counting_rows
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.dataset import Dataset
from fastml._data.files import Table, header_of, read_table, select
from fastml._data.frames import Frame
from fastml._data.inputs import Checked
from fastml._data.labelled import Labelled
from fastml._data.target import Target
from fastml._linear.base import reports_of
from fastml.cli._roles import read_group_column, read_weight_column, rows_to_score
from fastml.cli._scores import describe_scores, score_rows
from fastml.cli._settings import asked, build, picked_columns, task_of
from fastml.cli._show import as_plain
from fastml.cli._target import read_targets
from fastml.cli._words import as_json, column_types


def _choose_columns(table: Table, targets: list[str], options: dict[str, Any]) -> list[str]:
    header = header_of(table)
    names = [name for name in header if name]
    if len(names) < len(header):
        warn("Columns with no name, such as row numbers, are left out.")
    ignored = set(picked_columns(header, options["ignore"] or "", "--ignore")) | set(targets)
    for role in "weight", "split_by", "cluster":  # these are no features, unless --columns says so
        if options[role] and not options["columns"]:
            ignored |= set(header_of(select(table, [options[role]], "--" + role.replace("_", "-"))))
    if options["columns"]:
        names = picked_columns(names, options["columns"], "--columns")
    elif index := sorted({header[i] for i in Frame(table, header).index} - ignored):
        warn(f"The index, {', '.join(index)}, is left out. To learn from it, pass --columns '*'.")
        ignored |= set(index)
    if not (names := [name for name in names if name not in ignored]):
        raise ValueError("No column is left to predict the target from.")
    return names


def _read(estimator: Any, table: Table, rows: Array) -> Any:
    """The rows, through input validation once for all the fits."""
    if not isinstance(table, Dataset):
        table = table.replace_schema_metadata()  # which would mark an index that was asked for
    checked = check_rows(estimator, table)
    return Checked(checked.values[rows], checked.schema)


def _fit_rows(estimator: Any, X: Checked, y: Any, weights: Array, labels: dict[str, Any]) -> None:
    estimator.fit(X, y, None if (weights == 1).all() else weights, **labels)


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
    goal = read_targets(target_columns, task)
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
    X = _read(estimator, select(table, names, file), goal.rows)

    with counting_rows(goal.rows.item):
        weights = read_weight_column(table, options["weight"], goal.rows)
        groups = read_group_column(table, options["split_by"], goal.rows, "--split-by")
        clusters = read_group_column(table, options["cluster"], goal.rows, "--cluster")
    coded = Target.read(y, n_rows, goal.task == "classification")[1]
    rows = Labelled(X.values, coded, weights, groups, options["test_last"])
    held = rows_to_score(rows, X.schema, options["test"], options["seed"])
    labels = {"groups": groups}
    if can(estimator, "summary"):  # whose errors allow for the groups
        clusters = groups if clusters is None else clusters
        labels = {}
    if can(estimator, "rules") and estimator.max_depth is None and (~held).sum() >= 50:
        choice = fastml.choose_depth(
            estimator, X, y, estimator.cv, sample_weight=weights * ~held, groups=groups
        )
        estimator.max_depth = choice.depth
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
    with counting_rows(goal.rows.item):
        if held.any():
            _fit_rows(estimator, X, y, weights * ~held, labels)
            truths = list(y.values()) if len(targets) > 1 else [y]
            scores = score_rows(estimator, X, truths, weights, held, ~held)
            figures, lines = describe_scores(scores, targets, f"{held.sum():,} held-out rows")
            report |= figures
            for line in lines:
                say(line)
        _fit_rows(estimator, X, y, weights, labels if clusters is None else {"clusters": clusters})
    wants_summary = goal.task == "classification" or clusters is not None
    if can(estimator, "summary") and len(targets) == 1 and wants_summary:
        (summary,) = reports_of(estimator)
        report["summary"] = as_plain(summary)
        for line in ["", *str(summary).splitlines(), ""]:
            say(line)
    if len(targets) == 1:
        name_target(estimator, targets[0])
    if "verbose" in vars(estimator):
        estimator.verbose = False
    estimator.save(out)
    report["column_types"] = model_of(estimator).schema.types()
    say(column_types(report["column_types"]))
    say(f"Saved to {out}: {model}, fitted on all {n_rows:,} rows and {len(names):,} column(s)")
    if options["as_json"]:
        echo(as_json(report))
