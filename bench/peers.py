"""The boosting peers, set up like fastml's defaults."""

from typing import Any

import lightgbm
import xgboost


def light(classify: bool, threads: int | None = None) -> Any:
    """LightGBM, whose defaults are the same as ours."""
    return (lightgbm.LGBMClassifier if classify else lightgbm.LGBMRegressor)(
        n_jobs=threads, verbose=-1
    )


def extreme(classify: bool, threads: int | None = None) -> Any:
    """XGBoost, growing 31 leaves best first."""
    return (xgboost.XGBClassifier if classify else xgboost.XGBRegressor)(
        n_estimators=100,
        learning_rate=0.1,
        grow_policy="lossguide",
        max_leaves=31,
        max_depth=0,
        enable_categorical=True,
        n_jobs=threads,
    )
