"""Every public class and function has a whole docstring."""

import doctest
import inspect

import numpy as np
import pandas as pd
import pytest
from public import CALLABLES, ESTIMATORS, RESULTS, methods_of

from fastml._core.docstrings import entries_of, sections_of

EVERYTHING = CALLABLES | RESULTS
METHODS = {
    f"{owner}.{name}": method
    for owner, cls in EVERYTHING.items()
    for name, method in methods_of(cls).items()
}
SIGNED = CALLABLES | METHODS


@pytest.mark.parametrize("name", SIGNED)
def test_each_parameter_has_its_type_default_and_meaning(name):
    sections = sections_of(SIGNED[name].__doc__)
    signature = inspect.signature(SIGNED[name])
    parameters = {key: each for key, each in signature.parameters.items() if key != "self"}
    entries = entries_of(sections.get("Parameters", ""))
    assert sections[""].endswith(".")
    assert list(entries) == list(parameters)
    for key, entry in entries.items():
        first, _, meaning = entry.partition("\n")
        default = parameters[key].default
        assert " : " in first
        assert meaning.endswith(".")
        assert default is inspect.Parameter.empty or first.endswith(f"default={default!r}")
    if not inspect.isclass(SIGNED[name]) and signature.return_annotation is not None:
        assert "Returns" in sections


@pytest.mark.parametrize("name", EVERYTHING)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = sections_of(EVERYTHING[name].__doc__)["Examples"]
    results = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(example, {}, name, None, 0)
    )
    assert results.attempted > 1
    assert results.failed == 0


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_each_fitted_attribute_is_described(cls):
    X = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["a", "b"])
    model = cls()
    extras = {"oob_score": True, "solver": "gd"}
    model.set_params(**{key: extras[key] for key in extras.keys() & vars(model).keys()})
    names = {name for name in dir(model.fit(X, X.a > X.b)) if name.endswith("_") and name[0] != "_"}
    assert entries_of(sections_of(cls.__doc__)["Attributes"]).keys() == names
