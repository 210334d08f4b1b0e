"""The criteria that a split can minimise. Each is one module, and `base.py` says what it holds."""

from .absolute_error import AbsoluteError
from .entropy import Entropy
from .gini import Gini
from .poisson import Poisson, SeveralEntropies
from .several_squared_errors import SeveralSquaredErrors
from .squared_error import SquaredError

CRITERIA = (
    Gini,
    Entropy,
    SquaredError,
    AbsoluteError,
    Poisson,
    SeveralSquaredErrors,
    SeveralEntropies,
)
# What stands in for a criterion that does not read several targets itself.
FOR_SEVERAL = {
    Gini: SeveralSquaredErrors,
    Entropy: SeveralEntropies,
    SquaredError: SeveralSquaredErrors,
}
