"""Small fitted models with every kind of test, and rows that are hard for them."""

from functools import cache

import numpy as np
import pandas as pd

import fastml

NAMES = ["LinearRegressor"]
NAMES += [
    kind + task for kind in ("Tree", "Forest", "Boosting") for task in ("Classifier", "Regressor")
]


def rows(name, seed, size, text=True):
    """Values on a coarse grid, to tie and to fall on thresholds; with NaN and infinities."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        rng.integers(-6, 7, (size, 4)) * (0.1 if seed == 0 else 0.05), columns=[*"abcd"]
    )
    if name == "LinearRegressor":
        return frame
    frame = frame.mask(
        rng.random(frame.shape) < 0.1, rng.choice([np.nan, np.inf, -np.inf], frame.shape)
    )
    frame["code"] = rng.choice([*range(40 if seed else 36), np.nan], size)
    if text:
        frame["word"] = rng.choice(["x", "é", "z", "NA", "new"][: 4 + bool(seed)], size)
    return frame


@cache
def fitted(name, text=True, n_classes=3):
    X = rows(name, 0, 300, text)
    y = np.random.default_rng(5).integers(0, n_classes, 300)
    settings = {}
    if name != "LinearRegressor":
        settings = {
            "groups": [[*"abc"]],
            "windows": [[*"ab"], [*"bcd"], [*"cd"]],
            "categorical_features": ["code"],
        }
        settings |= {"max_depth": 6, "random_state": 0, "min_samples_leaf": 3}
        settings |= {"pair_split": "compare" if name.endswith("Classifier") else "difference"}
        settings |= {} if name.startswith("Tree") else {"n_estimators": 4}
        settings |= {"l2": 0} if name.startswith("Boosting") else {}  # or noise would be pruned
    if name.endswith("Classifier") and text:
        y = np.array(["no", "yes", "ça"])[y]
    return getattr(fastml, name)(**settings).fit(X, y)


def outputs(model, X):
    """All that a model says about the rows, as lists."""
    methods = [name for name in ("predict", "predict_proba") if hasattr(model, name)]
    return {name: getattr(model, name)(X).tolist() for name in methods}


def assert_close(found, expected):
    """Equal labels, or numbers equal but for the last bits of an exponential or a sum."""
    if np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-14, strict=True)
    else:
        assert list(found) == expected
