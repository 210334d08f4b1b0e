"""The kernels of series, against naive twins."""

import numpy as np
import pytest
from generate import pick

from fastml._series import ridge
from fastml._series.bank import Slider
from fastml._series.inputs import read_series

pytestmark = pytest.mark.kernels


def signals_of(channels, n_widths):
    """Each as a function of any time."""
    n = channels.shape[1]
    found = [lambda t: 0, lambda t: (t + 0.5) / n]
    for values in channels.astype(float):
        for width in 2 ** np.arange(n_widths):
            starts = np.arange(n) - width // 2
            means = np.array([values[max(s, 0) : s + width].mean() for s in starts], np.float32)
            changes = means[np.minimum(starts + width, n - 1)] - means[np.maximum(starts, 0)]
            for inside, outside in (means, values.mean()), (changes, 0):
                found.append(lambda t, a=inside, b=outside: a[t] if 0 <= t < n else b)
    return found


def leaves_of(bank, tree, signals, length):
    """By the time."""
    margin = bank.margins[tree] if 2 * bank.margins[tree] < length else 0
    leaves = {}
    for time in range(margin, length - margin):
        ones, others = (
            np.array([signals[s](time + lag) for s, lag in zip(*side, strict=True)], np.float32)
            for side in [
                (bank.signals[tree], bank.lags[tree]),
                (bank.other_signals[tree], bank.other_lags[tree]),
            ]
        )
        leaves[time] = int((ones - others <= bank.thresholds[tree]) @ 2 ** np.arange(6))
    return leaves


def test_features_and_credit_follow_each_time_down_each_tree(slow_case):
    rng = np.random.default_rng([31, slow_case])
    n_channels = pick(rng, 1, 1, 4)
    lengths = rng.integers(1, pick(rng, 4, 40, 90), 3)
    series, _ = read_series([rng.integers(-3, 4, (n_channels, n)) for n in lengths], "")
    slider = Slider.draw(series, 4, slow_case)
    bank = slider.bank
    cases = slider.units.cases_of(series)
    means, weights = rng.random(256), rng.normal(size=(256, 2))
    features = np.zeros((3, 256))
    credit = np.zeros((3, lengths.max(), 2))
    for case, length in enumerate(lengths):
        signals = signals_of(cases.values[:, cases.starts[case] :][:, :length], bank.n_widths)
        for tree in range(4):
            leaves = leaves_of(bank, tree, signals, length)
            lags = [0, *bank.lags[tree], *bank.other_lags[tree]]
            for leaf, feature in enumerate(range(64 * tree, 64 * tree + 64)):
                times = [time for time in leaves if leaves[time] == leaf]
                features[case, feature] = np.sqrt(len(times) / len(leaves))
                amount = (features[case, feature] - means[feature]) * weights[feature]
                spans = [(max(t + min(lags), 0), min(t + max(lags) + 1, length)) for t in times]
                for start, end in spans or [(0, length)]:
                    credit[case, start:end] += amount / max(len(times), 1) / (end - start)
    np.testing.assert_allclose(slider.features(series, 2), features, atol=1e-6)
    np.testing.assert_allclose(slider.credit(series, means, weights, 2), credit, atol=1e-9)


def test_each_threshold_is_a_number_that_its_test_reads():
    series, _ = read_series(np.random.default_rng(0).normal(size=(2, 30)), "")
    slider = Slider.draw(series, 8, 0)
    bank = slider.bank
    cases = [
        signals_of(own[None], bank.n_widths)
        for own in slider.units.cases_of(series).values.reshape(2, 30)
    ]
    for at in zip(*np.nonzero(bank.thresholds), strict=True):
        numbers = [
            each[bank.signals[at]](t + bank.lags[at])
            - each[bank.other_signals[at]](t + bank.other_lags[at])
            for each in cases
            for t in range(30)
        ]
        assert np.abs(np.array(numbers) - bank.thresholds[at]).min() < 1e-5


def test_leaving_one_out_equals_fitting_without_it(monkeypatch):
    rng = np.random.default_rng(0)
    features, goals = rng.random((12, 512)).astype(np.float32), rng.normal(size=(12, 2))
    monkeypatch.setattr(ridge, "_EMPHASIS", np.ones(8))
    monkeypatch.setattr(ridge, "_PENALTIES", [0.3])
    block = ridge._Block(features.copy(), goals, rng.random(12) + 0.2, 2)
    design = np.column_stack([features * block._factors, np.ones(12)])

    def fitted(weights):
        scatter = design.T * weights @ design + np.diag([0.3] * 512 + [0])
        return design @ np.linalg.solve(scatter, design.T * weights @ goals)

    expected = [fitted(block.weights * (np.arange(12) != case))[case] for case in range(12)]
    np.testing.assert_allclose(block.leave_out(np.arange(12), [])[1], expected, atol=1e-4)
    np.testing.assert_allclose(block.solve(0.3).scores(features), fitted(block.weights), atol=1e-4)
