"""A live overlay of the field of view, which follows the camera and the settings."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.layers import Image, Labels
from qtpy.QtCore import QTimer, Signal
from qtpy.QtGui import QHideEvent, QShowEvent
from qtpy.QtWidgets import QCheckBox

from napari_nodepredict.arrays import Array, Floats
from napari_nodepredict.gui.controls.panel import Panel
from napari_nodepredict.gui.layers import adapter
from napari_nodepredict.gui.work.derived import Derived, Job, NotYetError
from napari_nodepredict.gui.work.lifetime import when_destroyed
from napari_nodepredict.progress import Progress
from napari_nodepredict.slides.slide import Slide
from napari_nodepredict.tiling import Box
from napari_nodepredict.workflow.recipe import Recipe

Render = Callable[[Slide, Box, Recipe, Progress], tuple[Array, Floats]]
"""Runs on a thread. Gives the labels for a box of slide pixels, and their matrix to the slide."""

_CAMERA_REST_MS = 60


class Preview(QCheckBox):
    """The switch of a preview layer. `source` gives the image, or None while there is no fit one.

    The layer is emptied and hidden while the switch is off or the widget is put away. `seen`
    carries the field of view, in slide pixels, at each update, and `shown` the image that
    the layer now covers, or None.
    """

    seen, shown = Signal(object), Signal(object)

    def __init__(
        self,
        panel: Panel,
        role: str,
        source: Callable[[], Image | None],
        render: Render,
        **style: Any,
    ) -> None:
        super().__init__("Live preview")
        self.layer: Labels | None = None
        self._panel, self._role, self._style = panel, role, style
        self._source, self._render = source, render
        self._rendered = Derived(panel.live, self._plan, self._explain, self._show)
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._rendered.update)
        self.toggled.connect(self.renew)
        panel.runner.busy_changed.connect(self.renew)
        self.setToolTip("Show the result on the field of view while you change the settings.")
        camera = panel.viewer.scene.camera.events
        for moved in (camera.center, camera.zoom):
            panel.listen(moved, lambda _: self._timer.start(_CAMERA_REST_MS))
        panel.listen(panel.viewer.layers.events.removed, self._layer_removed)
        when_destroyed(self, self._close)

    def renew(self) -> None:
        """Bring the layer up to date, once the current event has been handled."""
        self._timer.start(0)

    def showEvent(self, event: QShowEvent) -> None:
        self.renew()

    def hideEvent(self, event: QHideEvent) -> None:
        self.renew()

    def _layer_removed(self, event: Any) -> None:
        if event.value is self.layer:
            self.layer = None
            self.setChecked(False)

    def _close(self) -> None:
        if self.layer is not None:
            adapter.discard(self._panel.viewer, self.layer)

    def _plan(self) -> Job[tuple[Image, Array, Floats]] | None:
        viewer, recipe, image = self._panel.viewer, self._panel.session.recipe, self._source()
        if self.layer not in (None, adapter.result_of(viewer, image, self._role)):
            outdated, self.layer = self.layer, None
            viewer.layers.remove(outdated)
        if image is None or not self.isChecked() or self._panel.is_put_away:
            return None
        slide, box = adapter.slide_of(image), adapter.field_of_view(viewer, image)
        self.seen.emit(box)
        if not box.area or self._panel.runner.busy:  # A running job comes first.
            raise NotYetError
        inputs = slide, box, recipe
        return (image, inputs), lambda progress: (image, *self._render(*inputs, progress))

    def _explain(self) -> None:
        if self._rendered.problem:
            self._panel.warn(self._rendered.problem)

    def _show(self) -> None:
        viewer, rendered = self._panel.viewer, self._rendered.latest
        is_resting = self.layer is not None and self.layer.data.size == 1
        # Removing a layer makes napari collect all garbage, which freezes the window.
        if rendered is None and self.layer is not None:
            self.layer.visible, self.layer.data = False, np.zeros((1, 1), np.uint8)
        elif rendered is not None and rendered[0] is self._source():
            image, labels, to_pixels = rendered
            options = {"to_pixels": to_pixels, "helper": True, **self._style}
            self.layer = adapter.show_result(viewer, image, self._role, Labels, labels, **options)
            self.layer.editable = False
            if is_resting:
                adapter.bring_to_front(viewer, self.layer)
                self.layer.visible = True
        self.shown.emit(rendered and rendered[0])
