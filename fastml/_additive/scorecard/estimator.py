"""The scorecard estimator."""

from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils import Tags

from fastml._additive.axes import candidates_of
from fastml._additive.scorecard.bins import BinRules, tally_of
from fastml._additive.scorecard.card import Card, Scale
from fastml._additive.scorecard.fit import CardFit
from fastml._additive.scorecard.given import Given, read_given
from fastml._additive.scorecard.reports import card_table, reasons_table
from fastml._base.classes import find_positive
from fastml._base.related import FoldedPredictor
from fastml._base.settings import ClassSettings, TableSettings, settings
from fastml._base.tasks import OddsClassifier
from fastml._booster.relatedness import relatedness
from fastml._core.docstrings import documented
from fastml._core.scales import tame_weights
from fastml._core.settings import real_number, rows_wanted, whole_number
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._data.labelled import Labelled
from fastml._data.schema import Schema
from fastml._data.source import Source
from fastml._data.target_columns import read_weights
from fastml._model.constraints import Constraints
from fastml._model.losses import Logistic
from fastml._model.model import Model
from fastml.kernels.splits.kinds import COLUMN

_MOST_BINS = 50
_MOST_COLUMNS = 2000


@settings
class CardSettings:
    """The scale of the points, and the bins.

    Parameters
    ----------
    points : float
        The total at which a good row is `odds` times as likely as a bad one.
    odds : float
        The odds of good to bad at that total.
    double_every : float
        The points that double those odds.
    bins : dict by column
        Bins that are fixed. For numbers, give the cuts, as in ``{"age": [25, 40]}``, where a bin
        ends at each. ``{"age": {"special": [-1], "cuts": [25]}}`` also gives each special code a
        bin, and may leave the cuts to the fit. For categories, give a list of them for each bin.
    max_bins : int
        The most bins that the fit makes of a column, up to 50, besides those of missing values,
        special codes and rare categories.
    min_samples_bin : int, float or "auto"
        The fewest rows in each of those bins, or that share of all the rows. "auto" is 5% of the
        rows up to 4,000, then 200 rows, and 1% from 20,000; or 20 rows whose bad rate is
        far from the usual one.
    monotonic_cst : dict by column, or list
        1 for a column with which the chance of the bad class may only rise, and -1 if it may
        only fall. With 0, the fit chooses between the two.
    bad_class : label
        The class that costs points. None means the higher of two numbers or truth values; a word
        such as "bad", "default" or "yes"; or else the rarer of two words.
    n_jobs : int
        The number of threads. None and -1 use every core that the process may use.
    """

    points: Any = 600
    odds: float = 50
    double_every: float = 20
    bins: Any = None
    max_bins: int = 10
    min_samples_bin: int | float | str = "auto"
    monotonic_cst: Any = None
    bad_class: Any = None
    n_jobs: int | None = None


class _AlsoASetting:
    """A method that shares its name with a setting, whose value only `get_params` then shows."""

    def __init__(self, method: Any) -> None:
        self.fn = method

    def __get__(self, model: Any, owner: type) -> Any:
        return self.fn.__get__(model, owner)

    def __set__(self, model: Any, value: Any) -> None:
        vars(model)[self.fn.__name__] = value


@documented
@settings
class Scorecard(ClassSettings, TableSettings, OddsClassifier, FoldedPredictor, CardSettings):
    """A model of two classes that gives whole points for a few bins of each column.

    A row's total is the sum of its bins' points, and decides its probability exactly. More points
    mean less risk. Along a column of numbers the points only rise or only fall, and missing values
    and special codes have points of their own.

    Attributes
    ----------
    bad_class_ : label
        The class that costs points.

    Examples
    --------
    >>> import fastml
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> card = fastml.Scorecard(bad_class=0).fit(X[::2], y[::2])
    >>> card.score(X[1::2], y[1::2]) > 0.9
    True
    >>> card.reasons(X, 1).column_names
    ['reason_1', 'bin_1', 'points_lost_1']
    """

    _part_class = Card

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """List the parameters.

        Parameters
        ----------
        deep : bool
            As in scikit-learn.

        Returns
        -------
        dict
            Each one's value. This is the way to read `points`, which is also a method.
        """
        return super().get_params(deep) | {"points": vars(self)["points"]}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    @property
    def _card(self) -> Any:
        return self._fitted.part

    def _find_bad(self, rows: Labelled) -> int:
        classes = self.classes_.tolist()
        if len(classes) != 2:
            raise ValueError(
                f"Only binary classification is supported by a scorecard, and y has {len(classes)} "
                "class(es). AdditiveClassifier takes more than two."
            )
        if len(np.unique(rows.targets)) < 2:
            raise ValueError("The rows that have any weight hold only one class.")
        return find_positive(classes, self.bad_class, float(rows.targets.mean()), "bad_class")

    def _usual_positive(self) -> Any:
        return self.bad_class_

    def _read_scale(self, rows: Labelled) -> Scale:
        return Scale(
            points=real_number("points", vars(self)["points"], -1e6, 1e6),
            odds=real_number("odds", self.odds, 0, above=True),
            double_every=real_number("double_every", self.double_every, 1, 1e5),
            bad=self._find_bad(rows),
        )

    def _bin_rules(
        self, rows: Labelled, schema: Schema, givens: dict[int, Given]
    ) -> dict[int, BinRules]:
        """For each column that is not left out."""
        if not 0 < len(schema.kept) <= _MOST_COLUMNS:
            raise ValueError(
                f"X has {len(schema.kept):,} columns to learn from, and a scorecard takes from 1 "
                f"to {_MOST_COLUMNS:,}."
            )
        most = whole_number("max_bins", self.max_bins, 2, _MOST_BINS)
        fewest = float(np.clip(200 / len(rows), 0.01, 0.05))
        is_auto = self.min_samples_bin == "auto"
        if not is_auto:
            fewest = rows_wanted("min_samples_bin", self.min_samples_bin, 1, len(rows)) / len(rows)
        constraints = Constraints.read(self.monotonic_cst, None, schema)
        signs = constraints.signs if constraints else [0] * schema.n_columns
        factors = relatedness(rows, 2, candidates_of([(COLUMN, i, 0) for i in schema.kept]))
        return {
            column: BinRules(most, fewest, is_auto, signs[column], factor, givens[column].is_whole)
            for column, factor in zip(schema.kept, factors, strict=True)
        }

    def _fit(self, source: Source) -> None:
        data, splitter = self._read_related(source)
        self._keep_target(data.target)
        rows, schema = data.rows.with_weight(), data.schema
        scale = self._read_scale(rows)
        givens = dict.fromkeys(schema.kept, Given()) | read_given(self.bins, schema)
        rules = self._bin_rules(rows, schema, givens)
        fit = CardFit(rows, schema, scale, splitter.folds(rows, 0), self._n_threads)
        self._keep(Model(schema, data.target, fit.card(givens, rules), Logistic(2), scale.baseline))

    @property
    @on_fitted
    def bad_class_(self) -> Any:
        """The class that costs points."""
        return self.classes_[self._card.scale.bad]

    @_AlsoASetting  # type: ignore[misc]
    @on_fitted
    def points(self, X: Any) -> Array:
        """Add up each row's points.

        Returns
        -------
        array of int, of shape (n_rows,)
            The totals, from which the probabilities follow exactly.
        """
        return self._card.points_of(self._read(X), self._n_threads)

    @on_fitted
    def table(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> pa.Table:
        """List the card, with figures of the training rows or of others.

        Parameters
        ----------
        X : table
            Other rows to take the figures from, such as this year's. The points stay the same.
        y : array
            Their classes. Without them, only `rows` is filled in.

        Returns
        -------
        pyarrow.Table
            A row for each bin, with its `column`, its `bin` in words, its `points`, and its `rows`,
            `bad_rate`, `weight_of_evidence` and `information_value`. The last adds up to that of
            the column. A range holds the numbers above `low`, up to `high`.
        """
        card = self._card
        if X is None:
            if y is not None or sample_weight is not None:
                raise ValueError("y and sample_weight are those of X, and there is no X.")
            return card_table(card, card.tallies, self._schema)
        table = self._read(X)
        is_bad = np.zeros(len(table), np.bool_)
        weights = np.zeros(len(table))
        if y is not None:
            is_bad = self._target.read_more(y, len(table)) == card.scale.bad
            weights = tame_weights(read_weights(sample_weight, len(table)))
        tallies = [
            tally_of(term.cells_of(table, self._n_threads), is_bad, weights, term.rows.size)
            for term in card.terms
        ]
        return card_table(card, tallies, self._schema)

    @on_fitted
    def reasons(self, X: Any, n: int = 3) -> pa.Table:
        """Say which columns cost each row the most points, beside each column's best bin.

        Parameters
        ----------
        n : int
            How many reasons to give for each row.

        Returns
        -------
        pyarrow.Table
            A row for each row of X. `reason_1` is the column that cost it most, `bin_1` is its bin
            there, and `points_lost_1` is the cost; and so on. They are null once no other column
            costs anything.
        """
        count = whole_number("n", n, 1, _MOST_COLUMNS)
        return reasons_table(self._card, self._read(X), count, self._schema, self._n_threads)
