"""Keeps Python's garbage collector from searching the libraries, which takes a third of a second.

It stops all threads meanwhile, and napari calls it whenever a layer is removed. So what is alive
once the libraries have loaded is frozen. If a layer or a widget of that time goes, all is thawed
until it has been collected. The rest is searched while the window has nothing else to do.

While the libraries load, only the window's thread collects. A collection can run Python code, and
if that hands over the GIL in the middle of loading a C library, the window can hang for good.
"""

import gc
import threading
from weakref import WeakSet

from napari.components import ViewerModel
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QWidget

from napari_nodepredict.gui.work.runner import Runner

_INTERVAL_MS = 500
_DUE = 10
"""Python's own number of partial collections before a full one."""

_loading, _frozen, _thawed = threading.Event(), threading.Event(), threading.Event()
_newer: WeakSet[object] = WeakSet()
_leaving: WeakSet[object] = WeakSet()


def begin_loading() -> None:
    """Freeze what is alive now, and what is loaded until `end_loading`."""
    gc.disable()
    _loading.set()
    _freeze()


def end_loading() -> None:
    _loading.clear()
    _freeze()
    gc.set_threshold(*gc.get_threshold()[:2], 10 * _DUE)  # So that `Collector` comes first.
    gc.enable()


class Collector(Runner):
    """Collects in a window's quiet moments, and sees to it that no lost layer stays frozen."""

    def __init__(self, viewer: ViewerModel, parent: QWidget) -> None:
        super().__init__(viewer, parent, visible=False, patient=True)
        viewer.layers.events.inserted.connect(lambda event: note_new(event.value))
        viewer.layers.events.removed.connect(lambda event: let_go(event.value))
        timer = QTimer(self, interval=_INTERVAL_MS)
        timer.timeout.connect(self._collect_if_due)
        timer.start()

    def _collect_if_due(self) -> None:
        if _loading.is_set():
            gc.collect(0)  # All that is new since the last time.
            _freeze()
        elif _thawed.is_set():
            _freeze()
        elif _frozen.is_set() and gc.get_count()[2] >= _DUE:
            self.soon(gc.collect)


def note_new(made: object) -> None:
    _newer.add(made)


def let_go(done_with: object) -> None:
    """See to it that this can be collected, which is quicker if `note_new` was told of it."""
    _leaving.add(done_with)
    if _frozen.is_set() and done_with not in _newer:
        _thawed.set()
        gc.unfreeze()


def _freeze() -> None:
    """Unless something that was let go is still there. Then `Collector` tries again."""
    if _leaving:
        _thawed.set()
    else:
        _thawed.clear()
        _frozen.set()
        _newer.clear()
        gc.freeze()
