"""Default boosting's test error beside default LightGBM's, on a folder of general tables."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import peers
import workloads
from sklearn.metrics import log_loss, root_mean_squared_error

import fastml


def error(model: Any, data: workloads.Split, classify: bool) -> float:
    """Log loss or root mean squared error."""
    model.fit(data.X, data.y)
    if classify:
        return log_loss(data.y_test, model.predict_proba(data.X_test), labels=model.classes_)
    return root_mean_squared_error(data.y_test, model.predict(data.X_test))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    ratios = []
    for name in json.loads((folder / "manifest.json").read_text()):
        data, entry = workloads.table(folder, name)
        classify = entry["task"] == "classification"
        model = fastml.BoostingClassifier() if classify else fastml.BoostingRegressor()
        try:
            ratios.append(
                error(model, data, classify) / error(peers.light(classify), data, classify)
            )
        except ValueError as refusal:
            print(f"{name}: {refusal}")
        else:
            print(f"{name}: {ratios[-1]:.3f}")
    print(f"Geometric mean of {len(ratios)} ratios: {np.exp(np.mean(np.log(ratios))):.3f}")


if __name__ == "__main__":
    main()
