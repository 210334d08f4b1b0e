"""What a model file says of a linear equation."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._data.offset import Offset
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._linear.equation import Equation
from fastml._linear.errors import Support
from fastml._linear.inference import Inference
from fastml._linear.likelihood import UNSETTLED, Likelihood
from fastml._linear.summary import Summary
from fastml._linear.terms import MISSING, NO_PAIRS, NUMBER, Terms


def _add_equation(equation: Equation, saved: Saved) -> None:
    """The summary is left out where it has so few rows that it would give them away."""
    saved.numbers["intercept"] = float(equation.intercept)
    saved.vectors["coefficients"] = equation.coefficients
    if equation.means is None:
        return
    saved.vectors |= {
        "term_columns": equation.terms.columns,
        "term_codes": equation.terms.codes,
        "term_means": equation.means,
        "absent_columns": equation.absent.columns,
        "absent_codes": equation.absent.codes,
    }
    if equation.unseen is not None:
        saved.vectors["term_unseen"] = equation.unseen
    if equation.support.effective_rows is not None:
        saved.vectors["effective_rows"] = equation.support.effective_rows
        saved.numbers["copies"] = equation.support.copies
        saved.numbers["overdispersion"] = equation.support.overdispersion
    if len(equation.pairs):
        saved.vectors["term_pairs"] = equation.pairs.ravel()
    if equation.scatter is not None and len(equation.scatter) > len(equation.coefficients):
        saved.vectors["scatter"] = equation.scatter.ravel()
    fit = equation.inference
    if fit is None or fit.summary.n_rows <= len(equation.coefficients) + 1:
        return
    saved.numbers |= {
        "n_rows": fit.summary.n_rows,
        "weight": fit.summary.weight,
        "target_mean": float(fit.summary.means[-1]),
        "has_intercept": fit.has_intercept,
        "is_ridge": fit.is_ridge,
    }
    saved.vectors["factor"] = fit.summary.factor.ravel()
    saved.vectors["least_squares"] = fit.solution
    if equation.robust_errors is not None:
        saved.vectors["robust_errors"] = equation.robust_errors
        saved.numbers["n_clusters"] = equation.n_clusters


def _read_equation(saved: Saved, offset: Offset) -> Equation:
    schema = saved.schema
    intercept = saved.number("intercept", float)
    if "term_means" not in saved.vectors:
        require(not schema.categories and not schema.dates, "coefficients")
        coefficients = saved.vector("coefficients", schema.n_columns)
        return Equation(schema, Terms.possible(schema), coefficients, intercept)
    terms = _read_terms(saved, "term")
    n_numbers = schema.n_columns - len(schema.categories) - len(set(offset.columns))
    require(np.count_nonzero(terms.codes == NUMBER) == n_numbers, "terms")
    absent = _read_terms(saved, "absent")
    require(absent.codes >= 0, "terms")
    pairs = saved.vectors.get("term_pairs", NO_PAIRS).reshape(-1, 2).copy()
    require((pairs >= 0) & (pairs < len(terms)), "interactions")
    size = len(terms) + len(pairs)
    coefficients = saved.vector("coefficients", size)
    means = saved.vector("term_means", size)
    equation = Equation(
        schema, terms, coefficients, intercept, means, absent=absent, pairs=pairs, offset=offset
    )
    if "term_unseen" in saved.vectors:
        equation = replace(equation, unseen=saved.vector("term_unseen", len(terms)))
    if "scatter" in saved.vectors:
        scatter = saved.vector("scatter", (size + 1) * size).reshape(size + 1, size)
        equation = replace(equation, scatter=scatter)
    if "effective_rows" in saved.vectors:
        figures = saved.number("copies", float), saved.number("overdispersion", float)
        support = Support(saved.vector("effective_rows", size + 1), *figures)
        require(min(*figures, *saved.vectors["effective_rows"]) >= 0, "numbers")
        equation = replace(equation, support=support)
    if "factor" in saved.vectors:
        solution = np.append(coefficients, intercept)
        if "least_squares" in saved.vectors:
            solution = saved.vector("least_squares", size + 1)
        equation = replace(equation, inference=_read_inference(saved, solution, means))
    if "robust_errors" in saved.vectors:
        n_clusters = saved.number("n_clusters", int) if "n_clusters" in saved.numbers else 0
        errors = saved.vector("robust_errors", size + 1)
        equation = replace(equation, robust_errors=errors, n_clusters=n_clusters)
    return equation


def _read_terms(saved: Saved, name: str) -> Terms:
    columns = saved.vectors[f"{name}_columns"]
    codes = saved.vector(f"{name}_codes", len(columns))
    require((columns >= 0) & (columns < saved.schema.n_columns), "terms")
    counts = np.array([len(saved.schema.categories.get(column, ())) for column in columns.tolist()])
    is_number = ~np.isin(columns, list(saved.schema.categories))
    require((codes >= np.where(is_number, NUMBER, MISSING)) & (codes < counts), "terms")
    terms = Terms.of(columns, codes)
    require(np.diff(terms.keys) > 0, "terms")
    return terms


def _read_inference(saved: Saved, solution: Array, means: Array) -> Inference:
    factor = saved.vector("factor", len(saved.vectors["factor"])).reshape(-1, len(solution))
    means = np.append(means, saved.number("target_mean", float))
    summary = Summary(saved.number("n_rows", int), saved.number("weight", float), means, factor)
    require(0 < summary.n_rows < 2**63 and summary.weight > 0 and len(factor) > 0, "numbers")
    has_intercept = saved.number("has_intercept", bool)
    return Inference(summary, solution, has_intercept, saved.number("is_ridge", bool))


def add_equations(equations: tuple[Equation, ...], saved: Saved) -> None:
    """Several each go in a folder of their own."""
    if len(equations) == 1:
        _add_equation(equations[0], saved)
        return
    for index, equation in enumerate(equations):
        own = replace(saved, numbers={}, vectors={})
        _add_equation(equation, own)
        saved.numbers[f"equation{index}"] = own.numbers
        saved.vectors |= {f"equation{index}/{name}": array for name, array in own.vectors.items()}


def read_equations(saved: Saved, count: int) -> list[Equation]:
    """The inverse of `add_equations`, for a file that may hold anything."""
    if count == 1:
        return [_read_equation(saved, saved.offset())]
    folders: dict[str, dict[str, Array]] = {}
    for path, array in saved.vectors.items():
        folder, _, name = path.rpartition("/")
        folders.setdefault(folder, {})[name] = array
    names = (f"equation{index}" for index in range(count))
    parts = (replace(saved, numbers=saved.numbers[n], vectors=folders[n]) for n in names)
    equations = [_read_equation(part, saved.offset()) for part in parts]
    require(
        [np.array_equal(each.terms.keys, equations[0].terms.keys) for each in equations], "terms"
    )
    require([np.array_equal(each.pairs, equations[0].pairs) for each in equations], "interactions")
    return equations


def add_likelihood(likelihood: Likelihood, saved: Saved, folder: str) -> None:
    """In a folder of its own."""
    saved.numbers[folder] = {}
    for name, value in vars(likelihood).items():
        if isinstance(value, np.ndarray):
            saved.vectors[f"{folder}/{name}"] = value.ravel().astype(np.float64)
        else:
            saved.numbers[folder][name] = value


def read_likelihood(saved: Saved, folder: str, shape: tuple[int, int]) -> Likelihood:
    """The inverse of `add_likelihood`, given the shape of its solution."""
    own = replace(saved, numbers=saved.numbers[folder])
    kinds: Any = {field.name: field.type for field in fields(Likelihood)}
    parts = {name: own.number(name, kind) for name, kind in kinds.items() if kind is not Array}
    for name in "solution", "errors", "robust_errors", "faults":
        parts[name] = saved.vectors[f"{folder}/{name}"].reshape(shape)
    require(
        np.isin(parts["faults"], range(UNSETTLED + 1)).all() and parts["dispersion"] >= 0, "numbers"
    )
    parts["faults"] = parts["faults"].astype(np.int64)
    return Likelihood(**parts, spreads=saved.vector(f"{folder}/spreads", shape[1] - 1))
