"""The one table of what each estimator can do.

It drives the refusals, `tests/contracts/test_capabilities.py`, which tries every cell, and the
table in docs/reference.md.
"""

from functools import cache
from typing import Any, NamedTuple

from fastml._core import registry


class Capability(NamedTuple):
    """Its `holders` are words, each of which starts or ends the names of some estimators."""

    wording: str
    holders: str
    advice: str = ""  # for the others


_CLASSIFIERS = "Classifier Scorecard"
_TREES = "Tree Forest Boosting Auto"
_REGRESSORS = "BoostingRegressor AutoRegressor LinearRegressor"
CAPABILITIES = {
    "rows": Capability(
        "predict and explain each row of a table",
        f"{_CLASSIFIERS} Regressor",
        "It forecasts the steps of series, in Python or with fastml predict.",
    ),
    "probabilities": Capability("predict probabilities", _CLASSIFIERS),
    "intervals": Capability(
        "give prediction intervals",
        f"TreeRegressor ForestRegressor AdditiveRegressor {_REGRESSORS}",
    ),
    "several_targets": Capability("predict several targets", f"Tree Forest {_REGRESSORS}"),
    "class_weight": Capability("weigh the classes", _CLASSIFIERS),
    "offset": Capability("take an offset", "Boosting Auto Additive Linear"),
    "monotonic_cst": Capability("keep a column's effect monotonic", f"{_TREES} Additive Scorecard"),
    "pairs": Capability("test pairs of columns", f"{_TREES} Additive"),
    "text": Capability("read the words of free text", "Boosting Auto Linear"),
    "sparse": Capability("keep a sparse matrix sparse", "Boosting Auto"),
    "warm_start": Capability("add trees by a warm start", "Forest Boosting"),
    "callbacks": Capability("run callbacks", "Boosting"),
    "rounds": Capability("predict round by round", "Boosting Auto"),
    "rules": Capability("print its rules", "Tree"),
    "terms": Capability("draw a curve or a table for each column", "Additive Scorecard"),
    "points": Capability("give whole points", "Scorecard"),
    "importances": Capability("rank its tests by their gain", _TREES),
    "summary": Capability("give standard errors", "Linear"),
    "drift": Capability("tell how a table has drifted", f"{_TREES} Additive Scorecard Linear"),
    "export": Capability(
        "be exported to SQL or ONNX",
        f"{_TREES} Additive Scorecard Linear",
        "Save it, and predict with fastml.",
    ),
    "dask": Capability(
        "be fitted on Dask",
        "Forest Boosting Linear Forecaster",
        "Fit it on one machine, or on a sample.",
    ),
    "save": Capability("be saved and loaded", f"{_CLASSIFIERS} Regressor Forecaster"),
}


def public_class(estimator: Any) -> Any:
    """The one that an estimator is of, or that its own derives from; or None."""
    classes = type(estimator).__mro__
    return next((c for c in classes if registry.HOMES.get(c.__name__) == c.__module__), None)


@cache
def holders_of(capability: str) -> list[str]:
    """The names of the estimators that have one."""
    words = tuple(CAPABILITIES[capability].holders.split())
    return [name for name in registry.MODELS if name.startswith(words) or name.endswith(words)]


def can(estimator: Any, capability: str) -> bool:
    """Whether it has one."""
    return getattr(public_class(estimator), "__name__", "") in holders_of(capability)


def must(estimator: Any, capability: str) -> None:
    """Refuse an estimator that lacks one."""
    if not can(estimator, capability):
        wording, _, advice = CAPABILITIES[capability]
        advice = advice or f"These can: {', '.join(holders_of(capability))}."
        raise ValueError(f"{type(estimator).__name__} cannot {wording}. {advice}")
