"""Nuclei coloured by a column of their table, and the legend of those colours.

The colours are a second, 8-bit layer. Colouring the labels themselves is too slow for a slider,
and fails above 65,536 nuclei.
"""

from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap, ensure_colormap
from napari.utils.colormaps.standardize_color import transform_color
from qtpy.QtCore import QObject, QRect, Qt, Signal
from qtpy.QtGui import QColor, QPainter, QPaintEvent
from qtpy.QtWidgets import QWidget

from napari_nodepredict.arrays import Array, Floats
from napari_nodepredict.gui.layers import adapter, roles
from napari_nodepredict.gui.session.measurements import LiveMeasurement
from napari_nodepredict.gui.work.runner import Runner
from napari_nodepredict.progress import Progress

if TYPE_CHECKING:
    from napari_nodepredict.workflow.region.analysis import RegionAnalysis

GRADES = {"negative": "#56b4e9", "1+": "#f0e442", "2+": "#e69f00", "3+": "#b2182b"}
LEFT_OUT_COLOUR, KEPT_COLOUR = "#999999", "#009e73"

_LEFT_OUT, _INCLUDED, _FIRST_GRADE, _FIRST_SHADE, _SHADES = 1, 2, 3, 7, 100


class Colouring(NamedTuple):
    """Each nucleus's place in the `palette`, and the legend as pairs of places and a text."""

    codes: Array
    legend: list[tuple[range, str]]


def colouring(table: pd.DataFrame, column: str) -> Colouring:
    """Colours for `included`, `intensity` or a feature. Filtered nuclei are grey."""
    values = table[column].to_numpy(float)
    kept = table["kept"].to_numpy() & ~np.isnan(values)
    if column == "included":
        kept, codes = values > 0, np.full(len(table), _INCLUDED)
        legend = [(range(_INCLUDED, _INCLUDED + 1), "in the summary")]
    elif column == "intensity":
        codes = _FIRST_GRADE + values
        legend = [(range(code, code + 1), name) for code, name in enumerate(GRADES, _FIRST_GRADE)]
    else:
        # Outliers would leave all other nuclei one colour.
        low, high = np.percentile(values[kept], [2, 98]) if kept.any() else (0, 0)
        codes = _FIRST_SHADE + np.interp(values, [low, high], [0, _SHADES - 1])
        legend = [(range(_FIRST_SHADE, _FIRST_SHADE + _SHADES), f"{low:.3g} to {high:.3g}")]
    if not kept.all():
        legend.append((range(_LEFT_OUT, _LEFT_OUT + 1), "left out"))
    return Colouring(np.where(kept, codes, _LEFT_OUT).round().astype(np.uint8), legend)


@cache
def palette() -> Floats:
    """RGBA for 128 rims, then for their interiors. The stain shows through a class's colour."""
    rims = np.zeros((128, 4))
    rims[1:_FIRST_SHADE] = transform_color([LEFT_OUT_COLOUR, KEPT_COLOUR, *GRADES.values()])
    # The purple at the start of viridis would vanish on haematoxylin.
    rims[_FIRST_SHADE:][:_SHADES] = ensure_colormap("viridis").map(np.linspace(0.2, 1, _SHADES))
    interiors = rims.copy()
    interiors[1:_FIRST_SHADE, 3] = 0.3
    return np.vstack([rims, interiors])


class NucleusColours(QObject):
    """The one colouring of a measured layer, which follows its measurement. See `colours_of`."""

    changed = Signal()

    def __init__(self, live: LiveMeasurement) -> None:
        super().__init__(live)
        self.column: str | None = None
        self.legend: list[tuple[range, str]] = []
        self.overlay: Labels | None = None
        self._live, self._runner = live, Runner(live.viewer, live.host, visible=False)
        self._other: tuple[RegionAnalysis | None, pd.DataFrame] | None = None
        self._shown: tuple[pd.DataFrame, str] | None = None
        self._opacity: float | None = None
        live.changed.connect(self._update)
        live.layer.events.visible.connect(self._follow_visibility)

    def colour_by(self, column: str | None, table: pd.DataFrame | None = None) -> None:
        """Colour by a measured column, or by one of another `table` of the same nuclei."""
        self._other = None if table is None else (self._live.latest, table)
        is_new, self.column = column != self.column, column
        self._update()
        if is_new:
            self.changed.emit()

    def _update(self) -> None:
        measured, column = self._live.latest, self.column
        if measured is None or column is None:
            self._remove()
            return
        table = self._other[1] if self._other and self._other[0] is measured else measured.nuclei
        if column not in table:
            self._remove()
            return
        if self._shown and self._shown[0] is table and self._shown[1] == column:
            return
        self._shown = table, column

        def paint(progress: Progress) -> tuple[Array, list[tuple[range, str]]]:
            from napari_nodepredict.features.picture import paint_nuclei

            runs = measured.runs
            codes, legend = colouring(table, column)
            by_label = pd.Series(codes, table["label"]).reindex(runs.labels, fill_value=_LEFT_OUT)
            return paint_nuclei(runs, by_label.to_numpy()), legend

        self._runner.follow(paint, lambda done: self._show(measured, *done))

    def _show(
        self, measured: "RegionAnalysis", picture: Array, legend: list[tuple[range, str]]
    ) -> None:
        viewer, image = self._live.viewer, self._live.image
        if image is None:
            return
        overlay = adapter.show_result(
            viewer,
            image,
            f"{roles.COLOURS} {id(self)}",
            Labels,
            picture,
            to_pixels=measured.region.to_slide_pixels,
            helper=True,
            name=f"Colours · {self._live.layer.name}",
            colormap=CyclicLabelColormap(colors=palette()),
            opacity=1,
        )
        overlay.editable = False
        if overlay is not self.overlay:
            self.overlay = overlay
            overlay.events.visible.connect(self._stand_in)
            viewer.layers.events.removed.connect(self._layer_removed)
            self._stand_in()
        self.legend = legend
        self.changed.emit()

    def _stand_in(self, event: Any = None) -> None:
        """While the colours show, the labels under them are clear, but can still be edited."""
        layer, is_covered = self._live.layer, self.overlay is not None and self.overlay.visible
        if is_covered and self._opacity is None:
            self._opacity, layer.opacity = layer.opacity, 0
        elif not is_covered and self._opacity is not None:
            layer.opacity, self._opacity = layer.opacity or self._opacity, None

    def _follow_visibility(self, event: Any) -> None:
        if self.overlay is not None:
            self.overlay.visible = self._live.layer.visible

    def _layer_removed(self, event: Any) -> None:
        if event.value is self.overlay:
            self.colour_by(None)

    def _remove(self) -> None:
        self._runner.cancel()
        overlay, self.overlay, self._shown, self.legend = self.overlay, None, None, []
        if overlay is not None:
            self._live.viewer.layers.events.removed.disconnect(self._layer_removed)
            self._stand_in()
            adapter.discard(self._live.viewer, overlay)
            self.changed.emit()


def colours_of(live: LiveMeasurement) -> NucleusColours:
    """The colouring of a layer, shared by all widgets so that they never paint over each other."""
    return live.findChild(NucleusColours) or NucleusColours(live)


class Legend(QWidget):
    """One line of swatches, each before its text."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[tuple[range, str]] = []
        self.setFixedHeight(self.fontMetrics().height() + 2)

    def show_entries(self, entries: list[tuple[range, str]]) -> None:
        self.entries = entries
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, left, height = QPainter(self), 0, self.height()
        for codes, text in self.entries:
            step = max(12 // len(codes), 1)
            for code in codes:
                painter.fillRect(left, 3, step, height - 6, QColor.fromRgbF(*palette()[code]))
                left += step
            width = self.fontMetrics().horizontalAdvance(text) + 10
            painter.drawText(QRect(left + 4, 0, width, height), Qt.AlignmentFlag.AlignVCenter, text)
            left += width + 4
        painter.end()
