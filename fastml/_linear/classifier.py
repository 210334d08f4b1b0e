"""Logistic regression as a scikit-learn estimator."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from fastml._base.classes import class_factors
from fastml._base.estimator import Classifier
from fastml._base.settings import TableSettings, settings
from fastml._core import threads
from fastml._core.docstrings import documented
from fastml._core.settings import flag
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._data.offset import Offset
from fastml._data.source import Source
from fastml._data.target import Target
from fastml._data.target_columns import read_groups
from fastml._linear.base import BaseLinear, fits_of
from fastml._linear.passes import Family
from fastml._linear.plan import make_plan
from fastml._model import links
from fastml.kernels.linalg.likelihood import CLASSES

_MANY_CLASSES = 50
_ROWS_PER_CLASS = 10  # on average


@documented
@settings
class LinearClassifier(TableSettings, Classifier, BaseLinear):
    """Logistic regression for two or more classes, with standard errors and odds ratios.

    It takes a raw table: categories, dates and missing values become terms of the equation. The
    columns need no scaling.

    Parameters
    ----------
    l2 : float
        The ridge penalty on the squared coefficients, in the data's own units. It is 1 / `C` of
        scikit-learn's `LogisticRegression`. With 0, there are standard errors.
    fit_intercept : bool
        Whether the equation has a constant term.
    class_weight : dict or "balanced"
        A factor for the weights of each class's rows, by label. "balanced" makes every class count
        the same.
    max_iter : int
        The most steps of Newton's method, which never takes over 200.
    n_jobs : int
        The number of threads. None and -1 use every core that the process may use.

    Attributes
    ----------
    coef_ : array of shape (1, n_terms) or (n_classes, n_terms)
        The coefficient of each of the `terms_` in the log-odds of the second class. With more
        classes, each has a row, and the rows add up to 0. `summary` sets each against the first.
    intercept_ : array of shape (1,) or (n_classes,)
        The constant terms.
    n_iter_ : int
        The steps that Newton's method took on all the rows.

    Examples
    --------
    >>> import fastml
    >>> X = {"smoker": ["no"] * 10 + ["yes"] * 10}
    >>> y = ["ill"] * 2 + ["well"] * 8 + ["ill"] * 5 + ["well"] * 5
    >>> report = fastml.LinearClassifier().fit(X, y).summary()
    >>> report.terms, report.odds_ratios.round(2)
    (['smoker = yes', 'intercept'], array([0.25, 4.  ]))
    """

    l2: float = 0.0
    _: KW_ONLY
    fit_intercept: bool = True
    class_weight: dict[Any, float] | str | None = None
    max_iter: int = 200
    n_jobs: int | None = None

    _takes_several = False

    @property
    def _link(self) -> Any:
        return (links.Logit if self.n_classes_ == 2 else links.Softmax)(self.classes_)

    def _class_factors(
        self, target: Target, column: int, _: Array, totals: Array, *__: Any
    ) -> Array:
        return class_factors(self.class_weight, target.labels[column], totals)

    def _fit(self, source: Source, clusters: Any = None) -> None:
        rules = self._input_rules(is_linear=True, class_factors=self._class_factors)
        rows, schema, target = source.read(rules)
        self._keep_target(target)
        if self.n_classes_ > _MANY_CLASSES and len(rows) < _ROWS_PER_CLASS * self.n_classes_:
            raise ValueError(
                f"y has {self.n_classes_:,} classes on only {len(rows):,} rows. With over "
                f"{_MANY_CLASSES}, a logistic regression needs {_ROWS_PER_CLASS} rows a class. To "
                "predict a quantity, use a regressor; otherwise merge the rare classes."
            )
        groups = None if clusters is None else read_groups(clusters, len(rows), "clusters")
        has_intercept = flag("fit_intercept", self.fit_intercept)
        n_threads = rows.threads(threads.count(self.n_jobs))
        plan, _ = make_plan(
            rows, schema, has_intercept, self.interactions, Offset(), False, n_threads
        )
        plan, likelihood, solutions = self._fit_likelihood(
            rows, plan, Family(CLASSES, self.n_classes_ - 1), groups
        )
        if self.n_classes_ > 2:
            solutions = np.vstack([0 * solutions[0], solutions])
            solutions -= solutions.mean(axis=0)
        self._keep(fits_of(plan, solutions), [likelihood])

    @on_fitted
    def decision_function(self, X: Any) -> Array:
        """Give each row's raw score.

        Returns
        -------
        array of shape (n_rows,) or (n_rows, n_classes)
            The log-odds of the second of two classes, or a score for each of more.
        """
        scores = self._scores(X)
        return scores[:, 0] if self.n_classes_ == 2 else scores

    @on_fitted
    def predict_proba(self, X: Any) -> Array:
        """Predict each class's probability.

        Returns
        -------
        array of shape (n_rows, n_classes)
            The columns are in the order of `classes_`.
        """
        return self._link.probabilities(self._scores(X))
