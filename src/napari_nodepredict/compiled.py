"""The one way in which loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call, and cache on disk: in the user's cache if the package is read-only.

    Kernels are serial and release the GIL, so callers spread them over threads. numba's own
    `parallel=True` aborts the process when two threads use it at once without OpenMP.
    """
    return numba.njit(nogil=True, cache=True, error_model="numpy")(function)
