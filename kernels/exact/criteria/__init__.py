"""The criteria that a split can minimise. Each is one module, and `base.py` says what it holds."""

from .entropy import Entropy
from .gini import Gini
from .squared_error import SquaredError

CRITERIA = Gini, Entropy, SquaredError
