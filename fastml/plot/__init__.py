"""Pictures of models. Each function returns a Matplotlib figure, and saves it if given a path."""

from fastml.plot._linear import coefficients, loss_curve, regression
from fastml.plot._trees import depth_scores, importances, tree

__all__ = ["coefficients", "depth_scores", "importances", "loss_curve", "regression", "tree"]
