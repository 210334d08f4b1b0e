"""Takes out of a summary what is only the rounding of its columns.

A temperature in Celsius and the same in kelvin differ, once they are centred, by the last bit of
310. Least squares would fit that difference with huge coefficients. So rank is judged against each
column's rounding as it was given, and the summary is made exactly collinear where it is so but for
that. Everything that reads the summary then agrees on its rank.
"""

from dataclasses import replace

import numpy as np

from fastml._core.types import EPSILON, Array
from fastml._linear.summary import Summary, lengths

# A float64 may have been through some arithmetic, or a file that keeps 15 digits.
USUAL_PRECISION = 16 * EPSILON
_NEGLIGIBLE = 4  # roundings: a column that adds less to a combination is no part of it


def _without_noise(table: Array, noise: Array) -> Array:
    """`noise` is the length that each column's rounding errors may have."""
    table = np.where(lengths(table) > noise, table, 0.0)
    varies = np.flatnonzero(table.any(axis=0))
    scaled = table[:, varies] / noise[varies]
    _, values, vectors = np.linalg.svd(scaled, full_matrices=False)
    null = vectors[values < 1]
    if not len(null):
        return table
    is_member = lengths(null) * lengths(scaled) > _NEGLIGIBLE
    members = varies[is_member]
    basis = np.linalg.qr(null[:, is_member].T)[0]
    table[:, members] -= scaled[:, is_member] @ basis @ basis.T * noise[members]
    return table


def without_rounding(summary: Summary, has_intercept: bool, precisions: Array | float) -> Summary:
    """`precisions` are the relative errors that each term's values may have."""
    table = summary.rows(centred=has_intercept)[:, :-1]
    noise = precisions * lengths(summary.rows(centred=False)[:, :-1])
    noise = np.maximum(noise, np.finfo(np.float64).tiny)
    if ((noise <= summary.cutoff * lengths(table)) | ~table.any(axis=0)).all():
        return summary  # the solver's own cutoff is the coarser
    cleaned = _without_noise(table, noise)
    factor = summary.factor.copy()
    means = summary.means.copy()
    factor[:, :-1] = cleaned[: len(factor)]
    if not has_intercept and not np.array_equal(cleaned, table):
        means[:-1] = cleaned[-1] / np.sqrt(summary.weight)
    return replace(summary, factor=factor, means=means)
