"""Shares a linear model's scores out among the times of a series.

A leaf adds its weight times the excess of its feature over that feature's mean in training. The
times in the leaf share that equally, and each spreads its part over the stretch that the tree reads
around it. What an empty leaf adds is spread over the whole series.
"""

import numpy as np

from ..runtime.atomics import claim_tasks
from ..runtime.bundle import Counter, Floats, Floats2D, Floats3D
from ..runtime.jit import inline, kernel
from ..runtime.scalars import unsigned
from .records import DEPTH, LEAVES, Bank, Cases, Scratch
from .signals import make_signals
from .sliding import count_leaves, span_of


@inline
def _lags_of(bank: Bank, tree: int) -> tuple[int, int]:
    """The earliest and the latest."""
    earliest = latest = 0
    for level in range(DEPTH):
        earliest = min(earliest, bank.lags[tree, level], bank.other_lags[tree, level])
        latest = max(latest, bank.lags[tree, level], bank.other_lags[tree, level])
    return earliest, latest


@kernel
def add_credit(
    counter: Counter,
    scratch: Scratch,
    cases: Cases,
    bank: Bank,
    means: Floats,
    weights: Floats2D,
    steps: Floats3D,
) -> None:
    """`steps` is cases x (times + 1) x outputs. Its running sum over the times is each one's
    credit. `weights` is features x outputs."""
    for case in claim_tasks(counter, len(steps)):
        length = cases.starts[case + 1] - cases.starts[case]
        own = steps[case]
        make_signals(cases, case, bank, scratch)
        for tree in range(len(bank.margins)):
            count_leaves(bank, tree, length, scratch)
            first, n_times = span_of(bank, tree, length)
            earliest, latest = _lags_of(bank, tree)
            for leaf in range(LEAVES):
                feature = tree * LEAVES + leaf
                if not scratch.counts[leaf]:
                    for output in range(weights.shape[1]):
                        own[0, output] -= weights[feature, output] * means[feature] / length
            for i in range(n_times):
                leaf = scratch.leaves[i] % LEAVES
                feature = unsigned(tree * LEAVES + leaf)
                start = max(first + i + earliest, 0)
                end = min(first + i + latest + 1, length)
                excess = np.sqrt(scratch.counts[leaf] / n_times) - means[feature]
                share = excess / (scratch.counts[leaf] * (end - start))
                for output in range(weights.shape[1]):
                    own[unsigned(start), output] += share * weights[feature, output]
                    own[unsigned(end), output] -= share * weights[feature, output]
