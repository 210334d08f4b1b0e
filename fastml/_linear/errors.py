"""Chooses the standard errors that the rows support, and turns them into p values and intervals.

Plain errors take the model's own word for the noise. They are the more precise, so they stand until
the rows contradict them. Robust errors hold whatever the noise is, but only if they rest on enough
rows.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from fastml._core.scales import ramp
from fastml._core.settings import flag
from fastml._core.types import Array

TEXTBOOK = "textbook"  # the robust errors, with nothing allowed for
_DOUBTFUL = 3, 5  # standard errors, over which an excess of variance goes from chance to proven
_FEW_ROWS = 25, 50  # over which the correction for a small sample fades out
_FEWEST_ROWS = 2.5  # below which a robust error says nothing
_FEW_COPIES = 1.02, 1.05  # the mean number of a row's copies, over which they come to count


def named(names: list[str], most: int = 8) -> str:
    """A list for a message."""
    return str(names[:most])[1:-1] + f" and {len(names) - most:,} more" * (len(names) > most)


def read_robust(robust: Any) -> bool | str | None:
    """The argument of that name."""
    if robust is None or (isinstance(robust, str) and robust == TEXTBOOK):
        return robust
    if isinstance(robust, str):
        raise ValueError(f'robust must be None, True, False or "{TEXTBOOK}", not {robust!r}.')
    return flag("robust", robust)


@dataclass(frozen=True)
class Support:
    """What a fit knows of its rows beyond its model. A file before version 4 has none of it."""

    effective_rows: Array | None = None  # of each term, and then of the intercept
    copies: float = 1.0  # the mean number of a row's; or under 1, if a row counts several cases
    overdispersion: float = 1.0  # of counts: their variance over their mean

    def shown(self, is_shown: Array) -> "Support":
        """For some coefficients, among those of every output in turn."""
        if self.effective_rows is None:
            return self
        return replace(self, effective_rows=np.resize(self.effective_rows, len(is_shown))[is_shown])


@dataclass(frozen=True)
class Errors:
    """Those of some coefficients. A t value times its `scales` has those degrees of `freedom`."""

    sizes: Array
    freedom: Any
    notes: list[str]
    scales: Any = 1.0

    @np.errstate(divide="ignore", invalid="ignore")
    def figures(self, coefficients: Array, level: float) -> dict[str, Any]:
        """As the fields of a `Report`."""
        t_values = coefficients / self.sizes
        margins = -stdtrit(self.freedom, (1 - level) / 2) * self.sizes / self.scales
        return {
            "coefficients": coefficients,
            "standard_errors": self.sizes,
            "t_values": t_values,
            "p_values": 2 * stdtr(self.freedom, -np.abs(t_values * self.scales)),
            "intervals": np.column_stack([coefficients - margins, coefficients + margins]),
            "level": level,
        }


@dataclass(frozen=True)
class Choices:
    """Both kinds of error for some coefficients, with their textbook degrees of freedom."""

    names: list[str]
    plain: Array
    robust: Array | None
    robust_kind: str
    freedom: float
    robust_freedom: float
    n_rows: int
    n_clusters: int
    support: Support  # for these coefficients

    def _where(self, is_so: Array) -> str:
        return named([self.names[index] for index in np.flatnonzero(is_so)])

    def _textbook(self) -> Errors:
        if self.robust is None:
            raise ValueError(
                "Robust errors need a second pass over all the rows, which partial_fit does not "
                "have. Use fit, or fastml.dask.fit."
            )
        note = f"The standard errors are robust ({self.robust_kind})."
        if self.n_clusters:
            note = f"The standard errors are cluster-robust, for {self.n_clusters:,} clusters."
        return Errors(self.robust, self.robust_freedom, [note])

    def _with_few_rows(self, errors: Errors, shares: Any) -> Errors:
        """A robust variance from k rows is too small by 1 / k, and has k - 1 degrees of freedom.
        `shares` say how much of each error is a robust one."""
        rows = self.support.effective_rows
        if rows is None:
            return errors
        weights = shares * (1 - ramp(rows, *_FEW_ROWS)) * ~np.isnan(errors.sizes)
        is_withheld = (weights > 0) & (rows < _FEWEST_ROWS)
        is_widened = (weights > 0) & ~is_withheld
        rows = np.maximum(rows, _FEWEST_ROWS)
        with np.errstate(divide="ignore"):
            freedom = np.minimum((rows - 1) / weights, errors.freedom)
        unit = "clusters" if self.n_clusters else "rows"
        notes = list(errors.notes)
        if is_widened.any():
            notes.append(
                f"The p values allow for resting on few {unit}: {self._where(is_widened)}."
            )
        if is_withheld.any():
            notes.append(f"Resting on too few {unit} for an error: {self._where(is_withheld)}.")
        sizes = np.where(is_withheld, np.nan, errors.sizes)
        return Errors(sizes, freedom, notes, np.sqrt(1 - weights / rows))

    def _with_copies(self, errors: Errors) -> Errors:
        copies = self.support.copies
        factor = 1 + (copies - 1) * ramp(copies, *_FEW_COPIES)
        if factor == 1:
            return errors
        note = f"The errors allow for copies, of which a row has {copies:.3g} on average."
        return replace(errors, sizes=errors.sizes * factor**0.5, notes=[*errors.notes, note])

    def _supported(self) -> Errors:
        """The plain errors, each widened as far as the rows prove it too small."""
        notes = []
        excess = self.support.overdispersion - 1
        factor = 1 + excess * ramp(excess * np.sqrt(self.n_rows / 2), *_DOUBTFUL)
        if factor > 1:
            notes.append(f"The errors allow for counts that vary {factor:.3g} times their mean.")
        plain = self.plain * np.sqrt(factor)
        rows = self.support.effective_rows
        if self.robust is None or rows is None or self.support.copies < 1:
            return Errors(plain, self.freedom, notes)
        with np.errstate(all="ignore"):
            evidence = (np.square(self.robust / plain) - 1) * np.sqrt(rows / 2)
        shares = ramp(np.nan_to_num(evidence), *_DOUBTFUL)
        if shares.any():
            terms = self._where(shares > 0)
            notes.append(f"The noise is uneven, so these have robust errors: {terms}.")
        sizes = np.where(shares > 0, plain + shares * (self.robust - plain), plain)
        return self._with_few_rows(Errors(sizes, self.freedom, notes), shares)

    def choose(self, robust: bool | str | None) -> Errors:
        """As the argument of that name asks."""
        if robust is False:
            notes = ["These errors ignore the clusters."] if self.n_clusters else []
            return Errors(self.plain, self.freedom, notes)
        if robust == TEXTBOOK:
            return self._textbook()
        if robust or self.n_clusters:
            return self._with_copies(self._with_few_rows(self._textbook(), 1.0))
        return self._with_copies(self._supported())
