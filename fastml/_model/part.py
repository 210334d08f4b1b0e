"""What a `Model` asks of the part of it that reads the rows."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._io.model_file import Saved
from fastml._model.explanation import Explanation


@dataclass(frozen=True)
class Question:
    """The arguments of `explain`, once they are read."""

    table: Any
    schema: Schema
    by: str
    background: Any
    verbose: Any
    n_threads: int


class Part:
    """Trees, terms, equations or a bank of series. It gives each row a score for each output.

    A part need not export itself if `_base/capabilities.py` says that its estimators cannot.
    """

    holds_means: ClassVar[bool] = False  # its scores are predictions, and no loss gives it a link
    sql_columns: ClassVar[tuple[str, ...]] = ()  # that a query gives after the predictions

    def scores(self, table: Any, start: Array, n_threads: int) -> Array:
        """Rows x outputs: `start`, which it may change, plus its own scores."""
        raise NotImplementedError

    def explain(self, question: Question) -> Explanation:
        """Its `values` are rows x features x outputs. With its bases they add up to its scores."""
        raise NotImplementedError

    def sql(self, inputs: Any) -> list[str]:
        """An expression for each output."""
        raise NotImplementedError

    def onnx(self, graph: Any, inputs: Any) -> str:
        """The name of a tensor of rows x outputs."""
        raise NotImplementedError

    def write(self, saved: Saved) -> None:
        """Add itself to a model file."""
        raise NotImplementedError

    @classmethod
    def read(cls, saved: Saved, n_outputs: int) -> Self:
        """The inverse of `write`, for a file that may hold anything."""
        raise NotImplementedError

    @property
    def rounding(self) -> float:
        """If it holds means: within how much two classes' shares tie."""
        return 0.0

    def readable_sql(self, inputs: Any, classes: Array | None) -> list[str] | None:
        """The whole prediction, if it has a form that is easier to read than scores and a link."""
        return None

    def more_sql(self, inputs: Any) -> list[str]:
        """An expression for each of its `sql_columns`."""
        return []

    def own_spreads(self) -> tuple[Any, ...]:
        """For each target, if it has intervals with no calibration."""
        return ()
