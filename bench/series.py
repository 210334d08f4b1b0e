"""Accuracy on a folder of sets of whole series, and time beside aeon's MiniRocket.

The folder holds NAME.npz, with X_train, y_train, X_test and y_test, for each NAME in manifest.json.
Each entry there has a `kind`, and may have a `published_accuracy` for each method.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from time import perf_counter, sleep
from typing import Any

import numpy as np

import fastml

SEEDS = 0, 1, 2
RACED = "ucr_small", "ucr_medium"


def run(model: Any, data: Any) -> tuple[Any, float]:
    """The predictions, and the seconds to fit and predict."""
    arrays = data["X_train"], data["y_train"], data["X_test"]
    start = perf_counter()
    predictions = model.fit(*arrays[:2]).predict(arrays[2])
    return predictions, perf_counter() - start


def accuracies(sets: dict[str, Any], entries: dict[str, Any]) -> None:
    by_kind = defaultdict(list)
    for name, data in sets.items():
        kind, truth = entries[name]["kind"], data["y_test"]
        if kind == "regression":
            runs = [run(fastml.SeriesRegressor(random_state=seed), data)[0] for seed in SEEDS]
            error = np.mean([np.sqrt(np.mean((each - truth) ** 2)) for each in runs])
            constant = np.sqrt(np.mean((data["y_train"].mean() - truth) ** 2))
            print(f"{name}: RMSE {error:.4g}, a constant's {constant:.4g}")
            continue
        runs = [run(fastml.SeriesClassifier(random_state=seed), data)[0] for seed in SEEDS]
        published = entries[name]["published_accuracy"].get("HC2", np.nan)
        by_kind["ucr" if kind in RACED else kind].append((np.mean(runs == truth), published))
    for kind, rows in by_kind.items():
        ours, published = np.mean(rows, axis=0)
        print(f"{kind}, {len(rows)} sets: {ours:.2%}, HIVE-COTE 2's published {published:.2%}")


def race(sets: dict[str, Any], n_threads: int) -> None:
    from aeon.classification.convolution_based import MiniRocketClassifier

    kinds = fastml.SeriesClassifier, MiniRocketClassifier
    results = []
    for data in [next(iter(sets.values())), *sets.values()]:  # the first run compiles
        for kind in kinds:
            sleep(0.2)  # the peer's idle threads spin for a while
            predictions, seconds = run(kind(n_jobs=n_threads, random_state=0), data)
            results.append((np.mean(predictions == data["y_test"]), seconds))
    scores, seconds = np.reshape(results[2:], (-1, 2, 2)).transpose(2, 1, 0)
    ratios = seconds[1] / seconds[0]
    print("Accuracy: ours {:.2%}, MiniRocket's {:.2%}".format(*scores.mean(axis=1)))
    print("Seconds in all: ours {:.1f}, MiniRocket's {:.1f}".format(*seconds.sum(axis=1)))
    mean = np.exp(np.log(ratios).mean())
    print(
        f"Speed-up by set: geometric mean {mean:.1f}x, {ratios.min():.1f}x to {ratios.max():.1f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--race", action="store_true", help="time it beside MiniRocket instead")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    entries = json.loads((options.folder / "manifest.json").read_text())
    sets = {name: dict(np.load(options.folder / f"{name}.npz")) for name in entries}
    if options.race:
        race({name: sets[name] for name in sets if entries[name]["kind"] in RACED}, options.threads)
    else:
        accuracies(sets, entries)


if __name__ == "__main__":
    main()
