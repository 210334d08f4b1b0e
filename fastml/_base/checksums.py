"""Tells when rows that should be new to a model are those that it trained on."""

from dataclasses import dataclass
from typing import Any
from zlib import crc32

import numpy as np

from fastml._core.types import Array
from fastml._data.inputs import dense
from fastml._data.schema import Schema
from fastml._io.checks import require
from fastml._io.model_file import Saved

_MOST_KEPT = 128
_BLOCK_CELLS = 2**20
_FEWEST_FOUND = 3


def _of_rows(table: Any, schema: Schema) -> Array:
    """A text's score is left out, since a training row had that of the other folds."""
    columns = sorted({*schema.kept, *schema.word_tests} - set(schema.texts))
    height = 1 + _BLOCK_CELLS // schema.n_columns
    checksums: list[int] = []
    for top in range(0, len(table), height):
        cells = dense(table[top : top + height])[:, columns].astype(np.float64)
        with np.errstate(over="ignore"):
            rows = np.where(cells == cells, cells, np.inf).astype("<f4", order="C")
        checksums += map(crc32, rows)
    return np.array(checksums, np.float64)


@dataclass(frozen=True)
class Checksums:
    """Those of a few training rows that are unlike the others."""

    kept: Array
    n_rows: int  # of training
    chance: float  # that two training rows are equal

    @classmethod
    def of(cls, sample: Any, schema: Schema, n_rows: int) -> "Checksums":
        """From a sample of so many rows."""
        distinct, counts = np.unique(_of_rows(sample, schema), return_counts=True)
        chance = float(counts @ (counts - 1)) / len(sample) ** 2
        return cls(distinct[counts == 1][:_MOST_KEPT], n_rows, chance)

    def share_seen(self, table: Any, schema: Schema) -> float:
        """About the share of some rows that were in training, and are not just equal by chance."""
        n_found = np.isin(self.kept, _of_rows(table, schema)).sum()
        expected = -len(self.kept) * np.expm1(-self.chance * len(table))
        n_more = n_found - expected - _FEWEST_FOUND * np.sqrt(1 + expected)
        return float(np.clip(n_more / max(len(self.kept), 1) * self.n_rows / len(table), 0, 1))

    def write(self, saved: Saved) -> None:
        """Add itself to a model file."""
        saved.vectors["training/checksums"] = self.kept
        saved.numbers |= {"n_training_rows": self.n_rows, "chance_of_equal_rows": self.chance}

    @classmethod
    def read(cls, saved: Saved) -> "Checksums":
        """The inverse of `write`, for a file that may hold anything."""
        n_rows = saved.number("n_training_rows", int)
        chance = saved.number("chance_of_equal_rows", float)
        require(0 < n_rows < 2**63 and 0 <= chance <= 1, "summaries")
        return cls(saved.vectors["training/checksums"], n_rows, chance)
