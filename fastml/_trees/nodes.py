"""Fitted trees as a table."""

import numpy as np
import pyarrow as pa

from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._trees.trees import Trees
from fastml._trees.wording import condition


def _values(trees: Trees, is_boosted: bool) -> dict[str, Array | pa.Array]:
    values = trees.values
    if is_boosted:  # a tree feeds one output
        owners = np.repeat(np.arange(len(trees.nodes)), np.diff(values.starts))
        amounts = np.bincount(owners, values.amounts, len(trees.nodes))
        outputs = np.repeat(np.arange(len(trees)) % trees.n_outputs, np.diff(trees.starts))
        return {"value": trees.means(amounts), "output": outputs}
    means = [trees.means(trees.amounts_for(output)) for output in range(trees.n_outputs)]
    if len(means) == 1:
        return {"value": means[0]}
    return {"value": pa.FixedSizeListArray.from_arrays(np.column_stack(means).ravel(), len(means))}


def node_table(trees: Trees, schema: Schema, is_boosted: bool, scale: float) -> pa.Table:
    """A row for each node. The trees' costs are in `scale` squared."""
    lengths = np.diff(trees.starts)
    splits = trees.splits
    is_leaf = trees.nodes["left"] == 0
    tests = np.full(len(is_leaf), None)
    children = np.zeros((2, len(is_leaf)), np.int64)
    for node in splits.tolist():
        tests[node], children[0, node], children[1, node] = condition(trees, node, schema)
    missing = trees.nodes["left"].astype(np.int64) + 1 - trees.nodes["missing_left"]
    gains = np.zeros(len(is_leaf))
    with np.errstate(over="ignore"):
        gains[splits] = trees.gains(splits) * scale * scale
    is_unknown = trees.sizes == 0  # as in an ensemble from a version 1 file
    return pa.table(
        {
            "tree": np.repeat(np.arange(len(trees)), lengths),
            "node": np.arange(len(is_leaf)) - np.repeat(trees.starts[:-1], lengths),
            "left": pa.array(children[0], mask=is_leaf),
            "right": pa.array(children[1], mask=is_leaf),
            "missing": pa.array(missing, mask=is_leaf),
            "test": pa.array(tests, pa.string()),
            "rows": pa.array(trees.sizes, mask=is_unknown),
            "weight": pa.array(trees.weights, mask=is_unknown),
            "gain": pa.array(gains, mask=is_leaf),
            **_values(trees, is_boosted),
        }
    )
