"""What forests and boosting share."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fastml._inputs import MAX_ROWS, Schema, read_training
from fastml._model import flag
from fastml.ensemble._stack import Stack
from fastml.kernels.records import Array, Windows
from fastml.tree._model import TreeModel


class _Silent:
    def update(self) -> None:
        pass

    def close(self) -> None:
        pass


class Ensemble(TreeModel):
    """A model whose trees are added up, and to which `warm_start` can add more."""

    n_estimators: int
    warm_start: bool
    verbose: bool

    _stack: Stack
    _seed: int

    @property
    def _fitted(self) -> Stack:
        return self._stack

    @property
    def _continues(self) -> bool:
        return flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__()

    def _read_training(self, X: Any, max_rows: int = MAX_ROWS) -> tuple[Array, Schema]:
        if self._continues:
            return self._read(X), self._schema
        return read_training(X, self.categorical_features, max_rows)

    def _start(self, windows: Windows, classes: Array | None) -> list[Stack]:
        """The trees to build on, if any. A new model gets its seed and its classes here."""
        if not self._continues:
            self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            if classes is not None:
                self.classes_, self.n_classes_ = classes, len(classes)
            return []
        old = self._stack.windows
        if not (
            np.array_equal(old.starts, windows.starts)
            and np.array_equal(old.columns, windows.columns)
        ):
            raise ValueError("warm_start needs the windows that the model was fitted with.")
        if classes is not None and not np.array_equal(classes, self.classes_):
            raise ValueError(f"warm_start needs the classes {self.classes_}, but y has {classes}.")
        return [self._stack]

    def _refuse_shrinking(self, wanted: int, present: int) -> None:
        if wanted < present:
            raise ValueError(f"n_estimators is {wanted}, but warm_start has {present} already.")

    def _progress(self, total: int, unit: str) -> Any:
        """A bar on standard error, if `verbose` asks for one."""
        if not self.verbose or (isinstance(self.verbose, Real) and self.verbose < 0):
            return _Silent()
        from tqdm import tqdm

        return tqdm(total=total, unit=unit, desc="Fitting", leave=False)
