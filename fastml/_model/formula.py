"""How a model turns a row into a prediction, for writing it in other languages."""

from dataclasses import dataclass, field

from fastml._core.types import Array
from fastml._data.offset import Offset
from fastml._model.additive import Additive
from fastml._model.trees import Trees
from fastml.kernels.boosting.losses import Quantiles


@dataclass(frozen=True)
class Formula:
    """A row's scores are the sum of its `terms`, over `divisor`, plus `baseline` and `offset`."""

    terms: Trees | Additive
    divisor: float = 1.0
    baseline: Array | None = None
    offset: Offset = field(default_factory=Offset)
    link: str = "identity"  # or "log", or "sorted"; or for probabilities, "logit" or "softmax"
    quantiles: tuple[float, ...] = ()  # for "sorted"
    rounding: float = 0.0  # classes whose scores are this close tie, and the first one wins

    @property
    def ranks(self) -> Array:
        """Each quantile's index among the sorted scores."""
        return Quantiles(parameters=self.quantiles).ranks

    def output_names(self, classes: Array | None) -> list[str]:
        """Of the columns of a table of predictions, and then of the probabilities of any
        classes."""
        predictions = [f"prediction_{quantile}" for quantile in self.quantiles] or ["prediction"]
        return predictions + [
            f"probability_{label}" for label in ([] if classes is None else classes)
        ]
