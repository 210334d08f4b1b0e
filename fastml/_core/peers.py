"""Other libraries' names for our parameters, so that an error can say which one was meant."""

import difflib
import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_OUR_NAMES = {  # for those of LightGBM, XGBoost, CatBoost and scikit-learn
    "n_estimators": "num_iterations num_boost_round num_round num_trees iterations max_iter",
    "learning_rate": "eta shrinkage_rate",
    "max_leaf_nodes": "num_leaves max_leaves",
    "max_depth": "depth",
    "min_samples_leaf": "min_data_in_leaf min_child_samples min_child_weight",
    "l2": "lambda_l2 reg_lambda lambda l2_regularization l2_leaf_reg alpha c",
    "max_bins": "max_bin border_count",
    "subsample": "bagging_fraction",
    "max_features": "feature_fraction colsample_bytree colsample_bynode",
    "loss": "objective loss_function",
    "criterion": "objective loss loss_function",
    "power": "tweedie_variance_power",
    "quantile": "quantile_alpha alpha",
    "delta": "huber_slope alpha",
    "offset": "init_score base_margin",
    "monotonic_cst": "monotone_constraints",
    "interaction_cst": "interaction_constraints",
    "scoring": "metric eval_metric",
    "n_iter_no_change": "early_stopping_round early_stopping_rounds",
    "class_weight": "scale_pos_weight is_unbalance",
    "categorical_features": "categorical_feature cat_features",
    "min_impurity_decrease": "min_gain_to_split min_split_gain gamma",
    "random_state": "seed random_seed",
    "n_jobs": "num_threads nthread thread_count",
    "verbose": "verbosity",
    "X_val": "eval_set",
    "y_val": "eval_set",
    "sample_weight_val": "eval_sample_weight sample_weight_eval_set",
}


def ours_for(name: str, known: Collection[str]) -> list[str]:
    """Those of the known parameters that other libraries call by that name."""
    return [ours for ours in known if name.lower() in _OUR_NAMES.get(ours, "").split()]


def hint_for(name: str, known: Collection[str]) -> str:
    """A sentence for someone who gave a name that is not among the known ones."""
    meant = ours_for(name, known) or difflib.get_close_matches(name.lower(), known)
    if meant == ["l2"] and name.lower() == "c":
        return "Did you mean l2? It is the inverse: pass l2=1 / C."
    if meant == ["X_val", "y_val"]:
        return "Did you mean X_val and y_val?"
    return f"Did you mean {' or '.join(meant)}?" if meant else f"It has: {', '.join(known)}."


def with_hints(method: Function) -> Function:
    """Make a constructor or a `fit` refuse an unknown keyword with a hint."""
    known = list(inspect.signature(method).parameters)[1:]

    @wraps(method)
    def run(model: Any, *arguments: Any, **keywords: Any) -> Any:
        for name in keywords:
            if name in known:
                continue
            owner = type(model).__name__
            hint = hint_for(name, known)
            if method.__name__ != "__init__":
                settings = model.get_params(deep=False)
                if meant := [name] if name in settings else ours_for(name, settings):
                    hint = f"Give {owner} itself {' or '.join(meant)}."
                owner += f".{method.__name__}"
            raise TypeError(f"{owner}() got an unexpected keyword argument {name!r}. {hint}")
        return method(model, *arguments, **keywords)

    return cast(Function, run)
