"""Decimal marks, and marks for a missing value, among numbers that come as text."""

import numpy as np
import pytest

import fastml

AMOUNTS = [f"{2 * i}.50" for i in range(30)]


def as_read(table):
    tree = fastml.TreeRegressor().fit(table, np.arange(len(table)))
    return tree.explain(table).data


@pytest.mark.parametrize("mark", ["***", "--", "?", ".", "..", "\u2026", ":", "\u2212", "- -", "/"])
def test_punctuation_among_numbers_is_missing_with_one_warning(mark):
    table = fastml.Dataset([["amount"], [mark], [mark], *([cell] for cell in AMOUNTS)])
    with pytest.warns(UserWarning, match="counts as missing, in 2 row") as caught:
        tree = fastml.TreeRegressor().fit(table, np.arange(32))
    assert len(caught) == 1
    assert tree.predict([[np.nan], [2.4], [58.6]]).tolist() == [0.5, 3, 31]


@pytest.mark.parametrize("zero", ["$\t-", "$ -", "$-", "-$", "$ \u2013"])
def test_an_accountants_dash_is_zero(zero):
    table = fastml.Dataset([["amount"], [zero], *([f"${cell}"] for cell in AMOUNTS)])
    assert as_read(table)[:3, 0].tolist() == [0, 0.5, 2.5]


def test_a_scale_of_signs_stays_categories():
    table = fastml.Dataset([["grade"], *([cell] for cell in ["--", "-", "0", "+", "++"] * 4)])
    assert fastml.TreeRegressor().fit(table, [1, 2, 3, 4, 5] * 4).get_n_leaves() == 5


@pytest.mark.parametrize("beside", ["-0,11%", "12,5 \u20ac", "EUR 3,25", "($0,5)"])
def test_a_decimal_comma_beside_a_unit_puts_points_in_doubt(beside, saved):
    rows = [["level", "change"], ["999", beside], ["1.099", beside]]
    path = saved("".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in rows))
    for table in fastml.Dataset.from_csv(path), fastml.Dataset(rows):
        with pytest.raises(ValueError, match="decimal="):
            as_read(table)
    assert as_read(fastml.Dataset.from_csv(path, decimal=","))[:, 0].tolist() == [999, 1099]
