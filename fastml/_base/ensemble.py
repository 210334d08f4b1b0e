"""What forests and boosting share."""

from typing import Any

from sklearn.utils import check_random_state

from fastml._base.trees import TreeEstimator
from fastml._core.progress import progress_bar
from fastml._core.settings import flag
from fastml._core.snapshot import on_fitted
from fastml._core.types import Array
from fastml._data.schema import Schema
from fastml._data.target import Target
from fastml._trees.prediction import find_leaves
from fastml._trees.trees import Trees


class Ensemble(TreeEstimator):
    """A model whose trees are added up, and to which `warm_start` can add more."""

    warm_start: bool
    verbose: bool

    @property
    def _continues(self) -> bool:
        return flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__()

    def _start(self, schema: Schema, target: Target) -> list[Trees]:
        """The trees to build on, if any. A new model gets its seed and its target here."""
        if not self._continues:
            self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            self._keep_target(target)
            return []
        if not target.equals(self._target):
            raise ValueError(f"warm_start needs {self._target}, but y has {target}.")
        return [self._trees]

    def _refuse_shrinking(self, wanted: int, present: int) -> None:
        if wanted < present:
            raise ValueError(f"n_estimators is {wanted}, but warm_start has {present} already.")

    @on_fitted
    def apply(self, X: Any) -> Array:
        """Find the leaf that each row reaches in each tree.

        Returns
        -------
        array of shape (n_rows, n_trees)
            The leaves' numbers, as in `nodes()`.
        """
        table = self._read(X)
        return find_leaves(self._trees, table, self._n_threads)

    def _progress(self, total: int, unit: str) -> Any:
        return progress_bar(self.verbose, "Fitting", total, unit)
