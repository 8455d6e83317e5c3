"""Building many Qt widgets quickly."""

from collections.abc import Iterator
from contextlib import contextmanager

from napari.components import ViewerModel
from qtpy.QtWidgets import QApplication


@contextmanager
def building_widgets(viewer: ViewerModel) -> Iterator[None]:
    """napari's window sees each event of every widget, in Python, which nearly doubles the time.

    It only looks for the mouse, which cannot move meanwhile.
    """
    if not hasattr(viewer, "window"):
        yield
        return
    application, window = QApplication.instance(), viewer.window._qt_window
    application.removeEventFilter(window)
    try:
        yield
    finally:
        application.installEventFilter(window)
