"""Gets the compiled code ready in the background, while the user is still opening a slide."""

import threading
from functools import cache

_DELAY_SECONDS = 0.5


@cache
def start_warm_up() -> None:
    """Start once per process, after the first widget has had time to appear."""
    threading.Timer(_DELAY_SECONDS, _warm_up).start()


def _warm_up() -> None:
    if threading.main_thread().is_alive():
        from napari_nodepredict.workflow.warm_up import warm_up

        warm_up(keep_going=threading.main_thread().is_alive)
