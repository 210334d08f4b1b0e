"""A linear model's prediction, as what each of its columns adds."""

from dataclasses import dataclass

import numpy as np

from fastml._core.types import Array


@dataclass(frozen=True)
class Additive:
    """A column adds its number times its slope, or its category's amount."""

    slopes: Array  # 0 for categories
    missing: Array  # what a column of numbers adds where it is missing; NaN if that is not known
    amounts: dict[int, Array]  # by column: that of a missing value, and then of each category
    products: tuple[tuple["Additive", "Additive"], ...] = ()  # of two sums each, which are added

    def parts(self, table: Array) -> Array:
        """Rows x columns, without the products."""
        parts = np.where(np.isnan(table), self.missing, table * self.slopes)
        for column, amounts in self.amounts.items():
            parts[:, column] = amounts[np.nan_to_num(table[:, column], nan=-1).astype(np.intp) + 1]
        return parts
