"""The public names, as `fastml/__init__.pyi` lists them.

Each is imported on first use, since Numba and scikit-learn take over a second to load.
"""

import ast
import gc
import sys
from importlib import import_module
from importlib.resources import files
from typing import Any

_STUB = ast.parse(files("fastml").joinpath("__init__.pyi").read_text(encoding="utf-8"))
HOMES = {
    alias.name: str(line.module)
    for line in _STUB.body
    if isinstance(line, ast.ImportFrom)
    for alias in line.names
}

# An estimator's name is its family, such as "Forest", and then its task. A scorecard has one.
TASKS = {"classification": "Classifier", "regression": "Regressor"}
ESTIMATORS = {
    (name.removesuffix(suffix).lower(), task): name
    for name in HOMES
    for task, suffix in TASKS.items()
    if name.endswith(suffix)
}
ESTIMATORS["scorecard", "classification"] = "Scorecard"
MODELS = *ESTIMATORS.values(), "Forecaster"  # which a file may hold
FAMILIES = sorted({family for family, _ in ESTIMATORS})


def _import(module: str) -> Any:
    """Importing makes very many objects that all live on. The garbage collector would walk them
    again and again."""
    if module in sys.modules or not gc.isenabled() or gc.get_freeze_count():
        return import_module(module)
    gc.disable()
    try:
        return import_module(module)
    finally:
        gc.freeze()  # these two calls move them to the oldest generation, unvisited
        gc.unfreeze()
        gc.enable()


def find(name: str) -> Any:
    """The class, function or module with that public name."""
    if name not in HOMES:
        raise AttributeError(f"module 'fastml' has no attribute {name!r}")
    if HOMES[name] == "fastml":
        return _import(f"fastml.{name}")
    return getattr(_import(HOMES[name]), name)
