"""Fast exact decision trees that can compare columns, and linear regression, on Numba kernels."""

# scikit-learn imports these two, which Python refuses once the main thread has ended.
import concurrent.futures.process
import concurrent.futures.thread  # noqa: F401
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastml import dask as dask
    from fastml import groups as groups
    from fastml import plot as plot
    from fastml._data.dataset import Dataset as Dataset
    from fastml._load import load as load
    from fastml.boosting._auto import AutoClassifier as AutoClassifier
    from fastml.boosting._auto import AutoRegressor as AutoRegressor
    from fastml.boosting._estimators import BoostingClassifier as BoostingClassifier
    from fastml.boosting._estimators import BoostingRegressor as BoostingRegressor
    from fastml.forest._estimators import ForestClassifier as ForestClassifier
    from fastml.forest._estimators import ForestRegressor as ForestRegressor
    from fastml.linear._estimator import LinearRegressor as LinearRegressor
    from fastml.linear._matrix import Matrix as Matrix
    from fastml.linear._regression import regression as regression
    from fastml.tree._choose_depth import choose_depth as choose_depth
    from fastml.tree._comparison_tree import FeatureComparisonTree as FeatureComparisonTree
    from fastml.tree._estimators import TreeClassifier as TreeClassifier
    from fastml.tree._estimators import TreeRegressor as TreeRegressor

__version__ = "0.2.0"

# Each name is imported on first use: Numba and scikit-learn take over a second to load.
_MODULES = ("dask", "groups", "plot")
_HOMES = {
    "Dataset": "_data.dataset",
    "Matrix": "linear._matrix",
    "LinearRegressor": "linear._estimator",
    "regression": "linear._regression",
    "FeatureComparisonTree": "tree._comparison_tree",
    "TreeClassifier": "tree._estimators",
    "TreeRegressor": "tree._estimators",
    "ForestClassifier": "forest._estimators",
    "ForestRegressor": "forest._estimators",
    "BoostingClassifier": "boosting._estimators",
    "BoostingRegressor": "boosting._estimators",
    "AutoClassifier": "boosting._auto",
    "AutoRegressor": "boosting._auto",
    "load": "_load",
    "choose_depth": "tree._choose_depth",
}
__all__ = [*_HOMES, "groups"]  # noqa: PLE0604 (the other modules need extras)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"fastml.{name}")
    if name in _HOMES:
        return getattr(import_module(f"fastml.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'fastml' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*_HOMES, *_MODULES})
