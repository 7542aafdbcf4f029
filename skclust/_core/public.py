"""Where users' calls enter the package: NumPy's error state, and warnings that name the caller."""

import sys
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Tiny weights are meant to underflow, and Apple's Accelerate raises the other flags for correct
# matrix products. The tests narrow this to underflow, so that they hear of real errors.
ERROR_STATE: dict[str, Any] = {"all": "ignore"}


def public(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Keep NumPy's floating-point warnings from the caller, whatever ``np.errstate`` says.

    Public functions carry this decorator. ``Estimator`` applies it to public methods.
    """

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with np.errstate(**ERROR_STATE):
            return function(*args, **kwargs)

    return call


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into this package or scikit-learn, however deep we are."""
    frame: Any = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("skclust.", "sklearn.")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
