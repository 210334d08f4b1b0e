"""Tables and lists of series, as users really hold them."""

import numpy as np
import pandas as pd
import pytest

from fastml import SeriesClassifier, SeriesFeatures

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(60, 20))).add_prefix("t")
LABELS = np.repeat(["a", "b"], 30)


@pytest.mark.parametrize("ids", [np.arange(60), 1000 + 7 * np.arange(60)])
@pytest.mark.parametrize("place", [0, 20])
@pytest.mark.parametrize("has_names", [True, False])
def test_an_id_is_no_part_of_a_series(ids, place, has_names):
    table = TABLE.copy()
    table.insert(place, "case", ids)
    if not has_names:
        table.columns = range(21)
    with pytest.warns(UserWarning, match="numbers the rows"):
        model = SeriesClassifier(8, random_state=0).fit(table, LABELS)
    expected = SeriesClassifier(8, random_state=0).fit(TABLE, LABELS).decision_function(TABLE)
    np.testing.assert_array_equal(model.decision_function(table[:5]), expected[:5])


def test_further_times_are_not_ignored():
    features = SeriesFeatures(8).fit(TABLE.iloc[:, :15])
    assert list(features.feature_names_in_) == list(TABLE)[:15]
    with pytest.raises(ValueError, match="such as 't15'"):
        features.transform(TABLE)


def test_a_tall_frame_has_a_column_for_each_channel():
    cases = RNG.normal(size=(10, 30, 3))
    frames = [pd.DataFrame(case, columns=list("xyz")) for case in cases]
    frames[4] = frames[4][list("zxy")]
    features = SeriesFeatures(8, random_state=0)
    expected = features.fit_transform(cases.transpose(0, 2, 1))
    np.testing.assert_array_equal(features.fit_transform(frames), expected)
    with pytest.raises(ValueError, match="swap its last two axes"):
        features.fit(cases)
