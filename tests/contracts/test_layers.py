"""Imports run one way."""

import ast
import graphlib
from pathlib import Path

ROOT = Path(__file__).parents[2]

# A part may import only itself, and the parts of earlier layers.
LAYERS = [
    ["kernels.runtime"],
    ["kernels.splits", "kernels.linalg", "kernels.text", "kernels.losses"],
    ["kernels.binning"],
    ["kernels.exact", "kernels.boosting", "kernels.predict", "kernels.series"],
    ["kernels.additive", "kernels.lookahead", "kernels.forecast", "kernels.migration"],
    ["kernels.everything"],
    ["_core", "_build"],
    ["_data", "groups"],
    ["_trees"],
    ["_io"],
    ["_model"],
    ["_booster", "_migration"],
    ["_pairs"],
    ["_base"],
    ["_additive", "_boosting", "_exact", "_forecast", "_linear", "_series"],
    ["_classic"],
    ["dask", "plot"],
    ["cli"],
    ["__main__"],
]
LAYER_OF = {part: number for number, parts in enumerate(LAYERS) for part in parts}
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("fastml."): path
    for folder in ("fastml", "kernels")
    for path in (ROOT / folder).rglob("*.py")
}
del FILES["__init__"], FILES["kernels.__init__"]  # these only point at the others


def imports_of(module):
    """Those inside functions too."""
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parents = ["fastml", *module.split(".")[: -node.level]] if node.level else []
            package = ".".join([*parents, *filter(None, [node.module])])
            names = [package, *(f"{package}.{alias.name}" for alias in node.names)]
        else:
            continue
        inner = (name.removeprefix("fastml.") for name in names if name.startswith("fastml."))
        yield from (name for name in inner if name in FILES)


def part_of(module):
    return ".".join(module.split(".")[: 1 + module.startswith("kernels.")])


def test_parts_import_only_lower_layers():
    links = {(part_of(module), part_of(other)) for module in FILES for other in imports_of(module)}
    assert len(links) > 30
    assert [(a, b) for a, b in links if a != b and LAYER_OF[a] <= LAYER_OF[b]] == []


def test_no_files_import_each_other_in_a_circle():
    order = graphlib.TopologicalSorter({module: imports_of(module) for module in FILES})
    assert set(order.static_order()) == set(FILES)


def test_the_outer_parts_read_no_private_member_but_their_own():
    found = [
        f"{module}: {ast.unparse(node)}"
        for module, path in FILES.items()
        if part_of(module) in ("cli", "dask", "plot")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute)
        and node.attr.startswith("_")
        and not node.attr.endswith("__")
        and ast.unparse(node.value) != "self"
    ]
    assert found == []
