"""Lets one thread use a model while another fits it again."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def on_fitted(method: Method) -> Method:
    """Run a method on the model as it is now, which must be fitted.

    A fit never changes a model's `__dict__`: it replaces it with a new one. So a twin that shares
    the present one stays whole for as long as the method runs.
    """

    @wraps(method)
    def run(model: Any, *arguments: Any, **keywords: Any) -> Any:
        twin = object.__new__(type(model))
        twin.__dict__ = model.__dict__
        twin._require_fit()
        return method(twin, *arguments, **keywords)

    return cast(Method, run)
