"""Every cell of the table of capabilities is tried: it works, or else it is refused."""

from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pytest
from scipy import sparse

import fastml
from fastml._base.capabilities import CAPABILITIES, holders_of
from fastml._core import registry
from fastml._data.sparse import Sparse

RNG = np.random.default_rng(0)
X = RNG.random((120, 12))
SIGNAL = X[:, 0] - X[:, 1] + RNG.normal(0, 0.1, 120)
FAMILIES = ["Tree", "Forest", "Boosting", "Auto", "Additive", "Scorecard", "Linear"]
FAMILIES += ["Series", "Forecaster"]


def make(name, **settings):
    model = getattr(fastml, name)(*[2] * (name == "Forecaster"), **settings)
    small = {"n_estimators": 20, "n_jobs": 1, "random_state": 0}
    return model.set_params(**{key: small[key] for key in small.keys() & model.get_params().keys()})


def target(name):
    return (SIGNAL > 0).astype(int) if name.endswith(("Classifier", "Scorecard")) else SIGNAL


def fitted(name, **settings):
    if name == "Forecaster":
        return make(name, **settings).fit({"ds": range(120), "y": SIGNAL})
    return make(name, **settings).fit(X, target(name))


def rows(name):
    model = fitted(name)
    return len(model.explain(X[:3]).values) == len(model.predict(X[:3])) == 3


def probabilities(name):
    return np.allclose(fitted(name).predict_proba(X).sum(axis=1), 1)


def intervals(name):
    lower, upper = fitted(name, intervals=True).predict_interval(X)
    return (lower < upper).all()


def several_targets(name):
    both = np.c_[target(name), target(name)[::-1]]
    return make(name).fit(X, both).predict(X).shape == (120, 2)


def class_weight(name):
    tilted = fitted(name, class_weight={0: 1, 1: 20}, **{"max_depth": 1} if "Tree" in name else {})
    return tilted.predict_proba(X)[:, 1].mean() > target(name).mean()


def offset(name):
    """So far beyond the training range that no test tells the column's values apart."""
    model = fitted(name, offset=2)
    score = getattr(model, "decision_function", model.predict)
    step = np.eye(12)[2]
    far = X + 1e6 * step
    return np.allclose(score(far + step) - score(far), 1)


def monotonic_cst(name):
    model = fitted(name, monotonic_cst={1: 1})
    return (model.predict(X + 0.3 * np.eye(12)[1]) >= model.predict(X)).all()


def pairs(name):
    if name.startswith("Additive"):  # whose curves would leave the difference nothing to add
        y = np.abs(X[:, 0] - X[:, 1])
        model = make(name, groups=[[0, 1]], pairs=0).fit(X, y > 0.3 if "Class" in name else y)
        return "x[0] - x[1]" in model.term_importances_
    tests = fitted(name, groups=[[0, 1]]).test_importances_
    return any("x[0]" in test and "x[1]" in test for test in tests)


def text(name):
    notes = [f"{'high' if each > 0 else 'low'} signal in row {n}" for n, each in enumerate(SIGNAL)]
    model = make(name, text_features=["note"]).fit({"note": notes}, target(name))
    return model.score({"note": notes}, target(name)) > 0.5


def keeps_sparse(name):
    """The others take one too, and make it dense."""
    model = make(name).fit(sparse.csr_array(X), target(name))
    if not isinstance(model._read(sparse.csr_array(X)), Sparse):
        raise TypeError("It was made dense.")
    return model.score(sparse.csr_array(X), target(name)) > 0.5


def warm_start(name):
    model = fitted(name, warm_start=True)
    before = model.to_sql("t")
    return len(model.set_params(n_estimators=30).fit(X, target(name)).to_sql("t")) > len(before)


def callbacks(name):
    seen = []
    make(name).fit(X, target(name), callbacks=[seen.append])
    return len(seen) == 20


def rounds(name):
    model = fitted(name)
    *_, last = model.staged_predict(X)
    return np.allclose(last, model.predict(X))


def rules(name):
    return "<=" in fitted(name).rules()


def terms(name):
    return len(fastml.plot.terms(fitted(name), top=2).axes) == 2


def points(name):
    return fitted(name).points(X).dtype == np.int64


def importances(name):
    return len(fitted(name).test_importances_) > 0


def summary(name):
    return fitted(name).summary().coefficients[0] > 0


def drift(name):
    found = fitted(name).drift(X + np.eye(12)[3])
    return found["psi"].to_numpy().argmax() == 3 and len(found) > 12


def export(name):
    model = fitted(name)
    model.to_onnx("model.onnx")
    return "SELECT" in model.to_sql("t") and Path("model.onnx").stat().st_size > 0


def dask(name):
    if name == "Forecaster":
        table = dd.from_dict({"ds": range(120), "y": SIGNAL}, 2)
        return len(fastml.dask.predict(fastml.dask.fit(make(name), table), table)) == 2
    with distributed.Client(processes=False, dashboard_address=None):
        model = fastml.dask.fit(make(name), da.from_array(X, 60), da.from_array(target(name), 60))
    return model.score(X, target(name)) > 0.5


def save(name):
    model = fitted(name)
    model.save("model.fastml")
    loaded = fastml.load("model.fastml")
    return type(loaded) is type(model) and loaded.n_jobs == model.n_jobs


TRIALS = {name: globals()[name] for name in CAPABILITIES} | {"sparse": keeps_sparse}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", registry.MODELS)
@pytest.mark.parametrize("capability", CAPABILITIES)
def test_a_cell_works_or_is_refused(capability, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if name in holders_of(capability):
        assert TRIALS[capability](name)
        return
    with pytest.raises((AttributeError, TypeError, ValueError)):
        TRIALS[capability](name)


def cell(capability, family):
    holders = [name for name in holders_of(capability) if name.startswith(family)]
    if len(holders) == 1 and holders != [family]:
        return holders[0].removeprefix(family).lower()
    return "yes" if holders else ""


def table():
    lines = [["it can", *FAMILIES], ["---"] * (1 + len(FAMILIES))]
    for name, capability in CAPABILITIES.items():
        lines.append([capability.wording, *(cell(name, family) for family in FAMILIES)])
    return "".join(f"| {' | '.join(line)} |\n".replace("  ", " ") for line in lines)


def test_the_manual_has_the_table():
    assert all(name.startswith(tuple(FAMILIES)) for name in registry.MODELS)
    page = Path(__file__).parents[2] / "docs" / "reference.md"
    assert table() in page.read_text(encoding="utf-8"), table()
