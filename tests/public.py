"""The public classes and functions, as the registry lists them."""

import inspect

import fastml
from fastml._core import registry
from fastml._linear.report import Report
from fastml._model.explanation import Explanation

ESTIMATORS = [registry.find(name) for name in registry.ESTIMATORS.values()]


def _everything():
    for name in registry.HOMES:
        thing = getattr(fastml, name)
        if inspect.ismodule(thing):
            yield from ((f"{name}.{each}", getattr(thing, each)) for each in thing.__all__)
        else:
            yield name, thing


CALLABLES = dict(sorted(_everything(), key=lambda item: ("." in item[0], item[0].lower())))
RESULTS = {"Explanation": Explanation, "Report": Report}  # which users get, and do not make


def methods_of(cls):
    """The public ones that fastml defines, by name."""
    members = inspect.getmembers(cls, inspect.isroutine) if inspect.isclass(cls) else []
    return {
        name: member
        for name, member in members
        if not name.startswith("_") and callable(member) and member.__module__.startswith("fastml.")
    }
