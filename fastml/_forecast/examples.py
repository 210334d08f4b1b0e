"""Forecasts with their answers, which the network learns from."""

from dataclasses import dataclass, replace

import numpy as np

from fastml._core.types import Array
from fastml._forecast import network
from fastml._forecast.features import Asked, make_features
from fastml._forecast.panel import Panel
from fastml.kernels.forecast.records import Rows


@dataclass(frozen=True)
class Examples:
    """They are small until they are made into rows."""

    panel: Panel
    asked: Asked
    targets: Array

    def times(self, factor: float) -> "Examples":
        """In other units."""
        panel = replace(self.panel, values=factor * self.panel.values)
        return Examples(panel, self.asked, factor * self.targets)

    def followed_by(self, others: "Examples") -> "Examples":
        """Both, in one panel."""
        values = np.append(self.panel.values, others.panel.values)
        lengths = np.append(self.panel.lengths, others.panel.lengths)
        asked = Asked(
            np.append(self.asked.series, others.asked.series + len(self.panel.lengths)),
            np.append(self.asked.origins, others.asked.origins),
            np.append(self.asked.steps, others.asked.steps),
        )
        targets = np.append(self.targets, others.targets)
        return Examples(Panel.of_values(values, lengths), asked, targets)

    def rows(
        self, seasons: list[int], usual_size: float, rng: np.random.Generator, n_threads: int
    ) -> Rows:
        """Their features and targets, as the network takes them."""
        features = make_features(self.panel, seasons, usual_size, self.asked, n_threads)
        return network.as_rows(features, self.targets, rng)
