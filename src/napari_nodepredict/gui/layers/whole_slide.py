"""A whole slide's results in the viewer: the label pyramid, and one heat map at a time."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely
from napari.components import ViewerModel
from napari.layers import Image, Labels, Shapes

from napari_nodepredict import lazy
from napari_nodepredict.gui.layers import adapter, roles
from napari_nodepredict.gui.layers.grid_maps import show_map
from napari_nodepredict.gui.layers.notes import Notes, notes
from napari_nodepredict.gui.layers.search_area import whole_area
from napari_nodepredict.gui.layers.slide import LayerData
from napari_nodepredict.workflow.recipe import Recipe


def show_whole_slide(
    viewer: ViewerModel,
    image: Image,
    out: Path,
    recipe: Recipe,
    within: shapely.Geometry | None = None,
    drawn_in: Shapes | None = None,
) -> None:
    """Lay the nuclei and the density map of `analyze_whole_slide`'s folder on their slide."""
    from napari_nodepredict.workflow.whole_slide.analysis import HEAT_MAPS, LABELS
    from napari_nodepredict.workflow.whole_slide.maps import DENSITY, read_heat_maps

    levels, mpp, origin_um = _lazy_pyramid(out / LABELS)
    to_pixels = np.diag([mpp, mpp, 1.0])
    to_pixels[:2, 2] = origin_um
    to_pixels[:2] /= np.array(adapter.pixel_size(image))[:, None]
    whole = whole_area(image)
    about = adapter.making_of(image, recipe, whole if within is None else within & whole, drawn_in)
    about.heat_maps = read_heat_maps(out / HEAT_MAPS)
    # The number of levels may differ from last time, which a layer cannot follow.
    if (earlier := adapter.result_of(viewer, image, roles.ALL_NUCLEI)) is not None:
        viewer.layers.remove(earlier)
    nuclei = adapter.show_result(
        viewer, image, roles.ALL_NUCLEI, Labels, levels, to_pixels=to_pixels, about=about,
        helper=True, opacity=0.5,
    )  # fmt: skip
    show_heat_map(viewer, nuclei, DENSITY)
    adapter.announce(nuclei)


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
