"""Decides what a period with no row means: that nothing happened, or that nothing is known."""

from dataclasses import replace

import numpy as np
from scipy.special import bdtrc

from fastml._core.phrases import ARGUMENT
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._forecast.keys import Keys
from fastml._forecast.panel import Panel

MEANINGS = "zero", "unknown"
_FEWEST_ONES = 0.02  # as a share of the values, for counts that reach down to 0
_FEWEST_ZEROS = 0.05  # as a share of the ones, for those counts
_MANY_ABSENT = 0.1  # as a share of the periods
_SPARSE = 0.3  # likewise, of one series
_JUMPY = 0.25  # the mean change from row to row, as a share of the mean
_SHUT = 1 / 8  # the largest share of its periods in which a shut phase has a row
_BY_CHANCE = 1e-3
_MANY_CHANGES = 0.2  # of the runs of periods with no row


def _with_zeros(panel: Panel, is_zero: Array) -> Panel:
    """Those cells take the known columns of the last row before them."""
    known = panel.known
    if known.size:
        cells = np.flatnonzero(is_zero)
        rows = np.flatnonzero(panel.codes >= 0)
        known = known.copy()
        known[cells] = known[rows[np.searchsorted(rows, cells) - 1]]
    return replace(panel, values=np.where(is_zero, 0.0, panel.values), known=known)


def _shut_cells(panel: Panel, is_absent: Array, season: int) -> Array:
    """The absent ones at a phase that lacks its rows far more often than chance would have it."""
    is_long = panel.lengths >= 2 * season
    if season == 1 or not is_long.any():
        return np.zeros(len(is_absent), np.bool_)
    cells = np.flatnonzero(panel.by_cell(is_long))
    series = np.repeat(np.arange(is_long.sum()), panel.lengths[is_long])
    phases = series * season + cells % season
    counts = np.bincount(phases).reshape(-1, season)
    n_absent = np.bincount(phases, is_absent[cells]).reshape(-1, season)
    is_rare = n_absent >= (1 - _SHUT) * counts
    usual = ((n_absent * ~is_rare).sum(axis=1) + 0.5) / ((counts * ~is_rare).sum(axis=1) + 0.5)
    is_shut = is_rare & (
        np.log(usual)[:, None] * (n_absent - 3 * (counts - n_absent)) < np.log(_BY_CHANCE)
    )
    found = np.zeros(len(is_absent), np.bool_)
    found[cells] = is_shut.ravel()[phases]
    return found & is_absent


def _omits_zeros(panel: Panel, n_absent: int) -> bool:
    """Whether the table is of counts that would often be 0, and hardly ever are. One of other
    amounts that may be 0, such as takings, is refused if it matters."""
    values = panel.values[~np.isnan(panel.values)]
    if (panel.values[panel.codes >= 0] == 0).sum() > n_absent / 10 or (values < 0).mean() > 0.1:
        return False
    n_ones = (values == 1).sum()
    are_small_counts = (values == np.floor(values)).all() and n_ones >= _FEWEST_ONES * len(values)
    if are_small_counts and n_absent >= max(_FEWEST_ZEROS * n_ones, 2):
        warn(
            f"{n_absent:,} periods have no row, and count as 0, since the target is a count that "
            f"is not written when it is 0. Set {ARGUMENT.absent} to 'zero' to say so, or to "
            "'unknown'."
        )
        return True
    if n_absent < _MANY_ABSENT * len(panel.values) or n_absent < 5:
        return False
    sizes = np.abs(values)
    is_jumpy = np.mean(np.abs(np.diff(sizes)) / (sizes[1:] + sizes[:-1] + 1e-300)) > _JUMPY / 2
    repeats = np.mean(np.diff(values) == 0) > 0.5 and n_absent > len(values)  # as one price does
    if is_jumpy or repeats:
        raise ValueError(
            f"{n_absent / len(panel.values):.0%} of the periods have no row, and the target is "
            f"hardly ever 0. Set {ARGUMENT.absent} to 'zero' if nothing happened in them, or to "
            "'unknown' if they were not recorded."
        )
    return False


def _refuse_sparse_series(panel: Panel, is_absent: Array, keys: Keys) -> None:
    """One that keeps missing periods which others have is a slow seller, or has longer steps."""
    if not is_absent.any():
        return
    shares = panel.totals(is_absent) / panel.lengths
    n_gaps = panel.totals(is_absent & ~np.roll(is_absent, 1))
    is_sparse = (n_gaps >= 5) & (shares >= max(3 * np.quantile(shares, 0.1), _SPARSE))
    is_sparse &= panel.totals((panel.values == 0) & (panel.codes >= 0)) == 0
    if is_sparse.any():
        series = int(is_sparse.argmax())
        raise ValueError(
            f"{shares[series]:.0%} of the periods of {keys.label(series)} have no row. Set "
            f"{ARGUMENT.absent} to 'zero' if nothing happened in them, or to 'unknown' if they "
            "were not recorded. Fit series of different spacings apart."
        )


def fill_shut_days(panel: Panel, is_holiday: Array) -> Panel:
    """Zeros on the holidays of a series that lacks their rows far more often than chance would."""
    is_absent = panel.codes < 0
    n_holidays, n_lacking = panel.totals(is_holiday), panel.totals(is_absent & is_holiday)
    usual = (panel.totals(is_absent) - n_lacking + 0.5) / (panel.lengths - n_holidays + 1)
    is_shut = bdtrc(n_lacking - 1, n_holidays.astype(np.int64), usual) < _BY_CHANCE
    return _with_zeros(panel, is_absent & is_holiday & panel.by_cell(is_shut))


def warn_of_guessed_known(panel: Panel, names: tuple[str, ...]) -> None:
    """A zero with no row has the known columns of the row before it, which may well be wrong."""
    if not names:
        return
    has_row = panel.codes >= 0
    is_guessed = ~has_row & (panel.values == 0)
    before = np.flatnonzero(is_guessed[:-1] & has_row[1:])  # the last of each run
    for name, cells in zip(names, panel.known.T, strict=True):
        changes = np.nan_to_num(cells[before]) != np.nan_to_num(cells[before + 1])
        if changes.sum() > _MANY_CHANGES * max(len(before), has_row.sum() / 4):
            warn(
                f"{is_guessed.mean():.0%} of the periods have no row, and the known column "
                f"{name!r} often changes across those, so its effect will be too weak. Add a row "
                "with a target of 0 and its true value for every period that has none."
            )


def fill_absent(
    panel: Panel, meaning: str | None, seasons: list[int], keys: Keys, last_period: int
) -> tuple[Panel, str | None]:
    """The panel with its zeros, and the meaning. If none is given, the table decides: shut hours
    and days are 0, and so is every absent period of a table that leaves out its zeros."""
    is_absent = (panel.codes < 0) & np.isnan(panel.values)
    if meaning is None and is_absent.any():
        is_shut = np.any([_shut_cells(panel, is_absent, season) for season in seasons], axis=0)
        n_others = int((is_absent & ~is_shut).sum())
        if not n_others or not _omits_zeros(panel, n_others):
            _refuse_sparse_series(panel, is_absent & ~is_shut, keys)
            return _with_zeros(panel, is_shut), None
        meaning = "zero"
    if meaning == "zero":
        panel = panel.up_to(last_period)
        panel = _with_zeros(panel, panel.codes < 0)
    return panel, meaning
