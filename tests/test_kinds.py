"""The table of the kinds of test."""

import numpy as np
import pytest
from fastml.kernels.boosting.binning import read_features
from fastml.kernels.splits.records import CANDIDATE

from fastml._trees import kinds
from fastml._trees.candidates import means_of


@pytest.mark.kernels
@pytest.mark.parametrize("code", [-1, len(kinds.KINDS)])
def test_an_unknown_kind_is_an_error(code):
    tests = np.array([(code, 0, 1, 0)], CANDIDATE)
    no_sums = means_of(np.zeros(1, np.int64), np.zeros(0, np.int64))
    with pytest.raises(ValueError, match="no such kind"):
        read_features(np.ones((1, 2)), tests, no_sums, np.empty((1, 1)))
    with pytest.raises(ValueError, match="no kind of test"):
        kinds.has_subset(tests)
