"""Terms in a model file. docs/file-format.md describes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastml._additive.axes import Axis
from fastml._additive.binning import count_codes
from fastml._additive.term import Term
from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._io.checks import require
from fastml._io.model_file import Saved
from fastml._trees.kinds import Reads, kind_of
from fastml.kernels.splits.kinds import CATEGORY, ENCODING
from fastml.kernels.splits.records import SUBSET

_VECTORS = "cuts", "specials", "code_bins", "effects", "effect_spreads", "cell_rows"


def write_terms(terms: Sequence[Term], saved: Saved) -> None:
    """Each vector holds those of all the terms, end to end."""
    saved.numbers["terms"] = [
        [[*axis.test, len(axis.cuts), len(axis.specials)] for axis in term.axes] for term in terms
    ]
    axes = [axis for term in terms for axis in term.axes]
    parts = [[getattr(axis, name) for axis in axes] for name in _VECTORS[:3]]
    parts += [[getattr(term, name) for term in terms] for name in ("effects", "spreads", "rows")]
    for name, arrays in zip(_VECTORS, parts, strict=True):
        saved.vectors[name] = np.concatenate([np.empty(0, np.int64), *arrays], axis=None)


class _Reader:
    """Takes the vectors apart."""

    def __init__(self, saved: Saved) -> None:
        self.left = {name: saved.vectors[name] for name in _VECTORS}

    def take(self, name: str, *shape: int) -> Array:
        size = int(np.prod(shape, dtype=object))
        require(0 <= size <= len(self.left[name]), "terms")
        taken, self.left[name] = np.split(self.left[name], [size])
        return taken.reshape(shape)


def _read_axis(entry: Any, reader: _Reader, schema: Schema) -> Axis:
    require(all(type(number) is int for number in entry), "terms")
    code, first, second, n_cuts, n_specials = entry
    kind, test = kind_of(code), (code, first, second)
    require(kind.reads is not Reads.WINDOW and code != ENCODING, "terms")
    require(0 <= first < schema.n_columns and 0 <= second < schema.n_columns, "columns")
    require((code == CATEGORY) == (first in schema.unordered), "columns")
    cuts = reader.take("cuts", n_cuts).astype(np.float64)
    specials = reader.take("specials", n_specials).astype(np.float64)
    if kind.cut == SUBSET:
        bins = reader.take("code_bins", count_codes(test, schema) + 1)
        require(n_cuts == n_specials == 0 and ((bins >= 0) & (bins <= bins[-1])).all(), "bins")
        return Axis.of_categories(test, bins)
    require((cuts[1:] > cuts[:-1]).all() and (cuts < np.inf).all(), "cuts")
    require((specials[1:] > specials[:-1]).all() and np.isfinite(specials).all(), "special codes")
    return Axis.of_ranges(test, cuts, specials)


def read_terms(saved: Saved, n_outputs: int) -> tuple[Term, ...]:
    """The inverse of `write_terms`, for a file that may hold anything."""
    reader = _Reader(saved)
    terms = []
    for entries in saved.numbers["terms"]:
        require(len(entries) in (1, 2), "terms")
        axes = tuple(_read_axis(entry, reader, saved.schema) for entry in entries)
        shape = [axis.n_bins for axis in axes]
        effects = reader.take("effects", *shape, n_outputs).astype(np.float64)
        spreads = reader.take("effect_spreads", *shape, n_outputs).astype(np.float64)
        rows = reader.take("cell_rows", *shape)
        require(np.isfinite([effects, spreads]).all() and rows.min() >= 0 < rows.sum(), "effects")
        terms.append(Term(axes, effects, spreads, rows))
    require(not any(map(len, reader.left.values())), "terms")
    return tuple(terms)
