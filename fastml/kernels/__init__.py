"""Points `fastml.kernels` at the checkout's `kernels/`. A wheel holds that folder here instead."""

from pathlib import Path

__path__ = [str(Path(__file__).parents[2] / "kernels")]
