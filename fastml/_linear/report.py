"""What `LinearRegressor.summary` returns."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from fastml._core.names import printable
from fastml._core.types import Array
from fastml._linear.equation import Equation
from fastml._linear.inference import Inference, reach


def named(names: list[str], most: int = 8) -> str:
    """A list for a message."""
    return str(names[:most])[1:-1] + f" and {len(names) - most:,} more" * (len(names) > most)


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What `LinearRegressor.summary` returns. It prints as a table.

    A figure that has no meaning is NaN, and the `notes` say why.

    Attributes
    ----------
    terms : list of str
        The names of the terms. Any intercept is the last.
    coefficients : array
        Each term's coefficient.
    standard_errors : array
        Each coefficient's standard error.
    t_values : array
        Each coefficient over its standard error.
    p_values : array
        The two-sided p value of each coefficient being 0.
    intervals : array of shape (n_terms, 2)
        Each coefficient's confidence interval.
    r_squared : float
        The share of the target's variance that the terms explain.
    adjusted_r_squared : float
        The same, adjusted for the number of terms.
    residual_error : float
        The standard deviation of the noise, for a row of weight 1.
    n_rows : int
        The number of training rows that had any weight.
    degrees_of_freedom : int
        Those of the residuals.
    level : float
        The confidence level of the intervals.
    notes : list of str
        Remarks on the figures.

    Examples
    --------
    >>> import fastml
    >>> line = fastml.LinearRegressor().fit([[1], [2], [3], [4]], [3.1, 4.9, 7.1, 8.9])
    >>> round(line.summary().r_squared, 3)
    0.998
    """

    terms: list[str]
    coefficients: Array
    standard_errors: Array
    t_values: Array
    p_values: Array
    intervals: Array
    r_squared: float
    adjusted_r_squared: float
    residual_error: float
    n_rows: int
    degrees_of_freedom: int
    level: float
    notes: list[str]

    def __repr__(self) -> str:
        terms = list(map(printable, self.terms))
        width = max(map(len, ["term", *terms]))
        ends = [f"{50 + sign * 50 * self.level:g}%" for sign in (-1, 1)]
        titles = "coefficient", "std error", "t", "p", *ends
        columns = [self.coefficients, self.standard_errors, self.t_values, self.p_values]
        columns += list(self.intervals.T)
        formats = "13.6g", "13.6g", "10.3g", "10.3g", "13.6g", "13.6g"
        widths = [int(spec[:2]) for spec in formats]
        heading = "".join(map(str.rjust, titles, widths))
        lines = ["term".ljust(width) + heading]
        for term, *figures in zip(terms, *columns, strict=True):
            lines.append(term.ljust(width) + "".join(map(format, figures, formats)))
        fit = (
            f"{self.n_rows:,} rows. R-squared {self.r_squared:.4f}, adjusted "
            f"{self.adjusted_r_squared:.4f}. Residual error {self.residual_error:.6g}, on "
            f"{self.degrees_of_freedom:,} degrees of freedom."
        )
        return "\n".join([*lines, "", fit, *map(printable, self.notes)])

    @classmethod
    def of(
        cls, fit: Inference, names: list[str], is_shown: Array, level: float, robust: Array | None
    ) -> "Report":
        """`names` and `is_shown` are by term, without the intercept."""
        errors = np.full(len(fit.solution), np.nan)
        notes = [] if robust is None else ["The standard errors are robust (HC1)."]
        names = [*names, "intercept"]
        is_collinear = np.append(fit.is_collinear & is_shown, not fit.is_intercept_determined)
        collinear = np.flatnonzero(is_collinear)
        if fit.obstacle:
            notes = [f"There are no standard errors, since {fit.obstacle}."]
        else:
            errors = fit.errors() if robust is None else robust.copy()
            errors[collinear] = np.nan
        if len(collinear) and not fit.obstacle:
            terms = named([names[i] for i in collinear])
            notes.append(f"Collinear, and so with no standard errors: {terms}.")
        shown = np.flatnonzero(np.append(is_shown, fit.has_intercept))
        coefficients = fit.solution[shown]
        with np.errstate(divide="ignore", invalid="ignore"):
            t_values = coefficients / errors[shown]
        freedom = np.nan if fit.is_ridge or fit.freedom < 1 else fit.freedom
        margins = reach(fit.freedom, level) * errors[shown]
        return cls(
            terms=np.array(names, object)[shown].tolist(),
            coefficients=coefficients,
            standard_errors=errors[shown],
            t_values=t_values,
            p_values=2 * stdtr(freedom, -np.abs(t_values)),
            intervals=np.column_stack([coefficients - margins, coefficients + margins]),
            r_squared=1 - fit.unexplained,
            adjusted_r_squared=1
            - fit.unexplained * (fit.summary.n_rows - fit.spans_constant) / freedom,
            residual_error=np.nan if fit.is_ridge else fit.residual_error,
            n_rows=fit.summary.n_rows,
            degrees_of_freedom=fit.freedom,
            level=level,
            notes=notes,
        )


def report_of(equation: Equation, is_robust: bool = False, level: float = 0.95) -> Report:
    """The report of a fitted equation."""
    fit = equation.known_inference
    robust = equation.robust_errors if is_robust else None
    if is_robust and robust is None and not fit.obstacle:
        raise ValueError(
            "Robust errors need a second pass over all the rows, which partial_fit does not "
            "have. Use fit, or fastml.dask.fit."
        )
    return Report.of(fit, equation.terms.names(equation.schema), equation.is_in_use, level, robust)
