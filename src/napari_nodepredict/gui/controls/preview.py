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
    carries the field of view, in slide pixels, at each update.
    """

    seen = Signal(object)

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
        self._asked: tuple[Any, ...] | None = None
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(lambda: panel.attempt(self._update))
        self.toggled.connect(self.renew)
        panel.runner.busy_changed.connect(self.renew)
        self.setToolTip("Show the result on the field of view while you change the settings.")
        camera = panel.viewer.scene.camera.events
        for moved in (camera.center, camera.zoom):
            panel.listen(moved, self._camera_moved)
        panel.listen(panel.viewer.layers.events.removed, self._layer_removed)
        when_destroyed(self, self._close)

    def renew(self) -> None:
        """Bring the layer up to date, once the current event has been handled."""
        self._timer.start(0)

    def showEvent(self, event: QShowEvent) -> None:
        self.renew()

    def hideEvent(self, event: QHideEvent) -> None:
        self.renew()

    def _camera_moved(self, event: Any) -> None:
        self._timer.start(_CAMERA_REST_MS)

    def _layer_removed(self, event: Any) -> None:
        if event.value is self.layer:
            self.layer = None
            self.setChecked(False)

    def _close(self) -> None:
        if self.layer is not None:
            adapter.discard(self._panel.viewer, self.layer)

    def _update(self) -> None:
        viewer, recipe = self._panel.viewer, self._panel.session.recipe
        image = self._source()
        if (
            self.layer is not None
            and adapter.result_of(viewer, image, self._role) is not self.layer
        ):
            outdated, self.layer = self.layer, None
            viewer.layers.remove(outdated)
        if image is None or not self.isChecked() or self._panel.is_put_away:
            self._asked = None
            # Removing a layer makes napari collect all garbage, which freezes the window.
            if self.layer is not None and self.layer.data.size > 1:
                self.layer.visible, self.layer.data = False, np.zeros((1, 1), np.uint8)
            return
        slide, box = adapter.slide_of(image), adapter.field_of_view(viewer, image)
        self.seen.emit(box)
        # A running job comes first.
        if box.area and not self._panel.runner.busy and self._asked != (slide, box, recipe):
            self._asked = slide, box, recipe
            self._panel.live.follow(
                lambda progress: self._render(slide, box, recipe, progress),
                lambda rendered: self._show(image, *rendered),
                needs=[image],
            )

    def _show(self, image: Image, labels: Array, to_pixels: Floats) -> None:
        if self._asked is not None and image is self._source():
            options = {"to_pixels": to_pixels, "helper": True, **self._style}
            viewer = self._panel.viewer
            was_resting = self.layer is not None and self.layer.data.size == 1
            self.layer = adapter.show_result(viewer, image, self._role, Labels, labels, **options)
            self.layer.editable = False
            if was_resting:
                viewer.layers.move(viewer.layers.index(self.layer), len(viewer.layers))
                self.layer.visible = True
