"""The parameters of the models of series."""

from dataclasses import KW_ONLY

import numpy as np
from sklearn.utils import check_random_state

from fastml._base.settings import RunSettings, settings
from fastml._core.settings import whole_number
from fastml._series.bank import Slider
from fastml._series.inputs import Series

MAX_TREES = 4096


@settings
class SeriesSettings(RunSettings):
    """The trees that slide along the series.

    Parameters
    ----------
    n_estimators : int
        The number of random trees, up to 4,096. Each has 64 leaves, and each leaf is one feature.
    verbose : bool
        Whether to show a progress bar.
    """

    n_estimators: int = 256
    _: KW_ONLY
    verbose: bool = False

    def _draw(self, series: Series) -> Slider:
        n_estimators = whole_number("n_estimators", self.n_estimators, 1, MAX_TREES)
        seed = int(check_random_state(self.random_state).randint(np.iinfo(np.int32).max))
        return Slider.draw(series, n_estimators, seed)
