"""The data that the benchmarks run on."""

import gzip
import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import make_classification, make_friedman1

import fastml

MNIST = Path(__file__).parents[1] / "datasets" / "mnist"
FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist

CENTRE = ((28, 28), range(7, 21), range(7, 21))
PAIRS = fastml.groups.grid(*CENTRE)
BOXES = fastml.groups.boxes(
    (28, 28), [(3, 3), (2, 6), (6, 2), (5, 5), (1, 8), (8, 1), (3, 10), (10, 3)], step=2
)


class Split(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any


def cut(X: Any, y: Any, n_train: int) -> Split:
    """The first rows train, and the rest test."""
    return Split(X[:n_train], y[:n_train], X[n_train:], y[n_train:])


def _idx(folder: Path, name: str, header: int) -> np.ndarray:
    data = gzip.decompress((folder / f"{name}-ubyte.gz").read_bytes())
    return np.frombuffer(data, np.uint8, offset=header).copy()


@cache
def images(folder: Path = MNIST) -> Split:
    """The official split of a folder of four IDX files."""
    parts = [
        (_idx(folder, f"{part}-images-idx3", 16), _idx(folder, f"{part}-labels-idx1", 8))
        for part in ("train", "t10k")
    ]
    return Split(*(array for X, y in parts for array in (X.reshape(len(y), -1), y)))


@cache
def floats() -> Split:
    """FLOATS: 200,000 training rows of 28 float32 columns, and two classes."""
    X, y = make_classification(
        250_000,
        28,
        n_informative=14,
        n_redundant=6,
        n_clusters_per_class=8,
        flip_y=0.05,
        random_state=0,
    )
    return cut(X.astype(np.float32), y, 200_000)


@cache
def friedman() -> Split:
    """200,000 training rows of 28 float32 columns, and a noisy target that depends on five."""
    X, y = make_friedman1(250_000, 28, noise=1, random_state=0)
    return cut(X.astype(np.float32), y, 200_000)


def claims(loss: str) -> Split:
    """Those rows, with counts or amounts whose mean follows that target, and whose noise suits a
    loss."""
    data = friedman()
    rng = np.random.default_rng(0)
    mean = np.exp(np.r_[data.y, data.y_test] / 7 - 2)
    targets = {"poisson": rng.poisson(mean), "tweedie": rng.gamma(rng.poisson(mean), 1.0)}
    y = targets.get(loss, rng.gamma(3, mean / 3))
    return cut(np.vstack([data.X, data.X_test]), y, len(data.y))


def table(folder: Path, name: str) -> tuple[Split, dict[str, Any]]:
    """A table of a folder with a manifest.json, as pandas frames, and its manifest entry."""
    import pandas as pd

    entry = json.loads((folder / "manifest.json").read_text())[name]
    X = pd.read_csv(
        folder / f"{name}.csv.gz",
        keep_default_na=False,
        na_values=[""],
        dtype=dict.fromkeys(entry["categorical"], "category"),
    )
    y = X.pop("target").to_numpy()
    if entry["task"] == "classification":
        y = np.unique(y, return_inverse=True)[1]
    return cut(X, y, entry["train_rows"]), entry


def by_hand(X: Any, groups: Any = (), pair_split: str = "compare", windows: Any = ()) -> np.ndarray:
    """The array with a column for each pair and window, as a peer needs them."""
    X = np.asarray(X, np.float32)
    pairs = [
        (one, other) for group in groups for i, one in enumerate(group) for other in group[i + 1 :]
    ]
    wide = np.empty((len(X), X.shape[1] + len(pairs) + len(windows)), np.float32, order="F")
    wide[:, : X.shape[1]] = X
    combine = np.subtract if pair_split == "difference" else np.greater
    for place, (one, other) in enumerate(pairs, X.shape[1]):
        wide[:, place] = combine(wide[:, one], wide[:, other])
    for place, window in enumerate(windows, X.shape[1] + len(pairs)):
        wide[:, place] = wide[:, window].mean(axis=1)
    return wide


@cache
def lags() -> Split:
    """200,000 training rows of 24 lags of a drifting, cyclic series; the target: will it rise?"""
    from scipy.signal import lfilter

    rng = np.random.default_rng(0)
    series = lfilter([1], [1, -1.6, 0.9, -0.2], rng.normal(size=250_024)).cumsum()
    rows = np.lib.stride_tricks.sliding_window_view(series, 25)
    order = rng.permutation(len(rows))
    return cut(rows[order, :24].astype(np.float32), rows[order, 24] > rows[order, 23], 200_000)


def mnist_as(form: str) -> Split:
    """MNIST as people pass it."""
    import pandas as pd

    data = images()
    X = np.vstack([data.X, data.X_test])
    rng = np.random.default_rng(0)
    forms = {
        "over 255": lambda: X / 255,
        "standardised": lambda: (X - data.X.mean(0)) / np.maximum(data.X.std(0), 1),
        "with 1% missing": lambda: np.where(rng.random(X.shape) < 0.01, np.nan, X),
        "beside a float column": lambda: np.column_stack([X, rng.normal(size=len(X))]),
        "beside a text column": lambda: (
            pd.DataFrame(X).rename(columns=str).assign(text=rng.choice([*"abc"], len(X)))
        ),
        "with continuous noise": lambda: (X + rng.random(X.shape)).astype(np.float32),
    }
    return cut(forms[form](), np.r_[data.y, data.y_test], len(data.y))


MNIST_FORMS = (
    "over 255",
    "standardised",
    "with 1% missing",
    "beside a float column",
    "beside a text column",
)


def flights(path: Path) -> Split:
    """270,000 training rows of 21 columns, with missing values and three of categories. Was the
    flight over 15 minutes late?"""
    import pandas as pd

    X = pd.read_parquet(path).astype(dict.fromkeys(["carrier", "origin", "dest"], "category"))
    return cut(X, (X.pop("arr_delay").to_numpy() > 15).astype(int), 270_000)


def tall_floats(n_rows: int = 2_000_000) -> Split:
    """So many training rows, made as FLOATS is."""
    settings = {"n_informative": 14, "n_redundant": 6, "n_clusters_per_class": 8, "flip_y": 0.05}
    X, y = make_classification(n_rows + 50_000, 28, random_state=0, **settings)
    return cut(X.astype(np.float32), y, n_rows)


def coded(X: Any) -> np.ndarray:
    """An array for scikit-learn, with codes for any text."""
    if isinstance(X, np.ndarray):
        return X
    text = X.select_dtypes(exclude="number")
    codes = {name: np.unique(text[name], return_inverse=True)[1] for name in text}
    return X.assign(**codes).to_numpy(np.float32)


def shops() -> Split:
    """300,000 training rows of 10,000 shops, each with its own level, beside five numbers."""
    import pandas as pd

    rng = np.random.default_rng(0)
    codes = rng.integers(10_000, size=350_000)
    X = pd.DataFrame(rng.normal(size=(len(codes), 5)), columns=[*"abcde"])
    y = rng.normal(size=10_000)[codes] + X.a.to_numpy() / 2 + rng.normal(size=len(codes)) / 5
    return cut(X.assign(shop=pd.Categorical(np.char.add("s", codes.astype(str)))), y, 300_000)


def sparse() -> Split:
    """200,000 training rows of 20,000 columns, 0.1% filled; the target weighs a hundredth of
    them."""
    from scipy.sparse import random_array

    rng = np.random.default_rng(0)
    X = random_array((220_000, 20_000), density=0.001, format="csr", rng=rng)
    weights = rng.normal(size=20_000) * (rng.random(20_000) < 0.01)
    return cut(X, X @ weights + rng.normal(size=220_000) / 20, 200_000)


def _floats_with_missing() -> Split:
    data = floats()
    is_missing = np.random.default_rng(0).random(data.X.shape) < 0.01
    return data._replace(X=np.where(is_missing, np.nan, data.X))


def _floats_of_ten_classes() -> Split:
    X, y = make_classification(
        250_000, 28, n_informative=14, n_redundant=6, n_classes=10, flip_y=0.05, random_state=0
    )
    return cut(X.astype(np.float32), y, 200_000)


OTHER_FLOATS = {
    "1% missing": _floats_with_missing,
    "ten classes": _floats_of_ten_classes,
    "ten times the rows": tall_floats,
}
