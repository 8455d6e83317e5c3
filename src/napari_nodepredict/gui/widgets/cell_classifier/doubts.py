"""Rings on the cells whose class is most in doubt, and a tour of them."""

from typing import Any

import numpy as np
from napari.layers import Image, Points

from napari_nodepredict import lazy
from napari_nodepredict.arrays import Floats
from napari_nodepredict.columns import CELL_CLASS
from napari_nodepredict.gui.controls.measured_panel import MeasuredPanel
from napari_nodepredict.gui.layers import adapter
from napari_nodepredict.gui.layers.cell_marks import marked_on
from napari_nodepredict.gui.work.derived import Job, same
from napari_nodepredict.gui.work.lifetime import when_destroyed
from napari_nodepredict.progress import Progress

_ROLE = "least sure"
_STYLE: Any = {
    "helper": True,
    "face_color": "transparent",
    "border_color": "black",
    "border_width": 0.08,
}
_COUNT = 10
_RING_UM, _VIEW_UM = 16, 150


class Doubts:
    """They are shown only while the panel is."""

    def __init__(self, panel: MeasuredPanel) -> None:
        self._panel, self._visited = panel, set[tuple[float, ...]]()
        self.rings: Points | None = None
        self._found = panel.derive(self._plan, self._show, patient=True)
        self._shown: object = None
        when_destroyed(panel, self._discard)

    def why_none(self) -> str | None:
        found = self._found.latest
        return None if found and len(found[1]) else "There is no unmarked cell to show."

    def go_to_next(self) -> None:
        """Centre the view on the least sure cell that has not been visited yet."""
        assert self._found.latest
        image, points = self._found.latest
        places = list(map(tuple, points.tolist()))
        if self._visited.issuperset(places):
            self._visited.clear()
        self._visited.add(place := next(x for x in places if x not in self._visited))
        self._panel.show_layer()
        span = _VIEW_UM / (adapter.slide_of(image).mpp or 1)
        adapter.go_to(self._panel.viewer, image, place, span=span)

    def _plan(self) -> Job[tuple[Image, Floats]] | None:
        panel = self._panel
        latest, image = panel.latest, panel.image
        if not (latest and image and CELL_CLASS in latest.nuclei) or panel.is_put_away:
            return None
        marked, size = marked_on(panel.viewer, image), adapter.pixel_size(image)

        def work(progress: Progress) -> tuple[Image, Floats]:
            unsure = lazy.least_sure(latest.nuclei, marked.marks(), _COUNT)
            return image, unsure[["y_um", "x_um"]].to_numpy() / size

        return (latest, image, marked), work

    def _show(self) -> None:
        viewer, found = self._panel.viewer, self._found.latest
        if same(found, self._shown):
            return
        self._shown = found
        if found and len(found[1]) and found[0] in viewer.layers:
            image, points = found
            if self.rings is not adapter.result_of(viewer, image, _ROLE):
                self._discard()
            style = _STYLE | {"size": _RING_UM / (adapter.slide_of(image).mpp or 1)}
            self.rings = adapter.show_result(viewer, image, _ROLE, Points, points, **style)
            self.rings.editable = False
        elif self.rings is not None:  # Removing a layer would freeze the window for a moment.
            self.rings.data = np.empty((0, 2))

    def _discard(self) -> None:
        if self.rings is not None:
            adapter.discard(self._panel.viewer, self.rings)
