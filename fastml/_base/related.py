"""What the estimators of tables that hold rows out share."""

from numbers import Integral
from typing import Any

from fastml._base.predictor import Predictor
from fastml._base.settings import FoldSettings
from fastml._data.counts import are_counts, as_cases
from fastml._data.folds import Splitter, count_folds, read_folds
from fastml._data.source import Source, TrainingData


class FoldedPredictor(FoldSettings, Predictor):
    """An estimator that keeps related rows on one side of each fold."""

    @property
    def _expands_counts(self) -> bool:
        """Whether it learns from a table of counts as from the cases that those stand for."""
        return True

    def _read_related(self, source: Source, **rules: Any) -> tuple[TrainingData, Splitter]:
        """The training rows with their groups and copies, and the way to split them."""
        data = self._read_training(source, **rules)
        needs_rows = source.groups is not None or not isinstance(self.cv, Integral | None)
        may_expand = self._expands_counts and data.target.has_classes and not needs_rows
        if may_expand and are_counts(data.rows):
            return data._replace(rows=as_cases(data.rows)), Splitter(count_folds(self.cv))
        rows, splitter = read_folds(data.rows, source.groups, self.cv, data.schema.corpora)
        return data._replace(rows=rows), splitter
