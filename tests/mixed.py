"""Fitted models in which the features meet: raw columns, every kind of test, losses and offsets."""

from functools import cache

import numpy as np
import pandas as pd

import fastml

QUOTED = 'a"b'
PAIRS = {
    "groups": [[QUOTED, "c", "d"], ["start", "end"]],
    "windows": [["c", "d"], {QUOTED: 1, "d": -0.3}],
}
SMALL = {"n_estimators": 5, "min_samples_leaf": 5}
GRIDS = {"pairs": [["c", "d"], ["word", "c"], ["code", "start"]]}
MODELS = {
    "linear": ("LinearRegressor", {}, 0),
    "tree": ("TreeClassifier", PAIRS, 3),
    "oblique": (
        "TreeRegressor",
        {"oblique": True, "max_depth": 5, **PAIRS, "pair_split": "ratio"},
        0,
    ),
    "forest": ("ForestClassifier", {**SMALL, **PAIRS, "pair_split": "product"}, 2),
    "extra": ("ForestRegressor", {**SMALL, "splitter": "random", "max_leaf_nodes": 20}, 0),
    "binary": ("BoostingClassifier", {**SMALL, **PAIRS, "offset": "years"}, 2),
    "classes": (
        "BoostingClassifier",
        {**SMALL, **PAIRS, "pair_split": "difference", "max_bins": 30},
        3,
    ),
    "counts": (
        "BoostingRegressor",
        {**SMALL, **PAIRS, "loss": "poisson", "exposure": "years", "monotonic_cst": {"d": 1}},
        0,
    ),
    "quantiles": (
        "BoostingRegressor",
        {**SMALL, "loss": "quantile", "quantile": [0.5, 0.45, 0.55]},
        0,
    ),
    "auto": ("AutoClassifier", {}, 2),
}
WITH_TERMS = {
    "additive": ("AdditiveClassifier", GRIDS | {"groups": PAIRS["groups"]}, 3),
    "additive counts": (
        "AdditiveRegressor",
        GRIDS
        | {"loss": "poisson", "exposure": "years", "groups": [["c", "d"]], "pair_split": "compare"},
        0,
    ),
    "card": ("Scorecard", {"bins": {"c": {"special": [0, 0.1]}}}, 2),
}
EVERY = MODELS | WITH_TERMS


def rows(name, seed, size=400):
    """Numbers on a grid, to fall on thresholds, with zeros, NaN and infinities; and the rest."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        rng.integers(-6, 7, (size, 3)) * (0.05 if seed else 0.1), columns=[QUOTED, "c", "d"]
    )
    odd = [np.nan] if name == "linear" else [np.nan, np.inf, -np.inf]
    X = X.mask(rng.random(X.shape) < 0.04, rng.choice(odd, X.shape))
    X["years"] = rng.uniform(0.5, 2, size)
    X["word"] = rng.choice(["o'x", "é", "--", None, "new"][: 4 + bool(seed)], size)
    X["code"] = rng.choice([*range(42 if seed else 40), np.nan], size)
    X["start"] = pd.Timestamp("1969-06-01") + pd.to_timedelta(rng.integers(10**11, size=size), "ms")
    X["end"] = (
        (X.start + pd.to_timedelta(rng.integers(9, size=size), "D")).dt.floor("D").mask(X.c == 0.5)
    )
    return X


@cache
def fitted(name):
    kind, settings, n_classes = EVERY[name]
    X = rows(name, 0)
    y = np.random.default_rng(1).random(len(X)) + 0.5 * (X.c > X.d) + 0.3 * (X.code % 2 == 0)
    if n_classes:
        y = np.array(["it's", "no", "ça"])[np.digitize(y, [0.8, 1.1][: n_classes - 1])]
    model = getattr(fastml, kind)(categorical_features=["code"], **settings)
    return model.set_params(**{} if name in ("linear", "card") else {"random_state": 0}).fit(X, y)
