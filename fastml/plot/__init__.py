"""Pictures of models. Each function returns a Matplotlib figure, and saves it if given a path."""

from fastml.plot._diagnostics import coefficients, residuals
from fastml.plot._explanations import effect, explanation
from fastml.plot._forecast import forecast
from fastml.plot._linear import regression
from fastml.plot._losses import loss_curve
from fastml.plot._series import series
from fastml.plot._terms import terms
from fastml.plot._trees import depth_scores, importances, tree

__all__ = [
    "coefficients",
    "depth_scores",
    "effect",
    "explanation",
    "forecast",
    "importances",
    "loss_curve",
    "regression",
    "residuals",
    "series",
    "terms",
    "tree",
]
