"""`fastml show`."""

from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
from click import echo

from fastml import plot as pictures
from fastml._base.capabilities import can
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


def _terms(model: Any, top: int, report: dict[str, Any]) -> str:
    """The most important terms. The report gets every bin."""
    sizes = report["importances"] = model.term_importances_
    report |= {
        "intercept": np.asarray(model.intercept_).tolist(),
        "terms": model.terms().to_pylist(),
    }
    lines = [f"{size:10.4g}  {printable(name)}" for name, size in list(sizes.items())[:top]]
    return "\n".join([f"Mean size of the effect ({len(lines)} of {len(sizes):,} terms)", *lines])


def _card(model: Any, report: dict[str, Any]) -> str:
    """The columns that give any points. The report gets the others too."""
    bins = report["card"] = model.table().to_pylist()
    report["bad_class"] = np.asarray(model.bad_class_).tolist()
    lines = [f"More points mean a lower chance of {printable(str(model.bad_class_))}.", ""]
    lines.append(f"{'points':>8}{'rows':>11}{'bad rate':>10}  bin")
    for name, group in groupby(bins, itemgetter("column")):
        own = list(group)
        if not any(each["points"] for each in own):
            continue
        value = sum(each["information_value"] for each in own)
        lines.append(f"{printable(name)} (information value {value:.3f})")
        for each in own:
            rate = "" if each["bad_rate"] is None else f"{each['bad_rate']:.1%}"
            lines.append(
                f"{each['points']:8}{each['rows']:11,}{rate:>10}  {printable(each['bin'])}"
            )
    return "\n".join(lines)


def show(
    model: Any,
    plot: str | None,
    depth: int | None,
    importances: bool,
    robust: bool,
    shape: tuple[int, int] | None,
    top: int,
    as_json: bool,
) -> None:
    """Print a model's rules, importances, card or equation, and draw them if asked."""
    fitted = model_of(model)
    target = fitted.target
    names = list(map(fitted.schema.input_name, range(fitted.schema.n_inputs)))
    report: dict[str, Any] = {
        "model": type(model).__name__,
        "target": list(target.names) or fitted.target_name,
        "columns": names,
        "column_types": fitted.schema.types(),
    }
    if target.has_classes:
        lists = [classes.tolist() for classes in target.labels]
        report["classes"] = lists if target.is_several else lists[0]
    if fitted.decision.threshold is not None:
        report["threshold"] = model.threshold_
        report["positive_class"] = np.asarray(model.positive_class_).tolist()
    if can(model, "summary"):
        text = _equations(model, robust, report)
        if plot:
            pictures.coefficients(model, plot, top=top)
    elif can(model, "terms"):
        text = _card(model, report) if can(model, "points") else _terms(model, top, report)
        if plot:
            pictures.terms(model, plot, top=top)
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
        if "threshold" in report:
            label = printable(str(report["positive_class"]))
            echo(f"Predicts {label} from a probability of {report['threshold']:.4g}")
        echo(_words.column_types(report["column_types"]) + "\n")
        echo(f"The plot is in {printable(plot)}" if plot else text)
