"""The named areas that are scored: the tumour's, as found or as edited, and the hottest spot."""

from collections.abc import Mapping
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
import shapely
from napari.components import ViewerModel
from napari.layers import Image, Shapes

from napari_nodepredict.formats.annotations.record import Annotation
from napari_nodepredict.gui.layers import adapter, drawn_shapes, roles
from napari_nodepredict.gui.layers.notes import notes, role_of
from napari_nodepredict.workflow.areas import named_areas

AREA_COLOUR, _SPOT_COLOUR = "#008a3c", "#d4006a"

_LINE_SCREEN_PIXELS = 2.2


def areas_in(shapes: Shapes, image: Image) -> dict[str, shapely.Geometry]:
    """Each shape's area in the image's pixels, under a name of its own."""
    drawn = zip(drawn_shapes.polygons_on(shapes, image), names_in(shapes), strict=True)
    return named_areas([Annotation(polygon, name) for polygon, name in drawn])


def names_in(shapes: Shapes) -> list[str]:
    names = [""] * shapes.nshapes
    for column in ("classification", "name"):
        for place, text in enumerate(list(shapes.features.get(column, ()))[: len(names)]):
            names[place] = names[place] if pd.isna(text) else str(text) or names[place]
    return names


def is_as_found(shapes: Shapes, image: Image) -> bool:
    """Whether these are the tumour's areas, and the user has left them alone."""
    if (then := notes(shapes).suggested_areas) is None or then[0] != names_in(shapes):
        return False
    pairs = zip(then[1], drawn_shapes.outlines_on(shapes, image), strict=True)
    return all(old.shape == new.shape and np.allclose(old, new, 0, 0.01) for old, new in pairs)


def show_tumour_areas(
    viewer: ViewerModel, image: Image, areas: Mapping[str, shapely.Geometry]
) -> None:
    """Put the areas in the image's own layer, in place of what it holds."""
    parts = [(name, x) for name, area in areas.items() for x in shapely.get_parts(area) if x.area]
    with adapter.selection_kept(viewer):
        layer = _emptied(viewer, image, roles.SCORED_AREAS, name=f"Tumour areas · {image.name}")
    _draw(layer, parts, AREA_COLOUR, _line_width(viewer, image))
    notes(layer).suggested_areas = names_in(layer), drawn_shapes.outlines_on(layer, image)
    notes(image).had_tumour_areas = True
    adapter.announce(layer)


def show_hottest_spot(viewer: ViewerModel, image: Image, row: Mapping[str, Any]) -> Shapes:
    """Circle the hottest spot of a case's row, or nothing if it has none."""
    layer = _emptied(viewer, image, roles.HOTTEST_SPOT, helper=True, visible=image.visible)
    if row.get("hottest_cells"):
        spot = shapely.Point(row["hottest_y_um"], row["hottest_x_um"])
        size = adapter.slide_of(image).require_pixel_size()
        circle = shapely.transform(spot.buffer(row["hottest_radius_um"]), lambda x: x / size)
        name = f"Hottest spot: {row['hottest_percent_positive']:.1f}%"
        _draw(layer, [(name, circle)], _SPOT_COLOUR, _line_width(viewer, image))
    layer.editable = False
    return layer


def name_new_areas(shapes: Shapes) -> None:
    """napari gives a new shape no name, or that of the one which was selected last."""
    given, names = names_in(shapes), list[str]()
    free = (name for number in count(1) if (name := f"Area {number}") not in given)
    for name in given:
        names.append(name if name and name not in names else next(free))
    if names != given:
        rename_areas(shapes, names)


def rename_areas(shapes: Shapes, names: list[str]) -> None:
    shapes.features = shapes.features.reindex(range(shapes.nshapes)).assign(name=names)
    show_names(shapes)


def show_names(shapes: Shapes) -> None:
    """An area's name stands above it and the spot's below, so that they hide no tumour."""
    is_spot = role_of(shapes) == roles.HOTTEST_SPOT
    colour, anchor = (_SPOT_COLOUR, "lower_left") if is_spot else (AREA_COLOUR, "upper_left")
    if "name" in shapes.features:
        shapes.text = {"string": {"feature": "name"}, "color": colour, "anchor": anchor}


def fit_lines(viewer: ViewerModel, image: Image) -> None:
    """napari's lines are in slide pixels, so they would vanish or hide nuclei as the user zooms."""
    width = _line_width(viewer, image)
    for role in (roles.SCORED_AREAS, roles.HOTTEST_SPOT):
        layer = adapter.result_of(viewer, image, role)
        is_drawn = layer is not None and layer.nshapes and layer.mode in ("pan_zoom", "select")
        if is_drawn and not np.allclose(layer.edge_width, width, rtol=0.25, atol=0):
            layer.edge_width = width
            layer.refresh()


def _line_width(viewer: ViewerModel, image: Image) -> float:
    return _LINE_SCREEN_PIXELS / adapter.magnification(viewer, image)


def _emptied(viewer: ViewerModel, image: Image, role: str, **options: Any) -> Shapes:
    if (layer := adapter.result_of(viewer, image, role)) is not None:
        layer.selected_data = set()
    return adapter.show_result(viewer, image, role, Shapes, [], ndim=2, opacity=1, **options)


def _draw(
    layer: Shapes, parts: list[tuple[str, shapely.Geometry]], colour: str, width: float
) -> None:
    layer.current_edge_color, layer.current_face_color = colour, "transparent"
    if parts:
        layer.add_polygons(
            [drawn_shapes.vertices_of(polygon) for _, polygon in parts], edge_width=width
        )
    names = named_areas([Annotation(polygon, name) for name, polygon in parts])
    layer.features = pd.DataFrame({"name": list(names)}, dtype=object)
    show_names(layer)
