"""The tiles that a pan or a zoom brings into view are read on a thread.

napari would read them after the frame, on the window's thread. Here the last view stays until
they are there. Any other refresh of a layer, and a screenshot, still reads at once.
"""

from contextlib import ExitStack, nullcontext
from typing import Any
from weakref import WeakSet

from napari.layers import Layer
from napari.utils.notifications import show_warning
from qtpy.QtWidgets import QWidget

from napari_nodepredict.gui.work.runner import Runner
from napari_nodepredict.progress import Progress


class PyramidReader(Runner):
    def __init__(self, canvas: Any, parent: QWidget) -> None:
        super().__init__(canvas.viewer, parent, visible=False)
        self._canvas = canvas
        self._wanted: dict[Layer, Any] = {}
        self._seen: WeakSet[Layer] = WeakSet()
        self.failed.connect(self._give_up)
        canvas.events.draw.disconnect(canvas.on_draw)
        canvas.events.draw.connect(self._after_frame, position="last")

    def _after_frame(self, event: Any) -> None:
        layers = self._viewer.layers
        before = {x: _view_of(x) for x in layers if x.multiscale and x.visible and x.ndim == 2}
        with ExitStack() as held:
            for layer in before:
                held.enter_context(layer._block_refresh())
            self._canvas.on_draw(event)
        for layer, view in before.items():
            if view != _view_of(layer) or (layer._slice.empty and layer not in self._seen):
                self._read(layer)
        self._seen.update(before)

    def _read(self, layer: Layer) -> None:
        state = layer._slicing_state
        self._wanted[layer] = state._make_slice_request_internal(
            slice_input=layer._slice_input, data_slice=state.data_slice, dask_indexer=nullcontext
        )
        wanted = dict(self._wanted)

        def work(progress: Progress) -> dict[Layer, Any]:
            return {layer: request() for layer, request in wanted.items()}

        self.follow(work, self._show)

    def _show(self, read: dict[Layer, Any]) -> None:
        for layer, response in read.items():
            if layer in self._wanted and self._wanted[layer].id == response.request_id:
                del self._wanted[layer]
            # napari may have read a later view itself, or other data.
            if layer in self._viewer.layers and response.request_id > layer._slice.request_id:
                layer._slicing_state._update_slice_response(response)
                layer.events.set_data()

    def _give_up(self, reason: str) -> None:
        self._wanted.clear()
        show_warning(reason)


def _view_of(layer: Layer) -> tuple[int, list[list[int]]]:
    return layer.data_level, layer.corner_pixels.tolist()
