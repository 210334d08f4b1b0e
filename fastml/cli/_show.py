"""`fastml show`."""

from typing import Any

import numpy as np
from click import echo

from fastml import plot as pictures
from fastml._base.capabilities import can
from fastml._base.load import load
from fastml._base.predictor import model_of
from fastml._core.names import printable
from fastml._linear.base import equations_of, likelihoods_of, reports_of
from fastml._linear.equation import Equation
from fastml._linear.report import Report
from fastml.cli import _words


def as_plain(summary: Report) -> dict[str, Any]:
    """For JSON."""
    return {name: np.asarray(value).tolist() for name, value in vars(summary).items()}


def _linear(equation: Equation, summary: Report | None, target: str, report: dict[str, Any]) -> str:
    """The equation, if its terms are just the columns, and any summary; both of which go into the
    report too."""
    coefficients = equation.coefficients.tolist()
    report |= {
        "terms": equation.names,
        "coefficients": coefficients,
        "intercept": equation.intercept,
    }
    text = _words.equation(target, equation.names, [*coefficients, equation.intercept])
    if summary is None:
        return text
    report["summary"] = as_plain(summary)
    return f"{text}\n\n{summary}" if equation.is_plain and equation.inference else str(summary)


def _equations(model: Any, robust: bool, report: dict[str, Any]) -> str:
    equations = equations_of(model)
    has_summary = robust or likelihoods_of(model) or equations[0].inference
    summaries: Any = reports_of(model, robust or None) if has_summary else [None] * len(equations)
    names = model_of(model).target.names
    if not names:
        text = _linear(equations[0], summaries[0], report["target"] or "y", report)
        if model_of(model).target.has_classes:
            report |= {"coefficients": model.coef_.tolist(), "intercept": model.intercept_.tolist()}
        return text
    report["targets"] = {name: {} for name in names}
    return "\n\n".join(
        f"For {printable(name)}:\n{_linear(equation, summary, name, report['targets'][name])}"
        for name, equation, summary in zip(names, equations, summaries, strict=True)
    )


def show(
    model_file: str,
    plot: str | None,
    depth: int | None,
    importances: bool,
    robust: bool,
    shape: tuple[int, int] | None,
    top: int,
    as_json: bool,
    max_bytes: int,
) -> None:
    """Print a tree's rules, an ensemble's importances or an equation, and draw them if asked."""
    model = load(model_file, max_bytes=max_bytes)
    fitted = model_of(model)
    target = fitted.target
    names = fitted.schema.all_names
    report: dict[str, Any] = {
        "model": type(model).__name__,
        "target": list(target.names) or fitted.target_name,
        "columns": names,
        "column_types": fitted.schema.types(),
    }
    if target.has_classes:
        lists = [classes.tolist() for classes in target.labels]
        report["classes"] = lists if target.is_several else lists[0]
    if can(model, "summary"):
        text = _equations(model, robust, report)
        if plot:
            pictures.coefficients(model, plot, top=top)
    elif not can(model, "importances"):
        if plot:
            raise ValueError("A model of series is drawn for one case, by fastml.plot.series.")
        report["n_estimators"] = model.n_estimators
        text = f"{model.n_estimators} trees slide along each row. `predict --reasons` shows where."
    elif can(model, "rules") and not importances:
        text = report["rules"] = (model if depth is None else model.truncate(depth)).rules()
        if plot:
            pictures.tree(model, plot, depth=3 if depth is None else depth, shape=shape)
    else:
        shares = report["importances"] = model.test_importances_
        lines = [f"{share:6.1%}  {printable(test)}" for test, share in list(shares.items())[:top]]
        heading = f"Share of the gain ({len(lines)} of {len(shares):,} tests in use)"
        text = "\n".join([heading, *lines])
        if plot:
            pictures.importances(model, plot, shape=shape, top=top)
    if as_json:
        echo(_words.as_json(report))
    else:
        subject = ", ".join(target.names) or fitted.target_name
        subject = f" of {printable(subject)}" if subject else ""
        echo(f"{report['model']}{subject}, on {len(names):,} column(s)")
        echo(_words.column_types(report["column_types"]) + "\n")
        echo(f"The plot is in {printable(plot)}" if plot else text)
