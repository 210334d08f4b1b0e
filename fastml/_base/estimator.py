"""What every estimator shares: its settings, a fit that is whole or not at all, and its file."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from fastml._base.capabilities import public_class
from fastml._core import threads
from fastml._core.atomic import FilePath
from fastml._core.peers import hint_for
from fastml._core.snapshot import on_fitted
from fastml._core.warn import warn
from fastml._io import model_file
from fastml._io.model_file import Saved


@cache
def _parameters(constructor: Callable[..., None]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(constructor).parameters


class Estimator(BaseEstimator):
    """Settings, and once it is fitted, all that it has learnt."""

    n_jobs: int | None
    _fitted: Any

    @property
    def _n_threads(self) -> int:
        return threads.count(self.n_jobs)

    def _idle_settings(self) -> dict[str, str]:
        """The settings that can have no effect as things stand, each with what it needs."""
        return {}

    def _warn_of_idle(self, settings: dict[str, str]) -> None:
        for name, need in settings.items():
            parameter = _parameters(type(self).__init__).get(name)
            value: Any = getattr(self, name, None)
            if parameter and not np.array_equal(value, parameter.default):
                warn(f"{name}={value!r} has no effect without {need}.")

    @contextmanager
    def _draft(self) -> Iterator[Self]:
        """A copy to fit, so that a refused or interrupted fit leaves this model as it was."""
        draft = type(self).__new__(type(self))
        draft.__dict__.update(self.__dict__)
        self._warn_of_idle(self._idle_settings())
        yield draft
        self.__dict__ = draft.__dict__

    def set_params(self, **params: Any) -> Self:
        """Change some parameters.

        Parameters
        ----------
        **params : values by name
            Any of the constructor's.

        Returns
        -------
        self
            The same model.
        """
        known = self.get_params(deep=False)
        for name in params:
            if name.partition("__")[0] not in known:
                owner = type(self).__name__
                raise ValueError(f"Invalid parameter {name!r} for {owner}. {hint_for(name, known)}")
        return super().set_params(**params)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _as_saved(self, name: str, settings: dict[str, Any]) -> Saved:
        """The contents of its file, given its public class and its settings."""
        raise NotImplementedError

    def _take_saved(self, saved: Saved) -> None:
        """The inverse of `_as_saved`, for a file that may hold anything."""
        raise NotImplementedError

    @classmethod
    def _from_saved(cls, saved: Saved) -> Self:
        estimator = cls(**saved.settings)
        estimator._take_saved(saved)
        return estimator

    @on_fitted
    def save(self, path: FilePath) -> None:
        """Write the model to a file that `fastml.load` opens, in this release and every later one.

        The file holds no code and no training rows. An instance of a subclass is saved as its
        fastml base class.

        Parameters
        ----------
        path : str or path
            The file to write. It appears whole or not at all.
        """
        base = public_class(self)
        names = _parameters(base.__init__).keys() & vars(self).keys()
        settings = {name: vars(self)[name] for name in sorted(names)}
        if not isinstance(settings.get("cv"), Integral | None):
            settings["cv"] = None  # whose folds are of the training rows
        model_file.write(path, self._as_saved(base.__name__, settings), base._from_saved)
