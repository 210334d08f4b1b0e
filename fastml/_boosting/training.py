"""A boosting fit, which goes on a round at a time."""

from dataclasses import dataclass, replace
from functools import partial

from fastml._boosting.booster import Booster
from fastml._boosting.encoding import Encoding, count_categories
from fastml._boosting.grown import Grown, as_fitted
from fastml._boosting.parameters import Parameters
from fastml._boosting.plan import Extent, make_plan
from fastml._boosting.rows import BinnedRows
from fastml._boosting.sparse import sparse_bins
from fastml._boosting.validation import Validation
from fastml._core.types import Array
from fastml._data.inputs import dense
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._data.sparse import Sparse
from fastml._model.binning import bins_of
from fastml._model.candidates import Tests
from fastml._model.trees import Trees


@dataclass(frozen=True)
class Boosted:
    """A row's scores are the baseline plus what the trees give it."""

    baseline: Array
    trees: Trees


class Run:
    """The rounds so far, which follow those of any `earlier` fit."""

    def __init__(
        self,
        booster: Booster,
        earlier: Boosted | None = None,
        validation: Validation | None = None,
    ) -> None:
        self.booster = booster
        self.validation = validation
        self._earlier = [earlier.trees] if earlier else []
        self._baseline = earlier.baseline if earlier else booster.baseline()
        self.n_earlier = sum(map(len, self._earlier)) // booster.plan.loss.n_outputs
        self.rounds: list[list[Grown]] = []
        booster.start(self._baseline, self._earlier)

    def add_round(self) -> None:
        """Grow a tree for each output."""
        self.rounds.append(self.booster.grow_round(self.n_earlier + len(self.rounds)))

    def grown(self, n_rounds: int | None = None) -> list[Grown]:
        """The trees of that many of the new rounds, or of all."""
        return [tree for trees in self.rounds[:n_rounds] for tree in trees]

    def result(self, n_rounds: int | None = None) -> Boosted:
        """The model with that many of the new rounds, or all."""
        grown = self.grown(n_rounds)
        newer = [as_fitted(grown, self.booster.plan)] if grown else []
        return Boosted(self._baseline, Trees.join(self._earlier + newer))


def start(
    parameters: Parameters,
    schema: Schema,
    tests: Tests,
    train: Labelled,
    held_out: Labelled | None,
    n_threads: int,
    earlier: Boosted | None = None,
) -> Run:
    """A run on rows in this process, all of which have some weight."""
    candidates, sums = tests
    if isinstance(train.values, Sparse) and len(candidates) > schema.n_columns:
        train = replace(train, values=train.values.dense())
    extent = Extent.of(train)
    encoding = Encoding.of(
        count_categories(train.values, schema), schema, parameters, extent.nonzero_share
    )
    if isinstance(train.values, Sparse):
        find_bins = partial(sparse_bins, train.values)
        plan = make_plan(parameters, candidates, sums, extent, find_bins, encoding, train.values)
    else:
        find_bins = partial(bins_of, train.values, n_threads)
        plan = make_plan(parameters, candidates, sums, extent, find_bins, encoding)
    if held_out is not None:
        alike = Sparse.of if plan.is_sparse else dense
        held_out = replace(held_out, values=alike(held_out.values))
    rows = BinnedRows(plan, train, n_threads, validation=held_out)
    validation = None if held_out is None else Validation(held_out, rows.validation_scores, plan)
    return Run(Booster(rows, n_threads), earlier, validation)
