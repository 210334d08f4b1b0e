"""How a model turns a row into a prediction, for writing it in other languages."""

from dataclasses import dataclass

from fastml._core.types import Array
from fastml._trees.fitted import Trees


@dataclass(frozen=True)
class Formula:
    """A row's scores are the sum of its `terms`, over `divisor`, plus `baseline`."""

    terms: Trees | Array  # or a linear model's coefficients
    divisor: float = 1.0
    baseline: Array | None = None
    link: str = "identity"  # or what turns scores into probabilities: "logit" or "softmax"
    rounding: float = 0.0  # classes whose scores are this close tie, and the first one wins
