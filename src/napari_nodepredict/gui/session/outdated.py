"""Whether a hotspot or nuclei still follow from the settings and drawings as they are now."""

from typing import Any

import numpy as np
import shapely
from napari.layers import Image, Layer, Shapes

from napari_nodepredict.gui.layers import adapter, drawn_shapes, roles
from napari_nodepredict.gui.session.search_area import limited, search_area, whole_area
from napari_nodepredict.gui.session.viewer_recipe import recipe_of
from napari_nodepredict.settings import Stage
from napari_nodepredict.workflow.areas import DRAWN
from napari_nodepredict.workflow.recipe import Recipe

_SAME_AREA = 1e-4


def making_of(
    image: Image, recipe: Recipe, area: shapely.Geometry | None, drawn_in: Shapes | None = None
) -> dict[str, Any]:
    """The metadata by which a result is later found to be out of date."""
    return {
        adapter.RECIPE: recipe,
        adapter.PIXEL_SIZE: adapter.pixel_size(image),
        adapter.GEOMETRY: area,
        adapter.REGION: drawn_in and adapter.id_of(drawn_in),
    }


def areas_differ(then: shapely.Geometry | None, now: shapely.Geometry | None) -> bool:
    """Whether they differ by more than the rounding of napari's vertices."""
    if then is None or now is None:
        return then is not now
    return bool((then ^ now).area > _SAME_AREA * then.area)


def why_hotspot_outdated(viewer: Any, image: Image | None) -> str | None:
    if image is None or (window := adapter.result_of(viewer, image, roles.HOTSPOT)) is None:
        return None
    now, allowed = recipe_of(viewer).value, search_area(viewer, image)
    then = window.metadata.get(adapter.RECIPE, now)
    changes = {
        "The pixel size has": _is_recalibrated(window, image),
        "The stain has": then.stain != now.stain,
        "The hotspot's settings have": then.hotspot != now.hotspot,
        "The limits or exclusions have": areas_differ(
            window.metadata.get(adapter.GEOMETRY), allowed
        ),
    }
    return _first_of(changes, "Find the hotspot again.")


def why_nuclei_outdated(viewer: Any, nuclei: Layer | None) -> str | None:
    """None also for nuclei that another program found."""
    if nuclei is None or adapter.role_of(nuclei) not in (roles.NUCLEI, roles.ALL_NUCLEI):
        return None
    if (image := adapter.source_of(viewer, nuclei)) is None:
        return None
    then, now = nuclei.metadata[adapter.RECIPE], recipe_of(viewer).value
    covered, scope = nuclei.metadata[adapter.GEOMETRY], nuclei.metadata.get(adapter.SCOPE)
    is_hotspot = scope not in (None, DRAWN)
    shapes = adapter.with_id(viewer, nuclei.metadata.get(adapter.REGION))
    if shapes is None and is_hotspot:
        shapes = adapter.result_of(viewer, image, roles.HOTSPOT)
    if shapes is not None:
        wanted = drawn_shapes.area_on(shapes, image) & whole_area(image)
    else:
        wanted = covered if scope else whole_area(image)
    changes = {
        "The pixel size has": _is_recalibrated(nuclei, image),
        "The stain has": then.stain != now.stain,
        "The settings have": then.affecting(Stage.NUCLEI) != now.affecting(Stage.NUCLEI),
        "The region has": areas_differ(covered, limited(viewer, image, wanted)),
        "The hotspot's settings have": is_hotspot and not shapes and then.hotspot != now.hotspot,
    }
    return _first_of(changes, "Find the nuclei again.")


def _is_recalibrated(result: Layer, image: Image) -> bool:
    then, now = result.metadata.get(adapter.PIXEL_SIZE), adapter.pixel_size(image)
    return then is not None and (now is None or not np.allclose(then, now))


def _first_of(changes: dict[str, bool], remedy: str) -> str | None:
    return next((f"{what} changed. {remedy}" for what, has in changes.items() if has), None)
