"""How bins are held."""

from ..runtime.bundle import Bundle, Floats2D, Int64s
from ..splits.records import Candidates, Sums

FEATURE_BLOCK = 8  # features whose bins lie side by side; their histograms fit the level-1 cache
ROW_BLOCK = 256  # rows that are summed as floats; a shard holds whole blocks
BINS = 256  # of a feature. The one after its last value's is for missing values.


class Binning(Bundle):
    """Each candidate is a feature. Bin b holds its numbers up to `edges[feature, b]`, or the
    category with that code."""

    candidates: Candidates
    sums: Sums
    edges: Floats2D  # features x BINS, padded with infinity
    n_bins: Int64s  # not counting the one for missing values
