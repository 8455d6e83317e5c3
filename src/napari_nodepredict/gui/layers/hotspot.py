"""The layers of the Hotspot widget: the window, the maps and the areas to draw."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import shapely
from napari.layers import Image, Labels, Shapes
from napari.utils.colormaps import CyclicLabelColormap

from napari_nodepredict.arrays import Floats
from napari_nodepredict.gui.layers import adapter, drawn_shapes, roles
from napari_nodepredict.gui.layers.grid_maps import grid_to_pixels, show_map
from napari_nodepredict.gui.session.outdated import areas_differ, making_of
from napari_nodepredict.workflow.areas import DRAWN, HOTSPOT
from napari_nodepredict.workflow.recipe import Recipe

if TYPE_CHECKING:
    from napari_nodepredict.tissue.hotspot import Hotspot, Survey

_MOVED = "hotspot, adjusted by hand"
_SUGGESTED = "suggested_window"
_COLOURS = {
    roles.HOTSPOT: "#0072b2",
    roles.BEST_WINDOW: "#56b4e9",
    roles.LIMIT: "#009e73",
    roles.EXCLUDED: "#d55e00",
}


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
    return areas_differ(window.metadata.get(_SUGGESTED), drawn_shapes.area_on(window, image))


def scope_of(shapes: Shapes, image: Image) -> str:
    """What a layer's shapes are as a region, in the words that go with its results."""
    if _SUGGESTED not in shapes.metadata:
        return DRAWN
    return _MOVED if is_moved(shapes, image) else HOTSPOT


def show_window(viewer: Any, image: Image, found: Found) -> None:
    """Show the best window: beside the user's own, if they have moved it."""
    window, best = adapter.result_of(viewer, image, roles.HOTSPOT), found.hotspot.geometry
    metadata = making_of(image, found.recipe, found.within)
    if is_moved(window, image):
        window.metadata.update(metadata)
        _show_rectangle(viewer, image, roles.BEST_WINDOW, best, {}).editable = False
    else:
        window = _put_window(viewer, image, best, metadata)
    adapter.announce(window)


def use_best_window(viewer: Any, image: Image) -> None:
    """Put the window back where the last search wanted it."""
    window, best = (
        adapter.result_of(viewer, image, role) for role in (roles.HOTSPOT, roles.BEST_WINDOW)
    )
    area = window.metadata[_SUGGESTED] if best is None else drawn_shapes.area_on(best, image)
    adapter.announce(_put_window(viewer, image, area, {}))


def show_maps(viewer: Any, image: Image, survey: "Survey", density: Floats) -> None:
    """Show the stain's density in percent, and what was left out as ink, dust or folds."""
    show_map(
        viewer, image, roles.DENSITY, 100 * density, survey.cell_um, f"Stained % · {image.name}"
    )
    if survey.artefacts.any() or adapter.result_of(viewer, image, roles.ARTEFACTS) is not None:
        adapter.show_result(
            viewer, image, roles.ARTEFACTS, Labels, survey.artefacts.view(np.uint8), helper=True,
            to_pixels=grid_to_pixels(image, survey.cell_um), opacity=0.5,
            colormap=CyclicLabelColormap(["transparent", "#e69f00"]),
        ).editable = False  # fmt: skip


def drawing_layer(viewer: Any, image: Image, role: str) -> Shapes:
    """The image's layer of search areas or excluded ones, ready for the user's lasso."""
    return drawn_shapes.start_lasso(viewer, image, role, _COLOURS[role], f"{_COLOURS[role]}30")


def _put_window(viewer: Any, image: Image, area: Any, metadata: dict[str, Any]) -> Shapes:
    if (best := adapter.result_of(viewer, image, roles.BEST_WINDOW)) is not None:
        viewer.layers.remove(best)
    metadata = metadata | {_SUGGESTED: area}
    window = _show_rectangle(viewer, image, roles.HOTSPOT, area, metadata)
    window.visible = True
    viewer.layers.selection.active = window
    window.mode = "select"
    return window


def _show_rectangle(
    viewer: Any, image: Image, role: str, area: Any, metadata: dict[str, Any]
) -> Shapes:
    top, left, bottom, right = area.bounds
    if (layer := adapter.result_of(viewer, image, role)) is not None:
        layer.selected_data = set()
    layer = adapter.show_result(
        viewer,
        image,
        role,
        Shapes,
        [],
        ndim=2,
        metadata=metadata,
        helper=role == roles.BEST_WINDOW,
        opacity=1,
    )
    layer.current_edge_color, layer.current_face_color = _COLOURS[role], "transparent"
    layer.current_edge_width = max(bottom - top, right - left) / (
        80 if role == roles.HOTSPOT else 200
    )
    layer.add_rectangles(np.array([[top, left], [top, right], [bottom, right], [bottom, left]]))
    return layer
