"""Lists the public interface. At a release, run this file and keep its output as X.Y.Z.json."""

import inspect
import json
import warnings

import numpy as np
import pandas as pd

import fastml
import fastml.cli

X = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["a", "b"])
LABELS = (X.a > X.b).astype(int)
SETTINGS = {"oob_score": True, "solver": "gd"}  # which bring further attributes


def parameters_of(function):
    """Each one's name, whether it can go by position, and its default as text."""
    return [
        [each.name, each.kind is each.POSITIONAL_OR_KEYWORD, repr(each.default)]
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]


def objects():
    """The modules, and one of each class that a user can get hold of."""
    found = {"fastml": fastml, "groups": fastml.groups, "plot": fastml.plot, "dask": fastml.dask}
    for name in fastml.__all__:
        if hasattr(getattr(fastml, name), "fit") and name != "Forecaster":
            model = getattr(fastml, name)()
            model.set_params(**{key: SETTINGS[key] for key in SETTINGS.keys() & vars(model).keys()})
            found[name] = model.fit(X, LABELS)
    rounds = []
    fastml.BoostingRegressor(1).fit(X, LABELS, callbacks=[rounds.append])
    sales = {"ds": range(60), "y": X.a}
    return found | {
        "Forecaster": fastml.Forecaster(2).fit(sales),
        "backtest()": fastml.Forecaster(2).backtest(sales, 1),
        "Dataset": fastml.Dataset([["a"], ["1"]]),
        "Matrix": fastml.Matrix([[1]]),
        "FeatureComparisonTree": fastml.FeatureComparisonTree(X, LABELS),
        "explain()": found["TreeRegressor"].explain(X),
        "summary()": found["LinearRegressor"].summary(),
        "choose_depth()": fastml.choose_depth(fastml.TreeRegressor(), X, LABELS),
        "a callback's argument": rounds[0],
    }


def interface():
    """The parameters of each function and method, None for other attributes, and each flag."""
    listed = {}
    for owner, thing in objects().items():
        for name in thing.__all__ if inspect.ismodule(thing) else dir(thing):
            if name.startswith("_") or not hasattr(thing, name):
                continue
            member = getattr(thing, name)
            is_ours = getattr(member, "__module__", "").startswith("fastml") and callable(member)
            listed[f"{owner}.{name}"] = parameters_of(member) if is_ours else None
    for name, command in fastml.cli._commands.commands.items():
        for option in command.params:
            choices = getattr(option.type, "choices", ())
            for flag in option.opts:
                default = option.default if isinstance(option.default, str | int | float) else None
                listed[f"fastml {name} {flag}"] = repr(default or None)
                listed |= {f"fastml {name} {flag} {choice}": None for choice in choices}
    return listed


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in interface().items())
    print("{\n" + ",\n".join(lines) + "\n}")
