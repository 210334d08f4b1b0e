"""What a fit asks of a loss, and what a loss may ask of the rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from scipy.optimize import brentq

from fastml._core.types import Array
from fastml._model import links
from fastml.kernels.losses.derivatives import ALL, Derivatives

BY_CODE: dict[int, type["Loss"]] = {}
_FARTHEST = 2.0**900


class RowSums(Protocol):
    """The training rows, wherever they are. Before the first round, their scores are their
    offsets."""

    has_offsets: bool
    largest_target: float

    def total(self, measure: Callable[[Array, Array, Array], Any]) -> Any:
        """The sum of `measure(targets, first scores, weights)` over all the parts of the rows."""

    def total_by_leaf(self, measure: Callable[[Array, Array], Array], steps: Array) -> Array:
        """For each of the latest tree's leaves, the weighted sum of `measure(targets, first
        scores)` over its rows in the bag, if it took that step."""

    def total_of_means(self) -> float:
        """Under a log link, the weighted sum of the predictions."""

    @property
    def total_of_targets(self) -> float:
        """Likewise for the targets."""

    def mean_hessian(self) -> float:
        """The weighted mean over the rows and the outputs."""

    def typical_residuals(self) -> Array:
        """For each output, about the residuals' geometric mean, which no outlier moves far."""

    def residual_quantile(self, quantile: float) -> float:
        """Before the first tree: that weighted quantile of the residuals."""

    def leaf_quantiles(self, leaves: Array, quantile: float) -> Array:
        """The same for some of the latest tree's leaves, by their order."""


@dataclass(frozen=True)
class Leaves:
    """A finished tree's leaves, with the sums of their rows' gradients and hessians."""

    output: int
    gradients: Array
    hessians: Array
    sizes: Array  # their rows in the bag
    steps: Array  # by Newton's method, and within the loss's limit
    l2: float
    typical_residual: float  # if the loss follows the residuals


@dataclass(frozen=True)
class Loss:
    """What a fit minimises. The defaults suit a loss of numbers with a Newton step."""

    n_classes: int = 0
    parameters: tuple[float, ...] = ()

    name: ClassVar[str]  # as the estimators' `loss`
    code: ClassVar[int]  # in model files
    kernel: ClassVar[Any]  # in `kernels/losses/derivatives.py`
    has_log_link: ClassVar[bool] = False
    # If it takes `parameters`: the estimator's setting for them, what each must exceed, and its
    # most.
    setting: ClassVar[tuple[str, float, float] | None] = None
    is_scaled: ClassVar[bool] = True  # its scores grow with the targets, so both may take any unit
    follows_residuals: ClassVar[bool] = False  # its kernel reads `typical_residuals`
    revises_steps: ClassVar[bool] = False
    # A gradient as large as its hessian stands for a step of two typical residuals, and not 1.
    steps_by_residuals: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        BY_CODE[cls.code] = cls

    def link(self, classes: Array | None) -> links.Link:
        """What turns its scores into predictions."""
        return links.Log() if self.has_log_link else links.Link()

    @property
    def n_outputs(self) -> int:
        """The scores that a row has, and so the trees of a round."""
        return 1

    @property
    def fitted(self) -> "Loss":
        """The loss that a fitted model predicts by, and is saved with."""
        return self

    def check(self, targets: Array) -> None:
        """Refuse the targets that it has no value for."""

    def in_unit(self, unit: float) -> Self:
        """The same loss, for targets and scores that are divided by `unit`."""
        return self

    def hessian_unit(self, rows: RowSums) -> float:
        """What the default penalty and a leaf's least hessian are multiples of, for a row of
        weight 1. The rows' scores are at the baseline."""
        return 1.0

    def imbalance(self, rows: RowSums) -> float:
        """What to add to every score after a tree, so that the predictions' total is right."""
        return 0.0

    def baseline(self, rows: RowSums) -> Array:
        """The best constant scores, which the trees then correct."""
        raise NotImplementedError

    def new_derivatives(self, targets: Array, n_scored: int) -> Derivatives:
        """Room for its kernel, with scores for those rows and any after them."""
        return Derivatives(
            loss=ALL.index(self.kernel),
            parameters=np.array(self.parameters, np.float64),
            typical_residuals=np.ones(self.n_outputs),
            targets=targets,
            scores=np.zeros((self.n_outputs, n_scored)),
            gradients=np.zeros((self.n_outputs, len(targets))),
            hessians=np.zeros((self.n_outputs, len(targets))),
        )

    def prepare(self, batch: Derivatives) -> None:
        """Whatever Python must do before the kernel."""

    @property
    def step_limit(self) -> tuple[float, ...]:
        """How far the loss is sure to fall, if an unpenalised Newton step has the size n. Two
        numbers a and b stand for `a * log1p(b * n)`, and none for n itself."""
        return ()

    def revise_steps(self, rows: RowSums, leaves: Leaves, rate: float) -> Array:
        """If it `revises_steps`: what each leaf adds to its rows' scores."""
        raise NotImplementedError

    def metric(self, scores: Array, targets: Array) -> Array:
        """Each row's loss."""
        raise NotImplementedError


def find_root(slope: Callable[[float], float]) -> float:
    """Where a rising function is zero; or 0, if it is nowhere."""
    at_zero = slope(0.0)
    near = 0.0
    far = -float(np.sign(at_zero))
    while far and abs(far) < _FARTHEST:
        if np.sign(slope(far)) != np.sign(at_zero):
            return float(brentq(slope, near, far, disp=False))
        near = far
        far *= 2
    return 0.0
