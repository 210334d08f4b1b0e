import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from fastml._data.copies import find_copies, hashes_of, mean_group_size
from fastml._data.folds import hold_out, make_folds, read_folds
from fastml._data.labelled import Labelled
from fastml._data.sparse import Sparse


def labelled(X, y, weights=None):
    return Labelled(X, y, np.ones(len(y)) if weights is None else weights)


def together(groups):
    return groups[:, None] == groups


@pytest.mark.kernels
def test_rows_hash_alike_only_if_they_are_equal(case):
    rng = np.random.default_rng(case)
    dtype = rng.choice([np.uint8, np.float32, np.float64])
    cells = [0, 1, 2, 255] if dtype is np.uint8 else [0.0, -0.0, 1, -1, np.nan, -np.nan, np.inf]
    X = rng.choice(cells, (60, rng.integers(1, 4))).astype(dtype)
    are_equal = ((X[:, None] == X) | (np.isnan(X[:, None]) & np.isnan(X))).all(axis=2)
    for table in X, Sparse.of(X):
        assert (together(hashes_of(table)) == are_equal).all()


@pytest.mark.parametrize("times", [2, 3, 10])
@pytest.mark.parametrize("target", ["number", "class", "rare"])
@pytest.mark.parametrize("form", [np.asarray, np.rint, lambda X: Sparse.of(sparse.csr_array(X))])
def test_copies_are_found(times, target, form):
    rng = np.random.default_rng(0)
    X = rng.normal(0, 20, (300, 4))
    y = {"number": rng.normal(size=300), "class": X[:, 0] > 0, "rare": X[:, 0] > 40}[target]
    records = rng.permutation(np.arange(300).repeat(times))
    found = find_copies(labelled(form(X[records]), 1 * y[records]))
    assert (together(found) == together(records)).all()


def tables_that_repeat_by_chance():
    rng = np.random.default_rng(0)
    flags = rng.integers(2, size=(3000, 10)).astype(float)
    codes = rng.integers(100, size=3000)
    looked_up = rng.normal(size=(100, 6))[codes]
    return {
        "ten flags": (flags, 1 * (rng.random(3000) < 0.2 + 0.6 * flags[:, 0])),
        "an exact rule": (flags[:, :2].copy(), 1 * (flags[:, 0] != flags[:, 1])),
        "one code, which decides": (1.0 * codes[:, None], codes % 2),
        "a code's attributes": (looked_up, 1 * (rng.random(3000) < 0.3)),
        "and a rare target": (looked_up, 1 * (rng.random(3000) < 0.02)),
    }


@pytest.mark.parametrize("name", tables_that_repeat_by_chance())
def test_rows_that_repeat_by_chance_are_no_copies(name):
    assert mean_group_size(find_copies(labelled(*tables_that_repeat_by_chance()[name]))) < 1.1


def test_copies_with_a_measured_target_are_found_among_flags():
    rng = np.random.default_rng(0)
    records = np.arange(500).repeat(2)
    X, y = rng.integers(2, size=(500, 3)).astype(float), rng.normal(size=500)
    assert (together(find_copies(labelled(X[records], y[records]))) == together(records)).all()


def test_no_fold_parts_a_group_or_a_copy(case):
    rng = np.random.default_rng(case)
    records = rng.integers(150, size=300)
    X, y = rng.normal(size=(150, 3))[records], rng.normal(size=150)[records]
    weights = 1.0 * (rng.random(300) < 0.9)
    labels = [None, records % 40, np.where(rng.random(300) < 0.1, -1, np.arange(300))][case % 3]
    choices = [None, 3, KFold(4, shuffle=True, random_state=0), TimeSeriesSplit(3)]
    cv = GroupKFold(3) if case % 6 == 1 else choices[rng.integers(4)]
    rows, splitter = read_folds(labelled(X, y, weights), labels, cv)
    rows = rows.with_weight()
    is_held = hold_out(rows, 0.2, case)
    folds = [*splitter.folds(rows, case), (np.flatnonzero(~is_held), np.flatnonzero(is_held))]
    assert len(folds) > 2
    for train, held in folds:
        assert len(train) and len(held)
        for related in [records] if labels is None else [records, labels]:
            related = related[weights > 0]
            assert not np.intersect1d(related[train], related[held]).size


def test_rows_in_time_order_are_held_out_after_those_trained_on():
    X = np.random.default_rng(0).normal(size=(120, 2))
    rows, _ = read_folds(labelled(X, X[:, 0]), None, TimeSeriesSplit())
    inner = make_folds(rows[:60], 3, 0)
    assert [(train.max(), held.min(), held.max()) for train, held in inner] == [
        (14, 15, 29),
        (29, 30, 44),
        (44, 45, 59),
    ]
    assert np.flatnonzero(hold_out(rows, 0.1, 0)).tolist() == list(range(108, 120))


def test_random_folds_share_out_a_rare_class():
    y = 1 * (np.arange(1000) < 10)
    folds = make_folds(labelled(np.zeros((1000, 1)), y), 5, 0)
    assert [y[held].sum() for _, held in folds] == [2] * 5
