"""Tiny analyses that load, or the first time compile, the kernels of the real ones."""

from collections.abc import Callable

import numpy as np

from napari_nodepredict.arrays import Rgb
from napari_nodepredict.progress import Cancelled
from napari_nodepredict.workflow.region import analyze_region


def warm_up(keep_going: Callable[[], bool] = lambda: True) -> None:
    """Run each step once, in the order in which a user is likely to need it."""

    def progress(fraction: float, message: str) -> None:
        if not keep_going():
            raise Cancelled

    try:
        analyze_region(_spots(), mpp=0.5, stain="he", progress=progress)
        analyze_region(_spots(), mpp=0.5, stain="ihc", progress=progress)
    except (Cancelled, RuntimeError):
        return  # Python is closing, and takes no new threads.


def _spots() -> Rgb:
    rows, columns = np.indices((160, 160)) % 32 - 16
    rgb = np.full((160, 160, 3), (235, 225, 235), np.uint8)
    rgb[np.hypot(rows, columns) < 8] = (90, 55, 50)
    return rgb
