"""Whether a hotspot or nuclei still follow from the settings and drawings as they are now."""

import numpy as np
from napari.layers import Image, Layer

from napari_nodepredict.gui.layers import adapter, roles
from napari_nodepredict.gui.layers.drawn_shapes import areas_differ
from napari_nodepredict.gui.layers.hotspot import region_in
from napari_nodepredict.gui.layers.notes import notes, role_of
from napari_nodepredict.gui.layers.search_area import limited, search_area, whole_area
from napari_nodepredict.gui.session.state import Session
from napari_nodepredict.settings import Stage
from napari_nodepredict.stain.settings import is_ihc
from napari_nodepredict.workflow.areas import DRAWN, WHOLE_IMAGE
from napari_nodepredict.workflow.recipe import Recipe


def why_hotspot_outdated(session: Session, image: Image | None) -> str | None:
    if (window := adapter.result_of(session.viewer, image, roles.HOTSPOT)) is None:
        return None
    changes = _changes(session, window, image, Stage.REGION, "The hotspot's settings have")
    allowed = search_area(session.viewer, image)
    changes["The limits or exclusions have"] = areas_differ(notes(window).geometry, allowed)
    return _first_of(changes, "Find the hotspot again.")


def why_nuclei_outdated(session: Session, nuclei: Layer | None) -> str | None:
    """None also for nuclei that another program found."""
    if nuclei is None or role_of(nuclei) not in (roles.NUCLEI, roles.ALL_NUCLEI):
        return None
    viewer, covered, scope = session.viewer, notes(nuclei).geometry, notes(nuclei).scope
    if (image := adapter.source_of(viewer, nuclei)) is None:
        return None
    is_hotspot = scope not in (None, DRAWN)
    shapes = adapter.with_id(viewer, notes(nuclei).region_layer)
    if shapes is None and is_hotspot:
        shapes = adapter.result_of(viewer, image, roles.HOTSPOT)
    if shapes is not None:
        wanted = region_in(shapes, image) & whole_area(image)
    else:
        wanted = covered if scope else whole_area(image)
    # Without a window, the search for the hotspot was part of finding the nuclei.
    stages = Stage.NUCLEI | Stage.REGION if is_hotspot and shapes is None else Stage.NUCLEI
    changes = _changes(session, nuclei, image, stages, "The settings have")
    if role_of(nuclei) == roles.ALL_NUCLEI:  # A region's classes follow by themselves.
        made, now = (
            x.classes.enabled and (x.classes, x.network.weights)
            for x in (notes(nuclei).recipe or session.recipe, session.recipe)
        )
        changes["The cell classes have"] = made != now
    changes["The region has"] = areas_differ(covered, limited(viewer, image, wanted))
    return _first_of(changes, "Find the nuclei again.")


def _changes(
    session: Session, result: Layer, image: Image, stages: Stage, settings: str
) -> dict[str, bool]:
    then, now = notes(result).recipe or session.recipe, session.recipe
    made_at, size = notes(result).pixel_size_um, adapter.pixel_size(image)
    is_searched = stages & Stage.REGION and notes(result).scope not in (DRAWN, WHOLE_IMAGE)
    return {
        "The pixel size has": made_at is not None and not (size and np.allclose(made_at, size)),
        "The stain has": then.stain != now.stain,
        settings: then.affecting(stages) != now.affecting(stages),
        "What counts as tumour has": bool(is_searched and _sought_by(then) != _sought_by(now)),
    }


def _sought_by(recipe: Recipe) -> str | None:
    """The weights that steer the search for a hotspot. On IHC none do."""
    network = recipe.tumour_network()
    return network.weights if network and recipe.stain and not is_ihc(recipe.stain) else None


def _first_of(changes: dict[str, bool], remedy: str) -> str | None:
    return next((f"{what} changed. {remedy}" for what, has in changes.items() if has), None)
