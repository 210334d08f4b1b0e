"""Brings each partition through input validation on its worker, with one schema for all."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import reduce
from operator import add, getitem
from typing import Any

import dask
import dask.array as da
import distributed
import numpy as np

from fastml._core.types import Array
from fastml._data.categories import Vocabulary
from fastml._data.inputs import MAX_ROWS, RawTable, dense, incomplete_columns, read_like
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._data.source import InputRules, TrainingData
from fastml._data.survey import Survey, settle
from fastml._data.target import Target
from fastml._data.target_columns import read_classes, read_like_training, read_weights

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
    return RawTable(part[0], *settings).surveys()


def _vocabularies(
    part: tuple[Any, ...], settings: tuple[Any, ...], columns: list[int]
) -> list[Vocabulary]:
    return RawTable(part[0], *settings).vocabularies(columns)


def _asked(part: tuple[Any, ...], settings: tuple[Any, ...]) -> tuple[Schema, set[int], list[str]]:
    table = RawTable(part[0], *settings)
    return table.plain, table.named, list(table.formats.values())


def _add_up(*lists: list[Any]) -> list[Any]:
    """A part that has nothing to add gives an empty list."""
    return [reduce(add, items) for items in zip(*filter(None, lists), strict=True)]


def _incomplete_columns(rows: Labelled) -> frozenset[int]:
    return incomplete_columns(rows.values)


def _class_sums(part: tuple[Any, ...]) -> tuple[Array, Array, Array]:
    """The classes, with each one's number of rows and weight."""
    classes, indices = read_classes(part[1], len(part[0]))
    return classes, np.bincount(indices), np.bincount(indices, _weights(part))


def _code(
    part: tuple[Any, ...], rules: InputRules, classes: Array | None, factors: Array
) -> Labelled:
    assert rules.schema
    values = dense(read_like(part[0], rules.schema, "the first partition", rules.date_format))
    if rules.is_linear:
        values = values.astype(np.float64, copy=False)
    weights = _weights(part)
    targets = read_like_training(part[1], len(values), classes, "y")
    if classes is not None:
        weights *= factors[targets]
    return Labelled(values, targets, weights).with_weight()


class SpreadRows:
    """Stands in for `Labelled` rows, whose `parts` are futures on the workers. All have weight."""

    sparse = None
    in_time_order = False

    def __init__(
        self, partitions: "Partitions", parts: list[Any], groups: Array | None = None
    ) -> None:
        self.groups = groups  # which the parts hold too
        self.partitions = partitions
        self.parts = parts
        self.starts = np.cumsum([0, *self.each(len)]).tolist()  # each part's first row's number

    def __len__(self) -> int:
        return self.starts[-1]

    def __getitem__(self, rows: Array) -> "SpreadRows":
        """Some rows, in order, as one part."""
        submit = self.partitions.submit
        by_part = np.split(rows, rows.searchsorted(self.starts[1:-1]))
        chosen = zip(self.parts, by_part, self.starts, strict=False)
        pieces = [submit(getitem, part, indices - start) for part, indices, start in chosen]
        groups = None if self.groups is None else self.groups[rows]
        return SpreadRows(self.partitions, [submit(Labelled.join, pieces)], groups)

    def with_groups(self, groups: Array) -> "SpreadRows":
        by_part = zip(self.parts, np.split(groups, self.starts[1:-1]), strict=True)
        parts = [self.partitions.submit(Labelled.with_groups, *each) for each in by_part]
        return SpreadRows(self.partitions, parts, groups)

    def gathered(self) -> Labelled:
        return Labelled.join(self.partitions.gather(self.parts))

    def each(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self.partitions.each(function, self.parts, *arguments)

    def add_up(self, function: Callable[..., list[Any]], *arguments: Any) -> list[Any]:
        return self.partitions.add_up(function, self.parts, *arguments)

    def threads(self, n_threads: int) -> int:
        return 1

    def with_weight(self) -> "SpreadRows":
        return self


class Partitions:
    """Futures of (X, y, sample_weight): `filled` hold any rows, and `parts` any weight."""

    groups = None

    def __init__(self, client: Any, cluster: Any, X: Any, y: Any, sample_weight: Any) -> None:
        self.cluster = cluster
        self.client = client
        columns = [pieces(X, "X")]
        for name, other in ("y", y), ("sample_weight", sample_weight):
            are_arrays = isinstance(X, da.Array) and isinstance(other, da.Array)
            if are_arrays and X.shape[0] == other.shape[0]:  # an unknown length is NaN
                other = other.rechunk({0: X.chunks[0]})
            is_absent = other is None and name != "y"
            columns.append([None] * len(columns[0]) if is_absent else pieces(other, name))
            if len(columns[-1]) != len(columns[0]):
                raise ValueError(
                    f"X has {len(columns[0])} partitions, but {name} has {len(columns[-1])}."
                )
        client.nthreads()  # a round trip, so that the scheduler has let go of earlier graphs' keys
        triples = [dask.delayed(tuple)(list(part)) for part in zip(*columns, strict=True)]
        parts = client.compute(triples)
        sizes = self.each(_sizes, parts)
        self.filled = [part for part, size in zip(parts, sizes, strict=True) if size[0]]
        self.parts = [part for part, size in zip(parts, sizes, strict=True) if size[1]]
        if not self.parts:
            raise ValueError("X has no rows, or sample_weight is zero for them all.")
        if not isinstance(X, da.Array) and any(self.each(_is_reordered, self.parts)):
            raise ValueError(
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

    def add_up(
        self, function: Callable[..., list[Any]], parts: list[Any], *arguments: Any
    ) -> list[Any]:
        """The sums, item by item, of a list for each part. The workers add them, eight at a
        time."""
        futures = [self.submit(function, part, *arguments) for part in parts]
        while len(futures) > 1:
            futures = [self.submit(_add_up, *futures[i : i + 8]) for i in range(0, len(futures), 8)]
        return self.gather(futures)[0]

    def _settle(self, rules: InputRules) -> Schema:
        """The columns' types, as all the partitions together show them."""
        types = rules.categorical_features, rules.date_format
        settings = *types, MAX_ROWS, rules.is_linear, rules.text_features

        def vocabularies(columns: list[int]) -> list[Vocabulary]:
            return self.add_up(_vocabularies, self.filled, settings, columns) if columns else []

        plain, named, formats = self.each(_asked, self.filled[:1], settings)[0]
        surveys = self.add_up(_surveys, self.filled, settings)
        for column in (column for column, found in enumerate(surveys) if found.is_text):
            raise ValueError(
                f"{plain.label(column)} is free text, which is not available on Dask. Leave it "
                "out, or set text_features=[] to read it as categories."
            )
        return settle(plain, surveys, named, formats, vocabularies)

    def read(self, rules: InputRules) -> TrainingData:
        """As `Source.read`, with the categories and classes of all the partitions."""
        schema = self._settle(rules)
        classes = None
        factors = np.ones(0)
        if rules.class_factors:
            sums = self.each(_class_sums, self.filled)
            labels, counts, totals = map(np.concatenate, zip(*sums, strict=True))
            classes, indices = read_classes(labels, len(labels))
            totals = np.bincount(indices, totals)
            factors = rules.class_factors(
                Target((), (classes,)), 0, totals, int(counts.sum()), schema
            )
        rules = replace(rules, schema=schema, class_factors=None)
        coded = [self.submit(_code, part, rules, classes, factors) for part in self.parts]
        rows: Any = SpreadRows(self, coded)
        if not rules.is_linear:
            schema = replace(schema, incomplete=frozenset().union(*rows.each(_incomplete_columns)))
        return TrainingData(rows, schema, Target((), () if classes is None else (classes,)))
