"""`fastml calibrate` and `fastml threshold`."""

from typing import Any

import numpy as np
from click import echo

from fastml._base.capabilities import can, must
from fastml._base.load import load
from fastml._core.names import printable
from fastml.cli._score import read_with_targets


def _log_loss(model: Any, X: Any, y: Any, weights: Any) -> float:
    chances = model.predict_proba(X)[np.arange(len(y)), np.searchsorted(model.classes_, y)]
    return float(np.average(-np.log(chances.clip(1e-15)), weights=weights))


def calibrate(model_file: str, out: str, max_bytes: int, **source: Any) -> None:
    """Correct a classifier's probabilities, or learn a regressor's intervals."""
    model = load(model_file, max_bytes=max_bytes)
    if not can(model, "probabilities"):
        must(model, "intervals")
    names, X, truths, weights = read_with_targets(model, **source)
    y = truths[0] if len(names) == 1 else dict(zip(names, truths, strict=True))
    line = f"Calibrated the intervals on {len(weights):,} rows"
    if can(model, "probabilities") and len(names) == 1:
        before = _log_loss(model, X, y, weights)
        after = _log_loss(model.calibrate(X, y, weights), X, y, weights)
        line = f"Log loss on {len(weights):,} rows: {before:.4f} before, and {after:.4f} now"
    else:
        model.calibrate(X, y, weights)
    model.save(out)
    echo(printable(f"{line}. Saved to {out}"))


def _read_costs(text: str | None) -> list[float] | None:
    try:
        return None if text is None else list(map(float, text.split(",")))
    except ValueError:
        raise ValueError(f"--costs must be such as 1,20, not {text!r}.") from None


def threshold(
    model_file: str,
    out: str,
    costs: str | None,
    recall: float | None,
    precision: float | None,
    positive: str | None,
    max_bytes: int,
    **source: Any,
) -> None:
    """Choose a classifier's threshold, and say how it does on the rows."""
    model = load(model_file, max_bytes=max_bytes)
    must(model, "probabilities")
    _, X, (y, *_), weights = read_with_targets(model, **source)
    aim = {"costs": _read_costs(costs), "recall": recall, "precision": precision}
    model.choose_threshold(X, y, weights, positive=positive, **aim)
    model.save(out)
    label = model.positive_class_
    is_flagged, is_positive = model.predict(X) == label, y == label
    hits, flagged = weights @ (is_flagged & is_positive), weights @ is_flagged
    lines = [
        f"Predicts {label} from a probability of {model.threshold_:.4g}",
        f"On these rows it flags {flagged / weights.sum():.1%}, with a recall of "
        f"{hits / (weights @ is_positive):.1%} and a precision of {hits / (flagged or 1):.1%}",
        f"Saved to {out}",
    ]
    echo("\n".join(map(printable, lines)))
