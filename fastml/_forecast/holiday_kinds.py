"""Sorts the days on and around holidays into kinds, each of which may have an effect.

The public holidays together are a *set*, the user's events are another, and so is each name. Every
set has the same kinds, so a name that was never seen gets the effects that the others share. Saved
models depend on their order.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fastml._core.types import Array
from fastml._forecast.holidays import Holidays
from fastml._forecast.times import weekdays_of

REACH = 7  # days, before and after
OFFSETS = np.array(sorted(range(-REACH, REACH + 1), key=abs))
BRIDGE, RUN_UP, AFTERMATH, N_IN_SET = range(len(OFFSETS), len(OFFSETS) + 4)
N_SHARED_SETS = 2
_MONDAY, _FRIDAY = 0, 4


def count_kinds(holidays: Holidays) -> int:
    """Of all the sets."""
    return N_IN_SET * (N_SHARED_SETS + len(holidays.labels))


def _kinds_in_set(marked: Array) -> tuple[Array, Array, Array]:
    """Days, the kinds that they are of, and how far. Each counts from the nearest marked day."""
    days, firsts = np.unique(marked + OFFSETS[:, None], return_index=True)
    kinds = firsts // len(marked)
    offsets, weekdays = OFFSETS[kinds], weekdays_of(days)
    is_bridge = ((offsets == -1) & (weekdays == _MONDAY)) | ((offsets == 1) & (weekdays == _FRIDAY))
    nearness = 1 - np.abs(offsets) / (REACH + 1)
    amounts = np.ones(len(days)), is_bridge, nearness * (offsets < 0), nearness * (offsets > 0)
    others = np.repeat([BRIDGE, RUN_UP, AFTERMATH], len(days))
    return np.tile(days, 4), np.append(kinds, others), np.concatenate(amounts)


@dataclass(frozen=True)
class Kinds:
    """Those that some days are of. A step of over a day counts as one day."""

    numbers: Array  # of the kinds, among those of all the sets
    amounts: sparse.csr_array  # these kinds x days

    @classmethod
    def of(cls, holidays: Holidays, starts: Array, ends: Array) -> "Kinds":
        """For the stretches of days from each start, up to its end."""
        is_near = (holidays.days >= starts[0] - REACH) & (holidays.days < ends[-1] + REACH)
        days, names = holidays.days[is_near], holidays.names[is_near]
        sets = {0: days[names < holidays.n_public], 1: days[names >= holidays.n_public]}
        sets |= {N_SHARED_SETS + name: days[names == name] for name in np.unique(names).tolist()}
        amounts = sparse.csr_array((count_kinds(holidays), len(starts)))
        entries = []
        for number, marked in sets.items():
            if len(marked):
                own, kinds, shares = _kinds_in_set(marked)
                places = np.searchsorted(starts, own, side="right") - 1
                is_kept = (places >= 0) & (own < ends[places]) & (shares > 0)
                shares = shares / np.sqrt(ends - starts)[places]
                entries.append(
                    (shares[is_kept], N_IN_SET * number + kinds[is_kept], places[is_kept])
                )
        if entries:
            shares, kinds, places = map(np.concatenate, zip(*entries, strict=True))
            amounts = sparse.csr_array((shares, (kinds, places)), amounts.shape)
        numbers = np.flatnonzero(np.diff(amounts.indptr))
        return cls(numbers, amounts[numbers])
