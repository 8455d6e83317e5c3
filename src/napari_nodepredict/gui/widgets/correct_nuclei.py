"""Split, merge, delete and add nuclei with the mouse, or overrule a cell's class or positivity."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from qtpy.QtWidgets import QComboBox

from napari_nodepredict import lazy
from napari_nodepredict.arrays import Floats
from napari_nodepredict.classes.marks import Mark
from napari_nodepredict.columns import CELL_CLASS, CELL_CLASSES, IGNORE
from napari_nodepredict.errors import InputError
from napari_nodepredict.gui.controls.layout import dim, side_by_side, text_label, without_options
from napari_nodepredict.gui.controls.measured_panel import MeasuredPanel
from napari_nodepredict.gui.controls.stroke_tools import StrokeTools
from napari_nodepredict.gui.layers import adapter
from napari_nodepredict.gui.layers.overruled import overrule
from napari_nodepredict.progress import Progress

TOOLS = {
    "split": "Draw the cut across a clump, or click on its waist.",
    "merge": "Drag from one piece to the other, or click between them.",
    "delete": "Click a nucleus, drag across several, or draw a loop round them.",
    "add": "Click in a missed nucleus, or draw round it.",
}
OVERRULES = {
    "class": "Click or circle cells to give them the class beside it.",
    "positive": "Click or circle cells to turn negative ones positive, and positive ones negative.",
}


class CorrectNuclei(MeasuredPanel):
    """Edits go through the layer's own history, so napari's undo and brush mix freely with ours."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.tools = StrokeTools(self, self.correct)
        edits = [
            self.tools.button(
                tool, tool.capitalize(), how, blocker=self._why_locked, main=True, key=f"Alt+{key}"
            )
            for key, (tool, how) in enumerate(TOOLS.items(), 1)
        ]
        self.add(side_by_side(*edits))
        set_class, flip = (
            self.tools.button(
                tool, text, OVERRULES[tool], blocker=partial(self._why_lacks, column), key=key
            )
            for tool, text, column, key in (
                ("class", "Set class", CELL_CLASS, "Alt+5"),
                ("positive", "Flip + / −", "positive", "Alt+6"),
            )
        )
        self.cell_class = QComboBox(toolTip="The class that Set class gives.")
        self.add(side_by_side(set_class, self.cell_class, flip))
        self.advice = self.add(text_label())
        self.undo_button, self.redo_button = (
            self.button(text, action, tooltip, blocker=self._why_locked, key=key)
            for text, action, tooltip, key in (
                ("Undo", lambda: self.layer.undo(), "Take back the last edit.", "Alt+Z"),
                ("Redo", lambda: self.layer.redo(), "Make it again.", "Alt+Shift+Z"),
            )
        )
        self.add(side_by_side(self.undo_button, self.redo_button))
        self.add_heading("With your corrections")
        self.result = self.add(text_label())
        self.tools.changed.connect(self._show_tool)
        self._coloured_for: str | None = None
        self.refresh()

    def correct(self, tool: str, stroke: Floats) -> None:
        """Use a tool along (row, column) points of the layer. One point is a click."""
        layer = self.layer
        if tool in OVERRULES:
            self._overrule(tool, stroke)
            return
        if tool == "add" and len(stroke) == 1:
            self._add_at(stroke)
            return
        from napari_nodepredict.nuclei import editing

        self._apply(layer, getattr(editing, tool)(layer.data, np.asarray(stroke, float)))

    def refresh(self) -> None:
        super().refresh()
        self.tools.refresh()
        dim(self.result, is_stale=self.is_measuring)
        if (latest := self.latest) is None:
            self.result.setText(self.why_unmeasured() if self.measurement else "")
            return
        self._list_classes(latest.nuclei)
        scores, summary = latest.measurement.scores, latest.summary
        lines = [f"{scores['nuclei_found']:,} nuclei"]
        if summary:
            lines.append(
                f"Mean area {summary['area_um2_mean']:.1f} µm², of {scores['nuclei_included']:,}"
            )
        if scores.get("percent_positive") is not None:
            lines.append(
                f"{scores['percent_positive']:.1f}% positive, of {scores['scored_nuclei']} "
                f"in the {latest.region.scope}"
            )
        if overruled := int(latest.nuclei["overruled"].sum()):
            lines.append(f"{overruled:,} overruled by hand")
        self.result.setText(
            "\n".join(filter(None, [*lines, without_options(scores["no_score"] or "")]))
        )

    def _why_locked(self) -> str | None:
        if self.layer is None:
            return self.why_unmeasured()
        if self.layer.ndim != 2 or not isinstance(self.layer.data, np.ndarray):
            return "These labels are a stack, a pyramid or on disk. Correct a region's nuclei."
        if not self.layer.editable or not self.layer.data.flags.writeable:
            return f"'{self.layer.name}' is read-only. Duplicate it, and correct the copy."
        return None

    def _why_lacks(self, column: str) -> str | None:
        if (latest := self.latest) is None or column in latest.nuclei:
            return self._why_locked() or (None if latest else self.why_unmeasured())
        return "These cells have no classes." if column == CELL_CLASS else "This is no IHC stain."

    def _show_tool(self) -> None:
        if tool := self.tools.ready:
            self.advice.setText(f"{(TOOLS | OVERRULES)[tool]} Hold Space to pan.")
        else:
            self.advice.setText("Choose a tool, or press Alt+1 to Alt+6. Then click on the slide.")
        is_new, self._coloured_for = self.tools.tool != self._coloured_for, self.tools.tool
        if is_new and tool in OVERRULES and self.colours:
            self.colours.colour_by(CELL_CLASS if tool == "class" else "intensity")

    def _list_classes(self, nuclei: pd.DataFrame) -> None:
        known = nuclei[CELL_CLASS].cat.categories if CELL_CLASS in nuclei else ()
        names, box = list(dict.fromkeys([*CELL_CLASSES, IGNORE, *known])), self.cell_class
        if names != [box.itemText(row) for row in range(box.count())]:
            chosen = box.currentText()
            box.clear()
            box.addItems(names)
            box.setCurrentText(chosen)

    def _overrule(self, tool: str, stroke: Floats) -> None:
        if problem := self._why_lacks(CELL_CLASS if tool == "class" else "positive"):
            raise InputError(problem)
        cells, name = self.tools.cells_at(stroke), self.cell_class.currentText()
        words = (
            [{"cell_class": name}] * len(cells)
            if tool == "class"
            else [{"positive": not was} for was in cells["positive"]]
        )
        places = zip(cells["y_um"], cells["x_um"], words, strict=True)
        overrule(self.layer, self.image, [Mark(y_um=y, x_um=x, **word) for y, x, word in places])
        is_unscored = tool == "positive" and not cells["kept"].all()
        note = " Dashed cells are not scored, whether positive or not." * is_unscored
        self.say(f"Overruled {len(cells):,} cell{'s' * (len(cells) > 1)}.{note}")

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
