"""The boosting peers, set up like fastml's defaults."""

from pathlib import Path
from typing import Any

import lightgbm
import xgboost
from hessboost.sklearn import HessboostClassifier, HessboostRegressor

_LIKE_OURS = {
    "n_estimators": 100,
    "learning_rate": 0.1,
    "grow_policy": "lossguide",
    "max_leaves": 31,
}


def light(classify: bool, threads: int | None = None) -> Any:
    """LightGBM, whose defaults are ours but for the penalty."""
    return (lightgbm.LGBMClassifier if classify else lightgbm.LGBMRegressor)(
        n_jobs=threads, verbose=-1
    )


def extreme(classify: bool, threads: int | None = None) -> Any:
    """XGBoost, growing 31 leaves best first."""
    return (xgboost.XGBClassifier if classify else xgboost.XGBRegressor)(
        **_LIKE_OURS,
        max_depth=0,
        enable_categorical=True,
        n_jobs=threads,
    )


def hess(classify: bool, threads: int | None = None) -> Any:
    """hessboost, likewise. It needs a limit on the depth."""
    return (HessboostClassifier if classify else HessboostRegressor)(
        **_LIKE_OURS,
        max_depth=30,
        n_jobs=threads,
    )


class Compiled:
    """An XGBoost model of two classes, compiled to C by TL2cgen."""

    def __init__(self, model: Any, library: Path, threads: int) -> None:
        import tl2cgen
        import treelite

        trees = treelite.frontend.from_xgboost(model.get_booster())
        tl2cgen.export_lib(trees, "gcc", library, params={"parallel_comp": 4, "quantize": 1})
        self._predictor = tl2cgen.Predictor(library, nthread=threads)
        self._matrix = tl2cgen.DMatrix

    def predict(self, X: Any) -> Any:
        """Each row's class."""
        return self._predictor.predict(self._matrix(X)).ravel() > 0.5
