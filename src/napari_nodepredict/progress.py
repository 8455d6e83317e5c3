"""Progress reports. Long work calls its callback often, and the callback cancels by raising."""

import threading
from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Takes the finished share of the work, from 0 to 1, and what is being done."""

compiling = threading.Event()
"""Set while kernels are being compiled, which happens once after installing."""
COMPILING_NOTICE = "Compiling fast code. This happens only once after installing."


class Cancelled(BaseException):
    """Raised by a progress callback to stop the work.

    Like KeyboardInterrupt, it passes through handlers that contain the failure of one item.
    """


def silent(fraction: float, message: str) -> None:
    """Report nothing."""


def stage(progress: Progress, start: float, end: float) -> Progress:
    """A callback for the step that takes the work from `start` to `end`."""
    return lambda fraction, message: progress(start + fraction * (end - start), message)
