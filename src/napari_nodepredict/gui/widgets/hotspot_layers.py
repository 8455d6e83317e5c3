"""The layers of the Hotspot widget: the window, the maps and the areas to draw."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import shapely
from napari.layers import Image, Labels, Shapes
from napari.utils.colormaps import CyclicLabelColormap

from napari_nodepredict.arrays import Floats
from napari_nodepredict.gui import layers
from napari_nodepredict.gui.grid_maps import grid_to_pixels, show_map
from napari_nodepredict.workflow.areas import HOTSPOT
from napari_nodepredict.workflow.recipe import Recipe

if TYPE_CHECKING:
    from napari_nodepredict.regions.hotspot import Hotspot, Survey

WINDOW, BEST, DENSITY, ARTEFACTS = "hotspot", "best window", "stain density", "artefacts"
LIMIT, EXCLUDED = "search area", "excluded area"
MOVED = "hotspot, adjusted by hand"

_SUGGESTED = "suggested_window"
_COLOURS = {WINDOW: "#0072b2", BEST: "#56b4e9", LIMIT: "#009e73", EXCLUDED: "#d55e00"}


class Found(NamedTuple):
    """A search's result, and what it was made with."""

    recipe: Recipe
    within: shapely.Geometry | None
    hotspot: "Hotspot"
    smooth_density: Floats | None


def is_moved(window: Shapes | None, image: Image) -> bool:
    """Whether the user has moved, resized or added to the window that a search left."""
    if window is None or not window.nshapes:
        return False
    suggested = window.metadata.get(_SUGGESTED, shapely.Polygon())
    return bool((layers.area_on(window, image) ^ suggested).area > 1e-4 * suggested.area)


def show_window(viewer: Any, image: Image, found: Found) -> None:
    """Show the best window: beside the user's own, if they have moved it."""
    window, best = layers.result_of(viewer, image, WINDOW), found.hotspot.geometry
    metadata = {layers.RECIPE: found.recipe, layers.GEOMETRY: found.within}
    if is_moved(window, image):
        window.metadata.update(metadata)
        _show_rectangle(viewer, image, BEST, best, {}).editable = False
    else:
        window = _put_window(viewer, image, best, metadata)
    layers.announce(window)


def use_best_window(viewer: Any, image: Image) -> None:
    """Put the window back where the last search wanted it."""
    window, best = (layers.result_of(viewer, image, role) for role in (WINDOW, BEST))
    area = window.metadata[_SUGGESTED] if best is None else layers.area_on(best, image)
    layers.announce(_put_window(viewer, image, area, {}))


def show_maps(viewer: Any, image: Image, survey: "Survey", density: Floats) -> None:
    """Show the stain's density in percent, and what was left out as ink, dust or folds."""
    show_map(viewer, image, DENSITY, 100 * density, survey.cell_um, f"Stained % · {image.name}")
    if survey.artefacts.any() or layers.result_of(viewer, image, ARTEFACTS) is not None:
        layers.show_result(
            viewer, image, ARTEFACTS, Labels, survey.artefacts.view(np.uint8), helper=True,
            to_pixels=grid_to_pixels(image, survey.cell_um), opacity=0.5,
            colormap=CyclicLabelColormap(["transparent", "#e69f00"]),
        ).editable = False  # fmt: skip


def drawing_layer(viewer: Any, image: Image, role: str) -> Shapes:
    """The image's layer of search areas or excluded ones, ready for the user's lasso."""
    layer = layers.result_of(viewer, image, role)
    if layer is None:
        width = max(image.data.shape[:2]) / 400
        layer = layers.show_result(
            viewer, image, role, Shapes, None, ndim=2, edge_width=width,
            edge_color=_COLOURS[role], face_color=_COLOURS[role] + "30",
        )  # fmt: skip
    viewer.layers.selection.active = layer
    layer.mode = "add_polygon_lasso"
    return layer


def _put_window(viewer: Any, image: Image, area: Any, metadata: dict[str, Any]) -> Shapes:
    if (best := layers.result_of(viewer, image, BEST)) is not None:
        viewer.layers.remove(best)
    metadata = metadata | {layers.SCOPE: HOTSPOT, _SUGGESTED: area}
    window = _show_rectangle(viewer, image, WINDOW, area, metadata)
    window.visible = True
    viewer.layers.selection.active = window
    window.mode = "select"
    return window


def _show_rectangle(
    viewer: Any, image: Image, role: str, area: Any, metadata: dict[str, Any]
) -> Shapes:
    top, left, bottom, right = area.bounds
    if (layer := layers.result_of(viewer, image, role)) is not None:
        layer.selected_data = set()
    layer = layers.show_result(
        viewer, image, role, Shapes, [], ndim=2, metadata=metadata, helper=role == BEST, opacity=1
    )
    layer.current_edge_color, layer.current_face_color = _COLOURS[role], "transparent"
    layer.current_edge_width = max(bottom - top, right - left) / (80 if role == WINDOW else 200)
    layer.add_rectangles(np.array([[top, left], [top, right], [bottom, right], [bottom, left]]))
    return layer
