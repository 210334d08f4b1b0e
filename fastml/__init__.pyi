# The registry: every public name, and the module that holds it. Type checkers read this file, and
# so does `_core/registry.py`, for the imports, `load`, the command line and the contract tests.

from fastml import dask as dask
from fastml import groups as groups
from fastml import plot as plot
from fastml._additive.estimators import AdditiveClassifier as AdditiveClassifier
from fastml._additive.estimators import AdditiveRegressor as AdditiveRegressor
from fastml._additive.scorecard.estimator import Scorecard as Scorecard
from fastml._base.load import load as load
from fastml._boosting.auto import AutoClassifier as AutoClassifier
from fastml._boosting.auto import AutoRegressor as AutoRegressor
from fastml._boosting.estimators import BoostingClassifier as BoostingClassifier
from fastml._boosting.estimators import BoostingRegressor as BoostingRegressor
from fastml._classic.comparison_tree import FeatureComparisonTree as FeatureComparisonTree
from fastml._classic.matrix import Matrix as Matrix
from fastml._classic.regression import regression as regression
from fastml._data.dataset import Dataset as Dataset
from fastml._exact.choose_depth import choose_depth as choose_depth
from fastml._exact.forest import ForestClassifier as ForestClassifier
from fastml._exact.forest import ForestRegressor as ForestRegressor
from fastml._exact.tree import TreeClassifier as TreeClassifier
from fastml._exact.tree import TreeRegressor as TreeRegressor
from fastml._forecast.forecaster import Forecaster as Forecaster
from fastml._linear.classifier import LinearClassifier as LinearClassifier
from fastml._linear.estimator import LinearRegressor as LinearRegressor
from fastml._series.estimators import SeriesClassifier as SeriesClassifier
from fastml._series.estimators import SeriesRegressor as SeriesRegressor
from fastml._series.features import SeriesFeatures as SeriesFeatures

__all__: list[str]
__version__: str
