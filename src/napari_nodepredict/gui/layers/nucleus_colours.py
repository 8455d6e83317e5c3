"""The one colouring of a measured layer, so that widgets never paint over each other."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from napari.layers import Labels, Layer

from napari_nodepredict import lazy
from napari_nodepredict.arrays import Floats
from napari_nodepredict.classes.colours import Colouring, Legend
from napari_nodepredict.features.settings import Limit
from napari_nodepredict.gui.layers import outlined, sketches
from napari_nodepredict.gui.layers.notes import notes
from napari_nodepredict.gui.work.derived import Derived, Job
from napari_nodepredict.gui.work.runner import Runner
from napari_nodepredict.progress import Progress

LEFT_OUT_COLOUR, KEPT_COLOUR = "#999999", "#009e73"

_FACE_OPACITY = 0.45

Source = Job[pd.DataFrame]
"""A table of the layer's nuclei, which may take a moment to bring up to date."""


class NucleusColours:
    """Labels are outlined by grade or class until something else is chosen. Shapes are filled.

    `table_with(column)` gives the table to colour from and the filters on it, if there is one.
    """

    def __init__(
        self,
        layer: Layer,
        runner: Runner,
        table_with: Callable[[str | None], tuple[Source, list[Limit]] | None],
        changed: Callable[[], None],
    ) -> None:
        self._layer, self._table_with, self._changed = layer, table_with, changed
        self._natural: str | None = None
        # The frame that this asks for waits for the colours, which spares one without them.
        self._coloured = Derived(runner, self._plan, layer.events.refresh, self._show)
        self._own_faces: tuple[Floats, str] | None = None

    @property
    def column(self) -> str | None:
        chosen = notes(self._layer).coloured_by
        return self._natural if chosen is None else chosen or None

    @property
    def colouring(self) -> Colouring | None:
        return self._coloured.latest

    @property
    def legend(self) -> Legend:
        return self.colouring.legend if self.colouring else ()

    def colour_by(self, column: str | None) -> None:
        notes(self._layer).coloured_by = column or ""
        self._coloured.update()
        self._changed()

    def hurry(self, seconds: float) -> None:
        """Wait briefly for colours that are on their way."""
        self._coloured.runner.hurry(seconds)

    def follow(self, measured: "lazy.RegionAnalysis | None") -> None:
        if measured and isinstance(self._layer, Labels):
            self._natural = lazy.natural_column(measured.nuclei)
        self._coloured.update()

    def _plan(self) -> Job[Colouring] | None:
        column = self.column
        if (found := self._table_with(column)) is None:
            return None
        (inputs, tabulate), limits = found
        if column is None and not limits:
            return None

        def colour(progress: Progress) -> Colouring:
            table = tabulate(progress)
            return lazy.colouring(table, column if column in table else None, limits)

        return (inputs, column, limits), colour

    def _show(self) -> None:
        layer, colouring = self._layer, self.colouring
        if not isinstance(layer, Labels):
            sketches.sketch(layer, sketches.COLOURS, colouring)  # For the canvas's key.
            self._fill(colouring)
        elif colouring:
            outlined.outline(layer, colouring)
        elif notes(layer).is_outlined or (self.column and outlined.is_outlined(layer)):
            outlined.outline(layer)
        else:
            outlined.stop_outlining(layer)

    def _fill(self, colouring: Colouring | None) -> None:
        layer: Any = self._layer
        if colouring and layer.nshapes:
            self._own_faces = self._own_faces or (layer.face_color.copy(), layer.current_face_color)
            rgba = colouring.of(np.arange(layer.nshapes) + 1) / 255
            layer.face_color = rgba * [1, 1, 1, _FACE_OPACITY]
        elif not colouring and self._own_faces:
            # Selecting a shape has changed the next one's colour too.
            (faces, layer.current_face_color), self._own_faces = self._own_faces, None
            if layer.nshapes:
                layer.face_color = faces if len(faces) == layer.nshapes else faces[0]
