"""The array type, and the constants that go with it."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]

EPSILON = float(np.finfo(np.float64).eps)
