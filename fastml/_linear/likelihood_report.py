"""The summary and the warnings of a generalised linear model."""

from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._linear.equation import Equation
from fastml._linear.errors import Choices, named
from fastml._linear.likelihood import COLLINEAR, SEPARATED, SOUND, UNSETTLED, Likelihood
from fastml._linear.report import Report, report_of, warn_of_collinear

_FAULTS = {COLLINEAR: "Collinear", SEPARATED: "Separated", UNSETTLED: "Still moving"}


def _by_faults(likelihood: Likelihood, names: list[str], is_shown: Array) -> dict[int, str]:
    """The terms that have each fault, as a list for a message."""
    faults = np.where(is_shown, likelihood.faults.ravel(), SOUND)
    return {
        fault: named([names[i] for i in np.flatnonzero(faults == fault)])
        for fault in np.unique(faults[faults != SOUND]).tolist()
    }


def _coefficient_names(
    likelihood: Likelihood, equation: Equation, classes: Array | None
) -> tuple[list[str], Array]:
    """Those of every output in turn, and which are shown."""
    names = [*equation.names, "intercept"]
    if classes is not None and len(classes) > 2:
        names = [f"{label}: {name}" for label in classes[1:].tolist() for name in names]
    is_shown = np.append(equation.is_in_use, likelihood.has_intercept)
    return names, np.tile(is_shown, len(likelihood.solution))


def warn_of_faults(
    likelihood: Likelihood, equation: Equation, classes: Array | None, lacking: list[str] | None
) -> None:
    """Name the terms whose coefficients cannot be trusted, and the categories that are `lacking` an
    outcome. With None for those, the coefficients that predict have been shrunk, and are sound."""
    by_fault = _by_faults(likelihood, *_coefficient_names(likelihood, equation, classes))
    if COLLINEAR in by_fault:
        warn_of_collinear(by_fault[COLLINEAR])
    if lacking is None:
        return
    cause = "have only zeros" if classes is None else "lack a class"
    categories = f" These categories {cause}: {named(lacking)}. Merge them with others." * bool(
        lacking
    )
    if SEPARATED in by_fault:
        warn(
            f"These terms have no finite coefficient, and so no standard error: "
            f"{by_fault[SEPARATED]}. They separate the targets perfectly, so leave them out or set "
            f"shrink=True.{categories}",
            ConvergenceWarning,
        )
    if UNSETTLED in by_fault:
        warn(
            f"The fit did not converge in {likelihood.n_steps} step(s), so there are no standard "
            f"errors. These terms were still moving: {by_fault[UNSETTLED]}. They may separate the "
            f"targets, or hold wild values. Correct those, set l2, or raise max_iter.{categories}",
            ConvergenceWarning,
        )


def report_of_likelihood(
    likelihood: Likelihood,
    equation: Equation,
    classes: Array | None,
    robust: bool | str | None,
    level: float,
) -> Report:
    """The report of a model with a log link, or of classes."""
    names, is_shown = _coefficient_names(likelihood, equation, classes)
    choices = Choices(
        names=np.array(names, object)[is_shown].tolist(),
        plain=likelihood.errors.ravel()[is_shown],
        robust=likelihood.robust_errors.ravel()[is_shown],
        robust_kind="HC0",
        freedom=np.inf,
        robust_freedom=np.inf,
        n_rows=likelihood.n_rows,
        n_clusters=likelihood.n_clusters,
        support=equation.support.shown(is_shown),
    )
    report = report_of(likelihood, choices, likelihood.solution.ravel()[is_shown], robust, level)
    for fault, terms in _by_faults(likelihood, names, is_shown).items():
        report.notes.append(f"{_FAULTS[fault]}, and so with no standard errors: {terms}.")
    if classes is not None:
        first, *others = classes.tolist()
        subject = repr(others[0]) if len(others) == 1 else "each class"
        report.notes.append(f"The odds are those of {subject} against {first!r}.")
    with np.errstate(all="ignore"):
        ratios = np.exp(report.coefficients)
    if classes is None:
        return replace(report, z_values=report.t_values, rate_ratios=ratios)
    return replace(report, z_values=report.t_values, odds_ratios=ratios)
