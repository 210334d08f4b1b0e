"""What the `summary` of a linear model returns."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from fastml._core.names import printable
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._linear.equation import Equation
from fastml._linear.errors import Choices, Errors, named
from fastml._linear.inference import Inference
from fastml._linear.likelihood import Likelihood


def warn_of_collinear(terms: str) -> None:
    """Given a list of them."""
    warn(
        f"These terms are constant or collinear, so their coefficients are not determined: "
        f"{terms}. Predictions are not affected."
    )


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What the `summary` of a linear model returns. It prints as a table.

    A figure that has no meaning is NaN, and the `notes` say why.

    Attributes
    ----------
    terms : list of str
        The names of the terms. Any intercept is the last. With over two classes, every class but
        the first has all the terms in turn, as "class: term".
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
        The share of the `null_deviance` that the terms explain. That is McFadden's for classes.
    adjusted_r_squared : float
        The same, adjusted for the number of terms.
    residual_error : float
        The standard deviation of the noise, for a row of weight 1. Under a link, it is the root of
        the dispersion, which is 1 for classes and for Poisson's loss.
    n_rows : int
        The number of training rows that had any weight.
    degrees_of_freedom : int
        Those of the residuals.
    level : float
        The confidence level of the intervals.
    notes : list of str
        Remarks on the figures.
    deviance : float
        Twice the log-likelihood that the model falls short of a perfect fit by. For least squares,
        it is the sum of the squared residuals.
    null_deviance : float
        The same, with no terms but any intercept and offset.
    z_values : array or None
        For classes or a log link, the `t_values`, which then follow the normal distribution.
    odds_ratios : array or None
        For classes, the factor by which one unit of each term multiplies the odds.
    rate_ratios : array or None
        For a log link, the factor by which it multiplies the prediction.
    table : pyarrow.Table
        A row for each term, with its figures. Its `to_pandas()` gives a frame.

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
    deviance: float = np.nan
    null_deviance: float = np.nan
    z_values: Array | None = None
    odds_ratios: Array | None = None
    rate_ratios: Array | None = None

    def _figures(self) -> dict[str, Array]:
        figures = {
            "coefficient": self.coefficients,
            "standard_error": self.standard_errors,
            "t_value" if self.z_values is None else "z_value": self.t_values,
            "p_value": self.p_values,
            "lower": self.intervals[:, 0],
            "upper": self.intervals[:, 1],
            "odds_ratio": self.odds_ratios,
            "rate_ratio": self.rate_ratios,
        }
        return {name: values for name, values in figures.items() if values is not None}

    @property
    def table(self) -> pa.Table:
        """A row for each term, with its figures."""
        return pa.table({"term": pa.array(self.terms, pa.string()), **self._figures()})

    def _fit(self) -> str:
        if self.z_values is None:
            return (
                f"R-squared {self.r_squared:.4f}, adjusted {self.adjusted_r_squared:.4f}. Residual "
                f"error {self.residual_error:.6g}, on {self.degrees_of_freedom:,} degrees of "
                "freedom."
            )
        dispersion = f" Dispersion {self.residual_error**2:.4g}." * (self.residual_error != 1)
        return (
            f"Deviance {self.deviance:.7g} on {self.degrees_of_freedom:,} degrees of freedom, "
            f"against {self.null_deviance:.7g} with no terms. Pseudo R-squared "
            f"{self.r_squared:.4f}.{dispersion}"
        )

    def __repr__(self) -> str:
        terms = list(map(printable, self.terms))
        width = max(map(len, ["term", *terms]))
        ends = [f"{50 + sign * 50 * self.level:g}%" for sign in (-1, 1)]
        names, columns = zip(*self._figures().items(), strict=True)
        ratios = [name.replace("_", " ") for name in names[6:]]
        titles = "coefficient", "std error", names[2][0], "p", *ends, *ratios
        formats = "13.6g", "13.6g", "10.3g", "10.3g", "13.6g", "13.6g", "13.6g"
        widths = [int(spec[:2]) for spec in formats]
        heading = "".join(map(str.rjust, titles, widths))
        lines = ["term".ljust(width) + heading]
        for term, *figures in zip(terms, *columns, strict=True):
            lines.append(term.ljust(width) + "".join(map(format, figures, formats)))
        fit = f"{self.n_rows:,} rows. {self._fit()}"
        return "\n".join([*lines, "", fit, *map(printable, self.notes)])


def report_of(
    fit: Inference | Likelihood,
    choices: Choices,
    coefficients: Array,
    robust: bool | str | None,
    level: float,
) -> Report:
    """What least squares and a likelihood report alike, for the terms that `choices` names."""
    if fit.obstacle:
        note = f"There are no standard errors, since {fit.obstacle}."
        errors = Errors(np.full(len(coefficients), np.nan), 1, [note])
    else:
        errors = choices.choose(robust)
    freedom = np.nan if fit.is_ridge or fit.freedom < 1 else fit.freedom
    return Report(
        terms=choices.names,
        **errors.figures(coefficients, level),
        r_squared=1 - fit.unexplained,
        adjusted_r_squared=1 - fit.unexplained * fit.null_freedom / freedom,
        residual_error=fit.residual_error,
        n_rows=choices.n_rows,
        degrees_of_freedom=fit.freedom,
        notes=errors.notes,
        deviance=fit.deviances[0],
        null_deviance=fit.deviances[1],
    )


def report_of_least_squares(equation: Equation, robust: bool | str | None, level: float) -> Report:
    """Its collinear terms have no errors."""
    fit = equation.known_inference
    is_shown = np.append(equation.is_in_use, fit.has_intercept)
    names = np.array([*equation.names, "intercept"], object)[is_shown]
    is_collinear = np.append(fit.is_collinear, not fit.is_intercept_determined)[is_shown]

    def shown(errors: Array) -> Array:
        return np.where(is_collinear, np.nan, errors[is_shown])

    choices = Choices(
        names=names.tolist(),
        plain=shown(fit.errors()),
        robust=None if equation.robust_errors is None else shown(equation.robust_errors),
        robust_kind="HC1",
        freedom=fit.freedom,
        robust_freedom=equation.n_clusters - 1 if equation.n_clusters else fit.freedom,
        n_rows=fit.summary.n_rows,
        n_clusters=equation.n_clusters,
        support=equation.support.shown(is_shown),
    )
    report = report_of(fit, choices, fit.solution[is_shown], robust, level)
    if is_collinear.any() and not fit.obstacle:
        terms = named(names[is_collinear].tolist())
        report.notes.append(f"Collinear, and so with no standard errors: {terms}.")
    return replace(report, residual_error=np.nan) if fit.is_ridge else report
