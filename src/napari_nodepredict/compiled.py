"""The one way in which loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event

from napari_nodepredict.progress import compiling

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call, and cache on disk: in the user's cache if the package is read-only.

    Kernels are serial and release the GIL, so callers spread them over threads. numba's own
    `parallel=True` aborts the process when two threads use it at once without OpenMP.
    """
    return numba.njit(nogil=True, cache=True, error_model="numpy")(function)


class _CompileWatcher(event.Listener):
    """Tells the interfaces when to explain the wait. numba compiles on one thread at a time."""

    depth = 0

    def on_start(self, event: Any) -> None:
        self.depth += 1
        compiling.set()

    def on_end(self, event: Any) -> None:
        self.depth -= 1
        if not self.depth:
            compiling.clear()


event.register("numba:compile", _CompileWatcher())
