"""Logistic regression as a scikit-learn estimator."""

from dataclasses import KW_ONLY

import numpy as np

from fastml._base.settings import ClassSettings, TableSettings, settings
from fastml._base.tasks import OddsClassifier
from fastml._core.docstrings import documented
from fastml._core.settings import flag
from fastml._data.offset import Offset
from fastml._data.source import Source
from fastml._linear.base import BaseLinear, equations_from
from fastml._linear.clusters import read_clusters
from fastml._linear.passes import Family
from fastml._linear.plan import make_plan
from fastml._model.losses import loss_of_classes
from fastml.kernels.linalg.likelihood import CLASSES

_MANY_CLASSES = 50
_ROWS_PER_CLASS = 10  # on average


@documented
@settings
class LinearClassifier(TableSettings, ClassSettings, OddsClassifier, BaseLinear):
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
    offset : str or int
        For two classes, a column of X that is added to the log-odds, and has no coefficient.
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
    offset: int | str | None = None
    max_iter: int = 200
    n_jobs: int | None = None

    def _fit(self, source: Source) -> None:
        rows, schema, target = self._read_with_texts(source)
        self._keep_target(target)
        if self.n_classes_ > _MANY_CLASSES and len(rows) < _ROWS_PER_CLASS * self.n_classes_:
            raise ValueError(
                f"y has {self.n_classes_:,} classes on only {len(rows):,} rows. With over "
                f"{_MANY_CLASSES}, a logistic regression needs {_ROWS_PER_CLASS} rows a class. To "
                "predict a quantity, use a regressor; otherwise merge the rare classes."
            )
        offset = Offset.read(self.offset, None, schema)
        if offset and self.n_classes_ > 2:
            raise ValueError(f"offset needs two classes, and y has {self.n_classes_}.")
        groups = read_clusters(source, len(rows))
        has_intercept = flag("fit_intercept", self.fit_intercept)
        n_threads = rows.threads(self._n_threads)
        plan, _ = make_plan(
            rows, schema, has_intercept, self.interactions, offset, False, n_threads
        )
        plan, likelihood, solutions = self._fit_likelihood(
            rows, plan, Family(CLASSES, self.n_classes_ - 1), groups
        )
        if self.n_classes_ > 2:
            solutions = np.vstack([0 * solutions[0], solutions])
            solutions -= solutions.mean(axis=0)
        loss = loss_of_classes("log_loss", self.n_classes_)
        self._keep_equations(equations_from(plan, solutions), loss, [likelihood])
