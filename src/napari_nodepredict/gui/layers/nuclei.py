"""The editable Labels layer that holds an image's nuclei."""

from typing import TYPE_CHECKING, Any

from napari.layers import Image, Labels, Shapes
from napari.utils.colormaps import CyclicLabelColormap

from napari_nodepredict.arrays import Array
from napari_nodepredict.gui.layers import adapter, roles
from napari_nodepredict.gui.session.outdated import making_of
from napari_nodepredict.workflow.recipe import Recipe

if TYPE_CHECKING:
    from napari_nodepredict.workflow.areas import Region
    from napari_nodepredict.workflow.region.resegment import Segmentation

# napari traces contours anew at each redraw, which takes over a second on a 3 mm region.
_LARGEST_OUTLINED_PIXELS = 1500**2


def nuclei_colours() -> CyclicLabelColormap:
    """Yellows show on DAB and haematoxylin alike, and cannot be taken for classes of nuclei."""
    return CyclicLabelColormap(["transparent", "#ffe600", "#ffc400", "#c9a800", "#c8e000"])


def show_nuclei(
    viewer: Any,
    image: Image,
    region: "Region",
    recipe: Recipe,
    labels: Array,
    original: Array,
    drawn_in: Shapes | None = None,
) -> Labels:
    """Put a region's nuclei on `image`, with what other widgets need to know of their making."""
    metadata = making_of(image, recipe, region.geometry, drawn_in) | {
        adapter.PIXEL_SIZE: region.view.slide.pixel_size,  # It may have been retyped meanwhile.
        adapter.SCOPE: region.scope,
        adapter.ORIGINAL: original,
    }
    is_outlined = labels.size <= _LARGEST_OUTLINED_PIXELS
    known = adapter.result_of(viewer, image, roles.NUCLEI)
    if known is not None and known.contour and not is_outlined:
        known.contour = 0
    layer = adapter.show_result(
        viewer,
        image,
        roles.NUCLEI,
        Labels,
        labels,
        to_pixels=region.to_slide_pixels,
        metadata=metadata,
        colormap=nuclei_colours(),
        visible=False,  # Until it is styled, or napari would redraw it at each step.
    )
    # napari keeps its undo steps, which would paint old labels into the new ones.
    layer._reset_history()
    if known is None:
        layer.contour, layer.opacity = (1, 1.0) if is_outlined else (0, 0.5)
    if not layer.visible:
        layer.visible = True
    viewer.layers.selection.active = layer
    return layer


def segmentation_on(viewer: Any, image: Image) -> "Segmentation | None":
    """The arrays of the image's nuclei layer, not copied."""
    from napari_nodepredict.workflow.region.resegment import Segmentation

    if (layer := adapter.result_of(viewer, image, roles.NUCLEI)) is None:
        return None
    return Segmentation(layer.data, layer.metadata[adapter.ORIGINAL], adapter.between(layer, image))


def has_edits(nuclei: Labels) -> bool:
    """Whether there is an edit to undo. Comparing with the original would take too long."""
    return bool(nuclei._undo_history)
