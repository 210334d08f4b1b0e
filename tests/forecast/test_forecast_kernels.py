"""The kernels of forecasting, against naive versions."""

import forecast_window
import holiday_pairs
import numpy as np
import pytest
from fastml.kernels.forecast import holidays, layout, records, smoothers, sums
from fastml.kernels.forecast.features import write_features
from fastml.kernels.forecast.network import BATCH, CHANCES, STARTS, WIDTHS, Descent, descend
from fastml.kernels.forecast.records import N_CANDIDATES, N_SMOOTHED, N_SMOOTHERS
from scipy import sparse
from scipy.special import softmax

from fastml._core import threads
from fastml._forecast import calendar, known, network
from fastml._forecast.features import Asked, _new_window, make_features
from fastml._forecast.outputs import Outputs
from fastml._forecast.panel import Panel
from fastml._forecast.pretraining import pretrained_weights, simulated_examples
from fastml._forecast.simulation import simulate

pytestmark = pytest.mark.kernels


def random_series(rng):
    """Rough values, and their seasons."""
    seasons = sorted({int(rng.choice([1, 2, 4, 7, 12])), *rng.integers(13, 40, rng.integers(2))})
    values = simulate(rng, 1, 90, seasons)[0][0, : rng.integers(1, 90)]
    return values * 10.0 ** rng.integers(-8, 8), seasons


def features_of(values, seasons, origin, steps, usual_size=1.0):
    panel = Panel.of_values(values, np.array([len(values)]))
    asked = Asked(0 * steps, 0 * steps + origin, steps)
    return make_features(panel, seasons, usual_size, asked, 2)


def test_features_are_bounded_have_no_unit_and_read_no_future(case):
    rng = np.random.default_rng(case)
    values, seasons = random_series(rng)
    origin, steps = rng.integers(len(values)), rng.integers(1, 60, 4)
    whole = features_of(values, seasons, origin, steps)
    past = features_of(2.0**40 * values[: origin + 1], seasons, origin, steps, 2.0**40)
    assert np.abs(whole.inputs).max() < 20 and (whole.scales > 0).all()
    np.testing.assert_allclose(whole.inputs, past.inputs, atol=1e-5)
    np.testing.assert_allclose(2.0**40 * whole.bases, past.bases)


def followed(values, seasons, step):
    """The kernel's window after one question."""
    history = records.History(values, np.array([0, len(values)]), np.array(seasons), 400, 1.0)
    questions = records.Questions(*map(np.array, ([0, 1], [0], [len(values) - 1], [step])))
    features = features_of(values, seasons, 0, np.array([1]))
    window = _new_window(len(values), 2 * len(values) + step + 1)
    threads.share(
        lambda count, _: write_features(count, window, history, questions, features), 1, 0
    )
    return window


def test_a_window_equals_the_oracles(case):
    rng = np.random.default_rng(case)
    values, seasons = random_series(rng)
    values = values[: np.flatnonzero(values == values)[-1] + 1]
    values = values * rng.normal(1, 1e-3, len(values))  # ties would be broken by rounding
    length, step = len(values), int(rng.integers(1, 30))
    season = seasons[0] if seasons[0] <= length else 1
    window = followed(values, seasons, step)
    sizes = np.abs(values[np.abs(values) > 0])
    size = forecast_window.upper_median(sizes) if len(sizes) else 1.0

    def assert_close(found, expected):
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6 * size)

    series = window.series[:, :length]
    rows = forecast_window.cleaned(values, season, size)
    assert_close(series[[records.MEDIAN, records.NOISE, records.CLEAN]], rows[[0, 1, 3]])
    np.testing.assert_allclose(series[records.WEIGHT], rows[2], atol=1e-6)
    noises, weights, clean = series[[records.NOISE, records.WEIGHT, records.CLEAN]]
    if 1 < season < 8:  # longer seasons are also smoothed across their phases
        reliability = window.reliabilities[records.ADDITIVE, 0]
        residuals = clean - series[records.LEVEL]
        effects = forecast_window.additive_effects(residuals, weights, season, reliability)
        end = length + min(step, season)
        assert_close(window.addends[records.ADDITIVE, :end], effects[:end])

    view, lane = rng.integers(records.N_VIEWS), rng.integers(N_SMOOTHERS)
    factors, addends = window.factors[view], window.addends[view]
    adjusted = (clean - addends[:length]) / factors[:length].clip(0.05)
    weights = weights * np.minimum(1.5 * factors[:length], 1)
    names = "LEVEL_RATES", "TREND_RATES", "DAMPINGS", "RESTARTS"
    rates = [getattr(smoothers, name)[lane] for name in names]
    level, trend = forecast_window.smoothed(adjusted, weights, noises, *rates)
    level += trend * np.sum(rates[2] ** np.arange(1, step + 1))
    forecasts, target = window.candidates[0], length - 1 + step
    assert_close(forecasts[view * N_SMOOTHERS + lane], level * factors[target] + addends[target])
    at_phase = clean[target % season :: season]
    assert_close(forecasts[N_SMOOTHED + 2], at_phase[-6:].mean())
    if len(at_phase) > 2:
        assert_close(forecasts[N_SMOOTHED + 1], np.median(at_phase[-3:]))


def naive_network(weights, rows):
    values = rows.inputs.astype(float)
    for layer, depth in enumerate(WIDTHS[:-1]):
        if layer:
            values = values.clip(0)
            values[:, 0] = 1
        values = values @ weights[STARTS[layer] : STARTS[layer + 1]].reshape(depth, -1)
    of_mean, of_median, rest = np.split(values, [N_CANDIDATES, 2 * N_CANDIDATES], axis=1)
    amounts, errors = np.split(rows.inputs[:, 1 : 1 + 2 * N_CANDIDATES], 2, axis=1)
    of_mean = of_mean - (1 + rest[:, [11]]) * errors - rest[:, [12]] * np.abs(amounts)
    of_median = of_median - (1 + rest[:, [13]]) * errors - rest[:, [14]] * np.abs(amounts)
    means = (softmax(of_mean, axis=1) * rows.candidates).sum(axis=1) + rest[:, 0] / 4
    medians = (softmax(of_median, axis=1) * rows.candidates).sum(axis=1) + rest[:, 1] / 4
    gaps = np.exp((rest[:, [2]] / 2 + rest[:, 3:11] / 4).clip(-15, 9))
    ladder = np.cumsum(gaps * [2, 0.8, 0.5, 0.5, 0.5, 0.5, 0.8, 2], axis=1)
    ladder = np.column_stack([0 * means, ladder])
    return np.column_stack([medians[:, None] + ladder - ladder[:, [4]], means])


def random_rows(rng):
    return simulated_examples(rng, [7], 60, 10, 100).rows([7], 1.0, rng, 1)


def test_the_network_equals_the_oracle(slow_case):
    rng = np.random.default_rng(slow_case)
    rows = random_rows(rng)
    weights = pretrained_weights() * rng.normal(1, 0.1, STARTS[-1]).astype(np.float32)
    expected = naive_network(weights, rows)
    np.testing.assert_allclose(network.run(weights, rows, 2), expected, rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize("seed", range(5))
def test_the_gradient_is_the_slope_of_the_loss(seed):
    rng = np.random.default_rng(seed)
    rows, weights = random_rows(rng), pretrained_weights()
    batch = rng.permutation(len(rows.inputs))[:BATCH]
    descent = Descent(weights.copy(), *np.zeros((3, len(weights)), np.float32))
    descend(rows, batch, 0.0, 0, descent, network._new_layers())
    of_mean, of_quantiles, importances = rows.targets[batch].T
    start = naive_network(weights, rows)[batch]
    spreads = (start[:, 6] - start[:, 2]) / 4 + (start[:, 8] - start[:, 0]) / 14
    limits = 2 * (start[:, 8] - start[:, 0]) + 8 / (1 + spreads)

    def loss(weights):
        results = naive_network(weights, rows)[batch]
        misses = of_quantiles[:, None] - results[:, :9]
        pinball = misses * (CHANCES - (misses < 0)) @ [2, 1.5, 1, 0.7, 3, 0.7, 1, 1.5, 2]
        sizes = np.abs(of_mean - results[:, 9])
        huber = np.where(sizes < limits, sizes**2 / 2, limits * (sizes - limits / 2))
        return np.sum(pinball / (spreads + 0.15) + importances * huber / (spreads + 0.7) ** 2)

    for layer in range(3):
        direction = np.zeros(len(weights))
        own = slice(STARTS[layer], STARTS[layer + 1])
        direction[own] = 1e-9 * rng.normal(size=len(weights))[own]
        change = (loss(weights + direction) - loss(weights - direction)) / 2
        assert descent.gradients @ direction == pytest.approx(change, rel=0.02, abs=1e-10)


def test_the_known_equations_find_exact_effects(case):
    """Whatever the level, the season and the missing values of each series."""
    rng = np.random.default_rng(case)
    season, lengths = int(rng.choice([1, 4, 7])), rng.integers(60, 120, 3)
    starts, design = np.append(0, np.cumsum(lengths)), rng.random((lengths.sum(), 2))
    truth = rng.normal(0, 0.5, (3, 2))
    values = np.exp((design * np.repeat(truth, lengths, axis=0)).sum(axis=1))
    values *= np.repeat(rng.uniform(0.2, 2, 3), lengths)
    values *= np.resize(rng.uniform(0.8, 1.2, season), len(values))
    values[rng.random(len(values)) < rng.choice([0, 0.1])] = np.nan
    found = np.zeros((3, 2))
    for _ in range(8):
        effects = (design * np.repeat(found, lengths, axis=0)).sum(axis=1)
        grams, sides = known._equations(values, starts, design, effects, season, 2)
        found += np.linalg.solve(grams, sides[..., None])[..., 0]
    np.testing.assert_allclose(found, truth, atol=0.005)


def test_kinds_of_day_are_those_of_the_calendar():
    days = np.arange("2019-01-01", "2025-01-01", dtype="datetime64[D]")
    kinds = calendar.kinds_of(days)
    for group, key in [(0, "%d"), (6, "%m %d")]:
        keys = [day.strftime(key) for day in days.tolist()]
        pairs = set(zip(kinds[:, group], keys, strict=True))
        assert len(pairs) == len(set(keys)) == len(set(kinds[:, group]))
    thanksgiving = kinds[days == np.datetime64("2024-11-28"), 7]
    assert [day.day for day in days[kinds[:, 7] == thanksgiving].tolist()] == [
        28,
        26,
        25,
        24,
        23,
        28,
    ]


def test_the_calendar_finds_one_planted_kind_and_no_other(case):
    rng = np.random.default_rng(case)
    days = rng.integers(10_000, 20_000) + np.arange(800)
    kinds = calendar.kinds_of(days.astype("datetime64[D]"))[:, rng.integers(2)]
    factors = np.where(kinds == kinds[kinds > 0].min(), rng.choice([0.3, 1, 2.5]), 1)
    levels = np.where(days < rng.choice(days), rng.choice([0, 0.3, 1]), 1)
    values = factors * levels * np.resize(rng.uniform(0.5, 1.5, 7), 800) * rng.normal(1, 0.03, 800)
    table = np.ones(calendar.N_KINDS)
    found = calendar.calendar_factors(values, np.array([0, 800]), days, table, 1)
    if np.count_nonzero(levels) > 300:
        np.testing.assert_allclose(found[-60:], factors[-60:], rtol=0.15)
    else:
        np.testing.assert_allclose(found[factors == 1], 1, rtol=0.15)


@pytest.mark.parametrize("seed", range(10))
def test_rows_in_any_order_go_to_their_cells(seed):
    rng = np.random.default_rng(seed)
    periods = np.sort(rng.integers(-5, 12, 14))  # some times share a period
    series, codes = np.divmod(rng.permutation(3 * 14)[:30].astype(np.int32), 14)
    targets = np.where(rng.random(30) < 0.3, np.nan, rng.normal(size=30))
    rows = layout.LongRows(series, codes, periods, targets, rng.normal(size=(30, 2)))
    firsts, lasts = np.full(3, 99), np.full(3, -99)
    layout.write_spans(rows, firsts, lasts)
    starts = np.append(0, np.cumsum(lasts - firsts + 1))
    found = np.full(starts[-1], -1, np.int32), np.zeros(starts[-1]), np.zeros((starts[-1], 2))
    layout.write_cells(rows, firsts, starts, *found)

    expected = []
    for own in series == np.arange(3)[:, None]:
        first = periods[codes[own & ~np.isnan(targets)]].min()
        for period in range(first, periods[codes[own]].max() + 1):
            among = np.flatnonzero(own & (periods[codes] == period))
            row = max(among, key=codes.__getitem__, default=None)
            expected.append(
                [-1, 0, 0, 0] if row is None else [codes[row], targets[row], *rows.known[row]]
            )
    np.testing.assert_array_equal(np.column_stack(found), expected)


def test_the_fit_of_holidays_equals_the_oracle(case):
    rng = np.random.default_rng(case)
    lengths, n_kinds, in_day = rng.integers(1, 80, 2), 4, int(rng.integers(1, 3))
    starts, n_cells = np.append(0, np.cumsum(lengths)), lengths.sum()
    days = np.concatenate([rng.integers(10) + np.arange(n) // in_day for n in lengths])
    amounts = rng.random((n_kinds, 90)) * (rng.random((n_kinds, 90)) < 0.1)
    values = rng.lognormal(0, 0.5, n_cells) * rng.choice([0, 1, 1, 1, 1, 30, np.nan], n_cells)
    rests, stride = rng.normal(0, 0.3, n_cells), int(rng.integers(1, 8))
    means, variances = rng.normal(0, 0.2, (n_kinds, 2)), rng.uniform(0.01, 0.3, (n_kinds, 2))
    coded = sparse.csr_array(amounts)
    kinds = coded.indptr.astype(np.int64), coded.indices.astype(np.int64), coded.data
    occasions = holidays.Occasions(
        values, starts, days, rests, stride, 1 / in_day, *kinds, means, variances, 3
    )
    found = holidays.Findings(np.empty(n_cells), *np.empty((2, 2, 2 * n_kinds)))
    cells, by_day = np.zeros((holidays.N_CELL_ROWS, 80)), np.empty((90, holidays.N_DAY_COLUMNS))
    space = holidays.Adjustment(cells, by_day, *np.empty((2, n_kinds, 2)))
    threads.share(lambda count, _: holidays.fit_holidays(count, space, occasions, found), 1, 0)

    design = amounts.T[days, :, None] * np.c_[np.ones(n_cells), rests][:, None]
    for series, own in enumerate(np.split(np.arange(n_cells), starts[1:-1])):
        terms = design[own].reshape(len(own), -1)
        expected = holiday_pairs.fit(
            values[own], terms, stride, 1 / in_day, means.ravel(), variances.ravel(), 3
        )
        np.testing.assert_allclose(found.coefficients[series], expected, atol=1e-5)
        np.testing.assert_allclose(found.effects[own], terms @ expected, atol=1e-5)


def test_the_features_of_sums_equal_the_oracles(case):
    rng = np.random.default_rng(case)
    values, seasons = random_series(rng)
    panel, horizon = Panel.of_values(values, np.array([len(values)])), int(rng.integers(1, 20))
    asked, factors = Asked.ahead(panel, horizon), rng.lognormal(0, 0.5, horizon)
    steps = Outputs.of_steps(pretrained_weights(), panel, seasons, 1.0, asked, 1)
    found = steps.sum_features(panel, seasons, asked, factors, 2)
    own, counts = steps.features, np.arange(1, horizon + 1)

    np.testing.assert_allclose(found.bases, np.cumsum(factors * steps.means))
    ranges = steps.results[:, [6, 8]] - steps.results[:, [2, 0]]
    spreads = factors * own.scales * (ranges @ [1 / 4, 1 / 14] + 0.1)
    np.testing.assert_allclose(found.scales, np.sqrt(np.cumsum(spreads**2)) * counts**0.25)
    candidates = own.bases[:, None] + own.scales[:, None] * own.candidates - steps.means[:, None]
    amounts = np.cumsum(factors[:, None] * candidates, axis=0) / found.scales[:, None]
    np.testing.assert_allclose(found.candidates, amounts.clip(-50, 50), atol=1e-3)
    shared = slice(records.FIRST_ERROR, sums.FIRST_OWN)
    means = np.cumsum(own.inputs[:, shared], axis=0) / counts[:, None]
    np.testing.assert_allclose(found.inputs[:, shared], means, atol=1e-5)
    assert np.abs(found.inputs).max() < 20

    filled, season = values.copy(), seasons[0]
    for time in np.flatnonzero(np.isnan(values)):
        filled[time] = filled[time - season] if time >= season else np.nanmean(values)
    width = max(min(horizon, len(values) // 3), 1)
    lag = -(-width // season) * season
    lag = lag if 2 * lag + width <= len(values) else width
    ends = range(len(values), width + lag - 1, -((width + 1) // 2))[:40]
    changes = [sum(filled[e - width : e] - filled[e - lag - width : e - lag]) for e in ends]
    size = np.sum(np.abs(changes)) / max(len(ends), 1) * factors.sum() / width / found.scales[-1]
    expected = 8 * size / (4 + size + 3 * np.sqrt(size))
    assert found.inputs[-1, sums.FIRST_OWN + 22] == pytest.approx(expected, abs=1e-2)
