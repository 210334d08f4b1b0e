"""The features of series, as a scikit-learn transformer."""

from contextlib import closing
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fastml._base.settings import settings
from fastml._core import threads
from fastml._core.docstrings import documented
from fastml._core.progress import progress_bar
from fastml._core.types import Array
from fastml._series.inputs import read_series
from fastml._series.settings import SeriesSettings
from fastml.kernels.series.records import LEAVES


@documented
@settings
class SeriesFeatures(SeriesSettings, TransformerMixin, BaseEstimator):
    """The features that `SeriesClassifier` uses, to set beside other columns.

    A feature is the square root of the share of a series' times that reach one leaf of one tree.
    The trees do not depend on any target.

    Attributes
    ----------
    n_features_in_ : int
        The length of the longest series in training.
    feature_names_in_ : array of str
        The columns' names, if it was fitted on a table that has them.

    Examples
    --------
    >>> import fastml
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(5, 40))
    >>> fastml.SeriesFeatures(8, random_state=0).fit_transform(X).shape
    (5, 512)
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the trees, with thresholds from some series.

        Parameters
        ----------
        X : series
            As in `SeriesClassifier.fit`.
        y : array
            It is ignored.

        Returns
        -------
        self
            The fitted transformer.
        """
        series, schema = read_series(X, type(self).__name__)
        self._slider = self._draw(series)
        self._schema = schema
        self.n_features_in_ = schema.n_columns
        self.__dict__.pop("feature_names_in_", None)
        if schema.names:
            self.feature_names_in_ = np.array(schema.names, dtype=object)
        return self

    def transform(self, X: Any) -> Array:
        """Compute the features.

        Parameters
        ----------
        X : series
            With the channels of training, and of any lengths.

        Returns
        -------
        array of shape (n_cases, 64 * n_estimators)
            As float32.
        """
        check_is_fitted(self)
        series, _ = read_series(X, type(self).__name__, self._schema)
        features = np.empty((len(series), self._slider.n_features), np.float32)
        with closing(progress_bar(self.verbose, "Transforming", len(series), "case")) as bar:
            for block in self._slider.blocks(len(series)):
                features[block] = self._slider.features(series[block], threads.count(self.n_jobs))
                bar.update(len(features[block]))
        return features

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the features.

        Parameters
        ----------
        input_features : list of str
            It is ignored.

        Returns
        -------
        array of str
            Such as "tree3_leaf17".
        """
        check_is_fitted(self)
        places = (divmod(feature, LEAVES) for feature in range(self._slider.n_features))
        return np.array([f"tree{tree}_leaf{leaf}" for tree, leaf in places], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
