"""Nuclei coloured by a column of their table, and the legend of those colours.

The colours of labels are a second, 8-bit layer. Colouring the labels themselves is too slow for a
slider, and fails above 65,536 nuclei. Shapes are filled, since their edges may mean something else.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Labels, Layer
from napari.utils.colormaps import CyclicLabelColormap, ensure_colormap

from napari_nodepredict import lazy
from napari_nodepredict.arrays import Array, Floats
from napari_nodepredict.classes.colours import (
    CLASS_PALETTE,
    GRADES,
    UNCLASSIFIED,
    UNSCORED,
    class_colours,
)
from napari_nodepredict.columns import CELL_CLASS
from napari_nodepredict.features.settings import Limit
from napari_nodepredict.gui.layers import adapter, roles
from napari_nodepredict.gui.work.derived import Derived, Job
from napari_nodepredict.gui.work.runner import Runner
from napari_nodepredict.progress import Progress

LEFT_OUT_COLOUR, KEPT_COLOUR = "#999999", "#009e73"
GRADE_NAMES = ("negative", "1+", "2+", "3+")

PLAIN, _LEFT_OUT = 1, 2
_FLAT = (UNCLASSIFIED, UNSCORED, *GRADES, *CLASS_PALETTE)
_FIRST_GRADE, _FIRST_CLASS, _FIRST_SHADE, _SHADES = 3, 3 + len(GRADES), 1 + len(_FLAT), 100


class Colouring(NamedTuple):
    """Each nucleus's place in the `palette`, and the legend as pairs of places and a text."""

    codes: Array
    legend: list[tuple[range, str]]


def class_legend(names: Sequence[str]) -> list[tuple[range, str]]:
    codes = {
        name: _FIRST_CLASS + CLASS_PALETTE.index(x) for name, x in class_colours(names).items()
    }
    return [(range(code, code + 1), name) for name, code in codes.items()]


def class_codes(table: pd.DataFrame) -> Array:
    """Each nucleus's place in the `palette`, by its class."""
    classes = table[CELL_CLASS].cat
    codes = [code.start for code, _ in class_legend(list(classes.categories))]
    return np.array(codes, np.uint8)[classes.codes]


def colouring(table: pd.DataFrame, column: str, limits: Sequence[Limit] = ()) -> Colouring:
    """Colours for the class, `included`, `intensity` or a feature. Nuclei not kept are grey.

    By class, only those outside the `limits` are, so that cells which are not scored show too.
    """
    values = class_codes(table) if column == CELL_CLASS else table[column].to_numpy(float)
    kept = table["kept"].to_numpy() & ~np.isnan(values)
    if column == CELL_CLASS:
        kept = lazy.within_limits(table, list(limits)) & ~table["on_artefact"].to_numpy()
        codes, legend = values, class_legend(list(table[CELL_CLASS].cat.categories))
    elif column == "included":
        kept, codes = values > 0, np.full(len(table), PLAIN)
        legend = [(range(PLAIN, PLAIN + 1), "in the summary")]
    elif column == "intensity":
        codes = _FIRST_GRADE + values
        legend = [(range(x, x + 1), name) for x, name in enumerate(GRADE_NAMES, _FIRST_GRADE)]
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
    rims[1:_FIRST_SHADE] = [(*np.divide(colour, 255), 1) for colour in _FLAT]
    # The purple at the start of viridis would vanish on haematoxylin.
    rims[_FIRST_SHADE:][:_SHADES] = ensure_colormap("viridis").map(np.linspace(0.2, 1, _SHADES))
    interiors = rims.copy()
    interiors[1:_FIRST_SHADE, 3] = 0.15
    return np.vstack([rims, interiors])


class NucleusColours:
    """The one colouring of a measured layer, so that widgets never paint over each other.

    Labels are coloured by class, where they have one, until something else is chosen.
    """

    def __init__(
        self, viewer: ViewerModel, layer: Layer, runner: Runner, changed: Callable[[], None]
    ) -> None:
        self.column: str | None = None
        self._is_chosen = not isinstance(layer, Labels)
        self.legend: list[tuple[range, str]] = []
        self.overlay: Labels | None = None
        self._viewer, self._layer, self._changed = viewer, layer, changed
        self._tables: list[pd.DataFrame] = []
        self._measured: lazy.RegionAnalysis | None = None
        self._painted = Derived(runner, self._plan, changed, self._show)
        self._opacity: float | None = None
        self._own_faces: tuple[Floats, str] | None = None
        layer.events.visible.connect(self._follow_visibility)

    def colour_by(self, column: str | None) -> None:
        self.column, self._is_chosen = column, True
        self._painted.update()
        self._changed()

    def follow(self, tables: list[pd.DataFrame], measured: "lazy.RegionAnalysis | None") -> None:
        """Take the colours from the first of these tables that has the column."""
        self._tables, self._measured = tables, measured
        if self.overlay is not None and self.overlay not in self._viewer.layers:
            self.column, self._is_chosen = None, True
        if not self._is_chosen and measured:
            self.column = CELL_CLASS if CELL_CLASS in measured.nuclei else None
        self._painted.update()

    def _plan(self) -> Job[tuple[Colouring, Floats | None]] | None:
        column, measured, is_labels = self.column, self._measured, isinstance(self._layer, Labels)
        table = next((table for table in self._tables if column in table), None)
        if table is None or column is None or (is_labels and measured is None):
            return None
        labels = (
            measured.runs.labels if measured and is_labels else range(1, self._layer.nshapes + 1)
        )

        def paint(progress: Progress) -> tuple[Colouring, Floats | None]:
            codes, legend = colouring(
                table, column, measured.recipe.measure.limits if measured else ()
            )
            codes = (
                pd.Series(codes, table["label"]).reindex(labels, fill_value=_LEFT_OUT).to_numpy()
            )
            if measured and is_labels:
                picture = lazy.paint_nuclei(measured.runs, codes)
                return Colouring(picture, legend), measured.region.to_slide_pixels
            return Colouring(codes, legend), None

        return (table, column, measured, len(labels)), paint

    def _show(self) -> None:
        (codes, self.legend), to_pixels = self._painted.latest or ((None, []), None)
        if isinstance(self._layer, Labels):
            self._cover(codes, to_pixels)
        else:
            self._fill(codes)

    def _cover(self, picture: Array | None, to_pixels: Floats | None) -> None:
        viewer, earlier, self.overlay = self._viewer, self.overlay, None
        if picture is not None and (image := adapter.image_under(viewer, self._layer)) is not None:
            self.overlay = adapter.show_result(
                viewer, image, f"{roles.COLOURS} {id(self)}", Labels, picture, to_pixels=to_pixels,
                helper=True, name=f"Colours · {self._layer.name}", opacity=1,
                colormap=CyclicLabelColormap(colors=palette()), visible=self._layer.visible,
            )  # fmt: skip
            self.overlay.editable = False
            self.overlay.events.visible.connect(self._stand_in)
        if earlier not in (None, self.overlay):
            adapter.discard(viewer, earlier)
        self._stand_in()

    def _fill(self, codes: Array | None) -> None:
        layer = self._layer
        if codes is not None and len(codes) == layer.nshapes:
            self._own_faces = self._own_faces or (layer.face_color.copy(), layer.current_face_color)
            layer.face_color = palette()[codes]
        elif codes is None and self._own_faces:
            # Selecting a shape has changed the next one's colour too.
            (faces, layer.current_face_color), self._own_faces = self._own_faces, None
            if layer.nshapes:
                layer.face_color = faces if len(faces) == layer.nshapes else faces[0]

    def _stand_in(self, event: Any = None) -> None:
        """While the colours show, the labels under them are clear, but can still be edited."""
        layer, is_covered = self._layer, self.overlay is not None and self.overlay.visible
        if is_covered and self._opacity is None:
            self._opacity, layer.opacity = layer.opacity, 0
        elif not is_covered and self._opacity is not None:
            layer.opacity, self._opacity = layer.opacity or self._opacity, None

    def _follow_visibility(self, event: Any) -> None:
        if self.overlay is not None:
            self.overlay.visible = self._layer.visible
