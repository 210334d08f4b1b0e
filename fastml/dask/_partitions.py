"""Brings each partition through input validation on its worker, with one schema for all."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add, getitem
from typing import Any

import dask
import dask.array as da
import distributed
import numpy as np

from fastml._base.classes import refuse_many_classes
from fastml._base.estimator import Classifier
from fastml._boosting.search.pairs import search_rows
from fastml._core.types import Array
from fastml._core.warn import warn
from fastml._data.categories import Vocabulary
from fastml._data.inputs import MAX_ROWS, Training, dense, incomplete_columns, read_like
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._data.survey import Survey, settle
from fastml._data.targets import read_classes, read_labels, read_quantities, read_weights
from fastml.kernels.splits.records import CANDIDATE

_PATIENCE = 30  # seconds with no worker at all, after which a fit gives up


def pieces(collection: Any, name: str, for_array: bool = False) -> list[Any]:
    """A collection's partitions, each with whole rows, as delayed values.

    `for_array` says that they go into a Dask array, whose tasks Dask will fuse. No key that a fit
    has used may then get another task. So an array's tasks are fused only once, as for a fit, and
    a frame's are optimised first, which gives them new keys.
    """
    if not dask.is_dask_collection(collection) or not hasattr(collection, "to_delayed"):
        raise ValueError(
            f"{name} must be a Dask array or frame, not a {type(collection).__name__}."
        )
    if isinstance(collection, da.Array):
        whole_rows = collection.rechunk({1: -1}) if collection.numblocks[1:] > (1,) else collection
        return list(whole_rows.to_delayed(optimize_graph=not for_array).ravel())
    # A fit cannot optimise: X and y would merge their partitions differently, and shuffle anew.
    return list(collection.to_delayed(optimize_graph=for_array))


def threads_here(n_jobs: int | None) -> int:
    """The threads that a job may use on this worker, where it is the only job."""
    return n_jobs or int(distributed.get_worker().state.nthreads)


def _weights(part: tuple[Any, ...]) -> Array:
    if part[2] is not None and np.shape(part[2]) == (len(part[0]),) and not np.any(part[2]):
        return np.zeros(len(part[0]))  # only all the partitions together need some weight
    return read_weights(part[2], len(part[0]))


def _sizes(part: tuple[Any, ...]) -> tuple[int, int]:
    """The number of rows, and of those that carry weight."""
    if len(part[0]) != len(part[1]):
        raise ValueError(
            f"A partition of X has {len(part[0]):,} rows, but that of y has {len(part[1]):,}. "
            "Partition them alike."
        )
    return len(part[0]), int(np.count_nonzero(_weights(part))) if len(part[0]) else 0


def _is_reordered(part: tuple[Any, ...]) -> bool:
    """Whether a frame's rows and its targets or weights have one index in different orders."""
    if not hasattr(part[0], "iloc"):
        return False
    rows, *others = (piece.index for piece in part if hasattr(piece, "iloc"))
    return any(not index.equals(rows) and bool(index.isin(rows).all()) for index in others)


def _surveys(part: tuple[Any, ...], settings: tuple[Any, ...]) -> list[Survey]:
    return Training(part[0], *settings).surveys()


def _vocabularies(
    part: tuple[Any, ...], settings: tuple[Any, ...], columns: list[int]
) -> list[Vocabulary]:
    return Training(part[0], *settings).vocabularies(columns)


def _asked(part: tuple[Any, ...], settings: tuple[Any, ...]) -> tuple[Schema, set[int], list[str]]:
    table = Training(part[0], *settings)
    return table.plain, table.named, list(table.formats.values())


def _add_up(*lists: list[Any]) -> list[Any]:
    return [reduce(add, items) for items in zip(*lists, strict=True)]


def _incomplete_columns(rows: Labelled) -> frozenset[int]:
    return incomplete_columns(rows.values)


def _class_sums(part: tuple[Any, ...]) -> tuple[Array, Array, Array]:
    """The classes, with each one's number of rows and weight."""
    classes, indices = read_classes(part[1], len(part[0]))
    return classes, np.bincount(indices), np.bincount(indices, _weights(part))


def _code(
    part: tuple[Any, ...], schema: Schema, date_format: Any, classes: Array | None, factors: Array
) -> Labelled:
    values = dense(read_like(part[0], schema, "the first partition", date_format))
    weights = _weights(part)
    if classes is None:
        targets = read_quantities(part[1], len(values))
    else:
        targets = np.searchsorted(classes, read_labels(part[1], len(values)))
        weights *= factors[targets]
    return Labelled(values, targets, weights).with_weight()


@dataclass(frozen=True)
class Coded:
    """Futures of `Labelled` rows, and what they have in common."""

    parts: list[Any]
    schema: Schema
    classes: Array | None


class Partitions:
    """Futures of (X, y, sample_weight): `filled` hold any rows, and `parts` any weight."""

    def __init__(self, client: Any, X: Any, y: Any, sample_weight: Any) -> None:
        self.client = client
        columns = [pieces(X, "X")]
        for name, other in ("y", y), ("sample_weight", sample_weight):
            if (
                isinstance(X, da.Array)
                and isinstance(other, da.Array)
                and len({X.shape[0], other.shape[0]}) == 1
                and X.shape[0] >= 0
            ):
                other = other.rechunk({0: X.chunks[0]})
            columns.append(
                [None] * len(columns[0]) if other is None and name != "y" else pieces(other, name)
            )
            if len(columns[-1]) != len(columns[0]):
                raise ValueError(
                    f"X has {len(columns[0])} partitions, but {name} has {len(columns[-1])}."
                )
        client.nthreads()  # a round trip, so that the scheduler has let go of earlier graphs' keys
        parts = client.compute(
            [dask.delayed(tuple)(list(part)) for part in zip(*columns, strict=True)]
        )
        sizes = self.each(_sizes, parts)
        self.filled = [part for part, size in zip(parts, sizes, strict=True) if size[0]]
        self.parts = [part for part, size in zip(parts, sizes, strict=True) if size[1]]
        if not self.parts:
            raise ValueError("X has no rows, or sample_weight is zero for them all.")
        if not isinstance(X, da.Array) and any(self.each(_is_reordered, self.parts)):
            warn(
                "X has its index in another order than y or sample_weight, and rows are paired by "
                "position. Take them all from one frame, after any shuffle."
            )

    def submit(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """A future of the call."""
        return self.client.submit(function, *arguments, pure=False, **options)

    def wait(self, futures: Iterable[Any], check: Callable[[], None] = lambda: None) -> None:
        """Wait for futures. Dask reruns a dead worker's tasks, but waits forever for a worker."""
        last_seen = time.monotonic()
        for future in futures:
            while not future.done():
                try:
                    distributed.wait(future, timeout=1)
                except TimeoutError:
                    check()
                    if self.client.nthreads():
                        last_seen = time.monotonic()
                    elif time.monotonic() - last_seen > _PATIENCE:
                        raise RuntimeError("The Dask cluster has no workers left.") from None

    def gather(self, futures: list[Any]) -> list[Any]:
        """The futures' results, in order."""
        self.wait(futures)
        return list(self.client.gather(futures))

    def each(self, function: Callable[..., Any], parts: list[Any], *arguments: Any) -> list[Any]:
        """The small results of a function of each part."""
        return self.gather([self.submit(function, part, *arguments) for part in parts])

    def add_up(self, futures: list[Any], adder: Callable[..., list[Any]] = _add_up) -> list[Any]:
        """The sums, item by item, of futures of lists. The workers add them, eight at a time."""
        while len(futures) > 1:
            futures = [self.submit(adder, *futures[i : i + 8]) for i in range(0, len(futures), 8)]
        return self.gather(futures)[0]

    def settle(
        self, categorical_features: Any, date_format: Any, is_linear: bool = False
    ) -> Schema:
        """The columns' types, as all the partitions together show them."""
        settings = categorical_features, date_format, MAX_ROWS, is_linear

        def look(function: Callable[..., list[Any]], *arguments: Any) -> list[Any]:
            return self.add_up(
                [self.submit(function, part, settings, *arguments) for part in self.filled]
            )

        plain, named, formats = self.each(_asked, self.filled[:1], settings)[0]
        return settle(
            plain,
            look(_surveys),
            named,
            formats,
            lambda columns: look(_vocabularies, columns) if columns else [],
        )

    def code(self, model: Any) -> Coded:
        """The rows as the tree models read them, with all partitions' categories and classes."""
        schema = self.settle(model.categorical_features, model.date_format)
        classes = None
        factors = np.ones(0)
        if isinstance(model, Classifier):
            sums = self.each(_class_sums, self.filled)
            labels, counts, totals = map(np.concatenate, zip(*sums, strict=True))
            classes, indices = read_classes(labels, len(labels))
            n_rows = int(counts.sum())
            refuse_many_classes(len(classes), n_rows, model._most_leaves(n_rows), schema)
            counts = np.bincount(indices, counts)
            totals = np.bincount(indices, totals)
            factors = model._class_factors(classes, counts, totals)
        parts = [
            self.submit(_code, part, schema, model.date_format, classes, factors)
            for part in self.parts
        ]
        incomplete = frozenset().union(*self.each(_incomplete_columns, parts))
        return Coded(parts, replace(schema, incomplete=incomplete), classes)

    def take(self, parts: list[Any], starts: list[int], rows: Array) -> Any:
        """A future of some rows, in order. The parts' first rows have the numbers `starts`."""
        indices = np.split(rows, rows.searchsorted(starts[1:-1]))
        pieces = [
            self.submit(getitem, part, indices[i] - starts[i]) for i, part in enumerate(parts)
        ]
        return self.submit(Labelled.join, pieces)

    def search(self, model: Any, coded: Coded) -> None:
        """Let one worker find any pairs, in the rows that a local fit would sample."""
        model._found = np.empty(0, CANDIDATE)
        if model._finds_tests:
            starts = np.cumsum([0, *self.each(len, coded.parts)]).tolist()
            sample = self.take(coded.parts, starts, search_rows(starts[-1], model._n_classes))
            model._found = self.each(model._find_pairs, [sample], coded.schema)[0]
