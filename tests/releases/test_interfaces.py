"""Every name, parameter, default and flag of a release is still there. Never edit the JSON."""

import inspect
import json
from pathlib import Path

import pytest
from interface import interface

REQUIRED = repr(inspect.Parameter.empty)
UNDOCUMENTED = {"summary().of"}
CHANGED_DEFAULTS = {"robust", "cv"}  # each has its upgrade step in CHANGELOG.md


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


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("release", ["0.2.0", "0.3.0"])
def test_a_released_interface_still_holds(release):
    released = json.loads((Path(__file__).parent / f"{release}.json").read_text())
    released = {name: then for name, then in released.items() if name not in UNDOCUMENTED}
    present = interface()
    assert released.keys() - present.keys() == set()
    for name, then in released.items():
        now = present[name]
        assert still_takes(now, then) if isinstance(then, list) else then in (None, now), name
