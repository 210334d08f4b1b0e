"""The true values of all that a history is forecast for: its series, and any levels above them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastml._core.types import Array
from fastml._forecast.ahead import times_of_cells
from fastml._forecast.hierarchy import Hierarchy, Sums
from fastml._forecast.history import History
from fastml._forecast.panel import Panel
from fastml._forecast.times import Times


@dataclass(frozen=True)
class Nodes:
    """Without a hierarchy, they are just the series."""

    history: History
    names: list[tuple[Any, ...]]  # in the order of the results
    paths: Array  # of the history's series, as in `Hierarchy`
    sums: Sums | None
    panel: Panel  # the series, and then the sums
    numbers: Array  # of each of those, in `names`

    @classmethod
    def of(cls, history: History) -> "Nodes":
        """With the exact sums."""
        panel, names = history.panel, history.table.keys.names
        if not history.reading.has_hierarchy:
            numbers = np.arange(len(names))
            return cls(history, names, numbers[:, None], None, panel, numbers)
        hierarchy = Hierarchy.of(names)
        sums = Sums.of(panel, hierarchy.paths)
        values = np.append(panel.values, sums.exact().values)
        lengths = np.append(panel.lengths, sums.panel.lengths)
        has_rows = sums.of_cells(panel.codes >= 0) > 0
        both = replace(
            Panel.of_values(values, lengths),
            codes=np.append(panel.codes, np.where(has_rows, 0, -1)),
            first_periods=np.append(panel.first_periods, sums.panel.first_periods),
        )
        numbers = np.append(hierarchy.paths[:, -1], sums.nodes)
        return cls(history, hierarchy.names, hierarchy.paths, sums, both, numbers)

    @property
    def order(self) -> Array:
        """For each name, its series in `panel`."""
        return np.argsort(self.numbers)

    def _series_of(self, cells: Array) -> Array:
        return np.searchsorted(self.panel.starts, cells, side="right") - 1

    def numbers_of(self, cells: Array) -> Array:
        """The nodes that some cells are in."""
        return self.numbers[self._series_of(cells)]

    def times_of(self, cells: Array) -> Times:
        """A sum has those of its oldest series."""
        below = self.history.panel
        if self.sums:
            series = self._series_of(cells)
            oldest = np.append(np.arange(len(below.lengths)), self.sums.oldest)[series]
            cells = cells - self.panel.starts[series] + below.starts[oldest]
        return times_of_cells(self.history.table, below, self.history.reading.spacing, cells)
