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
    from fastml._base.load import load as load
    from fastml._boosting.auto import AutoClassifier as AutoClassifier
    from fastml._boosting.auto import AutoRegressor as AutoRegressor
    from fastml._boosting.estimators import BoostingClassifier as BoostingClassifier
    from fastml._boosting.estimators import BoostingRegressor as BoostingRegressor
    from fastml._data.dataset import Dataset as Dataset
    from fastml._exact.choose_depth import choose_depth as choose_depth
    from fastml._exact.comparison_tree import FeatureComparisonTree as FeatureComparisonTree
    from fastml._exact.forest import ForestClassifier as ForestClassifier
    from fastml._exact.forest import ForestRegressor as ForestRegressor
    from fastml._exact.tree import TreeClassifier as TreeClassifier
    from fastml._exact.tree import TreeRegressor as TreeRegressor
    from fastml._linear.estimator import LinearRegressor as LinearRegressor
    from fastml._linear.matrix import Matrix as Matrix
    from fastml._linear.regression import regression as regression

__version__ = "0.2.0"

# Each name is imported on first use: Numba and scikit-learn take over a second to load.
_MODULES = ("dask", "groups", "plot")
_HOMES = {
    "Dataset": "_data.dataset",
    "Matrix": "_linear.matrix",
    "LinearRegressor": "_linear.estimator",
    "regression": "_linear.regression",
    "FeatureComparisonTree": "_exact.comparison_tree",
    "TreeClassifier": "_exact.tree",
    "TreeRegressor": "_exact.tree",
    "ForestClassifier": "_exact.forest",
    "ForestRegressor": "_exact.forest",
    "BoostingClassifier": "_boosting.estimators",
    "BoostingRegressor": "_boosting.estimators",
    "AutoClassifier": "_boosting.auto",
    "AutoRegressor": "_boosting.auto",
    "load": "_base.load",
    "choose_depth": "_exact.choose_depth",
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
