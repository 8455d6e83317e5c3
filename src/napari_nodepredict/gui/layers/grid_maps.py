"""Maps on a grid in µm that starts at a slide's corner, shown over the slide."""

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image

from napari_nodepredict.arrays import Floats
from napari_nodepredict.gui.layers import adapter
from napari_nodepredict.tissue.maps import colour_limits


def grid_to_pixels(image: Image, step_um: float) -> Floats:
    """The 3 × 3 matrix from the grid to a calibrated image's pixels."""
    down, across = step_um / np.array(adapter.pixel_size(image))
    return np.array([[down, 0, (down - 1) / 2], [0, across, (across - 1) / 2], [0, 0, 1]])


def show_map(
    viewer: ViewerModel, image: Image, role: str, values: Floats, step_um: float, name: str
) -> Image:
    """Put a map, with its colour bar, in the helper layer of this role. NaN is transparent."""
    limits = colour_limits(values)
    layer = adapter.show_result(
        viewer, image, role, Image, values, to_pixels=grid_to_pixels(image, step_um), helper=True,
        rgb=False, colormap="viridis", opacity=0.5, contrast_limits=limits,
    )  # fmt: skip
    layer.name, layer.visible = name, True
    layer.contrast_limits_range = layer.contrast_limits = limits
    layer.colorbar.visible = True
    return layer
