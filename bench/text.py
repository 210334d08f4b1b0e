"""Auto on free text, beside TF-IDF with LightGBM or a linear model; and on a trend.

The folder holds fine_foods.csv.gz and midwest_survey.csv.gz.
"""

import argparse
import resource
import warnings
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fastml

N_THREADS = 2
SEEDS = 0, 1, 2


class Task(NamedTuple):
    name: str
    X: pd.DataFrame
    y: pd.Series
    is_test: Any
    text: str

    def score(self, model: Any) -> float:
        """The AUC of two classes, or the accuracy of more."""
        X, y = self.X[self.is_test], self.y[self.is_test]
        if y.nunique() > 2:
            return float(np.mean(model.predict(X) == y))
        return float(roc_auc_score(y, model.predict_proba(X)[:, 1]))


def read_tasks(folder: Path) -> Iterator[Task]:
    foods = pd.read_csv(folder / "fine_foods.csv.gz", keep_default_na=False)
    yield Task(
        "fine_foods", foods[["product", "review"]], foods.score, foods.split != "train", "review"
    )
    survey = pd.read_csv(folder / "midwest_survey.csv.gz", keep_default_na=False)
    regions = survey.pop("Census_Region")
    yield Task("midwest_survey", survey, regions, survey.index % 5 == 4, survey.columns[0])


def with_tf_idf(task: Task, model: Any, n_words: int) -> Any:
    words = TfidfVectorizer(ngram_range=(1, n_words), min_df=2, sublinear_tf=True)
    others = OneHotEncoder(handle_unknown="ignore")
    return make_pipeline(make_column_transformer((words, task.text), remainder=others), model)


def compare(task: Task) -> None:
    X, y = task.X[~task.is_test], task.y[~task.is_test]
    fastml.AutoClassifier(n_jobs=N_THREADS).fit(X[:500], y[:500])  # loads the kernels
    for seed in SEEDS:
        start = perf_counter()
        model = fastml.AutoClassifier(random_state=seed, n_jobs=N_THREADS).fit(X, y)
        print(f"{task.name}, Auto: {task.score(model):.4f}, {perf_counter() - start:.1f} s")
    for n_words in 1, 2:
        peers = LGBMClassifier(n_jobs=N_THREADS, verbose=-1), LogisticRegression(C=3, max_iter=1000)
        for peer in peers:
            start = perf_counter()
            model = with_tf_idf(task, peer, n_words)
            cross_val_score(model, X, y, cv=5)
            score, seconds = task.score(model.fit(X, y)), perf_counter() - start
            print(f"  {type(peer).__name__}, terms of {n_words}: {score:.4f}, {seconds:.1f} s")


def made_up_texts(rng: np.random.Generator, n_rows: int) -> tuple[pd.Series, Any]:
    """Of ten words from 30,000, and what those add to a target."""
    drawn = (30_000 ** rng.random((n_rows, 10))).astype(np.int32)
    texts = pd.Series([" ".join(f"w{word}" for word in row) for row in drawn.tolist()])
    return texts, rng.normal(size=30_000)[drawn].sum(axis=1)


def noise_beside(task: Task) -> None:
    noise = made_up_texts(np.random.default_rng(0), len(task.X))[0]
    task = task._replace(X=task.X.assign(noise=noise))
    X, y = task.X[~task.is_test], task.y[~task.is_test]
    models = (fastml.AutoClassifier(random_state=seed, n_jobs=N_THREADS) for seed in SEEDS)
    print(f"  With a text of noise: {np.mean([task.score(each.fit(X, y)) for each in models]):.4f}")


def trend() -> None:
    """Three years of days train, and the fourth is the test."""
    days = np.arange(1461)
    X = pd.DataFrame({"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")})
    y = 0.05 * days + 10 * np.sin(days * 2 * np.pi / 365.25)
    y += np.random.default_rng(0).normal(size=len(y))
    for model in (
        fastml.BoostingRegressor(),
        fastml.BoostingRegressor(linear=True),
        fastml.AutoRegressor(),
    ):
        name = repr(model)
        model.set_params(intervals=True, random_state=0).fit(X[:1096], y[:1096])
        error = np.sqrt(np.mean((model.predict(X[1096:]) - y[1096:]) ** 2))
        lower, upper = model.predict_interval(X[1096:], 0.9)
        coverage = np.mean((lower <= y[1096:]) & (y[1096:] <= upper))
        print(
            f"{name}: RMSE {error:.2f}, covers {coverage:.0%}, width {np.mean(upper - lower):.1f}"
        )


def million_texts() -> None:
    rng = np.random.default_rng(0)
    texts, truth = made_up_texts(rng, 1_010_000)
    X = pd.DataFrame({"text": texts, "x": rng.normal(size=len(texts))})
    y = truth + X.x + rng.normal(size=len(texts))
    start = perf_counter()
    model = fastml.AutoRegressor(random_state=0, n_jobs=N_THREADS).fit(X[10_000:], y[10_000:])
    seconds, peak = perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    score = model.score(X[:10_000], y[:10_000])
    print(f"1,000,000 texts: {seconds:.0f} s, {peak:.1f} GB in all, R² {score:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    warnings.filterwarnings("ignore", ".*left out")  # as the products' ids are
    for task in read_tasks(parser.parse_args().folder):
        compare(task)
        noise_beside(task)
    trend()
    million_texts()


if __name__ == "__main__":
    main()
