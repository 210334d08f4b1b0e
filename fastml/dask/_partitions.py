"""Brings each partition through the input door on its worker, with one schema for all."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import distributed
import numpy as np

from fastml._columns import sorted_categories
from fastml._inputs import (
    Schema,
    read_labels,
    read_like,
    read_numbers,
    read_training,
    read_weights,
    refuse_many_categories,
)
from fastml._model import Classifier
from fastml.kernels.records import Array
from fastml.tree._training import Labelled, class_targets

_PATIENCE = 30  # seconds with no worker at all, after which a fit gives up


def pieces(collection: Any, name: str) -> list[Any]:
    """A collection's partitions, each with whole rows, as delayed values."""
    if not dask.is_dask_collection(collection) or not hasattr(collection, "to_delayed"):
        raise ValueError(
            f"{name} must be a Dask array or frame, not a {type(collection).__name__}."
        )
    if isinstance(collection, da.Array):
        whole_rows = collection.rechunk({1: -1}) if collection.numblocks[1:] > (1,) else collection
        return list(whole_rows.to_delayed().ravel())
    return list(collection.to_delayed())


def threads_here(n_jobs: int | None) -> int:
    """The threads that a job may use on this worker, where it is the only job."""
    return n_jobs or int(distributed.get_worker().state.nthreads)


def _weights(part: tuple[Any, ...]) -> Array:
    if part[2] is not None and np.shape(part[2]) == (len(part[0]),) and not np.any(part[2]):
        return np.zeros(len(part[0]))  # only all the partitions together need some weight
    return read_weights(part[2], len(part[0]))


def _size(part: tuple[Any, ...]) -> int:
    """The rows that carry weight."""
    if len(part[0]) != len(part[1]):
        raise ValueError(
            f"A partition of X has {len(part[0]):,} rows, but that of y has {len(part[1]):,}. "
            "Partition them alike."
        )
    return int(np.count_nonzero(_weights(part))) if len(part[0]) else 0


def _schema(part: tuple[Any, ...], categorical: Any) -> Schema:
    return read_training(part[0], categorical)[1]


def _class_weights(part: tuple[Any, ...]) -> tuple[Array, Array]:
    classes, places = np.unique(read_labels(part[1], len(part[0])), return_inverse=True)
    return classes, np.bincount(places, _weights(part))


def _code(part: tuple[Any, ...], schema: Schema, classes: Array | None, factors: Array) -> Labelled:
    values, weights = read_like(part[0], schema, "the first partition"), _weights(part)
    if classes is None:
        targets = read_numbers(part[1], len(values))
    else:
        targets = np.searchsorted(classes, read_labels(part[1], len(values)))
        weights *= factors[targets]
    return Labelled(values, targets, weights).weighty()


@dataclass(frozen=True)
class Coded:
    """Futures of `Labelled` rows, and what they have in common."""

    parts: list[Any]
    schema: Schema
    classes: Array | None


class Partitions:
    """The partitions that hold any weight, as futures of (X, y, sample_weight)."""

    def __init__(self, client: Any, X: Any, y: Any, sample_weight: Any) -> None:
        self.client, columns = client, [pieces(X, "X")]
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
        parts = client.compute(
            [dask.delayed(tuple)(list(part)) for part in zip(*columns, strict=True)]
        )
        self.parts = [
            part for part, size in zip(parts, self.each(_size, parts), strict=True) if size
        ]
        if not self.parts:
            raise ValueError("X has no rows, or sample_weight is zero for them all.")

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

    def code(self, model: Any) -> Coded:
        """The rows as the tree models read them, with all partitions' categories and classes."""
        schemas = self.each(_schema, self.parts, model.categorical_features)
        categorical = sorted({column for schema in schemas for column in schema.categories})
        if any(len(schema.categories) < len(categorical) for schema in schemas):
            schemas = self.each(
                _schema, self.parts, categorical
            )  # text looked like numbers in some
        categories = {
            i: sorted_categories(word for schema in schemas for word in schema.categories[i])
            for i in categorical
        }
        gaps = frozenset(column for schema in schemas for column in schema.gaps)
        schema = Schema(schemas[0].n_columns, schemas[0].names, categories, gaps)
        refuse_many_categories(schema)
        classes, factors = None, np.ones(0)
        if isinstance(model, Classifier):
            labels, sums = map(
                np.concatenate, zip(*self.each(_class_weights, self.parts), strict=True)
            )
            classes, places, weighted = class_targets(labels, sums, model.class_weight, len(labels))
            factors = np.bincount(places, weighted) / np.maximum(np.bincount(places, sums), 5e-324)
        parts = [self.submit(_code, part, schema, classes, factors) for part in self.parts]
        return Coded(parts, schema, classes)
