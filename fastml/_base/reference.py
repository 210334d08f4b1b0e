"""What a model remembers of its training rows, so that it can tell when later ones differ.

A fit only sets a sample of its rows aside. They are summarised when that is first needed, so that
the fit is no slower, and no file or pickle holds them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastml._base.checksums import Checksums
from fastml._core import threads
from fastml._core.types import Array
from fastml._data.inputs import dense
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._io.model_file import Saved
from fastml._model.model import Model
from fastml._model.profile import ZERO, Profile, without_zeros

MOST_COLUMNS = 5000
_SAMPLE_CELLS, _SAMPLED = 250_000, (500, 10_000)
_MIXED = 1000  # rows


@threads.blas_on_one_thread()
def _like_new(rows: Array, profile: Profile, schema: Schema) -> Array:
    """Each of some rows, with half of its cells from its nearest neighbour. A model is surer of the
    very rows that it trained on than of any others, which would pass for drift."""
    rows = rows[:: 1 + (len(rows) - 1) // _MIXED]
    places: Any = np.mean([rows > edges for edges in profile.edges.T], axis=0, dtype=np.float32)
    zeros = profile.shares[:, ZERO].astype(np.float32)
    zeros[list(profile.categorical)] = 0
    places = (1 - zeros) * places + zeros * (rows > 0)
    distances = np.square(places).sum(axis=1) - 2 * places @ places.T
    np.fill_diagonal(distances, np.inf)
    is_swapped = np.random.default_rng(0).random(rows.shape) < 0.5
    return np.where(is_swapped[:, schema.owners], rows[distances.argmin(axis=1)], rows)


class Sample:
    """Some of the training rows."""

    def __init__(self, rows: Labelled, schema: Schema) -> None:
        size = int(np.clip(_SAMPLE_CELLS // schema.n_columns, *_SAMPLED))
        drawn = np.arange(len(rows))
        if len(rows) > size:
            drawn = np.sort(np.random.default_rng(0).choice(len(rows), size, replace=False))
        some = rows[drawn].gathered()
        self._values = (some.with_weight() if some.weights.any() else some).values
        self._schema = schema
        self._n_rows = len(rows)

    @cached_property
    def columns(self) -> Profile:
        """Their summary."""
        return Profile.of(dense(self._values).astype(np.float64), tuple(self._schema.categories))

    @cached_property
    def checksums(self) -> Checksums:
        """Of some of them."""
        return Checksums.of(self._values, self._schema, self._n_rows)

    def scores(self, model: Model) -> Profile | None:
        """That of what a model gives rows like them; or None, if it is of other rows."""
        if model.schema is not self._schema:
            return None
        rows = _like_new(dense(self._values).astype(np.float64), self.columns, self._schema)
        return Profile.of(without_zeros(model.scores(rows, 1)))


@dataclass(frozen=True)
class Summary:
    """Stands in for a `Sample` that is gone. Its scores are those of one fitted part."""

    columns: Profile
    checksums: Checksums
    of_scores: Profile | None
    part: Any

    @classmethod
    def of(cls, reference: "Sample | Summary", model: Model) -> "Summary":
        """For that model."""
        return cls(reference.columns, reference.checksums, reference.scores(model), model.part)

    def scores(self, model: Model) -> Profile | None:
        """None, if the model has changed since."""
        return self.of_scores if model.part is self.part else None

    def write(self, saved: Saved) -> None:
        """Add itself to a model file."""
        self.columns.write(saved, "training")
        self.checksums.write(saved)
        if self.of_scores:
            self.of_scores.write(saved, "training_scores")

    @classmethod
    def read(cls, saved: Saved, model: Model) -> "Summary | None":
        """The inverse of `write`, for a file that may hold anything."""
        columns = Profile.read(saved, "training", model.schema.n_columns, model.schema)
        scores = Profile.read(saved, "training_scores", model.link.n_scores, None)
        return cls(columns, Checksums.read(saved), scores, model.part) if columns else None
