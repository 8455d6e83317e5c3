"""Progress through steps that each take about as long."""

import time
from collections.abc import Iterator

from napari_nodepredict.progress import Progress, stage


def counted(progress: Progress, name: str, count: int) -> Iterator[Progress]:
    """A callback for each step, which says its number and the time left at the pace so far."""
    start = time.perf_counter()
    for done in range(count):
        message = f"{name} {done + 1} of {count}"
        if done:
            left = (time.perf_counter() - start) / done * (count - done)
            message += f", up to {duration(left)} left"
        step = announced(stage(progress, done / count, (done + 1) / count), message)
        step(0, message)
        yield step


def announced(progress: Progress, message: str) -> Progress:
    """A callback that reports `message` in place of its callers' own."""
    return lambda fraction, _: progress(fraction, message)


def duration(seconds: float) -> str:
    """A rough time in plain words, as in '3 min'."""
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
