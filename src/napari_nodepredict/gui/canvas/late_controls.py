"""napari's controls for one of our layers are built a moment after it is first selected.

They are a third of the time that it takes to add a layer, and many layers are never selected.
"""

from types import SimpleNamespace
from typing import Any

from napari.layers import Layer
from qtpy.QtWidgets import QWidget

from napari_nodepredict.gui.layers.notes import notes
from napari_nodepredict.gui.work.building import building_widgets
from napari_nodepredict.gui.work.runner import Runner, Steps


class LateControls(Runner):
    """It stands between the list of layers and napari's stack of their controls."""

    def __init__(self, viewer: Any, parent: QWidget) -> None:
        super().__init__(viewer, parent, visible=False)
        self._stack, self._waiting = viewer.window._qt_viewer.controls, set[Layer]()
        layers, stack = viewer.layers, self._stack
        for source, theirs, ours in (
            (layers.events.inserted, stack._add, self._add),
            (layers.events.removed, stack._remove, self._remove),
            (layers.selection.events.changed, stack._populate, self._show),
        ):
            source.disconnect(theirs)
            source.connect(ours)

    def _add(self, event: Any) -> None:
        if notes(event.value).role or notes(event.value).slide is not None:
            self._waiting.add(event.value)
        else:
            self._stack._add(event)

    def _remove(self, event: Any) -> None:
        if event.value in self._waiting:
            self._waiting.remove(event.value)
        else:
            self._stack._remove(event)

    def _show(self) -> None:
        if self._viewer.layers.selection.active in self._waiting:
            self.soon(self._build)
        else:
            self._stack._populate()

    def _build(self) -> Steps:
        while (layer := self._viewer.layers.selection.active) in self._waiting:
            self._waiting.remove(layer)
            with building_widgets(self._viewer):
                self._stack._add(SimpleNamespace(value=layer))
            if controls := self._stack.widgets.get(layer):  # They start on pan and zoom.
                controls._on_mode_change(SimpleNamespace(mode=layer._mode))
            yield
        self._stack._populate()
