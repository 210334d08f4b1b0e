"""Copies a grown tree into the arrays that a model keeps."""

from ..runtime.bundle import Bundle, Floats, Int32s, Int64s
from ..runtime.jit import kernel
from ..runtime.scalars import prefetch
from ..splits.records import Nodes
from .monotone import clipped
from .records import Tree

_AHEAD = 16  # nodes that are on their way from memory


class Fitted(Bundle):
    """For each node that is kept. The values are a sparse table of nodes x outputs."""

    nodes: Nodes  # all zeros at first
    sizes: Int64s
    weights: Floats
    costs: Floats
    value_starts: Int64s
    outputs: Int32s
    amounts: Floats


@kernel
def copy_nodes(tree: Tree, kept: Int64s, scale: float, has_classes: bool, fitted: Fitted) -> None:
    """The nodes are `kept` in level order. Their costs come to be in `scale` squared."""
    n_splits = n_amounts = 0
    for index, number in enumerate(kept):
        upcoming = kept[min(index + _AHEAD, len(kept) - 1)]
        prefetch(tree.nodes, upcoming)
        prefetch(tree.summaries, upcoming)
        prefetch(tree.values, upcoming * tree.values.shape[1])
        if tree.nodes[number]["left"]:
            fitted.nodes[index] = tree.nodes[number]
            fitted.nodes[index]["left"] = 2 * n_splits + 1
            n_splits += 1
        node = tree.summaries[number]
        weight = node["weight"] / node["weight_scale"]
        unit = node["target_scale"] * scale
        fitted.sizes[index] = node["size"]
        fitted.weights[index] = weight
        fitted.costs[index] = node["cost"] / unit / unit / node["weight_scale"]
        fitted.value_starts[index] = n_amounts
        for output, value in enumerate(tree.values[number]):
            amount = value / weight if has_classes else value
            if len(tree.bounds):
                amount = clipped(tree, number, output, weight, has_classes)
            fitted.outputs[n_amounts] = output
            fitted.amounts[n_amounts] = amount
            n_amounts += amount != 0
    fitted.value_starts[len(kept)] = n_amounts
