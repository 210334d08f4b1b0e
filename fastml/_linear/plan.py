"""Settles a model's terms, and summarises its rows on them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastml._data.labelled import Labelled
from fastml._data.offset import Offset
from fastml._data.schema import Schema
from fastml._linear.equation import Equation
from fastml._linear.interactions import read_interactions
from fastml._linear.rounding import without_rounding
from fastml._linear.summary import Summary
from fastml._linear.tally import Tally, summarise_design
from fastml._linear.terms import MISSING, Terms


@dataclass(frozen=True)
class TermPlan:
    """An equation whose coefficients are all 0, and the summary of its terms."""

    equation: Equation
    summary: Summary
    is_own_design: bool  # the table's columns are the terms, with no missing value

    @classmethod
    def of(cls, tally: Tally, schema: Schema, has_intercept: bool) -> "TermPlan":
        """With no interaction and no offset."""
        fitted = tally.identified(schema, has_intercept)
        summary = without_rounding(fitted.summary, has_intercept, fitted.terms.precisions(schema))
        zeros = np.zeros(len(fitted.terms))
        equation = Equation(schema, fitted.terms, zeros, 0, summary.means[:-1], absent=tally.absent)
        if schema.categories:
            unseen = tally.unseen_row(schema)[np.isin(tally.terms.keys, fitted.terms.keys)]
            equation = replace(equation, unseen=unseen)
        return cls(equation, summary, equation.is_plain and MISSING not in tally.terms.codes)


def _with_float_targets(rows: Labelled) -> Labelled:
    return replace(rows, targets=rows.targets.astype(np.float64, copy=False))


def _tally(rows: Labelled, schema: Schema, offset: Offset, n_threads: int) -> list[Tally]:
    offset.parts(rows.values)  # which refuses a missing one
    return [Tally.of(_with_float_targets(rows), schema, n_threads)]


def _summarise(
    rows: Labelled, equation: Equation, is_linear: bool, n_threads: int
) -> list[Summary]:
    if is_linear:
        rows = replace(rows, targets=rows.targets - equation.offset.of(rows.values))
    return [
        summarise_design(
            _with_float_targets(rows), equation.design, len(equation.coefficients), n_threads
        )
    ]


def make_plan(
    rows: Labelled,
    schema: Schema,
    has_intercept: bool,
    interactions: Any,
    offset: Offset,
    is_linear: bool,
    n_threads: int,
) -> tuple[TermPlan, Tally | None]:
    """The plan, and any tally that more rows can be added to. If the link `is_linear`, the offset
    is taken from the summary's target."""
    (tally,) = rows.add_up(_tally, schema, offset, n_threads)
    if offset:
        is_kept = ~np.isin(tally.terms.columns, offset.columns)
        summary = tally.summary.of_columns(np.append(is_kept, True))
        tally = Tally(Terms(tally.terms.keys[is_kept]), summary)
    plan = TermPlan.of(tally, schema, has_intercept)
    pairs = read_interactions(interactions, plan.equation.terms, schema, has_intercept)
    if not offset and not len(pairs):
        return plan, tally
    zeros = np.zeros(len(plan.equation.terms) + len(pairs))
    equation = replace(plan.equation, coefficients=zeros, pairs=pairs, offset=offset)
    (summary,) = rows.add_up(_summarise, equation, is_linear, n_threads)
    if not np.isfinite(summary.factor).all():
        raise ValueError("The products of the interactions overflow. Rescale their columns.")
    precisions = equation.terms.precisions(schema)
    precisions = np.append(precisions, precisions[pairs].sum(axis=1))
    summary = without_rounding(summary, has_intercept, precisions)
    means = np.append(plan.summary.means[:-1], summary.means[len(equation.terms) : -1])
    return TermPlan(replace(equation, means=means), summary, False), None
