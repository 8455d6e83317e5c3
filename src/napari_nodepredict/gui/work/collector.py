"""Keeps Python's garbage collector from searching the libraries, which takes a third of a second.

It stops all threads meanwhile, and napari calls it whenever a layer is removed. So what is alive
once the libraries have loaded is frozen. If a layer of that time is removed, all is thawed until
that layer has been collected. The rest is searched while the window has nothing else to do.
"""

import gc
import threading
from typing import Any
from weakref import WeakSet

from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QWidget

from napari_nodepredict.gui.work.runner import Runner

_INTERVAL_MS = 10_000
_DUE = 10
"""Python's own number of partial collections before a full one."""

_loading, _frozen, _thawed = threading.Event(), threading.Event(), threading.Event()
_newer: WeakSet[Layer] = WeakSet()
_leaving: WeakSet[Layer] = WeakSet()


def begin_loading() -> None:
    """Freeze what is alive now, and what is loaded until `end_loading`."""
    gc.callbacks.append(_after_collection)
    _loading.set()
    _freeze()


def end_loading() -> None:
    _loading.clear()
    _freeze()
    gc.set_threshold(*gc.get_threshold()[:2], 20 * _DUE)  # So that `Collector` comes first.


class Collector(Runner):
    """Collects in a window's quiet moments, and sees to it that no lost layer stays frozen."""

    def __init__(self, viewer: ViewerModel, parent: QWidget) -> None:
        super().__init__(viewer, parent, visible=False, patient=True)
        viewer.layers.events.inserted.connect(_note_new)
        viewer.layers.events.removed.connect(_thaw_for)
        timer = QTimer(self, interval=_INTERVAL_MS)
        timer.timeout.connect(self._collect_if_due)
        timer.start()

    def _collect_if_due(self) -> None:
        if _frozen.is_set() and not _thawed.is_set() and gc.get_count()[2] >= _DUE:
            self.soon(gc.collect)


def _note_new(event: Any) -> None:
    _newer.add(event.value)


def _thaw_for(event: Any) -> None:
    if _frozen.is_set() and event.value not in _newer:
        _leaving.add(event.value)
        _thawed.set()
        gc.unfreeze()


def _after_collection(phase: str, info: dict[str, int]) -> None:
    if phase == "stop" and info["generation"] == 2 and (_loading.is_set() or _thawed.is_set()):
        _freeze()


def _freeze() -> None:
    if not _leaving:
        _thawed.clear()
        _frozen.set()
        _newer.clear()
        gc.freeze()
