"""Fast exact decision trees, forests, boosting, linear models and forecasts, for raw tables.

The models follow scikit-learn's interface. `AutoClassifier` and `AutoRegressor` need no tuning, and
are a good start. The others are `TreeClassifier`, `ForestClassifier`, `BoostingClassifier` and
`LinearClassifier`, and the matching regressors. A fitted model has `predict`, `explain`, `save`,
`to_sql` and `to_onnx`, and `load` opens a saved one. `Dataset.from_csv` reads a CSV file.
`SeriesClassifier` and `SeriesRegressor` predict from whole series, and `Forecaster` forecasts many
series from one long table.
"""

# scikit-learn imports these two, which Python refuses once the main thread has ended.
import concurrent.futures.process
import concurrent.futures.thread  # noqa: F401

from fastml._core import registry as _registry

__version__ = "0.4.0"
__all__ = sorted(_registry.HOMES.keys() - {"dask", "plot"})  # noqa: PLE0605 (those need extras)
__getattr__ = _registry.find


def __dir__() -> list[str]:
    return sorted(_registry.HOMES)
