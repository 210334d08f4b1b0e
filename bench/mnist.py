"""Do comparisons and windows help one tree read handwritten digits?"""

import argparse
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import stats
from sklearn.tree import DecisionTreeClassifier
from workloads import BOXES, CENTRE, MNIST, PAIRS, Split, cut, images

import fastml

DEPTH = 30
VARIANTS: dict[str, dict[str, Any]] = {
    "plain": {},
    "rows": {"groups": fastml.groups.grid(*CENTRE, along="rows")},
    "rows and columns": {"groups": PAIRS},
    "windows": {"windows": BOXES},
}


def shuffled(data: Split, seed: int) -> Split:
    """A seeded 90/10 split of all the images."""
    X, y = np.vstack([data.X, data.X_test]), np.append(data.y, data.y_test)
    order = np.random.default_rng(seed).permutation(len(y))
    return cut(X[order], y[order], len(y) * 9 // 10)


def sweep(name: str, data: Split) -> np.ndarray:
    """Grow time, predict time and accuracy at each depth, which are also printed."""
    tree, lines = None, []
    for depth in range(1, DEPTH + 1):
        start = perf_counter()
        if name == "scikit-learn":  # which cannot deepen a tree
            tree = DecisionTreeClassifier(max_depth=depth, random_state=0).fit(data.X, data.y)
        elif tree is None:
            tree = fastml.TreeClassifier(max_depth=1, **VARIANTS[name]).fit(data.X, data.y)
        else:
            tree.add_depth()
        grown = perf_counter()
        predictions = tree.predict(data.X_test)
        lines.append((grown - start, perf_counter() - grown, np.mean(predictions == data.y_test)))
        print(name, depth, *(f"{figure:.4f}" for figure in lines[-1]), sep="\t", flush=True)
    return np.array(lines)


def run_sweeps(data: Split, names: list[str], picture: Path) -> None:
    start = perf_counter()
    fastml.TreeClassifier().fit(data.X[:100], data.y[:100]).predict(data.X[:100])
    print(f"Compiling or loading the kernels took {perf_counter() - start:.1f} s.\n")
    print("variant\tdepth\tgrow s\tpredict s\taccuracy")
    results = {name: sweep(name, data) for name in names}
    print(f"\n{'variant':18}{'grow s':>8}{'best accuracy':>15}{'at depth':>10}")
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="depth", ylabel="test accuracy", ylim=(0.7, 0.95))
    for name, (grow, _, accuracy) in zip(results, map(np.transpose, results.values()), strict=True):
        print(f"{name:18}{grow.sum():8.2f}{accuracy.max():15.4f}{accuracy.argmax() + 1:10}")
        axes.plot(range(1, DEPTH + 1), accuracy, label=name)
    axes.legend()
    picture.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(picture)
    print(f"\nThe plot is in {picture}.")


def validated(X: np.ndarray, y: np.ndarray, **settings: Any) -> tuple[float, int]:
    """The best accuracy on the last ninth of the training rows, and its depth."""
    inner = cut(X, y, len(y) * 8 // 9)
    tree = fastml.TreeClassifier(max_depth=DEPTH, **settings).fit(inner.X, inner.y)
    scores = tree.score_by_depth(inner.X_test, inner.y_test)
    return scores.max(), int(scores.argmax())


def run_repeats(data: Split, repeats: int) -> None:
    """Paired splits, with Nadeau and Bengio's (2003) correction for overlapping training sets."""
    scores = np.empty((repeats, len(VARIANTS)))
    print("split", *VARIANTS, sep="\t")
    for seed in range(repeats):
        X, y, X_test, y_test = shuffled(data, seed)
        for place, settings in enumerate(VARIANTS.values()):
            tree = fastml.TreeClassifier(max_depth=validated(X, y, **settings)[1], **settings)
            scores[seed, place] = 100 * tree.fit(X, y).score(X_test, y_test)
        print(seed, *(f"{score:.2f}" for score in scores[seed]), sep="\t", flush=True)
    print(f"\n{'variant':18}{'accuracy %':>10}  points over plain (95% interval)")
    for name, column in zip(VARIANTS, scores.T, strict=True):
        gains = column - scores[:, 0]
        error = np.sqrt((1 / repeats + len(y_test) / len(y)) * gains.var(ddof=1))
        low, high = gains.mean() + np.array([-1, 1]) * stats.t.ppf(0.975, repeats - 1) * error
        print(f"{name:18}{column.mean():10.2f}  {gains.mean():+.2f} ({low:+.2f} to {high:+.2f})")


def run_official(data: Split) -> None:
    """Choose the variant, criterion and depth on training rows; then look at the test set once."""
    trials = []
    for name, settings in VARIANTS.items():
        for criterion in ("gini", "entropy"):
            score, depth = validated(data.X, data.y, criterion=criterion, **settings)
            print(f"{name}\t{criterion}\tdepth {depth}\tvalidation {score:.4f}", flush=True)
            trials.append((score, name, criterion, depth))
    _, name, criterion, depth = max(trials)
    tree = fastml.TreeClassifier(criterion=criterion, max_depth=depth, **VARIANTS[name])
    accuracy = tree.fit(data.X, data.y).score(data.X_test, data.y_test)
    print(f"\nChosen: {name}, {criterion}, depth {depth}. Test accuracy: {accuracy:.4f}")


def with_shifts(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The images, and copies that are moved by one pixel in each of the eight directions."""
    padded = np.pad(X.reshape(-1, 28, 28), ((0, 0), (1, 1), (1, 1)))
    copies = [padded[:, top : top + 28, left : left + 28] for top in range(3) for left in range(3)]
    return np.concatenate(copies).reshape(-1, 784), np.tile(y, 9)


def run_oblique(data: Split) -> None:
    """Whole trees by entropy, which did best on training rows, scored on the official test set."""
    oblique = fastml.TreeClassifier(criterion="entropy", oblique=True)
    oblique.fit(data.X[:100], data.y[:100])  # keeps compiling off the clock
    trials = {
        "scikit-learn's plain tree": (DecisionTreeClassifier(random_state=0), data.X, data.y),
        "oblique tree": (oblique, data.X, data.y),
        "oblique tree, with shifted copies": (oblique, *with_shifts(data.X, data.y)),
    }
    print(f"{'model':35}{'images':>8}{'fit s':>8}{'leaves':>8}{'accuracy':>10}")
    for name, (tree, X, y) in trials.items():
        start = perf_counter()
        tree.fit(X, y)
        seconds = perf_counter() - start
        accuracy = tree.score(data.X_test, data.y_test)
        print(f"{name:35}{len(y):8,}{seconds:8.1f}{tree.get_n_leaves():8,}{accuracy:10.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--folder", type=Path, default=MNIST, help="four IDX files, such as Fashion-MNIST's")
    add("--sklearn", action="store_true", help="add scikit-learn, refitted at each depth (slow)")
    add("--repeats", type=int, metavar="N", help="compare the variants on N paired splits")
    add("--official", action="store_true", help="score one tree on the official test set")
    add("--oblique", action="store_true", help="the same for a tree that learns weighted sums")
    add("--seed", type=int, default=0, help="of the single split")
    add("--plot", type=Path, default=Path("out/mnist.png"))
    options = parser.parse_args()
    if options.repeats is not None and options.repeats < 2:
        parser.error("an interval needs --repeats of at least 2")
    try:
        data = images(options.folder)
    except OSError as error:
        parser.error(str(error))
    if options.official:
        run_official(data)
    elif options.oblique:
        run_oblique(data)
    elif options.repeats:
        run_repeats(data, options.repeats)
    else:
        names = [*VARIANTS, *["scikit-learn"] * options.sklearn]
        run_sweeps(shuffled(data, options.seed), names, options.plot)


if __name__ == "__main__":
    main()
