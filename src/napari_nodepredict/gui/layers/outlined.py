"""Labels layers that the canvas draws in napari's place. They are edited and saved as any other.

napari's `contour` is the weight of the outlines, and 0 hands the layer back to napari.
"""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any
from weakref import ref

import numpy as np
from napari.layers import Labels, Layer

from napari_nodepredict.arrays import Array
from napari_nodepredict.classes.colours import PLAIN, Colouring
from napari_nodepredict.gui.layers.sketches import COLOURS, sketch, sketches_on


def outline(layer: Labels, colouring: Colouring = PLAIN) -> None:
    """Best called while the layer is hidden, or napari will have coloured all of it once."""
    is_new = COLOURS not in sketches_on(layer)
    sketch(layer, COLOURS, colouring)
    if is_new:
        layer._raw_to_displayed = partial(_displayed, ref(layer))
        layer.contour = layer.contour or 1


def spare_tools(layer: Labels) -> None:
    """The visuals of two tools are half the cost of adding a layer, so they wait for use."""
    layer.events.mode.connect(_follow_tool)
    layer.events.mode(mode=layer.mode)


def reveal(layer: Layer) -> None:
    """Show a layer that was added hidden. The canvas has a pyramid's tiles read on a thread."""
    with layer._block_refresh() if layer.multiscale else nullcontext():
        layer.visible = True


def stop_outlining(layer: Labels) -> None:
    if COLOURS in sketches_on(layer):
        sketch(layer, COLOURS, None)
        layer.contour = 0


def is_outlined(layer: Layer) -> bool:
    is_ours = isinstance(layer, Labels) and COLOURS in sketches_on(layer)
    return is_ours and layer.contour > 0 and layer.ndim == 2


def _displayed(held: Callable[[], Labels], raw: Array, data_slice: Any = None) -> Array:
    """napari gets one clear pixel to draw, which also spares it a pass over all at each undo."""
    if is_outlined(layer := held()):
        return np.zeros((1,) * raw.ndim, np.uint8)
    return Labels._raw_to_displayed(layer, raw, data_slice)


def _follow_tool(event: Any) -> None:
    for name in ("polygon", "brush_stroke"):
        tool = event.source._overlays[name]
        tool.visible = tool.enabled
