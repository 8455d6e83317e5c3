"""Split, merge, delete and add nuclei with the mouse."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Vectors

from napari_nodepredict import lazy
from napari_nodepredict.arrays import Floats
from napari_nodepredict.errors import InputError
from napari_nodepredict.gui.controls.layout import dim, side_by_side, text_label
from napari_nodepredict.gui.controls.measured_panel import MeasuredPanel
from napari_nodepredict.gui.layers import adapter
from napari_nodepredict.progress import Progress

TOOLS = {
    "split": "Draw the cut across a clump, or click on its waist.",
    "merge": "Drag from one piece to the other, or click between them.",
    "delete": "Click a nucleus, drag across several, or draw a loop round them.",
    "add": "Click in a missed nucleus, or draw round it.",
}


class CorrectNuclei(MeasuredPanel):
    """Edits go through the layer's own history, so napari's undo and brush mix freely with ours.

    A tool works in the layer's picker mode, in which dragging does not pan and Space does.
    """

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.tool: str | None = None
        self._armed: Any = None
        self._trace: Any = None
        self.tool_buttons = {
            tool: self.button(
                tool.capitalize(),
                partial(self._toggle, tool),
                how,
                blocker=self._why_locked,
                main=True,
                key=f"Alt+{number}",
            )
            for number, (tool, how) in enumerate(TOOLS.items(), 1)
        }
        for button in self.tool_buttons.values():
            button.setCheckable(True)
        self.add(side_by_side(*self.tool_buttons.values()))
        self.advice = self.add(text_label())
        self.undo_button, self.redo_button = (
            self.button(text, action, tooltip, blocker=self._why_locked, key=key)
            for text, action, tooltip, key in (
                ("Undo", lambda: self.layer.undo(), "Take back the last edit.", "Alt+Z"),
                ("Redo", lambda: self.layer.redo(), "Make it again.", "Alt+Shift+Z"),
            )
        )
        self.add(side_by_side(self.undo_button, self.redo_button))
        self.add_heading("Now")
        self.result = self.add(text_label())
        self.refresh()

    def choose_tool(self, tool: str | None) -> None:
        """Make clicks and strokes on the chosen layer use one of TOOLS, or give the mouse back."""
        layer = self.layer
        if tool is None or layer is not self._armed:
            self._disarm()
        if tool:
            if not layer.visible:
                layer.visible = True
            self.viewer.layers.selection.active = layer
            layer.mode = "pick"
            if self._armed is None:
                self._arm(layer)
        self.tool = tool
        self._show_tool()

    def correct(self, tool: str, stroke: Floats) -> None:
        """Use a tool along (row, column) points of the layer. One point is a click."""
        layer = self.layer
        if tool == "add" and len(stroke) == 1:
            self._add_at(stroke)
            return
        from napari_nodepredict.nuclei import editing

        self._apply(layer, getattr(editing, tool)(layer.data, np.asarray(stroke, float)))

    def refresh(self) -> None:
        if self._armed is not None and self._armed is not self.layer:
            self.choose_tool(None)
        super().refresh()
        self._show_tool()
        dim(self.result, is_stale=self.is_measuring)
        if (latest := self.latest) is None:
            self.result.setText(self.why_unmeasured() if self.measurement else "")
            return
        scores, summary = latest.measurement.scores, latest.summary
        lines = [f"{scores['nuclei_found']:,} nuclei, {scores['nuclei_included']:,} in the summary"]
        if summary:
            lines.append(f"Their mean area is {summary['area_um2_mean']:.2f} µm²")
        if scores.get("percent_positive") is not None:
            lines.append(
                f"{scores['percent_positive']:.1f}% positive, of {scores['scored_nuclei']} "
                f"in the {latest.region.scope}"
            )
        self.result.setText("\n".join(lines))

    def hideEvent(self, event: Any) -> None:
        # A tool that cannot be seen must not go on deleting nuclei.
        if not event.spontaneous():
            self.choose_tool(None)

    def _why_locked(self) -> str | None:
        if self.layer is None:
            return self.why_unmeasured()
        if self.layer.ndim != 2 or not isinstance(self.layer.data, np.ndarray):
            return "These labels are a stack, a pyramid or on disk. Correct a region's nuclei."
        if not self.layer.editable or not self.layer.data.flags.writeable:
            return f"'{self.layer.name}' is read-only. Duplicate it, and correct the copy."
        return None

    def _toggle(self, tool: str) -> None:
        self.choose_tool(None if self._is_ready(tool) else tool)

    def _is_ready(self, tool: str) -> bool:
        layer = self.viewer.layers.selection.active
        return self.tool == tool and layer is self._armed and layer.mode == "pick"

    def _show_tool(self, event: Any = None) -> None:
        if self._armed is not None and self._armed.mode not in ("pick", "pan_zoom"):
            self._disarm()
        for tool, button in self.tool_buttons.items():
            button.setChecked(self._is_ready(tool))
        if self.tool and self._is_ready(self.tool):
            self.advice.setText(f"{TOOLS[self.tool]} Hold Space to pan.")
        else:
            self.advice.setText("Choose a tool, or press Alt+1 to Alt+4. napari's brush works too.")

    def _arm(self, layer: Any) -> None:
        # The trace is added once, since adding a layer would stall the start of each stroke.
        style: Any = {"vector_style": "line", "edge_color": "#f0e442", "opacity": 1, "ndim": 2}
        self._armed = layer
        self._trace = adapter.show_result(
            self.viewer, layer, "stroke", Vectors, None, helper=True, name="Stroke", **style
        )
        layer.mouse_drag_callbacks.append(self._drag)
        layer.events.mode.connect(self._show_tool)

    def _disarm(self) -> None:
        layer, self._armed, self.tool = self._armed, None, None
        if layer is not None:
            layer.mouse_drag_callbacks.remove(self._drag)
            layer.events.mode.disconnect(self._show_tool)
            adapter.discard(self.viewer, self._trace)
            if layer.mode == "pick":
                layer.mode = "pan_zoom"

    def _drag(self, layer: Any, event: Any) -> Iterator[None]:
        tool = self.tool
        if tool is None or layer.mode != "pick" or event.button != 1:
            return
        start, is_click = np.array(event.pos), True
        points = [layer.world_to_data(event.position)]
        yield
        while event.type == "mouse_move":
            points.append(layer.world_to_data(event.position))
            is_click &= bool(np.hypot(*(event.pos - start)) < adapter.CLICK_SCREEN_PIXELS)
            if not is_click:
                self._show_trace(np.array(points))
            yield
        if not is_click:
            self._show_trace(np.empty((0, 2)))
        self.attempt(lambda: self.correct(tool, np.array(points[:1] if is_click else points)))

    def _show_trace(self, points: Floats) -> None:
        trace = self._trace
        pixel = np.hypot(*adapter.to_world(trace)[:2, 0]) * self.viewer.scene.camera.zoom
        trace.edge_width = 3 / pixel
        trace.data = np.stack([points[:-1], np.diff(points, axis=0)], axis=1)

    def _add_at(self, click: Floats) -> None:
        """Let a snake find the edge of the clicked nucleus."""
        layer, image, settings = self.layer, self.image, self.session.recipe.snake
        if image is None:
            raise InputError("A click needs the image. Open it, or draw round the nucleus.")
        slide, matrix = adapter.slide_of(image), adapter.between(layer, image)

        def outline(progress: Progress) -> Floats:
            progress(0, "Finding the edge")
            (snake,) = lazy.refine_on_slide(slide, [adapter.moved(click, matrix)], settings)
            if not snake.found_edge:
                raise InputError("No edge was found here. Draw round the nucleus instead.")
            return adapter.moved(snake.outline, np.linalg.inv(matrix))

        def add(found: Floats) -> None:
            from napari_nodepredict.nuclei import editing

            self._apply(layer, editing.add(layer.data, found))

        self.live.follow(outline, add, needs=[layer])

    def _apply(self, layer: Any, edit: "lazy.Edit") -> None:
        layer.data_setitem(edit.pixels, edit.values)
        self.say(edit.outcome)
