"""Fast exact decision trees that can compare columns, and linear regression, on Numba kernels."""

# scikit-learn imports these two, which Python refuses once the main thread has ended.
import concurrent.futures.process
import concurrent.futures.thread  # noqa: F401

from fastml._core import registry as _registry

__version__ = "0.2.0"
__all__ = sorted(_registry.HOMES.keys() - {"dask", "plot"})  # noqa: PLE0605 (those need extras)
__getattr__ = _registry.find


def __dir__() -> list[str]:
    return sorted(_registry.HOMES)
