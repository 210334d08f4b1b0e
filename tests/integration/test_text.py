"""Columns of free text are found, and the words that were planted in them."""

import re
import unicodedata
from functools import partial
from itertools import pairwise

import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from damage import damage_an_array, damage_the_document, rewrite
from sklearn.metrics import log_loss

import fastml
from fastml._base import text_scores
from fastml._base.text_scores import N_FOLDS, TextRegression
from fastml._data import text
from fastml._data.text import Terms
from fastml.cli import main

LATIN = [a + b + c for a in "bdfgklmnps" for b in "aeiou" for c in "lmnr"]
SCRIPTS = {
    "latin": (LATIN, " ", "refund"),
    "greek": (
        [word.translate({n: n + 848 for n in range(97, 114)}) for word in LATIN],
        " ",
        "λάθος",
    ),
    "chinese": ([chr(0x4E00 + 7 * n) for n in range(200)], "", "退款"),
    "hindi": ([chr(0x915 + n % 30) + chr(0x93E + n // 30) + "र" for n in range(200)], " ", "वापसी"),
}


def draw(seed, n_rows=1500, script="latin"):
    """A table and its truth. One word adds 3, and each of forty others 0.5."""
    rng, (words, space, planted) = np.random.default_rng(seed), SCRIPTS[script]
    drawn, has_word = rng.integers(len(words), size=(n_rows, 8)), rng.random(n_rows) < 0.2
    notes = [space.join(words[n] for n in row) for row in drawn]
    notes = np.where(has_word, [f"{note}!{planted.upper()}." for note in notes], notes)
    X = pd.DataFrame({"x": rng.normal(size=n_rows), "note": notes})
    return X, X.x.to_numpy() + 3 * has_word + 0.5 * (drawn < 40).sum(axis=1)


def noisy(truth):
    return truth + np.random.default_rng(9).normal(0, 0.5, len(truth))


def error(model, X, truth):
    return np.sqrt(np.mean((model.predict(X) - truth) ** 2))


@pytest.mark.kernels
def test_the_regression_equals_the_oracle(slow_case, monkeypatch):
    monkeypatch.setattr(text_scores, "_TOLERANCE", 1e-18)
    monkeypatch.setattr(text_scores, "_MOST_STEPS", 300)
    rng = np.random.default_rng(slow_case)
    cells = pa.array(draw(slow_case, 60)[0].note, pa.large_string())
    found = Terms.of(cells).found_in(cells)
    rows, folds = rng.integers(60, size=90), rng.integers(N_FOLDS, size=90)
    weights, dense = rng.random(90) + 0.5, found.toarray()
    design = (dense / np.sqrt(dense.sum(axis=1, keepdims=True).clip(1)))[rows]
    targets = design @ rng.normal(size=design.shape[1])
    regression = TextRegression.of(found, rows, folds, weights)
    by_term, scores = regression.fit(targets)

    def solve(is_used, penalty):
        weighted = design.T * weights * is_used
        gram = weighted @ design + penalty * np.diag(regression.precisions)
        return np.linalg.solve(gram, weighted @ targets)

    penalty = min([30, 10, 3, 1, 0.3, 0.1], key=lambda each: np.ptp(solve(True, each) - by_term))
    np.testing.assert_allclose(by_term, solve(True, penalty), atol=1e-6)
    by_fold = np.array([solve(folds != fold, penalty) for fold in range(N_FOLDS)])
    np.testing.assert_allclose(scores, (design * by_fold[folds]).sum(axis=1), atol=1e-6)


def test_terms_are_those_that_python_finds(monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_BYTES", 100)
    pieces = ["Café", "CAFE\u0301", "b2", " ", "  ", "-", "\n", "'", "Straße", "ДА", "_"]
    rng = np.random.default_rng(0)
    cells = ["".join(rng.choice(pieces, rng.integers(9))) for _ in range(200)]
    terms = Terms.of(pa.array(cells, pa.large_string()))
    found = terms.found_in(pa.array(cells, pa.large_string()))
    split = [re.findall(r"[^\W_]+", unicodedata.normalize("NFC", cell).lower()) for cell in cells]
    expected = [{*words, *map(" ".join, pairwise(words))} for words in split]
    common = {term for term in set().union(*expected) if sum(term in e for e in expected) > 1}
    for row, own in enumerate(expected):
        assert set(map(terms.name, found[[row]].indices.tolist())) == own & common


@pytest.mark.parametrize(
    ("model", "script"),
    [
        (fastml.AutoRegressor(random_state=0), "latin"),
        (fastml.LinearRegressor(), "latin"),
        *[(fastml.BoostingRegressor(), script) for script in SCRIPTS],
    ],
)
def test_planted_words_are_found_and_named(model, script):
    X, truth = draw(0, script=script)
    model.fit(X, noisy(truth))
    X, truth = draw(1, script=script)
    assert error(model, X, truth) < 0.55  # the forty words alone have a spread of 0.57
    explained = model.explain(X, "pair")
    test = next(name for name in explained.feature_names if name.endswith(" in note"))
    assert test.split('"')[1] in SCRIPTS[script][2]
    by_column = model.explain(X)
    assert by_column.feature_names == ["x", "note"] == list(model.feature_names_in_)
    for each in explained, by_column:
        np.testing.assert_allclose(each.values.sum(axis=1) + each.base_values, model.predict(X))
    assert model.feature_importances_.shape == (model.n_features_in_,) == (2,)


def test_a_word_is_found_beside_a_far_stronger_column():
    X, _ = draw(0)
    y = noisy(30 * np.sign(X.x) + X.note.str.contains("REFUND"))
    assert '"refund" in note' in fastml.BoostingRegressor().fit(X, y).nodes()["test"].to_pylist()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n_copies", [1, 5])
def test_a_text_of_noise_changes_nothing(seed, n_copies):
    X, _ = draw(seed, 1500 // n_copies)
    y = np.repeat(noisy(X.x.to_numpy()) > 0, n_copies)
    X = X.loc[X.index.repeat(n_copies)]
    with_text = fastml.BoostingClassifier(20, text_features=["note"]).fit(X, y)
    without = fastml.BoostingClassifier(20).fit(X.assign(note=0), y)
    np.testing.assert_allclose(with_text.predict_proba(X), without.predict_proba(X.assign(note=0)))
    assert "SELECT" in with_text.to_sql()


@pytest.mark.parametrize("kind", [fastml.BoostingClassifier, fastml.LinearClassifier])
@pytest.mark.parametrize(("n_copies", "flipped"), [(2, 0), (5, 0), (4, 0.03)])
def test_a_join_that_repeats_the_texts_does_not_leak(kind, n_copies, flipped):
    """Another column tells the rows apart, and their targets may differ as votes do."""
    rng, (X, truth) = np.random.default_rng(0), draw(0, 1600)
    y = truth + rng.logistic(size=1600) > 1.5
    rows = np.tile(np.arange(600), n_copies)
    joined = X.iloc[rows].assign(x=rng.normal(size=len(rows)))
    once = kind().fit(joined[:600], y[:600])
    model = kind().fit(joined, y[rows] ^ (rng.random(len(rows)) < flipped))
    losses = [log_loss(y[600:], each.predict_proba(X[600:])) for each in (model, once)]
    assert losses[0] < 1.05 * losses[1]


@pytest.mark.parametrize("respell", [str.upper, lambda note: f" {note.replace(' ', '  ')} "])
def test_copies_in_another_case_or_spacing_do_not_leak(respell):
    X, truth = draw(0, 1600)
    X, y = X[["note"]], truth + np.random.default_rng(0).logistic(size=1600) > 1.5
    twice = pd.concat([X[:600], X[:600].map(respell)])
    model = fastml.BoostingClassifier().fit(twice, np.tile(y[:600], 2))
    once = fastml.BoostingClassifier().fit(X[:600], y[:600])
    losses = [log_loss(y[600:], each.predict_proba(X[600:])) for each in (model, once)]
    assert losses[0] < 1.05 * losses[1]


@pytest.mark.parametrize("blank", [None, "", " "])
def test_a_box_that_few_fill_in_is_text(blank):
    X, truth = draw(0, 8000)
    notes = X.note.astype(object).where(X.index < 300, blank)
    model = fastml.BoostingRegressor(20).fit(X.assign(note=notes), truth)
    assert '"refund" in note' in model.test_importances_


def test_the_descriptions_of_a_catalogue_keep_their_own_effects():
    rng, notes = np.random.default_rng(0), draw(0, 600)[0].note
    texts = notes.groupby(notes.index // 3).agg(" ".join)
    items = rng.integers(200, size=3000)
    X, y = texts[items].to_frame(), rng.normal(size=200)[items] + rng.normal(size=3000)
    assert fastml.BoostingRegressor().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.35


@pytest.mark.filterwarnings("ignore:.*left out")
@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (lambda n: f"{LATIN[n % 40]} {LATIN[n % 3]} city", "categories"),
        (lambda n: f"INV 2024 {n:05}", "left_out"),
        (lambda n: f"{LATIN[n % 9]}-{LATIN[n % 50]}-{n}", "left_out"),
        (lambda n: f"SW{n % 20} {n % 9}{LATIN[n % 31]}", "left_out"),
        (lambda n: f"{LATIN[n % 7]} {LATIN[n % 23]} {LATIN[n % 31]}", "text"),
    ],
)
def test_labels_and_ids_stay_what_they_are(make, kind):
    X = {"a": list(map(make, range(1200)))}
    model = fastml.BoostingRegressor(1).fit(X, np.arange(1200) % 7)
    assert model._schema.types()[kind] == ["a"]
    assert "text" not in model.set_params(text_features=[]).fit(X, range(1200))._schema.types()


@pytest.mark.parametrize(
    ("kind", "settings", "goal"),
    [
        ("BoostingClassifier", {"early_stopping": True, "linear": True}, "classes"),
        ("BoostingRegressor", {"intervals": True, "monotonic_cst": [1, 0]}, "several"),
        ("BoostingRegressor", {"loss": "poisson", "interaction_cst": [[0], [1]]}, "counts"),
        ("LinearRegressor", {"loss": "poisson", "intervals": True}, "counts"),
        ("LinearClassifier", {}, "classes"),
    ],
)
def test_text_meets_the_other_features(kind, settings, goal, tmp_path):
    X, truth = draw(0, 800)
    y = {"classes": np.digitize(truth, [0, 2]), "several": np.c_[truth, -truth]}.get(goal)
    y = np.random.default_rng(0).poisson(np.exp(truth / 2)) if y is None else y
    X.loc[:9, "note"] = None
    weights = 1.0 * (X.index < 600)
    model = getattr(fastml, kind)(**settings).fit(X, y, weights)
    blind = getattr(fastml, kind)(**settings).fit(X.assign(note=X.index % 2), y, weights)
    assert model.score(X[600:], y[600:]) > blind.score(X[600:].assign(note=0), y[600:]) + 0.1
    model.save(tmp_path / "model")
    loaded = fastml.load(tmp_path / "model")
    for table in pl.from_pandas(X[["note", "x"]]), X.to_numpy():
        np.testing.assert_array_equal(loaded.predict(table), model.predict(X))
    np.testing.assert_array_equal(loaded.predict({"x": X.x[0], "note": ""}), model.predict(X[:1]))
    if settings.get("intervals"):
        lower, upper = loaded.predict_interval(X[600:], 0.8)
        assert 0.72 < np.mean((lower <= y[600:]) & (y[600:] <= upper)) < 0.95


@pytest.mark.filterwarnings("ignore")
def test_a_damaged_file_is_refused_or_works(tmp_path):
    (X, truth), path, rng = draw(0, 200), tmp_path / "model", np.random.default_rng(0)
    fastml.BoostingRegressor(2, linear=True, intervals=True).fit(X, truth).save(path)
    whole, n_refused = path.read_bytes(), 0
    for attempt in range(100):
        path.write_bytes(whole)
        rewrite(path, partial(damage_an_array if attempt % 2 else damage_the_document, rng))
        try:
            loaded = fastml.load(path)
        except ValueError:
            n_refused += 1
            continue
        if loaded._schema.names == ("x", "note") and not loaded._schema.left_out:
            assert len(loaded.set_params(n_jobs=1).predict(X[:40])) == 40
    assert 0 < n_refused < 100


def test_what_cannot_be_done_is_refused_by_name(tmp_path):
    X, truth = draw(0, 300)
    model = fastml.BoostingRegressor(2, warm_start=True).fit(X, truth)
    for export in model.to_sql, partial(model.to_onnx, tmp_path / "model"):
        with pytest.raises(ValueError, match="'note' is free text"):
            export()
    with pytest.raises(ValueError, match="warm_start cannot add to a model of free text"):
        model.fit(X, truth)
    long = X.assign(note=X.note.mask(X.index == 7, "a b " * 30_000))
    for run in model.predict, partial(fastml.BoostingRegressor().fit, y=truth):
        with pytest.raises(ValueError, match="120,000 characters at index 7, and the limit"):
            run(long)
    spread = dd.from_pandas(X.assign(y=truth), 2)
    with (
        distributed.Client(processes=False, dashboard_address=None),
        pytest.raises(ValueError, match="'note' is free text, which is not available on Dask"),
    ):
        fastml.dask.fit(fastml.LinearRegressor(), spread[["x", "note"]], spread.y)


def test_the_command_line_names_the_words(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, truth = draw(0, 600)
    X.assign(y=noisy(truth)).to_csv("notes.csv", index=False)
    for command in "fit notes.csv --target y --out model", "score model notes.csv", "show model":
        main(command.split())
    assert capsys.readouterr().out.count("1 of text (note)") == 2
    has_word = X.note.str.contains("REFUND")
    for by, reason in ("pair", '"refund"'), ("column", 'note has "refund"'):
        main(f"predict model notes.csv --reasons 1 --reasons-by {by} --out a.csv".split())
        assert (
            pd.read_csv("a.csv").reason_1[has_word].str.contains(reason).mean() > 0.7
        )  # or else x
