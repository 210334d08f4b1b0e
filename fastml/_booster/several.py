"""Boosts several targets in step. A round has a tree for each, which is grown as if alone."""

from collections.abc import Callable, Generator, Sequence

import numpy as np

from fastml._booster.booster import BoostedTrees
from fastml._booster.training import Training
from fastml._booster.validation import Validation
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._model.line import mixed_lines
from fastml._trees.joining import interleave, of_output


def joined(models: Sequence[BoostedTrees]) -> BoostedTrees:
    """One model with an output for each of some models of one output."""
    baseline = np.concatenate([model.baseline for model in models])
    rates = np.concatenate([model.rates for model in models])
    line = mixed_lines([model.line for model in models], list(np.eye(len(models))[:, None]))
    return BoostedTrees(baseline, interleave([model.trees for model in models]), rates, line)


class SeveralValidations:
    """As a `Validation`. Each target's loss is over its first, so that their units do not count."""

    unit = 1.0

    def __init__(self, rows: Labelled, parts: list[Validation]) -> None:
        self.rows = rows
        self.weights = parts[0].weights
        self._parts = parts
        self._firsts = [abs(part.loss()) or 1.0 for part in parts]

    @property
    def scores(self) -> Array:
        """Rows x targets."""
        return np.hstack([part.scores * part.unit for part in self._parts])

    def loss(self) -> float:
        """The mean over the targets."""
        return float(np.mean(np.divide([part.loss() for part in self._parts], self._firsts)))

    def ordinary_share(self) -> float:
        """The least of the targets'."""
        return min(part.ordinary_share() for part in self._parts)


class SeveralTrainings:
    """As a `Training`. `start(rows, held_out=, earlier=, like=)` makes that of one target."""

    def __init__(
        self,
        start: Callable[..., Training],
        rows: Labelled,
        held_out: Labelled | None = None,
        earlier: BoostedTrees | None = None,
    ) -> None:
        self._runs: list[Training] = []
        for index, own_rows in enumerate(rows.by_target()):
            own_earlier = None
            if earlier:
                baseline = earlier.baseline[index : index + 1]
                rates = earlier.rates[index : index + 1]
                line = earlier.line.of_output(index) if earlier.line else None
                own_earlier = BoostedTrees(baseline, of_output(earlier.trees, index), rates, line)
            own_held_out = None if held_out is None else held_out.for_target(index)
            like = self._runs[0] if self._runs else None
            self._runs.append(
                start(own_rows, held_out=own_held_out, earlier=own_earlier, like=like)
            )
        self.n_earlier = self._runs[0].n_earlier
        self.validation = None
        if held_out is not None:
            parts = [run.validation for run in self._runs if run.validation]
            self.validation = SeveralValidations(held_out, parts)

    def rounds(self, count: int) -> Generator[int, None, None]:
        """Add up to so many, and yield each one's number from 1."""
        for number in range(count):
            for run in self._runs:
                with run.booster.helped():
                    run.add_round()
            yield self.n_earlier + number + 1

    def result(self, n_rounds: int | None = None) -> BoostedTrees:
        """The model with that many of the new rounds, or all."""
        return joined([run.result(n_rounds) for run in self._runs])
