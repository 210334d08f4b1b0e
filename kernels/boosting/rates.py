"""How large a sample each tree takes its shape from.

A sample's *rate* is the chance that a row is drawn if its gradient and hessian are the means. After
each tree, the rate moves so that a typical split gains a fixed multiple of what the draw's noise
would gain. So samples are small while the signal is strong, and grow as it fades.
"""

import numpy as np

from ..runtime.jit import inline
from .records import BoostingFit

_GRADIENT_SHARE = 0.8  # of a row's chance. The rest follows its hessian.
_SIGNAL = 64  # what a typical split is to gain, over a random cut of the draw's noise
_DAMPING = 0.3
_FASTEST_FALL = 0.8  # of the rate, from one tree to the next
_HIGHEST_RATE = 4.0
_COPIED_RATE = 1.0  # under which a sample is quicker to read from a copy


@inline
def current_rate(fit: BoostingFit) -> float:
    """That of the requested tree. With infinity, all the rows are taken."""
    return min(fit.outputs[fit.shards.request[0]["output"]]["rate"], fit.rules.most_rate)


@inline
def request_chances(fit: BoostingFit, gradients: float, hessians: float) -> None:
    """Given the sums of their sizes, as whole numbers. The chances keep few digits, so that the
    order of those sums cannot change them."""
    request = fit.shards.request[0]
    rate = current_rate(fit)
    request["copies"] = fit.rules.least_rate <= rate < _COPIED_RATE
    request["chance_per_gradient"] = 0.0
    if rate < np.inf and gradients and hessians:
        size = rate * fit.rules.n_rows
        request["chance_per_gradient"] = np.float32(_GRADIENT_SHARE * size / gradients)
        request["chance_per_hessian"] = np.float32((1 - _GRADIENT_SHARE) * size / hessians)


@inline
def adapt_rate(fit: BoostingFit) -> None:
    """Given the gains on all the rows, of which a typical one is the geometric mean."""
    request = fit.shards.request[0]
    logs = 0.0
    for split in fit.tree.splits[: request["n_nodes"]]:
        if split["gain"] > 0:
            logs += np.log1p(split["gain"] / request["sampling_noise"])
    n_splits = max(min(request["n_nodes"] // 2, fit.tree.max_leaves - 1), 1)
    change = max(np.exp(_DAMPING * (np.log(_SIGNAL) - logs / n_splits)), _FASTEST_FALL)
    output = fit.outputs[request["output"]]
    rate = float(np.float32(output["rate"] * change))
    output["rate"] = min(max(rate, fit.rules.least_rate), _HIGHEST_RATE)
