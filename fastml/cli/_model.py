"""Opens the model that a command is given."""

from typing import Any

from fastml._base.estimator import Estimator
from fastml._base.load import load


def open_model(path: str, max_bytes: int) -> Any:
    """One that predicts each row of a table by itself."""
    model = load(path, max_bytes=max_bytes)
    if not isinstance(model, Estimator):
        raise ValueError(
            f"{path} holds a Forecaster, which this command does not take. Open it in Python, with "
            "fastml.load."
        )
    return model
