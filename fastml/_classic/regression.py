"""From a CSV file to an equation, by plain gradient descent."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastml._classic.matrix import Matrix
from fastml._core import threads
from fastml._core.atomic import FilePath
from fastml._core.docstrings import documented
from fastml._core.phrases import ARGUMENT
from fastml._core.settings import real_number, whole_number
from fastml._core.types import Array
from fastml._data.dataset import Dataset
from fastml._data.inputs import require_finite
from fastml._data.schema import Schema
from fastml._linear.descent import Descent
from fastml._linear.rounding import USUAL_PRECISION, without_rounding
from fastml._linear.summary import Summary, solve, summarise


@dataclass(frozen=True)
class Sample:
    """The attributes and the values of some rows."""

    table: Array
    targets: Array

    def summary(self) -> Summary:
        """All that least squares needs of them."""
        table = np.ascontiguousarray(self.table)
        summary = summarise(table, self.targets, np.ones(len(table)), threads.count(None))
        if not np.isfinite(summary.factor).all():
            raise ValueError("The data's squares overflow. Rescale it.")
        return summary

    def error(self, coefficients: Array, power: int = 1) -> float:
        """The mean absolute, or squared, error of an equation whose intercept is last."""
        with np.errstate(over="ignore", invalid="ignore"):
            predictions = self.table @ coefficients[:-1] + coefficients[-1]
            return float(np.mean(np.abs(predictions - self.targets) ** power))


def split_rows(
    dataset: Dataset, attributes: Sequence[str], value: str, percentage: float
) -> tuple[Sample, Sample]:
    """The training rows and the validation rows."""
    if isinstance(attributes, str) or not len(attributes):
        raise ValueError(f"attribute_columns must be a list of names, not {attributes!r}.")
    # Reading the numbers before the split lets a message give a cell's row in the file.
    chosen = dataset.select_columns([*attributes, value])
    numbers = chosen._numbers()
    require_finite(numbers, Schema(numbers.shape[1], tuple(chosen.header), {}))
    real_number("test_percentage", percentage, 0, 0.5, above=True)
    parts = dataset._split_indices(percentage, "text")
    if not len(parts[1]):
        raise ValueError(
            f"A test percentage of {percentage:g} leaves none of the {len(dataset)} data row(s) "
            "for validation. Raise it, or add rows."
        )
    train, validation = (Sample(numbers[part, :-1], numbers[part, -1]) for part in parts)
    return train, validation


def least_squares(rows: Sample) -> Array:
    """The exact coefficients, intercept last."""
    summary = without_rounding(rows.summary(), True, USUAL_PRECISION)
    return solve(summary, 0, fit_intercept=True, standardize=True)


def descend(
    rows: Sample, alpha: float | None, steps: int, remedy: str, scale: bool = False
) -> Array:
    """The coefficients, intercept last, after `steps` steps from zero. With `scale` they are taken
    on standardised columns, and then no `alpha` means half the largest stable one."""
    descent = Descent(
        rate=None if scale and alpha is None else real_number("alpha", alpha, 0, above=True),
        steps=whole_number("gradient_descent_steps", steps, 0),
        n_threads=threads.count(None),
        standardize=scale,
        rate_name=ARGUMENT.alpha,
        remedy=remedy,
    )
    table = np.ascontiguousarray(rows.table)
    if descent.prefers_rows(*table.shape):
        return descent.on_rows(table, rows.targets)[0]
    return descent.on_summary(rows.summary())[0]


@documented
def regression(
    dataset_file: FilePath | Dataset,
    attribute_columns: Sequence[str],
    value_column: str,
    test_percentage: float,
    alpha: float,
    gradient_descent_steps: int,
) -> tuple[Matrix, float]:
    """Fit a linear equation to a CSV file, by plain gradient descent from zero.

    The columns are not scaled, so descent may stop far from the best equation. `LinearRegressor`
    finds that exactly.

    Parameters
    ----------
    dataset_file : str, path or Dataset
        The table.
    attribute_columns : list of str
        The columns to predict from.
    value_column : str
        The column to predict.
    test_percentage : float
        The share of the rows that `Dataset.split` sets aside for validation.
    alpha : float
        The size of a step.
    gradient_descent_steps : int
        The number of steps.

    Returns
    -------
    W : Matrix
        One coefficient in each row, with the intercept last.
    error : float
        The mean absolute error on the validation rows.

    Examples
    --------
    >>> import fastml
    >>> table = fastml.Dataset([["x", "y"], *([str(x), str(2 * x + 1)] for x in range(8))])
    >>> W, error = fastml.regression(table, ["x"], "y", 0.25, 0.05, 2000)
    >>> W.data.round(3).tolist()
    [[2.0], [1.0]]
    """
    dataset = dataset_file if isinstance(dataset_file, Dataset) else Dataset.from_csv(dataset_file)
    train, validation = split_rows(dataset, attribute_columns, value_column, test_percentage)
    coefficients = descend(train, alpha, gradient_descent_steps, "LinearRegressor, which is exact")
    return Matrix(coefficients[:, None]), validation.error(coefficients)
