"""Opens a model file as the model that it holds."""

from typing import Any

from fastml._core.atomic import FilePath
from fastml._export import model_file
from fastml._export.checks import require
from fastml._models.base import Model
from fastml.boosting._auto import AutoClassifier, AutoRegressor
from fastml.boosting._estimators import BoostingClassifier, BoostingRegressor
from fastml.forest._estimators import ForestClassifier, ForestRegressor
from fastml.linear._estimator import LinearRegressor
from fastml.tree._estimators import TreeClassifier, TreeRegressor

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
