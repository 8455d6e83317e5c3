"""A whole slide's results in the viewer: the label pyramid, and one heat map at a time."""

import uuid
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from napari.components import ViewerModel
from napari.layers import Image, Labels, Shapes
from napari.utils.colormaps import CyclicLabelColormap

from napari_nodepredict import lazy
from napari_nodepredict.arrays import Array
from napari_nodepredict.columns import CELL_CLASS
from napari_nodepredict.gui.layers import adapter, roles
from napari_nodepredict.gui.layers.grid_maps import show_map
from napari_nodepredict.gui.layers.notes import Notes, notes
from napari_nodepredict.gui.layers.nucleus_colours import class_codes, palette
from napari_nodepredict.gui.layers.search_area import whole_area
from napari_nodepredict.gui.layers.slide import LayerData
from napari_nodepredict.workflow.recipe import Recipe

_COLOURS = f"{roles.COLOURS} of {roles.ALL_NUCLEI}"


def show_whole_slide(
    viewer: ViewerModel,
    image: Image,
    out: Path,
    recipe: Recipe,
    within: shapely.Geometry | None = None,
    drawn_in: Shapes | None = None,
) -> None:
    """Lay the nuclei and the density map of `analyze_whole_slide`'s folder on their slide."""
    from napari_nodepredict.workflow.whole_slide.analysis import HEAT_MAPS, LABELS, NUCLEI
    from napari_nodepredict.workflow.whole_slide.maps import DENSITY, read_heat_maps

    levels, mpp, origin_um = _lazy_pyramid(out / LABELS)
    to_pixels = np.diag([mpp, mpp, 1.0])
    to_pixels[:2, 2] = origin_um
    to_pixels[:2] /= np.array(adapter.pixel_size(image))[:, None]
    whole = whole_area(image)
    about = adapter.making_of(image, recipe, whole if within is None else within & whole, drawn_in)
    about.heat_maps, about.folder = read_heat_maps(out / HEAT_MAPS), out.absolute()
    # The number of levels may differ from last time, which a layer cannot follow.
    for role in (_COLOURS, roles.ALL_NUCLEI):
        if (earlier := adapter.result_of(viewer, image, role)) is not None:
            viewer.layers.remove(earlier)
    nuclei = adapter.show_result(
        viewer, image, roles.ALL_NUCLEI, Labels, levels, to_pixels=to_pixels, about=about,
        helper=True, opacity=0.5,
    )  # fmt: skip
    show_heat_map(viewer, nuclei, DENSITY)
    if recipe.classes.enabled:
        table = pd.read_parquet(out / NUCLEI, columns=[CELL_CLASS])
        colour_whole_slide(viewer, nuclei, class_codes(table))
    adapter.announce(nuclei)


def colour_whole_slide(viewer: ViewerModel, nuclei: Labels, codes: Array | None) -> None:
    """Let colours stand in for a whole slide's labels, given each one's place in the palette."""
    image: Any = adapter.source_of(viewer, nuclei)
    overlay = adapter.result_of(viewer, image, _COLOURS)
    if codes is not None:
        by_label = np.append(np.uint8(0), codes)

        def paint(labels: Array) -> Array:
            is_inside = (labels > 0) & ~lazy.edges(labels)
            return by_label[labels] + is_inside * np.uint8(lazy.INTERIOR)

        meta = np.empty((0, 0), np.uint8)
        levels = nuclei.data if nuclei.multiscale else []
        painted = [x.map_blocks(paint, meta=meta, name=uuid.uuid4().hex) for x in levels]
        overlay = adapter.show_result(
            viewer, image, _COLOURS, Labels, painted or paint(nuclei.data), helper=True,
            to_pixels=adapter.between(nuclei, image), name=f"Colours · {nuclei.name}", opacity=1,
            colormap=CyclicLabelColormap(colors=palette()),
        )  # fmt: skip
        overlay.editable = False
    for layer, is_wanted in ((overlay, codes is not None), (nuclei, codes is None)):
        if layer is not None and layer.visible != (is_wanted and image.visible):
            layer.visible = not layer.visible


def label_pyramid_layer(path: Path) -> LayerData:
    """A labels.ome.zarr in µm, where it lies on its slide if our reader opened that."""
    levels, mpp, origin_um = _lazy_pyramid(path)
    options = {
        "name": f"All nuclei · {path.resolve().parent.name}",
        "scale": (mpp, mpp),
        "translate": origin_um,
        "units": ("um", "um"),
        "opacity": 0.5,
        "metadata": vars(Notes(helper=True)),
    }
    return levels, options, "labels"


def _lazy_pyramid(path: Path) -> tuple[Any, float, tuple[float, float]]:
    import dask.array as da

    levels, mpp, origin_um = lazy.read_label_pyramid(path)
    # napari's brush would write into a single zarr level, so that one is copied.
    chunked = [da.from_array(level, chunks=level.chunks, name=False) for level in levels]
    return chunked if len(chunked) > 1 else np.asarray(levels[0]), mpp, origin_um


def show_heat_map(viewer: ViewerModel, nuclei: Labels, name: str | None) -> None:
    """Show one of the maps of a whole slide's nuclei, or none."""
    image: Any = adapter.source_of(viewer, nuclei)
    if name is not None and (maps := notes(nuclei).heat_maps):
        values = np.where(next(iter(maps.values())) > 0, maps[name], np.nan)
        show_map(viewer, image, roles.HEAT_MAP, values, lazy.BIN_UM, f"{name} · {image.name}")
    elif (heat_map := adapter.result_of(viewer, image, roles.HEAT_MAP)) is not None:
        heat_map.visible = False
