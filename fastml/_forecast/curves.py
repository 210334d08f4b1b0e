"""The effect of one known column: a broken line or, for categories, a table.

Effects are logarithms of factors. They count from that of the column's usual value, which so stands
in for a value that the fit did not see.
"""

from dataclasses import dataclass, replace

import numpy as np

from fastml._core.types import Array

_BENDS = 0.1, 0.35, 0.65, 0.9  # the quantiles at which a line may bend
_FEW_VALUES = 8  # so many distinct ones each get a bend
_MOST_CATEGORIES = 30
_CONFIRMING = 4.0  # standard errors, by which the target stands out at far values that count
_FURTHEST_EFFECT = 2.0  # that a line adds beyond its ends
_SURE = 2.5  # standard errors, at which half of a slope goes on beyond the ends
# Standard deviations, as shares of an effect.
_DOUBT_BEYOND = 0.2
_DOUBT_OF_ONE_RUN = 0.4
_DOUBT_OF_CONSTANT = 0.3  # of the effect of a column that never changed in the fit


def _line_knots(present: Array, surprises: Array) -> Array:
    """A few far values do not stretch a line, unless the target stands out there too. A common
    lowest value, such as no stock, may have a step after it."""
    distinct, counts = np.unique(present, return_counts=True)
    if not len(distinct):
        return distinct
    low, *bends, high = np.quantile(present, [0.01, *_BENDS, 0.99], method="nearest")
    reach = 3 * (high - low) or np.inf
    near = distinct[(distinct >= low - reach) & (distinct <= high + reach)]
    far = [
        np.quantile(present[is_far], 0.5, method="nearest")
        for is_far in (present < near[0], present > near[-1])
        if abs(surprises[is_far].sum()) > _CONFIRMING * surprises.std() * np.sqrt(is_far.sum())
    ]
    if len(near) <= _FEW_VALUES:
        return np.union1d(near, far)
    if counts[0] > 0.02 * len(present) and near[0] == distinct[0]:
        bends.append(near[1])
    return np.unique([near[0], *bends, near[-1], *far])


def _table_knots(present: Array, surprises: Array) -> Array:
    """The commonest category, and those whose values stand out the most."""
    codes, indices, counts = np.unique(present, return_inverse=True, return_counts=True)
    scores = np.abs(np.bincount(indices, surprises)) / np.sqrt(counts)
    scores[counts == counts.max(initial=0)] += 0.5
    return np.sort(codes[np.argsort(-scores, kind="stable")[:_MOST_CATEGORIES]])


def _believed(terms: Array, coefficients: Array, covariance: Array) -> Array:
    """The sum that each row of terms gives, as far as it is sure."""
    sums = terms @ coefficients
    variances = np.einsum("ij,jk,ik->i", terms, covariance, terms) + 1e-20
    return sums * (1 - 1 / (1 + (sums**2 / variances / _SURE**2) ** 2))


@dataclass(frozen=True)
class Curve:
    """It is flat until it is given coefficients."""

    is_table: bool
    knots: Array  # in order; or the codes of the categories that have an effect
    usual: float  # the median of a line, and otherwise the commonest value, which may be NaN
    heights: Array  # at each knot, and then for a missing value
    runs: Array  # likewise: how often the column came to that value
    slopes: Array  # beyond the low end and the high one, and then the standard deviations of those

    @classmethod
    def flat(cls, cells: Array, surprises: Array, is_table: bool) -> "Curve":
        """With knots that suit some cells. `surprises` is how far the target stands out at each."""
        is_present = ~np.isnan(cells)
        present = cells[is_present]
        knots = (_table_knots if is_table else _line_knots)(present, surprises[is_present])
        zeros = np.zeros(len(knots) + 1)
        curve = cls(is_table, knots, np.nan, zeros, zeros, np.zeros(4))
        indices = curve._nearest(cells)
        firsts = indices[np.diff(indices, prepend=-2) != 0]
        runs = np.bincount(firsts[firsts >= 0], minlength=len(zeros))
        if curve.is_line:
            usual = np.quantile(present, 0.5, method="nearest")
        else:
            usual = np.append(knots, np.nan)[np.bincount(indices[indices >= 0]).argmax()]
        return replace(curve, usual=float(usual), runs=runs.astype(float))

    @property
    def is_line(self) -> bool:
        """Whether it has a slope."""
        return not self.is_table and len(self.knots) > 1

    def _nearest(self, cells: Array) -> Array:
        """Each cell's index in `heights`, or -1 if a table has none."""
        if self.is_line:
            indices = np.searchsorted((self.knots[:-1] + self.knots[1:]) / 2, cells)
        else:
            indices = np.searchsorted(self.knots, cells)
            indices[np.append(self.knots, np.nan)[indices] != cells] = -1
        return np.where(np.isnan(cells), len(self.knots), indices)

    def _places(self, cells: Array) -> Array:
        """0 at the first knot and 1 at the last. Positive numbers, such as prices, count by their
        logarithms. A missing value has the place of the usual one."""
        cells = np.where(np.isnan(cells), self.usual, cells)
        low, high = self.knots[[0, -1]]
        if low > 0:
            return np.log(np.maximum(cells, low / 4) / low) / np.log(high / low)
        return (cells - low) / (high - low)

    def slope_term(self, cells: Array) -> Array:
        """From 0 to 1 between the knots, and no more than as far again beyond them."""
        if not self.is_line:
            return np.zeros(len(cells))
        return self._places(cells).clip(-1, 2)

    def _line_terms(self, cells: Array) -> Array:
        """The slope, and for each bend a tent that rises from 0 at both ends."""
        places = self._places(cells).clip(0, 1)[:, None]
        bends = self._places(self.knots[1:-1]).clip(1e-9, 1 - 1e-9)
        return np.hstack([places, np.minimum(places / bends, (1 - places) / (1 - bends)) / 2])

    def terms(self, cells: Array) -> Array:
        """Cells x the terms that its heights are a sum of. The last is for missing values."""
        usual = np.array([self.usual])
        if self.is_line:
            terms = self._line_terms(cells) - self._line_terms(usual)
            return np.column_stack([terms, np.isnan(cells)])
        terms = self._nearest(cells)[:, None] == np.arange(len(self.heights))
        terms[:, self._nearest(usual)] = False
        return terms.astype(float)

    def groups(self) -> Array:
        """The terms of a group have coefficients of like size."""
        if self.is_line:
            return np.array([0, *[1] * (len(self.knots) - 2), 2])
        return np.array([*[0] * len(self.knots), 2])

    def with_coefficients(self, coefficients: Array, covariance: Array) -> "Curve":
        """Of the terms. A slope that may be noise does little harm until it is taken further."""
        terms = self.terms(np.append(self.knots, np.nan))
        curve = replace(self, heights=terms @ coefficients)
        if not self.is_line:
            return curve
        widths = np.maximum(np.diff(self._places(self.knots)), 1e-9)
        ends = (np.diff(terms[:-1], axis=0) / widths[:, None])[[0, -1]]
        whole = terms[[-2]] - terms[[0]]
        slopes = sum(_believed(each, coefficients, covariance) for each in (whole, ends - whole))
        doubts = np.hypot(_DOUBT_BEYOND * slopes, ends @ coefficients - slopes)
        return replace(curve, slopes=np.append(slopes, doubts))

    def _beyond(self, cells: Array, slopes: Array) -> Array:
        """What a line adds as it goes on past its ends."""
        if not self.is_line:
            return np.zeros(len(cells))
        places = self._places(cells)
        added = slopes[0] * np.minimum(places, 0) + slopes[1] * np.maximum(places - 1, 0)
        return added / np.hypot(1, added / _FURTHEST_EFFECT)

    def effects(self, cells: Array) -> Array:
        """Of each cell."""
        if not self.is_line:
            return np.append(self.heights, 0.0)[self._nearest(cells)]
        within = np.interp(self._places(cells), self._places(self.knots), self.heights[:-1])
        within += self._beyond(cells, self.slopes[:2])
        return np.where(np.isnan(cells), self.heights[-1], within)

    def doubts(self, before: Array, after: Array) -> Array:
        """The standard deviation of the change in effect, from each of some cells to another. It
        grows for values that were rare in the fit, beyond its range, or not seen at all."""
        runs = [np.append(self.runs, 0)[self._nearest(cells)] for cells in (before, after)]
        change = self.effects(after) - self.effects(before)
        of_rare = _DOUBT_OF_ONE_RUN * change / np.sqrt(np.minimum(*runs).clip(1))
        of_far = self._beyond(after, self.slopes[2:]) - self._beyond(before, self.slopes[2:])
        spread = self.runs @ np.abs(self.heights) / (self.runs.sum() + 1e-9) / 2
        if np.count_nonzero(self.runs) < 2:
            spread = _DOUBT_OF_CONSTANT
        return np.linalg.norm([of_rare, of_far, spread * (runs[1] == 0)], axis=0)
