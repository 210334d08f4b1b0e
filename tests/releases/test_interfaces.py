"""What a release offered is still there, or has an upgrade step. Never edit the JSON."""

import inspect
import json
import re
from pathlib import Path

import pytest
from interface import interface

REQUIRED = repr(inspect.Parameter.empty)
UNDOCUMENTED = {"summary().of", "AutoRegressor.class_weight"}
ONLY_REFUSED = r"Series\w+\.to_(sql|onnx)"
# The command leaves these to the estimator, which has the choices and the default.
PASSED_ON = r"fastml fit (--loss \w+|--pair-split)"
# Each of these has its upgrade step in CHANGELOG.md.
CHANGED_DEFAULTS = {"robust", "cv"}
RENAMED = {"n_trees": "n_estimators"}
GONE = r".*(\.n_trees|\.validation_loss_| --monotone| --interaction|forecast --level)"
BY_NAME_ONLY = {"fastml.LinearRegressor"}


def upgraded(name, parameters):
    return [
        [RENAMED.get(own, own), is_positional and name not in BY_NAME_ONLY, default]
        for own, is_positional, default in parameters
    ]


def still_takes(now, then):
    """Whether every call that the old parameters took means the same to the new ones."""
    by_position = [parameter for parameter in then if parameter[1]]
    defaults = {name: default for name, _, default in now}
    old_names = {name for name, _, _ in then}
    return (
        [name for name, is_positional, _ in now if is_positional][: len(by_position)]
        == [name for name, _, _ in by_position]
        and all(name in defaults for name in old_names)
        and all(
            default in (REQUIRED, defaults[name]) or name in CHANGED_DEFAULTS
            for name, _, default in then
        )
        and all(default != REQUIRED for name, default in defaults.items() if name not in old_names)
    )


def is_promised(name):
    return name not in UNDOCUMENTED and not re.fullmatch(f"{GONE}|{PASSED_ON}|{ONLY_REFUSED}", name)


def holds(name, now, then):
    if isinstance(then, list):
        return still_takes(now, upgraded(name, then))
    return then in (None, now)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("release", ["0.2.0", "0.3.0", "0.4.0"])
def test_a_released_interface_still_holds(release):
    released = json.loads((Path(__file__).parent / f"{release}.json").read_text())
    released = {name: then for name, then in released.items() if is_promised(name)}
    present = interface()
    assert released.keys() - present.keys() == set()
    changed = [name for name, then in released.items() if not holds(name, present[name], then)]
    assert changed == []
