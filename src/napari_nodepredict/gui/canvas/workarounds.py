"""What napari and vispy do on the window's thread for nothing."""

from functools import cache
from typing import Any

from napari.layers import Layer
from napari.utils.colormaps import _accelerated_cmap
from vispy.visuals import TextVisual

from napari_nodepredict.arrays import Array

_FEW_PIXELS, _FEW_LABELS = 10_000, {None, *range(100)}


@cache
def spare_needless_work() -> None:
    """Once for the process. Nothing that is drawn changes."""
    # napari runs a kernel on a few pixels of each new Labels layer. That compiles for a second,
    # or waits for numba's lock while our own kernels compile.
    maps = _accelerated_cmap
    modulo, direct = maps.zero_preserving_modulo, maps.labels_raw_to_texture_direct

    def by_modulo(values: Array, *others: Any) -> Array:
        is_small = values.size < _FEW_PIXELS
        return (maps.zero_preserving_modulo_numpy if is_small else modulo)(values, *others)

    def by_table(values: Array, colours: Any) -> Array:
        is_small = values.size < _FEW_PIXELS and colours.color_dict.keys() <= _FEW_LABELS
        return (maps._labels_raw_to_texture_direct_numpy if is_small else direct)(values, colours)

    maps.zero_preserving_modulo, maps.labels_raw_to_texture_direct = by_modulo, by_table
    # Each layer of points has an empty text, for which vispy would build a font and a shader.
    prepare = TextVisual._prepare_draw
    TextVisual._prepare_draw = lambda text, view: any(text.text) and prepare(text, view)
    # Selecting a layer would draw the highlights of all others anew.
    highlight = Layer.update_highlight_visibility
    Layer.update_highlight_visibility = lambda layer, visible: (
        (visible or layer._highlight_visible) and highlight(layer, visible)
    )


def allow_unknown_pixel_sizes(canvas: Any) -> None:
    """napari warns of an image in pixels beside one in µm, though it draws both as it should."""
    update = canvas._update_world_units

    def update_quietly() -> None:
        layers = canvas.viewer.layers
        lengths = {unit for x in layers for unit in x.units if str(unit) != "pixel"}
        if layers.extent.units is not None or len(lengths) != 1:
            return update()
        for visual in canvas.layer_to_visual.values():
            visual.world_units = None
        return None

    canvas._update_world_units = update_quietly
