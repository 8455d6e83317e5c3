"""The Snake widget: rough outlines, clicks and labels snap to their nuclei."""

from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels, Points, Shapes
from qtpy.QtCore import Qt, QTimer, Signal
from qtpy.QtWidgets import QCheckBox

from napari_nodepredict import lazy
from napari_nodepredict.arrays import Outline
from napari_nodepredict.errors import InputError
from napari_nodepredict.gui.controls.layout import side_by_side, text_label
from napari_nodepredict.gui.controls.outlines_panel import OutlinesPanel
from napari_nodepredict.gui.layers import adapter, roles, snakes
from napari_nodepredict.gui.layers.snakes import ROUGH_COLOUR, Shape, shapes_of
from napari_nodepredict.gui.widgets.snake import starts
from napari_nodepredict.gui.work.runner import Runner
from napari_nodepredict.progress import Progress
from napari_nodepredict.workflow.cytology.traced import Tracing

MAX_SHAPES = 1000

_SNAP_SECONDS = 0.015


class Snake(OutlinesPanel):
    """Refines the shapes of a Shapes layer in place, and keeps what was drawn."""

    _drawn = Signal(object)

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self._settings = self.session.recipe.snake
        self._wanted: set[bytes] = set()
        self._first_new: int | None = None
        # napari is still handling the mouse when it announces a new shape or point. A queued call
        # comes after that, but unlike a timer before the next repaint.
        self._drawn.connect(self.attempt, Qt.ConnectionType.QueuedConnection)
        self._tidy = QTimer(self, singleShot=True, interval=100)
        self._tidy.timeout.connect(self._clear_clicks)

        self.points = self.add_layer_choice(
            "Points",
            Points,
            "Each point of this layer starts a snake.",
            none="(none)",
            prefer=roles.CLICKS,
            accept=lambda x: self.may_serve(x, roles.CLICKS),
        )
        self.labels = self.add_layer_choice(
            "Labels",
            Labels,
            "A click on one of these nuclei starts its snake from its label.",
            none="(none)",
            prefer=roles.NUCLEI,
            accept=lambda x: self.may_serve(x, roles.NUCLEI, roles.EARLIER_NUCLEI),
        )
        self.draw_button = self.button(
            "Draw", self.start_drawing, "Lasso nuclei.", blocker=self._why_unfit, key="Alt+D"
        )
        self.click_button = self.button(
            "Click", self.start_clicking, "Click nuclei.", blocker=self._why_unfit, key="Alt+X"
        )
        self.label_button = self.button(
            "From label",
            self.from_label,
            "Turn the selected label into a snake.",
            blocker=self._why_no_label,
        )
        self.add(side_by_side(self.draw_button, self.click_button, self.label_button))
        self.as_i_draw = self.add(
            QCheckBox("Refine as I draw", checked=True),
            tooltip="Each new outline or point snaps to its nucleus when the mouse is released.",
        )
        self.settings = self.add(self.form("snake"))
        self.run_button = self.button(
            "Refine",
            self.run,
            "Refine all outlines and points. Snakes that you have corrected stay as they are.",
            blocker=self._why_nothing_to_refine,
            main=True,
            key="Alt+B",
        )
        self.undo_button = self.button(
            "Back to rough",
            self.undo,
            "Put back what you drew: for the selected snakes, or else all that are uncorrected.",
            blocker=lambda: None if any(s.record for s in self._shapes()) else "There is no snake.",
        )
        self.add(side_by_side(self.run_button, self.undo_button, self.defaults_button()))
        self.tally = self.add(text_label())
        self.listen(self.viewer.layers.events, self._note_drawing)
        self.refresh()

    def refresh(self) -> None:
        super().refresh()
        self.tally.setText(_tally(self._shapes()))
        if self._settings != self.session.recipe.snake:
            self._settings = self.session.recipe.snake
            self._refit_snakes()

    def run(self) -> None:
        """Refine every outline, and start a snake from every point."""
        self._refine(self.runner, self._shapes())
        if (points := self.points.layer) is not None and len(points.data):
            self._use_points(points, points.data)

    def undo(self) -> None:
        """Put back the rough outlines."""
        layer = self.outlines.layer
        self.live.cancel()
        self._wanted.clear()
        uncorrected = [i for i, shape in enumerate(self._shapes()) if not shape.is_corrected]
        snakes.show_rough(layer, list(layer.selected_data) or uncorrected)

    def start_drawing(self) -> None:
        """Hand the user the lasso, on a new layer if there is none."""
        layer = self.viewer.layers.selection.active = self._outlines_layer()
        layer.selected_data = set()
        layer.current_face_color, layer.current_edge_color = "transparent", ROUGH_COLOUR
        layer.mode = "add_polygon_lasso"
        self.say("Click beside a nucleus, move around it, and click again. Or drag around it.")

    def start_clicking(self) -> None:
        """Hand the user a Points layer in which one click outlines a nucleus."""
        self._outlines_layer()
        if self.points.layer is None:
            nothing = np.empty((0, 2))
            self.points.layer = adapter.show_result(
                self.viewer, self.image.layer, roles.CLICKS, Points, nothing, size=4
            )
        self.viewer.layers.selection.active = self.points.layer
        self.points.layer.mode = "add"
        self.say("Click in the middle of each nucleus.")

    def from_label(self) -> None:
        """Turn the Labels layer's selected label into a snake."""
        labels, image = self.labels.layer, self.image.layer
        find = starts.selected_label_finder(labels, image)
        self.runner.start(find, self._start_at, needs=[labels, image])

    def _shapes(self) -> list[Shape]:
        return [] if self.outlines.layer is None else shapes_of(self.outlines.layer)

    def _outlines_layer(self) -> Shapes:
        if self.outlines.layer is None:
            adapter.show_result(
                self.viewer, self.image.layer, roles.SNAKES, Shapes, None, ndim=2, opacity=1
            )
        return self.outlines.layer

    def _refine_live(self, shapes: list[Shape]) -> None:
        """Refine these shapes, and those of any waiting job that this one displaces."""
        self._wanted |= {shape.key for shape in shapes}
        shapes = [shape for shape in self._shapes() if shape.key in self._wanted]
        self._wanted = {shape.key for shape in shapes}
        self._refine(self.live, shapes)

    def _refine(self, runner: Runner, shapes: list[Shape]) -> None:
        if not (shapes := [shape for shape in shapes if not shape.is_corrected]):
            return
        if len(shapes) > MAX_SHAPES:
            raise InputError(
                f"There are {len(shapes):,} outlines, and napari stays quick up to {MAX_SHAPES:,}. "
                "Keep a sample of them, or use nodepredict diagnose."
            )
        layer, image, settings = self.outlines.layer, self.image.layer, self._settings
        slide, rough = adapter.slide_of(image), snakes.rough_outlines(shapes, layer, image)
        start_from = starts.label_lookup(self.labels.layer, image, settings)

        def work(progress: Progress) -> dict[bytes, Tracing]:
            tracings = lazy.refine_on_slide(slide, list(map(start_from, rough)), settings, progress)
            return {shape.key: tracing for shape, tracing in zip(shapes, tracings, strict=True)}

        def done(fitted: dict[bytes, Tracing]) -> None:
            self._wanted -= fitted.keys()
            snakes.show_snakes(layer, image, fitted)
            if settings != self._settings:  # A slider has moved on meanwhile.
                self._refit_snakes()

        runner.follow(work, done, needs=[layer, image])

    def _snap(self, drawn: list[Shape]) -> None:
        self._refine_live(drawn)
        self.live.hurry(_SNAP_SECONDS)

    def _refit_snakes(self) -> None:
        self._refine_live([shape for shape in self._shapes() if shape.record])

    def _start_at(self, clicks: Outline) -> None:
        layer = self._outlines_layer()
        if added := starts.add_clicks(clicks, layer, self.image.layer):
            self._snap(shapes_of(layer)[-added:])

    def _use_points(self, points: Points, data: Outline) -> None:
        self._start_at(adapter.moved(data, adapter.between(points, self.image.layer)))
        self._tidy.start()

    def _clear_clicks(self) -> None:
        """Our own points would hide the nuclei. Those of the user's layers stay."""
        if (points := adapter.result_of(self.viewer, self.image.layer, roles.CLICKS)) is not None:
            points.data = np.empty((0, 2))

    def _note_drawing(self, event: Any) -> None:
        if event.type != "data" or self.is_put_away or not self.as_i_draw.isChecked():
            return
        action, layer = str(getattr(event, "action", "")), event.sources[0]
        if layer is self.outlines.layer and action == "adding":
            self._first_new = layer.nshapes
        elif layer is self.outlines.layer and action == "added" and self._first_new is not None:
            # An aborted polygon is announced too, and has added nothing.
            drawn, self._first_new = shapes_of(layer)[self._first_new :], None
            self._drawn.emit(lambda: self._snap([x for x in drawn if not x.record]))
        elif layer is self.points.layer and action == "added":
            clicks = layer.data[list(event.data_indices)]
            self._drawn.emit(lambda: self._use_points(layer, clicks))

    def _why_unfit(self) -> str | None:
        return adapter.why_unfit(self.image.layer, calibrated=False)

    def _why_nothing_to_refine(self) -> str | None:
        has_points = self.points.layer is not None and len(self.points.layer.data)
        has_shapes = self.outlines.layer is not None and self.outlines.layer.nshapes
        nothing = "Press Draw and outline some nuclei, or press Click and click on them."
        return self._why_unfit() or (None if has_points or has_shapes else nothing)

    def _why_no_label(self) -> str | None:
        if (labels := self.labels.layer) is None:
            return "Choose a Labels layer, and pick a nucleus in it."
        is_lazy = labels.multiscale or not isinstance(labels.data, np.ndarray)
        return "On a whole slide, press Click and click on the nuclei." if is_lazy else None


def _tally(shapes: list[Shape]) -> str:
    records = [shape.record for shape in shapes if shape.record]
    counts = {
        "on their nuclei (green)": sum(record["found_edge"] for record in records),
        "of them corrected by you": sum(shape.is_corrected for shape in shapes),
        "with no edge (orange): redraw or delete": sum(not r["found_edge"] for r in records),
        "not refined": len(shapes) - len(records),
    }
    return "\n".join(f"{count} {what}" for what, count in counts.items() if count)
