"""Boosting's one fit. The estimators, Auto's trials, the pair search and Dask all run it."""

from collections.abc import Callable, Generator
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from fastml._booster.booster import BoostedTrees, Booster
from fastml._booster.encoding import Encoding
from fastml._booster.grown import GrownTree, as_fitted, gains_by_feature
from fastml._booster.lines import fit_line, without_glitches
from fastml._booster.parameters import Parameters
from fastml._booster.plan import BoostingPlan, RowSummary, check_size
from fastml._booster.relatedness import relatedness
from fastml._booster.rows import BinnedRows
from fastml._booster.sparse import sparse_bins, splittable
from fastml._booster.validation import Validation
from fastml._booster.warm_up import warm_up
from fastml._core.types import Array
from fastml._data.inputs import dense
from fastml._data.labelled import Labelled
from fastml._data.outliers import tame_share
from fastml._data.schema import Schema
from fastml._data.sparse import Sparse
from fastml._trees.binning import bins_of
from fastml._trees.candidates import Tests
from fastml._trees.joining import join_trees
from fastml.kernels.binning.records import Binning
from fastml.kernels.splits.records import CANDIDATE


class Training:
    """A fit that goes on a round at a time. All its rows must have some weight.

    `held_out` rows are scored as it goes, and its trees follow any `earlier` ones. `known_bins`
    are those of the tests, if they have been found already. A fit of another target on the same
    rows, `like` this one, shares its bins unless either has target encodings. On Dask,
    `remote_booster(plan, rows)` starts the booster on the workers.
    """

    _plan: BoostingPlan

    def __init__(
        self,
        rows: Labelled,
        schema: Schema,
        tests: Tests,
        parameters: Parameters,
        n_threads: int,
        *,
        held_out: Labelled | None = None,
        earlier: BoostedTrees | None = None,
        known_bins: Binning | None = None,
        like: "Training | None" = None,
        remote_booster: Callable[[BoostingPlan, Any], Any] | None = None,
    ) -> None:
        # Fit any line.
        line = earlier.line if earlier else None
        if parameters.lined and not earlier:
            line = fit_line(rows, schema, parameters)
        if line:
            rows = without_glitches(rows, line)

        # Summarise the rows, and see which columns need a target encoding.
        if rows.sparse and len(tests.candidates) > schema.n_columns:
            rows = replace(rows, values=rows.sparse.dense())
        summary = reduce(add, rows.each(RowSummary.of))
        largest_target = max(summary.largest_target, parameters.largest_target)
        summary = replace(summary, largest_target=largest_target)
        encoding = Encoding.of(rows, schema, parameters)

        # Choose the features.
        self._is_offered = parameters.permits(*tests) & ~encoding.replaces(tests.candidates)
        candidates = tests.candidates[self._is_offered]
        if not len(candidates) and not encoding.encoded:  # X is only the exposure
            candidates = np.zeros(1, CANDIDATE)
            parameters = replace(parameters, max_depth=0)
        if rows.sparse:
            candidates = splittable(rows.sparse, candidates, parameters.min_leaf(len(rows)))
        check_size(candidates, parameters, len(rows), is_sparse=bool(rows.sparse))

        if not remote_booster and not rows.sparse:
            warm_up(parameters.loss, rows.values.dtype, n_threads)

        # Find their bins.
        if like and (encoding.encoded or like._plan.encoding.encoded):
            like = None
        if like:
            binning = like._plan.binning
        elif known_bins:
            edges = known_bins.edges[self._is_offered]
            binning = Binning(candidates, tests.sums, edges, known_bins.n_bins[self._is_offered])
        elif rows.sparse:
            binning = sparse_bins(rows.sparse, candidates, tests.sums, parameters.max_bins)
        else:
            binning = bins_of(rows, candidates, tests.sums, parameters.max_bins, n_threads)
        binning = encoding.added_to(binning)
        plan = BoostingPlan(
            binning=binning,
            parameters=parameters,
            summary=summary,
            encoding=encoding,
            is_sparse=bool(rows.sparse),
            blank_codes=schema.blank_codes,
            n_tests=len(tests.candidates),
            tame_share=1.0 if parameters.loss.n_classes else tame_share(rows),
            relatedness=relatedness(rows, parameters.loss.n_classes, binning.candidates),
            line=line,
        )

        # Bin the rows.
        self.validation = None
        if held_out is not None:
            like_training = Sparse.of if plan.is_sparse else dense
            held_out = replace(held_out, values=like_training(held_out.values))
        if remote_booster:
            self.booster = remote_booster(plan, rows)
        else:
            binned = BinnedRows(
                plan,
                rows,
                n_threads,
                validation=held_out,
                like=like.booster.rows.shards if like else None,
            )
            self.booster = Booster(binned, n_threads)
        if held_out is not None:
            self.validation = Validation(held_out, self.booster.rows.validation_scores, plan)

        # Start from the baseline, and from any earlier trees.
        self._baseline, binning = self.booster.start(earlier)
        self._plan = replace(plan, binning=binning)
        self._earlier = [earlier.trees] if earlier else []
        self._earlier_rates = earlier.rates if earlier else np.empty(0)
        self.n_earlier = sum(map(len, self._earlier)) // plan.loss.n_outputs
        self._rounds: list[list[GrownTree]] = []

    def add_round(self) -> None:
        """Take the gradients, and grow a tree for each output."""
        self._rounds.append(self.booster.grow_round(self.n_earlier + len(self._rounds)))

    def rounds(self, count: int) -> Generator[int, None, None]:
        """Add up to so many, with the other threads at hand, and yield each one's number from 1."""
        with self.booster.helped():
            for _ in range(count):
                self.add_round()
                yield self.n_earlier + len(self._rounds)

    def _grown(self, n_rounds: int | None) -> list[GrownTree]:
        return [tree for trees in self._rounds[:n_rounds] for tree in trees]

    def result(self, n_rounds: int | None = None) -> BoostedTrees:
        """The model with that many of the new rounds, or all."""
        grown = self._grown(n_rounds)
        newer = [as_fitted(grown, self._plan)] if grown else []
        rates = self._earlier_rates
        if grown and self._plan.samples:
            rates = np.array([tree.next_rate for tree in grown[-self._plan.loss.n_outputs :]])
        return BoostedTrees(
            self._baseline, join_trees(self._earlier + newer), rates, self._plan.line
        )

    def gains(self, n_rounds: int) -> Array:
        """What the splits on each of the tests gained in so many rounds, for dense rows."""
        by_feature = gains_by_feature(self._grown(n_rounds), len(self._plan.binning.candidates))
        gains = np.zeros(len(self._is_offered))
        gains[self._is_offered] = by_feature[: self._is_offered.sum()]
        return gains
