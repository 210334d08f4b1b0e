"""Test error against fit time on a folder of general tables, with every model at its defaults.

The folder is laid out as for tables.py. The output is Markdown, and a chart. Results are kept in a
file, so that `--only` can run some of the models again.
"""

import argparse
import json
import warnings
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import peers
import workloads
from matplotlib.figure import Figure
from sklearn.metrics import log_loss, root_mean_squared_error

import fastml

REFERENCE = "CatBoost"
Results = dict[str, dict[str, tuple[float, float]]]  # the error and the seconds, by model and table


def ours(kind: str, **settings: Any) -> Callable[..., Any]:
    def make(task: str, _: list[str]) -> Any:
        return getattr(fastml, kind + task)(random_state=0, **settings)

    return make


def catboost(task: str, categorical: list[str]) -> Any:
    import catboost

    settings = {"verbose": False, "allow_writing_files": False, "random_seed": 0}
    return getattr(catboost, "CatBoost" + task)(cat_features=categorical, **settings)


def chimera(task: str, categorical: list[str]) -> Any:
    import chimeraboost

    return getattr(chimeraboost, "ChimeraBoost" + task)(
        cat_features=categorical or None, random_state=0
    )


MODELS: dict[str, Callable[..., Any]] = {
    "Auto": ours("Auto"),
    "Boosting": ours("Boosting"),
    'Boosting, groups="auto"': ours("Boosting", groups="auto"),
    "LightGBM": lambda task, _: peers.light(task == "Classifier"),
    "ChimeraBoost": chimera,
    REFERENCE: catboost,
}


def measure(model: str, data: workloads.Split, entry: dict[str, Any]) -> tuple[float, float]:
    """Log loss or root mean squared error, and the seconds that the fit took."""
    classify = entry["task"] == "classification"
    X, X_test = data.X, data.X_test
    if model in (REFERENCE, "ChimeraBoost"):  # which want categories as text with none missing
        X, X_test = (
            part.assign(
                **{
                    name: part[name].astype(object).fillna("").astype(str).astype(object)
                    for name in entry["categorical"]
                }
            )
            for part in (X, X_test)
        )
    estimator = MODELS[model]("Classifier" if classify else "Regressor", entry["categorical"])
    start = perf_counter()
    estimator.fit(X, data.y)
    seconds = perf_counter() - start
    if classify:
        return log_loss(
            data.y_test, estimator.predict_proba(X_test), labels=np.unique(data.y)
        ), seconds
    return root_mean_squared_error(data.y_test, estimator.predict(X_test)), seconds


def run(model: str, folder: Path) -> dict[str, tuple[float, float]]:
    """A first pass over a few rows of each table keeps compiling off the clock."""
    tables = {
        name: workloads.table(folder, name)
        for name in json.loads((folder / "manifest.json").read_text())
    }
    if model not in (REFERENCE, "LightGBM"):
        for data, entry in tables.values():
            few = np.union1d(np.arange(200), np.unique(data.y, return_index=True)[1][:30])
            measure(model, workloads.Split(*[data.X.iloc[few], data.y[few]] * 2), entry)
    return {name: measure(model, *table) for name, table in tables.items()}


def report(results: Results, chart: Path) -> None:
    reference = np.array(list(results[REFERENCE].values()))
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(
        xlabel="seconds to fit all the tables", ylabel=f"error over {REFERENCE}'s", xscale="log"
    )
    titles = [f"error relative to {REFERENCE}'s", f"data sets with less error than {REFERENCE}"]
    print(f"| model | {' | '.join(titles)} | seconds to fit all the data sets |")
    print("| --- " * 4 + "|")
    for model, tables in results.items():
        errors, seconds = np.array(list(tables.values())).T
        ratios = errors / reference[:, 0]
        mean = np.exp(np.log(ratios).mean())
        print(
            f"| {model} | {mean:.3f} | {np.sum(ratios < 1)} of {len(ratios)} | "
            f"{seconds.sum():.1f} |"
        )
        axes.plot(
            seconds.sum(),
            mean,
            "o",
            color="#2a6fb0" if model.startswith(("Auto", "Boosting")) else "grey",
        )
        axes.annotate(model, (seconds.sum(), mean), (6, 4), textcoords="offset points")
    axes.margins(0.2)
    figure.savefig(chart, dpi=100)
    print(f"\n| table | {' | '.join(results)} |\n" + "| --- " * (len(results) + 1) + "|")
    for name in results[REFERENCE]:
        print(
            f"| {name} |",
            *("{:.4g} ({:.2g} s) |".format(*tables[name]) for tables in results.values()),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="*", choices=MODELS, default=MODELS)
    parser.add_argument("--results", type=Path, default=Path("out/suite.json"))
    parser.add_argument(
        "--chart", type=Path, default=Path(__file__).parents[1] / "docs" / "suite.png"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    results = json.loads(options.results.read_text()) if options.results.exists() else {}
    options.results.parent.mkdir(parents=True, exist_ok=True)
    for model in options.only:
        results[model] = run(model, options.folder)
        options.results.write_text(json.dumps(results))
    if REFERENCE in results:
        report({model: results[model] for model in MODELS if model in results}, options.chart)


if __name__ == "__main__":
    main()
