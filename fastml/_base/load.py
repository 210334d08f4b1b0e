"""Opens a model file as the model that it holds."""

from typing import Any

from fastml._core import registry
from fastml._core.atomic import FilePath
from fastml._core.docstrings import documented
from fastml._io import model_file
from fastml._io.checks import require
from fastml._migration import migrate


def _build(saved: model_file.Saved) -> Any:
    require(saved.model in registry.MODELS, "parts")
    return registry.find(saved.model)._from_saved(saved)


@documented
def load(path: FilePath, *, max_bytes: int = model_file.MAX_BYTES) -> Any:
    """Open a model that `save` wrote, in this release or an earlier one.

    The file is checked in full, and none of it is run.

    Parameters
    ----------
    path : str or path
        The model file.
    max_bytes : int
        A file that would unpack to more than this is refused.

    Returns
    -------
    estimator
        The fitted model.

    Examples
    --------
    >>> import fastml
    >>> fastml.TreeRegressor().fit([[1], [2]], [10, 20]).save("tree.fastml")
    >>> fastml.load("tree.fastml").predict([[2]])
    array([20.])
    """
    return model_file.read(path, max_bytes, migrate, _build)
