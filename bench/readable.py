"""Additive models, scorecards and small trees, each beside its peer on a folder of general tables.

The folder is laid out as for tables.py. The output is Markdown. The peers are not in the `bench`
extra: install interpret-core, optbinning and pycontree.
"""

import argparse
import json
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from threading import Event, Thread
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import peers
import psutil
import workloads
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

import fastml

CREDIT_AND_CHURN = "lending_club", "polish_bankruptcy", "telco_churn"
MOST_DUMMIES = 300


def tables(folder: Path) -> Iterator[tuple[str, workloads.Split, bool]]:
    """From the least work up, each with whether its target has classes."""
    every = []
    for name in json.loads((folder / "manifest.json").read_text()):
        data, entry = workloads.table(folder, name)
        classify = entry["task"] == "classification"
        n_outputs = len(np.unique(data.y)) - 1 if classify else 1
        every.append((data.X.size * n_outputs, name, data, classify))
    return (each[1:] for each in sorted(every, key=lambda each: each[:2]))


def timed(model: Any, X: Any, y: Any) -> float:
    start = perf_counter()
    model.fit(X, y)
    return perf_counter() - start


def compiled_time(model: Any, X: Any, y: Any) -> float:
    """That of a second fit, which has nothing left to compile."""
    return timed(model.fit(X, y), X, y)


def error(model: Any, data: workloads.Split, classify: bool) -> float:
    if classify:
        return log_loss(data.y_test, model.predict_proba(data.X_test), labels=np.unique(data.y))
    return root_mean_squared_error(data.y_test, model.predict(data.X_test))


def geometric_mean(values: Any) -> float:
    return float(np.exp(np.log(values).mean()))


def row(*cells: Any) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*titles: str) -> None:
    row(*titles)
    row(*["---"] * len(titles))


def additive(options: argparse.Namespace) -> None:
    """EBM starts on no further table once it has used its minutes."""
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    header("table", "our error", "over LightGBM's", "over EBM's", "our seconds", "EBM's seconds")
    to_light, beside_ebm = [], []
    for name, data, classify in tables(options.folder):
        ours = (fastml.AdditiveClassifier if classify else fastml.AdditiveRegressor)(random_state=0)
        seconds = compiled_time(ours, data.X, data.y)
        own = error(ours, data, classify)
        to_light.append(own / error(peers.light(classify).fit(data.X, data.y), data, classify))
        ratio = time = ""
        has_time = sum(each[2] for each in beside_ebm) < 60 * options.minutes
        if has_time and name not in options.without:
            kind = ExplainableBoostingClassifier if classify else ExplainableBoostingRegressor
            ebm = kind(n_jobs=-1)
            theirs = timed(ebm, data.X, data.y)
            beside_ebm.append((own / error(ebm, data, classify), seconds, theirs))
            ratio, time = f"{beside_ebm[-1][0]:.3f}", f"{theirs:.0f}"
        row(name, f"{own:.4g}", f"{to_light[-1]:.3f}", ratio, f"{seconds:.2f}", time)
    print(f"\nError over LightGBM's: {geometric_mean(to_light):.3f}")
    if beside_ebm:
        ratios, seconds, theirs = np.transpose(beside_ebm)
        print(f"Error over EBM's: {geometric_mean(ratios):.3f}, on {len(ratios)} tables")
        print(f"Speed: {geometric_mean(theirs / seconds):.0f}x as a geometric mean")
        print(f"Speed: {theirs.sum() / seconds.sum():.0f}x in all")


def _with_peak(job: Callable[[], float]) -> tuple[float, float]:
    """Its result, and the most megabytes that it added to the process."""
    process, done = psutil.Process(), Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    watcher = Thread(target=watch)
    watcher.start()
    result = job()
    done.set()
    watcher.join()
    return result, (max(sizes) - sizes[0]) / 1e6


def scale(_: argparse.Namespace) -> None:
    """On 50 correlated columns, with 40 curves and 15 pairs."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_050_000, 50))
    for column in range(1, 50):
        X[:, column] = 0.5 * X[:, column - 1] + 0.866 * X[:, column]
    truth = sum(np.sin(X[:, j] * (1 + j % 3)) / (1 + j / 5) for j in range(40))
    truth += sum(X[:, j] * np.tanh(X[:, j + 7]) / (2 + j) for j in range(0, 30, 2))
    y = truth + rng.normal(size=len(X))
    model = fastml.AdditiveRegressor(random_state=0).fit(X[:20_000], y[:20_000])
    header("rows", "seconds", "megabytes added", "distance from the truth, where the noise is 1")
    for size in 250_000, 1_000_000:
        seconds, peak = _with_peak(lambda size=size: timed(model, X[:size], y[:size]))
        distance = root_mean_squared_error(truth[-50_000:], model.predict(X[-50_000:]))
        row(f"{size:,}", f"{seconds:.1f}", f"{peak:.0f}", f"{distance:.3f}")


def cards(options: argparse.Namespace) -> None:
    """optbinning's missing values get their own weight of evidence, as ours do."""
    from optbinning import BinningProcess, Scorecard

    header(
        "table",
        "our AUC",
        "optbinning's",
        "our columns",
        "its columns",
        "our seconds",
        "its seconds",
    )
    for name in CREDIT_AND_CHURN:
        data, entry = workloads.table(options.folder, name)
        ours = fastml.Scorecard()
        seconds = compiled_time(ours, data.X, data.y)
        as_text = dict.fromkeys(entry["categorical"], object)
        binning = BinningProcess(list(data.X), categorical_variables=entry["categorical"])
        theirs = Scorecard(binning, LogisticRegression(max_iter=1000))
        start = perf_counter()
        theirs.fit(data.X.astype(as_text), data.y, metric_missing="empirical")
        their_seconds = perf_counter() - start
        chances = ours.predict_proba(data.X_test), theirs.predict_proba(data.X_test.astype(as_text))
        areas = [f"{roc_auc_score(data.y_test, each[:, 1]):.4f}" for each in chances]
        ours_used = ours.table().to_pandas().query("points != 0").column.nunique()
        their_used = theirs.table().query("abs(Points) > 1e-9").Variable.nunique()
        row(name, *areas, ours_used, their_used, f"{seconds:.2f}", f"{their_seconds:.2f}")


def _squared_error(tree: Any, data: workloads.Split, classify: bool) -> float:
    if not classify:
        return float(np.mean(np.square(tree.predict(data.X_test) - data.y_test)))
    errors = tree.predict_proba(data.X_test) - (data.y_test[:, None] == tree.classes_)
    return float(np.square(errors).sum(axis=1).mean())


def small_trees(options: argparse.Namespace) -> None:
    """The test rows' squared error, or Brier score, over that of the greedy tree."""
    header("table", "depth 3", "seconds", "depth 4", "seconds")
    ratios: dict[int, list[float]] = {3: [], 4: []}
    for name, data, classify in tables(options.folder):
        kind = fastml.TreeClassifier if classify else fastml.TreeRegressor
        cells = []
        for depth, found in ratios.items():
            tree = kind(max_depth=depth, splitter="lookahead")
            seconds = (compiled_time if depth == 3 else timed)(tree, data.X, data.y)
            greedy = kind(max_depth=depth).fit(data.X, data.y)
            found.append(
                _squared_error(tree, data, classify) / _squared_error(greedy, data, classify)
            )
            cells += f"{found[-1]:.3f}", f"{seconds:.2f}"
        row(name, *cells)
    for depth, found in ratios.items():
        print(f"Depth {depth}: mean {np.mean(found):.3f}, highest {max(found):.3f}")


def optimal_trees(options: argparse.Namespace) -> None:
    """Training errors at depth 3, on one thread. ConTree needs numbers with none missing, so both
    get a column for each category, and the lowest value for a missing one."""
    from pycontree import ConTree

    header(
        "table", "greedy", "lookahead", "counting errors", "ConTree", "our seconds", "its seconds"
    )
    for name, data, classify in tables(options.folder):
        if (
            not classify
            or (dummies := pd.get_dummies(data.X).astype(float)).shape[1] > MOST_DUMMIES
        ):
            continue
        X = dummies.fillna(dummies.min() - 1).fillna(0).to_numpy()
        ahead = {"max_depth": 3, "splitter": "lookahead", "n_jobs": 1}
        trees = [fastml.TreeClassifier(max_depth=3), fastml.TreeClassifier(**ahead)]
        trees = [tree.fit(X, data.y) for tree in trees]
        trees.append(fastml.TreeClassifier(criterion="misclassification", leaf_price=0, **ahead))
        trees.append(ConTree(max_depth=3, time_limit=options.seconds))
        seconds = [f"{timed(tree, X, data.y):.2f}" for tree in trees[2:]]
        row(name, *(f"{1 - tree.score(X, data.y):.4f}" for tree in trees), *seconds)


def main() -> None:
    studies = {each.__name__: each for each in (additive, scale, cards, small_trees, optimal_trees)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--minutes", type=float, default=60, help="for EBM, in all")
    parser.add_argument("--without", nargs="*", default=[], help="tables that EBM is not run on")
    parser.add_argument("--seconds", type=float, default=45, help="for ConTree, on each table")
    options = parser.parse_args()
    if options.folder is None and options.study != "scale":
        parser.error("This study needs the folder of tables.")
    warnings.simplefilter("ignore")
    studies[options.study](options)


if __name__ == "__main__":
    main()
