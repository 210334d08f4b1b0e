"""Opens a model file as the model that it holds."""

from typing import Any

from fastml._base.estimator import Model
from fastml._boosting.auto import AutoClassifier, AutoRegressor
from fastml._boosting.estimators import BoostingClassifier, BoostingRegressor
from fastml._core.atomic import FilePath
from fastml._exact.forest import ForestClassifier, ForestRegressor
from fastml._exact.tree import TreeClassifier, TreeRegressor
from fastml._io import model_file
from fastml._io.checks import require
from fastml._linear.estimator import LinearRegressor

_MODELS: tuple[type[Model], ...] = (
    LinearRegressor,
    TreeClassifier,
    TreeRegressor,
    ForestClassifier,
    ForestRegressor,
    BoostingClassifier,
    BoostingRegressor,
    AutoClassifier,
    AutoRegressor,
)


def _build(saved: model_file.Saved) -> Model:
    named = [model for model in _MODELS if model.__name__ == saved.model]
    require(len(named) == 1, "parts")
    return named[0]._from_saved(saved)


def load(path: FilePath, *, max_bytes: int = model_file.MAX_BYTES) -> Any:
    """Open a model that `save` wrote. The file is checked in full, and none of it is run.

    A file that would unpack to more than `max_bytes` is refused.
    """
    return model_file.read(path, max_bytes, _build)
