"""The editable Labels layer that holds an image's nuclei."""

from typing import TYPE_CHECKING, Any

from napari.layers import Image, Labels

from napari_nodepredict.arrays import Array
from napari_nodepredict.gui import layers
from napari_nodepredict.workflow.recipe import Recipe

if TYPE_CHECKING:
    from napari_nodepredict.workflow.areas import Region

NUCLEI = "nuclei"

# napari traces contours anew at each redraw, which takes over a second on a 3 mm region.
_LARGEST_OUTLINED_PIXELS = 1500**2


def show_nuclei(
    viewer: Any, image: Image, region: "Region", recipe: Recipe, labels: Array, original: Array
) -> Labels:
    """Put a region's nuclei on `image`, with what other widgets need to know of their making."""
    metadata = {
        layers.RECIPE: recipe,
        layers.SCOPE: region.scope,
        layers.GEOMETRY: region.geometry,
        layers.ORIGINAL: original,
    }
    is_outlined = labels.size <= _LARGEST_OUTLINED_PIXELS
    known = layers.result_of(viewer, image, NUCLEI)
    if known is not None and not is_outlined:
        known.contour = 0
    layer = layers.show_result(
        viewer, image, NUCLEI, Labels, labels, to_pixels=region.to_slide_pixels, metadata=metadata
    )
    # napari keeps its undo steps, which would paint old labels into the new ones.
    layer._reset_history()
    if known is None:
        layer.contour, layer.opacity = (1, 1.0) if is_outlined else (0, 0.5)
    return layer
