"""Progress bars."""

from numbers import Real
from typing import Any


class _Silent:
    def update(self, count: int = 1) -> None:
        pass

    def close(self) -> None:
        pass


def progress_bar(verbose: Any, title: str, total: int, unit: str) -> Any:
    """A bar on standard error, if `verbose` asks for one. As in LightGBM, -1 does not."""
    if not verbose or (isinstance(verbose, Real) and verbose < 0):
        return _Silent()
    from tqdm import tqdm

    return tqdm(total=total, unit=unit, desc=title, leave=False)
