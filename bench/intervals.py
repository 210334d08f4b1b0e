"""Coverage and interval score on the regression tables of a folder laid out as for suite.py.

The peer is conformalised quantile regression (Romano et al. 2019) on LightGBM: two quantile models
on four fifths of the training rows, and a margin from the other fifth.
"""

import argparse
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import peers
import workloads

import fastml

LEVELS = 0.8, 0.9
PEER = "conformalised LightGBM"


def conformalised(data: workloads.Split, level: float) -> tuple[Any, Any]:
    y = np.asarray(data.y)
    held = np.random.default_rng(0).random(len(y)) < 0.2
    lower, upper = (
        peers.light(False)
        .set_params(objective="quantile", alpha=alpha)
        .fit(data.X[~held], y[~held])
        for alpha in (0.5 - level / 2, 0.5 + level / 2)
    )
    misses = np.maximum(
        lower.predict(data.X[held]) - y[held], y[held] - upper.predict(data.X[held])
    )
    margin = np.quantile(misses, level * (1 + 1 / held.sum()), method="higher")
    return lower.predict(data.X_test) - margin, upper.predict(data.X_test) + margin


def judge(y: Any, lower: Any, upper: Any, level: float) -> tuple[float, float]:
    """The coverage, and the mean interval score (Winkler 1972)."""
    misses = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return np.mean(misses == 0), np.mean(upper - lower + 2 / (1 - level) * misses)


def measure(name: str, data: workloads.Split) -> list[tuple[float, float]]:
    """At each level."""
    y = np.asarray(data.y_test)
    if name == PEER:
        return [judge(y, *conformalised(data, level), level) for level in LEVELS]
    model = getattr(fastml, f"{name}Regressor")(intervals=True, random_state=0).fit(data.X, data.y)
    return [judge(y, *model.predict_interval(data.X_test, level), level) for level in LEVELS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", default=["Forest", "Boosting", "Auto"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    entries = json.loads((options.folder / "manifest.json").read_text())
    names = [name for name, entry in entries.items() if entry["task"] == "regression"]
    tables = [workloads.table(options.folder, name)[0] for name in names]
    print(
        "| model | level | mean coverage | lowest | highest | score over the peer's | tables won |"
    )
    print("| --- " * 7 + "|")
    peers_scores = None
    for model in [PEER, *options.models]:
        coverages, scores = np.array([measure(model, data) for data in tables]).T
        peers_scores = scores if peers_scores is None else peers_scores
        for level, own, ratios in zip(LEVELS, coverages, scores / peers_scores, strict=True):
            figures = f"{own.mean():.1%} | {own.min():.1%} | {own.max():.1%}"
            wins = f"{np.exp(np.log(ratios).mean()):.3f} | {np.sum(ratios < 1)} of {len(ratios)}"
            print(f"| {model} | {level:.0%} | {figures} | {wins} |", flush=True)


if __name__ == "__main__":
    main()
