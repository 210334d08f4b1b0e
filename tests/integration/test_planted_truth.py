"""Tables with known effects: a model must find them, whatever else is switched on.

The truth is a score on the scale of the link: a step and a slope in two numbers, a level for each
shop, and perhaps a trend with a weekend effect. A model's error is the mean square by which it
misses that score on new rows, as a share of the score's variance. Losing any one effect would cost
at least a fifth.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

import fastml

# The counts past which a model changes its way with categories.
CUT_OFFS = 12, 32, 127, 255, 510
LOG_LINKS = "poisson", "gamma", "tweedie"
ROBUST = "absolute_error", "huber", "quantile"
NOISE = 0.5
MOST_ERROR = {"log_loss": 0.2, "quantile": 0.15}  # or else 0.1: these rows say less than a number


@dataclass(frozen=True)
class Case:
    model: str
    loss: str
    n_shops: int
    rows_per_shop: int
    shift: str  # "offset", "exposure" or ""
    has_weights: bool
    has_outliers: bool
    has_dates: bool
    seed: int


def draw_case(seed):
    rng = np.random.default_rng(seed)
    model = str(rng.choice(["Boosting", "Boosting", "Auto", "Auto", "Forest", "Linear"]))
    losses = {"Linear": ["squared_error"], "Forest": ["squared_error", "log_loss"]}
    loss = str(rng.choice(losses.get(model, ["squared_error", "log_loss", *LOG_LINKS, *ROBUST])))
    shifts = ["", "offset", "exposure"] if loss in LOG_LINKS else ["", "offset"]
    n_shops = int(rng.choice(CUT_OFFS))
    rows_per_shop = int(
        rng.choice([60, 120] if loss == "log_loss" or model == "Forest" else [15, 40])
    )
    return Case(
        model=model,
        loss=loss,
        n_shops=n_shops,
        rows_per_shop=max(rows_per_shop, (15_000 if loss == "log_loss" else 5000) // n_shops),
        shift=str(rng.choice(shifts)) if model in ("Boosting", "Auto") else "",
        has_weights=bool(rng.integers(2)),
        has_outliers=loss in ROBUST and bool(rng.integers(2)),
        has_dates=bool(rng.integers(2)),
        seed=seed,
    )


def draw_rows(case, size, rng, are_new):
    """The table, its planted scores, and what the offset or exposure adds to them."""
    shops = rng.integers(case.n_shops, size=size)
    levels = np.random.default_rng(case.seed).permutation(np.linspace(-1.7, 1.7, case.n_shops))
    X = pd.DataFrame(
        {"shop": np.char.add("s", shops.astype(str)), "flag": rng.integers(2, size=size)}
    )
    X["x"], X["idle"] = rng.uniform(-1.7, 1.7, (2, size))
    scores = levels[shops] + X.x + 2 * X.flag - 1
    if case.has_dates:
        days = rng.integers(1095, size=size)
        # A forest's leaves reach far into the past, and a few days of classes say too little.
        if are_new and case.model != "Forest" and case.loss != "log_loss":
            days = rng.integers(1095, 1109, size)
        X["day"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D")
        scores += days / 365 - 1.5
        if case.model != "Linear":  # which has only the trend
            scores += 2.0 * (X.day.dt.day_of_week >= 5)
    shifts = rng.normal(size=size) * (case.shift != "")
    if case.shift == "offset":
        shifts *= 100 if case.loss in ("squared_error", *ROBUST) else 1
        X["base"] = shifts
    elif case.shift == "exposure":
        X["base"] = np.exp(shifts)
    return X, scores.to_numpy() * (0.5 if case.loss in LOG_LINKS else 1), shifts


def draw_targets(case, scores, rng):
    if case.loss == "log_loss":
        return rng.random(len(scores)) < expit(scores)
    if case.loss == "poisson":
        return rng.poisson(10 * np.exp(scores)) / 10
    if case.loss == "gamma":
        return rng.gamma(10, np.exp(scores) / 10)
    if case.loss == "tweedie":
        return rng.gamma(2 * rng.poisson(8 * np.exp(scores / 2)), np.exp(scores / 2) / 16)
    y = scores + NOISE * rng.normal(size=len(scores))
    y -= NOISE * ndtri(0.8) * (case.loss == "quantile")
    return y + 1e6 * (rng.random(len(y)) < 0.01 * case.has_outliers)


def new_model(case):
    settings = {} if case.model == "Linear" else {"random_state": case.seed}
    if case.model == "Forest":
        settings |= {"n_estimators": 30, "min_samples_leaf": 20 if case.loss == "log_loss" else 3}
    elif case.model != "Linear":
        settings |= {"loss": case.loss} | ({case.shift: "base"} if case.shift else {})
        settings |= {"quantile": 0.8} if case.loss == "quantile" else {}
    task = "Classifier" if case.loss == "log_loss" else "Regressor"
    return getattr(fastml, case.model + task)(**settings)


def error_of(case):
    rng = np.random.default_rng([case.seed, 1])
    X, scores, shifts = draw_rows(case, case.n_shops * case.rows_per_shop, rng, are_new=False)
    y = draw_targets(case, scores + shifts, rng)
    weights = None
    if case.has_weights:
        weights = rng.choice([0, 0.5, 1, 2], len(y), p=[0.1, 0.3, 0.3, 0.3])
        y = np.where(weights > 0, y, y.max())
    model = new_model(case).fit(X, y, weights)

    new, scores, shifts = draw_rows(case, 3000, rng, are_new=True)
    if case.loss == "log_loss":  # as probabilities, since the far tails cannot be learnt
        truth = expit(scores + shifts)
        return np.mean((model.predict_proba(new)[:, 1] - truth) ** 2) / truth.var()
    found = np.log(model.predict(new)) if case.loss in LOG_LINKS else model.predict(new)
    return np.mean((found - shifts - scores) ** 2) / scores.var()


def test_the_truth_is_found_on_both_sides_of_a_cut_off(slow_case):
    case = draw_case(slow_case)
    errors = [error_of(case), error_of(replace(case, n_shops=case.n_shops + 1))]
    assert max(errors) < MOST_ERROR.get(case.loss, 0.1), case
    assert max(errors) < 1.5 * min(errors) + 0.03, case
