"""Points `fastml.kernels` at the checkout's `kernels/`. A wheel holds that folder here instead."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kernels import (  # noqa: F401
        arrange,
        frontier,
        growth,
        least_squares,
        masks,
        matrix,
        records,
        tallies,
        traverse,
    )

__path__ = [str(Path(__file__).parents[2] / "kernels")]
