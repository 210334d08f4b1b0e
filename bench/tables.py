"""When do groups help? Test error, size and fit time of each model and kind of test on real tables.

The folder holds NAME.csv.gz files, whose last column is `target`, and a manifest.json that gives
each one's `task`, `train_rows`, `groups` and `categorical` columns. The output is Markdown.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from peers import extreme, light
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import KFold
from workloads import Split, by_hand, table

import fastml

COLUMNS = "plain", "comparisons", "differences", "auto", "windows"
FOLDS = KFold(5, shuffle=True, random_state=0)
Trial = tuple[str, str, Any, Callable[[Any], Any]]  # model, tests, estimator, how it is given X


def kinds_of_test(groups: list[list[str]]) -> dict[str, dict[str, Any]]:
    if not groups:
        return {"plain": {}, "auto": {"groups": "auto"}}
    return {
        "plain": {},
        "comparisons": {"groups": groups},
        "differences": {"groups": groups, "pair_split": "difference"},
        "auto": {"groups": "auto"},
        "windows": {
            "windows": [run for group in groups for run in fastml.groups.runs(group, [2, 4])]
        },
    }


def disguised(X: pd.DataFrame) -> pd.DataFrame:
    """With the columns shuffled and unnamed."""
    order = np.random.default_rng(0).permutation(X.shape[1])
    return X.iloc[:, order].set_axis(range(len(order)), axis=1)


def trials(data: Split, entry: dict[str, Any]) -> Iterator[Trial]:
    classify = entry["task"] == "classification"
    task = "Classifier" if classify else "Regressor"
    for model in ("Tree", "Forest", "Boosting"):
        for tests, settings in kinds_of_test(entry["groups"]).items():
            estimator = getattr(fastml, model + task)(random_state=0, **settings)
            if model == "Tree":
                X = disguised(data.X) if tests == "auto" else data.X
                estimator.max_depth = fastml.choose_depth(estimator, X, data.y, FOLDS).depth
            yield model.lower(), tests, estimator, disguised if tests == "auto" else lambda X: X

    def named(X: pd.DataFrame) -> pd.DataFrame:
        return X.rename(columns=lambda name: name.replace(" ", "_"))

    def widened(X: pd.DataFrame) -> pd.DataFrame:
        made = [
            by_hand(X[group], [range(len(group))], "difference")[:, len(group) :]
            for group in entry["groups"]
        ]
        return pd.concat([named(X), pd.DataFrame(np.hstack(made), X.index).add_prefix("d")], axis=1)

    forest = RandomForestClassifier if classify else RandomForestRegressor
    for tests, prepare in [("plain", named), ("differences", widened)][: 1 + bool(entry["groups"])]:
        estimator = forest(n_jobs=-1, random_state=0)
        yield "scikit-learn forest", tests, estimator, lambda X, p=prepare: pd.get_dummies(p(X))
        yield "LightGBM", tests, light(classify), prepare
        yield "XGBoost", tests, extreme(classify), prepare


def study(folder: Path, name: str) -> Iterator[str]:
    """A row of the output for each model."""
    data, entry = table(folder, name)
    cells: dict[str, dict[str, str]] = {}
    for model, tests, estimator, prepare in trials(data, entry):
        start = perf_counter()
        estimator.fit(prepare(data.X), data.y)
        seconds, predictions = perf_counter() - start, estimator.predict(prepare(data.X_test))
        if entry["task"] == "classification":
            error = f"{np.mean(predictions != data.y_test):.2%}"
        else:
            error = f"{np.sqrt(np.mean((predictions - data.y_test) ** 2)):.4g}"
        size = f", {estimator.get_n_leaves()} leaves" if model == "tree" else ""
        cells.setdefault(model, {})[tests] = f"{error} ({seconds:.2g} s{size})"
    for model, row in cells.items():
        figures = (row.get(tests, "") for tests in COLUMNS)
        yield f"| {' | '.join([name if model == 'tree' else '', model, *figures])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="the tables to run; all by default")
    options = parser.parse_args()
    if not (manifest := options.folder / "manifest.json").is_file():
        parser.error(f"there is no {manifest}")
    for warm_up in (
        fastml.ForestRegressor,
        fastml.BoostingRegressor,
    ):  # keeps compiling off the clock
        for dtype in (float, np.uint8):
            warm_up(1).fit(np.eye(3, dtype=dtype), range(3))
    print(f"| table | model | {' | '.join(COLUMNS)} |\n" + "| --- " * 7 + "|")
    for name in options.names or json.loads(manifest.read_text()):
        print(*study(options.folder, name), sep="\n", flush=True)


if __name__ == "__main__":
    main()
